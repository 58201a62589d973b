import pytest
from hypothesis import given
from hypothesis import strategies as st

from zeroclaw_providers import ProviderError
from zeroclaw_providers.markup import MarkupFilter

CALL = '<tool_call>\n{"name": "shell", "arguments": {"command": "ls"}}\n</tool_call>'
INLINE = CALL.replace("\n", "")


def filtered(pieces, question=""):
    markup = MarkupFilter({"shell"}, question)
    said, thought = "", ""
    for piece, more in [*((piece, True) for piece in pieces), ("", False)]:
        if more and markup.passes(piece):
            said += piece
            continue
        for chunk in markup.feed(piece, more):
            said, thought = said + chunk.delta, thought + (chunk.reasoning or "")
    return said, thought


def however_split(text, question=""):
    splits = [list(text), *([text[:n], text[n:]] for n in range(len(text)))]
    (result,) = {filtered(pieces, question) for pieces in splits}
    return result


@pytest.mark.parametrize(
    ("text", "said", "thought"),
    [
        ("<think>a < b</think>\n\nYes.", "Yes.", "a < b"),
        ("\n <THINKING>hm</Thinking>Yes.", "Yes.", "hm"),
        ("<reasoning>hmm, never closed", "", "hmm, never closed"),
        ("<think>a</think><thought>b</thought> Yes.", "Yes.", "ab"),
        ("<thinking>a</think>Yes.", "Yes.", "a"),
        ("[THINK]a[/THINK]Yes.", "Yes.", "a"),
        ("</think>\nYes.", "Yes.", ""),
        ("Hm.\n</think>\nYes.", "Hm.\n\nYes.", ""),
        (f"<think>a</think>{CALL}", "", "a"),
    ],
)
def test_reasoning_at_the_start_is_thinking(text, said, thought):
    assert however_split(text) == (said, thought)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CALL, ""),
        (f"Checking.\n{CALL}\n{CALL}\nDone.", "Checking.\n\n\nDone."),
        (f"Checking. {INLINE} It is 12.", "Checking.  It is 12."),
        (f"Let me check:\n{CALL}\n", "Let me check:\n\n"),
        (f"Let me check {INLINE}", "Let me check "),
        (f"Checking {INLINE} It is 12.", "Checking  It is 12."),
        (f"```\ncode\n```\n{CALL}", "```\ncode\n```\n"),
        (f"I will run `ls`.\n{CALL[:30]}", "I will run `ls`.\n"),
        ("Checking.\n<tool_call>\n", "Checking.\n"),
        (CALL.replace("shell", "invented"), ""),
        ("<tool_call><function=shell><parameter=command>ls</parameter></function></tool_call>", ""),
        ("<tool_call>shell\n<arg_key>command</arg_key></tool_call>", ""),
        ("<tool_call><name>shell</name></tool_call>", ""),
        ('<function_calls>\n<invoke name="shell"></invoke>\n</function_calls>', ""),
        ('<function=shell>{"command": "ls"}</function>', ""),
        ('[TOOL_CALLS][{"name": "shell", "arguments": {}}]', ""),
        ('[TOOL_CALLS]shell[ARGS]{"command": "ls"}', ""),
        ('{"name": "shell", "parameters": {"command": "ls"}} Done.', " Done."),
    ],
)
def test_a_call_written_as_text_is_dropped(text, said):
    assert however_split(text) == (said, "")


@pytest.mark.parametrize(
    "text",
    [
        f"```xml\n{CALL}\n```",
        f"1. ~~~\n{CALL}\n~~~",
        f"````\n```\n{CALL}\n```\n````",
        f"`{INLINE}`",
        f"See `a`. ``So. {INLINE}``",
        f"> {INLINE}",
        f"    {INLINE}",
        f'It wrote "{INLINE}"',
        f"<turn>\n{CALL}\n</turn>",
        f"Models write {INLINE} to run a command.",
        f"For example:\n{CALL}\nThat lists the files.",
        f"For example:\n{CALL.replace('shell', 'get_weather')}",
        "<tool_call> is an element, and </tool_call> closes it.",
        "<tool_call>\n  <name>get_weather</name>\n</tool_call>",
        "It ends with <tool_call>",
        "Some models write\n<think>\nthis\n</think>\nfirst.",
        "The tag </think> ends it.",
        "<thinker> [link](x) a < b <",
        '{"name": "shell", "kind": "bash"}',
        "  \n",
    ],
)
def test_quoted_or_discussed_markup_is_content(text):
    assert however_split(text) == (text, "")


def test_a_tag_that_the_user_asked_about_is_content():
    assert however_split(CALL, "Show me a tool_call element, and nothing else.") == (CALL, "")


@pytest.mark.parametrize("text", ["<think> opens a thought.", "<reasoning>Because.</reasoning>", "<think>"])
def test_a_reasoning_tag_that_the_user_asked_about_may_open_the_answer(text):
    question = "What are <think> and <reasoning>?"
    assert however_split(text, question) == (text, "")
    assert however_split(f"<think>\nHm.</think>{text}", question) == (text, "\nHm.")


TOKENS = [
    *"<>[]{}`\n :.Aa",
    "```",
    "<think>",
    "</think>",
    "<tool_call>",
    "</tool_call>",
    '{"name": "shell"',
    CALL,
]


@given(st.lists(st.sampled_from(TOKENS), max_size=12).map("".join))
def test_how_the_text_is_split_never_matters(text):
    assert filtered(list(text)) == filtered([text])


def test_words_are_not_held_back():
    markup = MarkupFilter({"shell"})
    assert [markup.feed(word)[0].delta for word in ("Hi", " <b>", " a[0]")] == ["Hi", " <b>", " a[0]"]


def test_an_endless_call_is_refused(monkeypatch):
    monkeypatch.setattr("zeroclaw_providers.markup.MAX_REPLY_CHARS", 10_000)
    with pytest.raises(ProviderError, match="longer than"):
        MarkupFilter({"shell"}).feed('<tool_call>{"' + "a" * 10_000)
