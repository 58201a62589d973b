"""The message stream's grammar and merging, on a virtual clock."""

import asyncio
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sims.clock import run
from tests.sims.model_client import QUESTION, check_grammar
from zeroclaw_providers import (
    Final,
    MessageStream,
    PreExecutedToolCall,
    Provider,
    ProviderError,
    StreamChunk,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    Usage,
)
from zeroclaw_providers.stream import MERGE_SECS


class Scripted(Provider):
    """Each step is an event to emit, an error to raise or some seconds to wait."""

    supports_streaming = True

    def __init__(self, steps):
        self.steps = steps

    async def chat(self, request):
        return [say("whole"), Final("stop")]

    async def stream(self, request):
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            if isinstance(step, float):
                await asyncio.sleep(step)
            else:
                yield step


def say(text):
    return TextDelta(StreamChunk(text))


def read(provider, pause=0.0, abort_at=None):
    """Each event, with the time at which it was read."""

    async def main():
        loop, events = asyncio.get_running_loop(), []
        start, stream = loop.time(), MessageStream(provider, QUESTION)
        if abort_at is not None:
            loop.call_later(abort_at, stream.abort)
        async for event in stream:
            events.append((round(loop.time() - start, 6), event))
            if pause:
                await asyncio.sleep(pause)
        assert await stream.result() == events[-1][1].partial
        return events

    return run(main())


def deltas(events):
    return [(at, event.delta) for at, event in events if event.delta]


pieces, names = st.sampled_from(["", "a", "bc"]), st.sampled_from([None, "0", "1"])
steps = st.one_of(
    st.sampled_from([0.001, 0.02, 0.2]),
    st.builds(
        TextDelta,
        st.builds(StreamChunk, pieces, st.none() | pieces),
        names,
        st.sampled_from([None, {"s": 1}]),
    ),
    st.builds(ToolCallDelta, st.sampled_from("xy"), st.just("t"), pieces),
    st.sampled_from([ToolCall("z", "t", "{}"), PreExecutedToolCall("p", "t", "{}"), Usage(1, 2)]),
)
endings = st.sampled_from([Final("stop"), Final("length"), ProviderError("retry", "no"), 0.0])


@given(st.lists(steps, max_size=20), endings, st.sampled_from([0, 0.03, 1]), st.sampled_from([None, 0, 0.05]))
def test_any_script_keeps_the_grammar_and_loses_nothing(script, ending, pause, abort_at):
    events = [event for _, event in read(Scripted([*script, ending, *script]), pause, abort_at)]
    assert events[0].type == "start"
    check_grammar(events)
    message = events[-1].partial
    for index, block in enumerate(message.content):
        if block.type != "preexecuted_call":
            whole = block.arguments if block.type == "toolcall" else block.text
            assert "".join(event.delta for event in events if event.index == index) == whole
    assert (events[-1].type == "done") == (isinstance(ending, Final) and message.stop_reason != "aborted")
    if events[-1].type == "done":
        assert message.text == "".join(step.chunk.delta for step in script if isinstance(step, TextDelta))


@given(st.lists(st.sampled_from([0.001, 0.013, 0.049, 0.051, 0.3]), min_size=1, max_size=30))
def test_deltas_are_spaced_out_and_never_late(gaps):
    script = [step for gap in gaps for step in (gap, say("x"))]
    got = deltas(read(Scripted([*script, 1.0, Final("stop")])))
    assert got[0] == (gaps[0], "x")
    assert all(later - earlier > MERGE_SECS - 1e-5 for (earlier, _), (later, _) in pairwise(got))
    read_at = [at for at, text in got for _ in text]
    assert all(read_at[n] - sum(gaps[: n + 1]) < MERGE_SECS + 1e-5 for n in range(len(gaps)))


@pytest.mark.parametrize(("flush_secs", "most_events"), [(0.15, 300), (1.0, 80)])
def test_a_reader_that_flushes_seldom_gets_fewer_events_and_still_the_newest_text(flush_secs, most_events):
    async def main():
        loop, shown = asyncio.get_running_loop(), []
        start = loop.time()
        stream = MessageStream(Scripted([*[say("x"), 0.02] * 500, Final("stop")]), QUESTION)

        async def collect():
            async for event in stream:
                shown.append(event.delta)

        collecting = asyncio.create_task(collect())
        while loop.time() - start < 8:
            await asyncio.sleep(flush_secs)
            stream.flush()
            written = stream.message.text
            await asyncio.sleep(0.001)
            assert "".join(shown).startswith(written)
        await collecting
        return shown

    assert len(run(main())) < most_events


def test_another_event_flushes_what_is_held():
    events = read(Scripted([say("a"), 0.01, say("b"), say("c"), ToolCall("z", "t", ""), 1.0, Final("stop")]))
    assert deltas(events) == [(0, "a"), (0.01, "bc")]
    assert events[-1][1].partial.stop_reason == "toolUse"


def test_a_slow_reader_gets_one_delta_for_a_block():
    events = read(Scripted([*[say("x"), 0.1] * 500, Final("stop")]), pause=100)
    assert deltas(events) == [(200, "x" * 500)]


def test_a_bug_in_a_provider_is_the_last_event():
    message = read(Scripted([say("a"), KeyError("oops")]))[-1][1].partial
    assert (message.text, message.failure.kind) == ("a", "fatal")


def test_a_provider_that_does_not_stream_is_asked_through_chat():
    provider = Scripted([say("streamed")])
    provider.supports_streaming = False
    assert read(provider)[-1][1].partial.text == "whole"


def test_partial_arguments_are_read_as_far_as_they_go():
    partial = [
        ToolCall("z", "t", text).parse_partial() for text in ("", '{"a": "he', '{"a": 1, "b', "[1", "no")
    ]
    assert partial == [{}, {"a": "he"}, {"a": 1}, {}, {}]
