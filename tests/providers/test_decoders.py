"""What is particular to each protocol's stream."""

import json

import pytest

from tests.sims import model_wire
from tests.sims.model import Answer
from tests.sims.model_client import DECODERS, QUESTION, decode, decode_events
from zeroclaw_providers import StreamChunk, Text, Thinking, Usage


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


def fragment(arguments="", name=None, **labels):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **labels}])


W, ROME, OSLO = "get_weather", '{"city":"Rome"}', '{"city":"Oslo"}'
TWO_CALLS = {
    "interleaved": [
        fragment(ROME[:5], W, id="a", index=0),
        fragment(OSLO[:5], W, id="b", index=1),
        fragment(ROME[5:], index=0),
        fragment(OSLO[5:], index=1),
    ],
    "interleaved by id": [
        fragment("", W, id="a", index=0),
        fragment("", W, id="b", index=0),
        fragment(ROME, id="a", index=0),
        fragment(OSLO, id="b", index=0),
    ],
    "no index": [fragment(ROME[:5], W, id="a"), fragment(ROME[5:]), fragment("", W, id="b"), fragment(OSLO)],
    "index 0 for all": [
        fragment(ROME, W, id="a", index=0),
        fragment("", W, id="b", index=0),
        fragment(OSLO, index=0),
    ],
    "no id": [fragment(ROME, W, index=3), fragment(OSLO, W, index=7)],
    "one id for all": [fragment(ROME, W, id="a", index=0), fragment(OSLO, W, id="a", index=1)],
    "one id and one index": [fragment(ROME, W, id="a", index=0), fragment(OSLO, W, id="a", index=0)],
    "no labels": [fragment(ROME, W), fragment(OSLO, W)],
    "no labels, names first": [fragment("", W), fragment(ROME), fragment("", W), fragment(OSLO)],
    "name every time": [
        *(fragment(piece, W, id="a", index=0) for piece in ("", *ROME, "")),
        *(fragment(piece, W, index=1) for piece in ("", *OSLO, "")),
    ],
    "name every time, no labels": [fragment(piece, W) for piece in ("", *ROME, "", *OSLO, "")],
    "a new id every time": [
        *(fragment(piece, W, id=f"a{n}", index=0) for n, piece in enumerate(ROME)),
        *(fragment(piece, None if n else W, id=f"b{n}", index=1) for n, piece in enumerate(OSLO)),
    ],
    "a new index every time": [
        fragment("", W, id="a", index=0),
        *(fragment(piece, index=n) for n, piece in enumerate(ROME, 1)),
        fragment(OSLO, W, id="b", index=99),
    ],
    "sent twice": [fragment(ROME, W, id="a", index=0)] * 2 + [fragment(OSLO, W, id="b", index=1)] * 2,
    "summed up at the end": [
        fragment(ROME[:5], W, id="a"),
        fragment(ROME, id="a"),
        fragment(OSLO, W, id="b"),
    ],
    "name late or in pieces": [
        fragment(ROME, id="a", index=0),
        fragment("", W, index=0),
        fragment("", "get_", id="b", index=1),
        fragment(OSLO, "weather", index=1),
    ],
    "placeholders": [
        fragment("{}", W, id="a", index=0),
        fragment(ROME[:5], index=0),
        fragment(ROME[5:], index=0),
        fragment(json.loads(OSLO), W, id="b", index=1),
        fragment(id="", index=2),
    ],
}


@pytest.mark.parametrize("fragments", TWO_CALLS.values(), ids=TWO_CALLS)
def test_chat_finds_the_calls_that_the_model_meant(fragments):
    message = decode_events("chat", *fragments, delta("stop"), "[DONE]")
    assert [(call.name, call.parse()["city"]) for call in message.calls] == [(W, "Rome"), (W, "Oslo")]
    assert len({call.id for call in message.calls}) == 2
    assert message.stop_reason == "toolUse"


def test_chat_keeps_a_nested_object_that_starts_a_fragment():
    message = decode_events("chat", *(fragment(p, W, index=0) for p in ('{"a":', '{"a":1}', "}")), "[DONE]")
    assert [call.parse() for call in message.calls] == [{"a": {"a": 1}}]


def test_chat_reads_every_shape_of_content():
    listed = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "b"}]},
        {"type": "text", "text": "c"},
    ]
    message = decode_events(
        "chat",
        {"choices": []},
        delta(content="", reasoning="a", reasoning_content="a"),
        delta(content=listed),
        delta(content=None, refusal="d"),
        "[DONE]",
    )
    assert message.content == (Thinking("ab"), Text("cd"))


