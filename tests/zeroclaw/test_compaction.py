from types import SimpleNamespace

import pytest

from tests.sims.messages import said
from tests.sims.model import Answer
from tests.sims.server import eventually
from zeroclaw.agent.compaction import compact
from zeroclaw.agent.history import History
from zeroclaw.core.conversation import Entry, Snapshot
from zeroclaw.store import Database, Store
from zeroclaw.store.exports import Exports
from zeroclaw_providers import ProviderError

TOO_LONG = Answer(status=400, error="This model's maximum context length is 1000 tokens")


def summarising(seen):
    return "<transcript>" in seen.text


async def two_exchanges(stage, **second):
    stage.model.will(Answer("Noted the tea"), Answer("Noted the cake", **second))
    stage.model.respond = lambda seen: Answer("They like sweets" if summarising(seen) else "Fine")
    await stage.start()
    await stage.ask("I like tea", "Noted the tea")
    await stage.ask("I like cake", "Noted the cake")


async def stored_messages(stage):
    store = Store(Database.of(stage.daemon.bots.settings))
    try:
        return str([piece.messages async for piece in Exports(store.database).pieces([1])])
    finally:
        store.database.close()


@pytest.mark.parametrize(
    "trigger", ["max_context_tokens", "context_window", "max_history_messages", "overflow"]
)
async def test_older_exchanges_become_a_summary_and_the_turn_goes_on(stage, trigger):
    if trigger == "context_window":
        stage.provider[trigger] = 10_000
    elif trigger != "overflow":
        stage.runtime[trigger] = 4 if trigger == "max_history_messages" else 10_000
    await two_exchanges(stage, input_tokens=9000)
    if trigger == "overflow":
        stage.model.will(TOO_LONG)
    await stage.ask("what now?", "Fine")

    *_, summary, answer = stage.model.requests
    assert "I like tea" in summary.text
    assert "They like sweets" in answer.text and "what now?" in answer.text
    assert "I like tea" not in answer.text
    assert stage.platform.texts(stage.chat)[-1] == "Fine"
    assert "I like tea" in await stored_messages(stage)


async def test_compact_on_request_lasts_and_keeps_the_prompts_start(everywhere):
    stage = everywhere
    await two_exchanges(stage)
    await stage.ask("!compact", "Summarised the conversation")
    stage.model.will(Answer("One"), Answer("Two"))
    await stage.ask("a", "One")
    await stage.ask("b", "Two")

    first, second = (seen.body["messages"] for seen in stage.model.requests[-2:])
    assert "They like sweets" in str(first) and "cake" not in str(first)
    assert second[: len(first)] == first


@pytest.mark.parametrize("summary", [Answer(" "), Answer("They li", ending="length")])
async def test_a_failed_summary_is_not_claimed_and_loses_nothing(stage, summary):
    await two_exchanges(stage)
    stage.model.will(summary)
    await stage.ask("/compact", "Nothing was summarised")
    await stage.ask("well?", "Fine")
    assert "I like tea" in stage.model.requests[-1].text


async def test_a_summary_that_is_stopped_leaves_no_trace(stage):
    await two_exchanges(stage)
    stage.model.will(Answer("They", ending="silent"))
    await stage.say("/compact")
    await eventually(lambda: len(stage.model.requests) == 3)
    await stage.ask("/stop", "Stopped")
    await stage.ask("/retry", "Fine")
    assert stage.model.requests[-1].body == stage.model.requests[1].body


async def test_a_transcript_too_long_for_the_model_is_summarised_in_pieces(stage):
    stage.model.will(Answer("start " + "word " * 1000 + "finish"))
    stage.model.respond = lambda seen: TOO_LONG if len(seen.text) > 3000 else Answer("So far so good")
    await stage.start()
    await stage.ask("talk", "finish")
    await stage.ask("/compact", "Summarised")
    read = [seen.text for seen in stage.model.requests[1:] if len(seen.text) <= 3000]
    assert "start" in read[0] and "finish" in read[-1] and "So far so good" in read[-1]


async def test_a_message_that_can_never_fit_is_explained_and_left_behind(stage):
    stage.model.respond = lambda seen: TOO_LONG if "enormous" in seen.text else Answer("Fine")
    await stage.start()
    await stage.ask("enormous", "too long for the model")
    await stage.ask("small", "Fine")


async def test_the_results_of_one_round_are_cut_to_fit_the_window(stage):
    stage.provider["context_window"] = 8000
    (stage.workspace / "big.txt").write_text("a line of it\n" * 10_000)
    stage.model.will(Answer(calls=[("file_read", {"path": "big.txt"})] * 3))
    stage.model.respond = lambda seen: TOO_LONG if len(seen.text) > 32_000 else Answer("Fine")
    await stage.start()
    await stage.ask("read", "Fine")
    assert stage.model.requests[1].text.count("[Cut here") == 3


async def test_a_long_turn_is_compacted_between_its_own_rounds(stage):
    (stage.workspace / "a.txt").write_text("early result")
    rounds = [Answer(calls=[("file_read", {"path": name})]) for name in ("a.txt", "b.txt")]
    stage.model.will(*rounds, TOO_LONG, Answer("Was reading files"), Answer("Done"))
    await stage.start()
    await stage.ask("read", "Done")
    assert [m["role"] for m in stage.model.requests[-1].body["messages"]] == [
        "system",
        "user",
        "assistant",
        "tool",
    ]
    assert "early result" not in stage.model.requests[-1].text
    assert "a.txt" in stage.platform.text(stage.chat)


async def test_each_finished_piece_of_a_summary_is_kept():
    stored = []
    answers = ["The first piece."]

    async def save(id, state, entries, joined):
        stored.append((state.summary, state.first_kept))

    async def ask(system, text):
        if not answers:
            raise ProviderError("retry", "down")
        return answers.pop()

    entries = [Entry(seq, str(seq), said("word " * 180)) for seq in range(6)]
    history = History(SimpleNamespace(save=save), Snapshot(1, entries=entries, next_seq=6), "new")
    with pytest.raises(ProviderError):
        await compact(history, 6, 1000, ask)
    assert stored == [("The first piece.", 2)]
