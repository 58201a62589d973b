"""The agent loop: read a reply to its end, run its calls, ask again.

What comes next is always worked out from the turn's stored messages. So a turn that a crash cut off
goes on through the same loop, from wherever it had got to.
"""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from zeroclaw_providers import AssistantMessage, Message, ToolCall, ToolResult

MAX_REPEATS = 5
"""Of the same calls with the same results, with nothing new in between."""
MAX_CALLS_AS_TEXT = 3
CALL_AS_TEXT = (
    "You wrote a tool call as plain text, so it did not run. Call the tool properly, or answer without it."
)
LAST_ROUND = (
    "You have used all the tool calls allowed for this message. Call no more tools now. "
    "Answer with what you have found, and say what is still open."
)


class TurnEnded(Exception):
    """The turn cannot go on. The message is for the person in the chat."""


class Steps(Protocol):
    """What the loop asks of its session."""

    @property
    def messages(self) -> Sequence[Message]:
        """This turn's messages so far. Each step adds to them."""

    async def ask_model(self) -> None: ...
    async def execute_tool_calls(self, calls: Sequence[ToolCall]) -> None: ...
    async def take_steering(self) -> None: ...
    async def remind(self, text: str) -> None: ...


async def run_loop(steps: Steps, max_rounds: int) -> None:
    """Returns when the model has had its last word. Raises `TurnEnded` if it is not given that."""
    while True:
        last = last_reply(steps.messages)
        if last and last.stop_reason == "aborted":
            raise TurnEnded("Stopped.")
        if last and last.stop_reason == "length":
            raise TurnEnded("The reply was cut off at the model's token limit.")
        rounds_used = sum(_uses_a_round(reply) for reply, _ in rounds(steps.messages))
        if last and _goes_on(last) and rounds_used > max_rounds:
            raise TurnEnded(f"Stopped after {max_rounds} rounds of tool calls. Send a message to go on.")
        if calls := unanswered(steps.messages):
            await steps.execute_tool_calls(calls)
        await steps.take_steering()
        newest = steps.messages[-1]
        if _is_call_as_text(newest):
            if sum(map(_is_call_as_text, steps.messages)) >= MAX_CALLS_AS_TEXT:
                raise TurnEnded(
                    "The model tried to use a tool, but kept writing the call as text, so it did not run. "
                    "The operator can check that the model and its server support tools."
                )
            await steps.remind(CALL_AS_TEXT)
        elif isinstance(newest, AssistantMessage) and not newest.paused:
            return
        if isinstance(newest, ToolResult) and _repeats(steps.messages) >= MAX_REPEATS:
            raise TurnEnded(f"Stopped: the same tool call gave the same result {MAX_REPEATS} times.")
        if rounds_used == max_rounds and isinstance(newest, ToolResult):
            await steps.remind(LAST_ROUND)
        await steps.ask_model()


def last_reply(messages: Sequence[Message]) -> AssistantMessage | None:
    return next((m for m in reversed(messages) if isinstance(m, AssistantMessage)), None)


def rounds(messages: Sequence[Message]) -> list[tuple[AssistantMessage, dict[str, ToolResult]]]:
    """Each of the model's messages, with the results of its calls by id."""
    found: list[tuple[AssistantMessage, dict[str, ToolResult]]] = []
    for message in messages:
        if isinstance(message, AssistantMessage):
            found.append((message, {}))
        elif isinstance(message, ToolResult) and found:
            found[-1][1][message.call_id] = message
    return found


def unanswered(messages: Sequence[Message]) -> list[ToolCall]:
    return [
        call for reply, results in rounds(messages)[-1:] for call in reply.calls if call.id not in results
    ]


def _goes_on(reply: AssistantMessage) -> bool:
    return bool(reply.calls) or reply.paused


def _uses_a_round(reply: AssistantMessage) -> bool:
    """One that an erasure has left blank does not. No model wrote it, so none can keep the loop going so."""
    return _goes_on(reply) and bool(reply.content or reply.origin)


def _is_call_as_text(message: Message) -> bool:
    """Whether that is all that the message held."""
    if not isinstance(message, AssistantMessage):
        return False
    return message.dropped_call and not message.text.strip() and not _goes_on(message)


def _repeats(messages: Sequence[Message]) -> int:
    """How often the latest round has come up since one last brought something new."""
    seen: set[str] = set()
    since: Counter[str] = Counter()
    latest = ""
    for reply, results in rounds(messages):
        if reply.calls:
            calls = [(call.name, call.parse_partial(), results[call.id].text) for call in reply.calls]
            if (latest := json.dumps(calls, sort_keys=True)) not in seen:
                seen.add(latest)
                since.clear()
            since[latest] += 1
    return since[latest]
