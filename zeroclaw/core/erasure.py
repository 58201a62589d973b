"""What goes when messages are erased, because they were deleted or their author is forgotten. Pure.

The messages go, as do forwards of them, and whatever the bot wrote or did after them in the same turn, since
that may repeat them. So do their copies in other turns: quotations, the attachments that those bring along,
and what tools looked up. Other people's own words stay.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from pathlib import PurePath

from zeroclaw_providers import AssistantMessage, ToolCall, ToolResult

from .conversation import Entry
from .parts import QUOTATIONS, Citation, MessagePart, UserInput, gap
from .request import TurnRequest

SEARCH_TOOLS = ("history_search", "memory_recall")
MIN_SHARED_WORDS = 0.8
"""Of the shorter text. A platform quotes an answer as it showed it: rendered, with tool lines, or in part."""
ERASED_RESULT = "[This result was erased.]"

_ERASED_QUOTATION = "A quoted message was erased here."
_ERASED_TASK = "A task's work was erased, since a message that it had read was taken back."

IsErased = Callable[[MessagePart], bool]


def entries_of(is_erased: IsErased, entries: Sequence[Entry]) -> list[Entry]:
    """The questions that are erased whole, and what the bot added after an erased part in the same turn."""
    found: list[Entry] = []
    follows = False
    for _, group in groupby(entries, lambda entry: entry.turn):
        of_turn = list(group)
        opening = [e.body for e in takewhile(_is_input, of_turn) if isinstance(e.body, UserInput)]
        question = next((body for body in opening if not body.is_reminder), None)
        if question or not opening:  # a turn that opens with only a reminder goes on from the one before
            follows = question is not None and any(map(is_erased, _answered(question)))
        for entry in of_turn:
            message = entry.body if isinstance(entry.body, UserInput) else UserInput(())
            follows = follows or any(map(is_erased, _answered(message)))
            if follows and (entry.speaker is None or all(map(is_erased, _asked(message)))):
                found.append(entry)
    return found


def _asked(message: UserInput) -> list[MessagePart]:
    return [part for part in message.parts if part.source.author and not part.source.is_quoted]


def _answered(message: UserInput) -> list[MessagePart]:
    return [*_asked(message), *(part for part in message.parts if part.kind == "forwarded")]


def _is_input(entry: Entry) -> bool:
    return isinstance(entry.body, UserInput)


def without_parts(entry: Entry, is_erased: IsErased) -> Entry:
    """A quotation leaves a note that it was erased. Any other part just goes."""
    if not isinstance(entry.body, UserInput):
        return entry
    parts = []
    for part in entry.body.parts:
        if not is_erased(part):
            parts.append(part)
        elif part.kind in QUOTATIONS:
            parts.append(gap(part.kind, _ERASED_QUOTATION))
    return replace(entry, body=replace(entry.body, parts=tuple(parts)))


@dataclass(frozen=True, slots=True)
class Lookups:
    """Tells which results of tools may hold what is erased."""

    since: float
    """When the first of it was written."""
    files: Collection[str] = ()
    """The names under which its files were saved."""
    tools: Collection[str] = SEARCH_TOOLS
    """Those that could have found its text."""

    def erased_in(self, turn: Sequence[Entry]) -> Iterator[Entry]:
        """The turn's entries that may hold it, as they read without."""
        calls: dict[str, ToolCall] = {}
        for entry in turn:
            body = entry.body
            if isinstance(body, AssistantMessage):
                calls = {call.id: call for call in body.calls}
            elif isinstance(body, UserInput):
                results = (part for part in body.parts if part.text != ERASED_RESULT)
                if any(self._may_hold(tool, part.text) for part in results for tool in part.tools):
                    yield replace(entry, body=replace(body, parts=_without_results(body.parts)))
            elif body.text != ERASED_RESULT and self._is_copy(body, calls.get(body.call_id), entry.at or 0):
                yield replace(entry, body=replace(body, text=ERASED_RESULT, images=(), notice=None))

    def _is_copy(self, result: ToolResult, call: ToolCall | None, at: float) -> bool:
        if call is None or at < self.since:
            return False
        as_run = replace(call, arguments=result.arguments or call.arguments)
        return self._may_hold(call.name, " ".join([*map(str, as_run.parse_partial().values()), result.text]))

    def _may_hold(self, tool: str, text: str) -> bool:
        """A command can read a file without naming it."""
        if tool in self.tools or (tool == "shell" and self.files):
            return True
        text = " ".join(text.split()) if self.files else ""
        names = [name for name in self.files if name in text]
        return any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", text) for name in names)


def without_cited(request: TurnRequest, is_erased: Callable[[Citation], bool]) -> TurnRequest:
    """A task's prompt or result that still waits for its turn goes like one that is stored."""
    content = request.content
    if not any(map(is_erased, content.citations)):
        return request
    return replace(
        request,
        content=replace(content, text=_ERASED_TASK, parts=_without_results(content.parts, _ERASED_TASK)),
        options=replace(request.options, fallback=request.options.fallback and _ERASED_TASK),
    )


def _without_results(parts: Sequence[MessagePart], note: str = ERASED_RESULT) -> tuple[MessagePart, ...]:
    return tuple(replace(part, text=note, citations=()) if part.tools else part for part in parts)


def without_notes(entry: Entry, keeps_calls: bool) -> Entry:
    """A task's reply may repeat a result that was erased, and pass it on to the task's own result.

    Its words go. If that leaves nothing, it counts as paused, so that the model is asked again.
    """
    if not isinstance(reply := entry.body, AssistantMessage):
        return entry
    calls = reply.calls if keeps_calls else ()
    rest = AssistantMessage(calls, stop_reason=reply.stop_reason, paused=not calls, usage=reply.usage)
    return replace(entry, body=rest)


def file_name(part: MessagePart) -> str:
    """The name under which a file was saved, with each run of spaces as one."""
    return " ".join(PurePath(part.saved_as).name.split())


def is_quotation_of(quoted: set[str], answer: Collection[str]) -> bool:
    """Both are given as their `words`."""
    shorter = min(len(quoted), len(answer))
    return shorter > 0 and len(quoted.intersection(answer)) >= MIN_SHARED_WORDS * shorter


def words(text: str) -> set[str]:
    """Without the addresses of links, which a platform may not show."""
    return set(re.findall(r"[^\W_]+", re.sub(r"https?://\S+", "", text).casefold()))
