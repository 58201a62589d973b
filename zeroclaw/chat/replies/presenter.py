"""From a turn's messages and events to the reply that the reader should see. No I/O.

Events are only collected. The reply is built when the writer is about to show it, which is far less often.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from zeroclaw_channels import Activity, Channel, Mention, Notice, Prose, Reply, Sender
from zeroclaw_channels.helpers import shorten
from zeroclaw_channels.reply import Break, Part, ReplyBuilder
from zeroclaw_config.schema.channels import ChannelConfig
from zeroclaw_providers import (
    AssistantMessage,
    Message,
    PreExecutedToolCall,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

from ...agent.events import (
    AgentEvent,
    Compacting,
    MessageEnd,
    MessageUpdate,
    Retry,
    ToolEnd,
    ToolProgress,
    ToolStart,
)
from ...agent.loop import rounds
from ...core.redact import Redactor
from ...tools.asking import ASK_USER
from ...tools.seen import as_run
from .approval_text import subject

LONG_WAIT_SECS = 3
LIVE_REASONING_CHARS = 500
DETAIL_CHARS = 80
OUTPUT_LINES = 5
OUTPUT_LINE_CHARS = 100
NO_REPLY = "NO_REPLY"
"""The answer with which a model that may stay silent does so."""


_DECORATION = " \t\r\n*`\"'.!"
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True, slots=True)
class _Divide:
    """The point at which a reply went on in a new message. A round is a message with its tool calls."""

    last_round: int
    calls: frozenset[str]
    """Those of the last round that had a line by then."""

    def precedes(self, round_number: int, part: Part) -> bool:
        if round_number == self.last_round:
            return isinstance(part, Activity) and part.id not in self.calls
        return round_number > self.last_round


class Presenter:
    """Builds one turn's reply, as a draft while it runs and at last as it stays."""

    def __init__(
        self,
        channel: Channel[Any],
        redact: Redactor,
        may_be_silent: bool = False,
        notify: tuple[Sender, ...] = (),
        is_guests: bool = False,
    ) -> None:
        """With `may_be_silent`, nothing shows until the model has written something other than `NO_REPLY`."""
        self._settings: ChannelConfig = channel.settings
        self._edits_drafts = channel.supports_draft_updates
        self._redact = redact
        self._may_be_silent = may_be_silent
        self._is_guests = is_guests
        self._mention: tuple[Part, ...] = (Mention(notify),) if notify else ()
        self._leading: tuple[Part, ...] = ()
        self._asked_about: set[tuple[int, str]] = set()  # by round and id, calls whose approvals show them
        self._messages: Sequence[Message] = ()
        self._started: dict[str, ToolCall] = {}  # as they ran, which a hook may have changed
        self._output: dict[str, str] = {}  # of the calls that are running
        self._printed: set[str] = set()  # a line that has shown output stays
        self._details: dict[str, str] = {}  # by a call's arguments, which each draft would parse again
        self._divides: list[_Divide] = []
        self._open_questions = 0
        self._stored: tuple[Part, ...] | None = ()  # None when out of date
        self._partial: AssistantMessage | None = None
        self._status: tuple[Part, ...] = ()

    def lead_with(self, text: str) -> ReplyBuilder:
        """Put `text` above the answer, as it is, and folded where the platform can."""
        self._leading = (*self._leading, Notice(self._redact(text), aside=True))
        return self.draft

    @contextlib.contextmanager
    def asking(self) -> Iterator[None]:
        """Meanwhile the draft ends its message, so that the writer holds none of it back for a later one."""
        self._open_questions += 1
        try:
            yield
        finally:
            self._open_questions -= 1

    def continue_below(self) -> None:
        """What is shown so far stays where it is, and whatever follows begins a new message."""
        so_far = rounds(self._messages)
        last = self._parts(*so_far[-1]) if so_far else ()
        calls = frozenset(part.id for part in last if isinstance(part, Activity))
        self._divides.append(_Divide(len(so_far) - 1, calls))
        self._stored = None

    def apply(self, event: AgentEvent, messages: Sequence[Message]) -> ReplyBuilder:
        """`messages` are those of the turn that are stored by now."""
        self._status = ()
        if isinstance(event, MessageUpdate):
            self._partial = event.event.partial
            if event.event.type == "waiting":
                self._status = (Notice("⏳ The model has not answered yet. Still waiting…"),)
            return self.draft
        # A failed attempt stays on screen until it is known that another will replace it.
        self._partial = event.message if isinstance(event, MessageEnd) and event.message.failure else None
        self.catch_up(messages)
        if isinstance(event, ToolStart | ToolEnd) and event.decision and event.decision.was_asked:
            self._asked_about.add((len(rounds(messages)) - 1, event.call.id))
        if isinstance(event, ToolStart):
            self._started[event.call.id] = event.call
            self._output[event.call.id] = ""
        elif isinstance(event, ToolProgress) and event.call.id in self._output:
            self._output[event.call.id] = event.text
            self._printed.add(event.call.id)
        elif isinstance(event, ToolEnd):
            self._output.pop(event.call.id, None)
        elif isinstance(event, Retry) and event.wait_secs >= LONG_WAIT_SECS:
            self._status = (Notice(f"⏳ The model is busy. Trying again in {event.wait_secs:.0f} s…"),)
        elif isinstance(event, Compacting) and self._edits_drafts:
            self._status = (Notice("⏳ Summarising earlier messages…"),)
        return self.draft

    def catch_up(self, messages: Sequence[Message]) -> None:
        """Take in the turn's stored messages. A stop adds one with no event."""
        self._messages = tuple(messages)
        self._stored = None

    def draft(self) -> Reply:
        parts = (*self._of_stored(), *self._of_partial())
        if self._may_be_silent and not _has_answer(parts):
            return Reply()
        shown = (*self._leading, *parts, *self._status)
        end = (Break(),) if self._open_questions else ()
        return Reply((*self._mention, *shown, *end) if shown else ())

    @property
    def is_silent(self) -> bool:
        return self._may_be_silent and chose_silence(self._messages)

    def final(self, notices: Sequence[str]) -> Reply:
        """It has no parts if the model chose to say nothing and there is nothing to notify."""
        self._output.clear()
        self._stored = None
        said = tuple(Notice(self._redact(text)) for text in notices)
        if self.is_silent:
            return Reply(said, finished=True)
        failed = self._parts(self._partial, {}) if self._partial and self._partial.failure else ()
        parts = (*self._of_stored(), *failed)
        if not said and not _has_answer(parts):
            said = (Notice("The model gave an empty reply."),)
        return Reply((*self._mention, *self._leading, *parts, *said), finished=True)

    def _of_stored(self) -> tuple[Part, ...]:
        if self._stored is None:
            sections: defaultdict[int, list[Part]] = defaultdict(list)
            so_far = enumerate(rounds(self._messages))
            numbered = [(number, part) for number, one in so_far for part in self._parts(*one)]
            for position, (number, part) in enumerate(numbered):
                later = (other for after, other in numbered[position:] if after > number)
                if not (isinstance(part, Activity) and self._is_needless(number, part, later)):
                    sections[sum(divide.precedes(number, part) for divide in self._divides)].append(part)
            parts = sections[0]
            for section in range(1, len(self._divides) + 1):
                parts += [Break(), *sections[section]]
            self._stored = tuple(parts)
        return self._stored

    def _is_needless(self, round_number: int, line: Activity, later: Iterable[Part]) -> bool:
        """A question shows its own call, and a failure that the turn got past is no warning."""
        has_failed = line.state == "failed" and line.not_run != "denied"
        if line.name == ASK_USER:
            return True
        if (round_number, line.id) in self._asked_about:
            return not (has_failed or line.id in self._printed)
        worked = (other for other in later if isinstance(other, Activity) and other.state == "done")
        return has_failed and any(self._is_guests or other.name == line.name for other in worked)

    def _of_partial(self) -> Iterator[Part]:
        if not (message := self._partial):
            return
        if self._may_be_silent and message.text.strip() and NO_REPLY.startswith(_bare(message.text)):
            return
        yield from self._parts(message, {})
        live = self._settings.show_reasoning == "live" and self._edits_drafts
        if live and not message.text.strip() and (thought := _reasoning(message)):
            yield Prose(self._redact.growing(thought)[-LIVE_REASONING_CHARS:], aside=True)

    def _parts(self, message: AssistantMessage, results: dict[str, ToolResult]) -> Iterator[Part]:
        # One that is not whole may break off inside a secret.
        mask = self._redact if message.stop_reason in ("stop", "toolUse") else self._redact.growing
        is_mute = self._may_be_silent and _is_silence(message.text)
        text = ""  # neighbouring text blocks are one text: citations cut sentences into several
        for block in message.content:
            if isinstance(block, Text):
                text += "" if is_mute else block.text
            elif part := self._part(block, results, mask):
                if text.strip():
                    yield Prose(mask(text))
                text = ""
                yield part
        if text.strip():
            # Text before a call is complete, and the blank line says so even if no line for the call follows.
            closed = isinstance(message.content[-1], ToolCall)
            yield Prose(mask(text) + ("\n\n" if closed else ""))

    def _part(self, block: object, results: dict[str, ToolResult], mask: Callable[[str], str]) -> Part | None:
        if isinstance(block, Thinking) and self._settings.show_reasoning == "folded" and block.text.strip():
            return Prose(mask(block.text), aside=True)
        if isinstance(block, ToolCall) and (result := results.get(block.id)) and result.notice:
            return Notice(result.notice)  # always shown, and never folded
        if not self._settings.show_tool_calls:
            return None
        if isinstance(block, PreExecutedToolCall):
            return Activity(block.id, block.name, self._detail(ToolCall("", "", block.arguments)), "done")
        if isinstance(block, ToolCall) and (block.id in results or block.id in self._output):
            result = results.get(block.id)
            return self._activity(block if result else self._started[block.id], result)
        return None

    def _activity(self, call: ToolCall, result: ToolResult | None) -> Activity:
        if result is None:
            output = _last_lines(self._redact, self._output[call.id])
            return Activity(call.id, call.name, self._detail(call), output=output)
        ran = as_run(call, result)
        state: Literal["done", "failed"] = "failed" if result.is_error else "done"
        return Activity(call.id, call.name, self._detail(ran), state, not_run=result.cause)

    def _detail(self, call: ToolCall) -> str:
        if call.arguments not in self._details:
            text = self._redact(subject(call.parse_partial()))
            self._details[call.arguments] = shorten(text, DETAIL_CHARS)
        return self._details[call.arguments]


def chose_silence(messages: Sequence[Message]) -> bool:
    """Whether the model chose to say nothing. Its remarks on the way to that choice are no answer."""
    answers = [reply.text for reply, _ in rounds(messages) if not reply.calls]
    return bool(answers) and all(map(_is_silence, answers))


def _last_lines(redact: Redactor, output: str) -> str:
    """As a terminal would show them: without colour codes, and a progress bar only in its last state."""
    rows = output.rstrip().rsplit("\n", OUTPUT_LINES)[-OUTPUT_LINES:]
    states = (_COLOUR_CODE.sub("", row).rstrip().rpartition("\r")[2] for row in rows)
    return "\n".join(shorten(redact.growing(state), OUTPUT_LINE_CHARS) for state in states)


def _has_answer(parts: Sequence[Part]) -> bool:
    return any(isinstance(part, Prose) and not part.aside for part in parts)


def _is_silence(text: str) -> bool:
    return _bare(text) == NO_REPLY


def _bare(text: str) -> str:
    return text.strip(_DECORATION)


def _reasoning(message: AssistantMessage) -> str:
    return "\n\n".join(block.text for block in message.content if isinstance(block, Thinking)).strip()