def test_chat_does_not_end_on_a_finish_reason_that_more_text_followed():
    assert decode_events("chat", delta("stop", content="a"), delta(content="b")).stop_reason == "error"


def test_chat_keeps_what_must_go_back():
    pieces = [
        {"type": "reasoning.text", "index": 0, **more}
        for more in ({"text": "a"}, {"text": "b"}, {"signature": "s"})
    ]
    message = decode_events(
        "chat",
        *(delta(reasoning_details=[piece]) for piece in pieces),
        fragment(ROME, W, id="a"),
        fragment(extra_content={"google": "signed"}),
        "[DONE]",
    )
    assert message.replay == {"reasoning_details": [pieces[2] | {"text": "ab"}]}
    assert message.calls[0].replay == {"extra_content": {"google": "signed"}}


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def stop(reason, **usage):
    return {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}, {
        "type": "message_stop"
    }


def response(status="completed", **fields):
    return {"type": f"response.{status}", "response": {"status": status, **fields}}


def candidate(*parts, **fields):
    return {"candidates": [{"content": {"parts": parts}, **fields}]}


CACHE = {"cached_tokens": 20, "cache_write_tokens": 30}
COUNTED = {"prompt_tokens": 51, "completion_tokens": 7, "prompt_tokens_details": CACHE}
STARTED = {
    "input_tokens": 1,
    "output_tokens": 1,
    "cache_read_input_tokens": 20,
    "cache_creation_input_tokens": 30,
}
GEMINI_COUNTS = {
    "promptTokenCount": 21,
    "cachedContentTokenCount": 20,
    "candidatesTokenCount": 3,
    "thoughtsTokenCount": 4,
}


@pytest.mark.parametrize(
    ("protocol", "events", "written"),
    [
        ("chat", [delta("stop"), {"choices": [], "usage": COUNTED}], 30),
        ("chat", [{"choices": [{"finish_reason": "stop", "usage": COUNTED}]}], 30),
        (
            "anthropic",
            [
                {"type": "message_start", "message": {"usage": STARTED}},
                *stop("end_turn", output_tokens=7, input_tokens=None),
            ],
            30,
        ),
        (
            "responses",
            [response(usage={"input_tokens": 51, "output_tokens": 7, "input_tokens_details": CACHE})],
            30,
        ),
        ("gemini", [{"usageMetadata": GEMINI_COUNTS}, candidate(finishReason="STOP")], 0),
    ],
)
def test_the_kinds_of_input_tokens_do_not_overlap(protocol, events, written):
    assert decode_events(protocol, *events).usage == Usage(1, 7, 20, written)


@pytest.mark.parametrize(
    ("protocol", "events", "outcome"),
    [
        ("chat", [delta("error")], "retry"),
        ("chat", [delta("something_new")], "stop"),
        ("chat", [{"error": {"code": 429, "message": "slow down"}}], "wait"),
        ("chat", [{"object": "error", "message": "maximum context length is 8"}], "too_long"),
        ("anthropic", stop("stop_sequence"), "stop"),
        ("anthropic", stop("model_context_window_exceeded"), "length"),
        ("anthropic", stop("schema_enforcement_failed"), "retry"),
        ("anthropic", [{"type": "error", "error": {"type": "rate_limit_error"}}], "wait"),
        ("anthropic", [{"type": "error", "error": {"type": "invalid_request_error"}}], "fatal"),
        ("responses", [response("incomplete", incomplete_details={"reason": "max_messages"})], "retry"),
        ("responses", [response("cancelled")], "retry"),
        ("responses", [response("failed", error={"code": "invalid_prompt"})], "refused"),
        ("responses", [{"type": "error", "code": "context_length_exceeded", "message": "no"}], "too_long"),
        ("gemini", [candidate(finishReason="MALFORMED_FUNCTION_CALL")], "retry"),
        ("gemini", [candidate(finishReason="IMAGE_SAFETY")], "refused"),
        ("gemini", [{"promptFeedback": {"blockReason": "OTHER"}}], "refused"),
    ],
)
def test_endings(protocol, events, outcome):
    message = decode_events(protocol, *events)
    assert (message.failure.kind if message.failure else message.stop_reason) == outcome


def test_a_count_or_a_delta_that_is_left_out_does_not_spoil_the_reply():
    counts = {"promptTokenCount": 3, "thoughtsTokenCount": None}
    gemini = decode_events("gemini", {"usageMetadata": counts, "candidates": [{"finishReason": "STOP"}]})
    bare = {"type": "message_delta", "usage": {"input_tokens": 3}}
    anthropic = decode_events("anthropic", bare, {"type": "message_stop"})
    assert {(message.stop_reason, message.usage.total) for message in (gemini, anthropic)} == {("stop", 3)}


def test_anthropic_keeps_hidden_thinking():
    redacted = {"type": "redacted_thinking", "data": "x"}
    signed = block(0, {"type": "thinking", "thinking": ""}, {"type": "signature_delta", "signature": "s"})
    message = decode_events(
        "anthropic", *signed, *block(1, redacted), *block(2, {"type": "new"}), *stop("end_turn")
    )
    assert message.content == (Thinking("", {"signature": "s"}), Thinking("", redacted))


CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": W}
ADDED = {"type": "response.output_item.added", "item": CALL}


@pytest.mark.parametrize(
    "events",
    [
        [
            ADDED,
            {"type": "response.function_call_arguments.done", "item_id": "fc_1", "arguments": ROME},
            response(),
        ],
        [ADDED, {"type": "response.output_item.done", "item": CALL | {"arguments": ROME}}, response()],
        [ADDED, response(output=[CALL | {"arguments": ROME}])],
        [response(output=[CALL | {"arguments": ROME}])],
    ],
)
def test_responses_takes_arguments_wherever_they_come(events):
    assert [(c.id, c.arguments) for c in decode_events("responses", *events).calls] == [("call_1|fc_1", ROME)]


def test_responses_shows_a_refusal_once_though_its_item_is_renamed():
    item = {"type": "message", "id": "other", "content": [{"type": "refusal", "refusal": "No."}]}
    events = {"type": "response.refusal.delta", "item_id": "m", "delta": "No."}, response(output=[item])
    assert decode_events("responses", *events).text == "No."


def test_responses_sees_the_token_limit_behind_completed():
    message = decode_events("responses", response(usage={"output_tokens": 8}), max_tokens=8)
    assert message.stop_reason == "length"


def test_gemini_starts_a_block_at_each_change_between_thought_and_text():
    parts = (
        {"text": "a", "thought": True},
        {"text": "b"},
        {"text": "", "thoughtSignature": "s"},
        {"text": "c", "thought": True},
    )
    message = decode_events("gemini", candidate(*parts, finishReason="STOP"))
    assert message.content == (Thinking("a"), Text("b", {"thoughtSignature": "s"}), Thinking("c"))


def test_gemini_shows_a_search_known_only_by_its_sources():
    found = {"webSearchQueries": ["q"], "groundingChunks": [{"web": {"title": "T", "uri": "u"}}]}
    call, result = decode_events("gemini", candidate(finishReason="STOP", groundingMetadata=found)).content
    assert (call.name, result.call_id, result.text) == ("web_search", call.id, "T u")


def test_halves_of_a_character_are_joined_or_replaced(protocol, monkeypatch):
    monkeypatch.setattr(model_wire, "words", list)
    text = "a\ud83d\ude00b\ude00c\ud83dd"
    spelling = getattr(model_wire, protocol)(Answer(text, text, [("x\ud83d", {})]), 1)
    message = decode(protocol, [frame.encode() for frame, _ in [*spelling.frames, (spelling.ending, "")]])
    assert [block.text for block in message.content[:2]] == ["a😀b\ufffdc\ufffdd"] * 2
    assert "\\ud" not in repr(message)


def test_a_character_split_across_fragments_is_joined():
    message = decode_events("chat", fragment('{"a":"\ud83d', W, id="a"), fragment('\ude00"}'), "[DONE]")
    assert message.calls[0].parse() == {"a": "😀"}


def test_the_deltas_of_one_chunk_come_as_one_for_each_block():
    pieces = [delta(reasoning="a"), delta(reasoning="b"), delta(content="c"), delta(content="d")]
    chunk = "".join(map(model_wire.sse, pieces)).encode()
    assert [event.chunk for event in DECODERS["chat"](QUESTION).feed(chunk)] == [
        StreamChunk(reasoning="ab"),
        StreamChunk("cd"),
    ]


@pytest.mark.parametrize("failure", ['{"error": {"message": "Overloaded"}}', "{broken"])
def test_text_is_kept_from_the_chunk_that_brings_a_failure(failure):
    chunk = model_wire.sse(delta(content="Half ")) * 2 + f"data: {failure}\n\n"
    message = decode("chat", [chunk.encode()])
    assert (message.text, message.stop_reason) == ("Half Half ", "error")
