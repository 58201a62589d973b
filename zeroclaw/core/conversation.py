"""A conversation as plain values: what the store loads, and what the agent works on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from zeroclaw_channels import Place
from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.agents import ThinkingLevel
from zeroclaw_providers import AssistantMessage, Message, ToolResult, Usage

from .ids import Scope
from .parts import QUOTATIONS, MessagePart, Source, UserInput


@dataclass(frozen=True, slots=True)
class ConversationState:
    """What a conversation carries from turn to turn besides its messages."""

    summary: str = ""
    """Stands for the messages before `first_kept`."""
    first_kept: int = 0
    compacted_at: int = 0
    """Token counts reported before this message are of a longer history."""
    images_from: int = 0
    """A model refused the images before this message."""
    images_kept_from: int = 0
    """The images before this message have left the request, to keep it small."""
    isolated_turn: str = ""
    """The latest turn that ran without sight of the conversation."""
    unseen_turns: tuple[str, ...] = ()
    """The isolated turns since the last one that was not, oldest first."""
    started_over: bool = False
    """It was begun by /new, so what the thread held before is not read back in."""
    started_over_at: float = 0
    """Nothing that was said in the chat before then comes back as context."""
    grants: tuple[tuple[str, str], ...] = ()
    """Each "Always": whom it is for, and what it covers."""
    usage: Usage = field(default_factory=Usage)
    is_summary_own: bool = False
    """The summary was made from no outside text."""
    revision: int = 0
    """Counts erasures and edits, so that a running turn can tell that what it has loaded is out of date."""


def revised(state: ConversationState, end: int) -> ConversationState:
    """After an erasure. No mark may lie beyond the new end, where it would cover messages yet to come."""
    return replace(
        state,
        first_kept=min(state.first_kept, end),
        compacted_at=end,
        images_from=min(state.images_from, end),
        images_kept_from=min(state.images_kept_from, end),
        revision=state.revision + 1,
    )


Body = UserInput | AssistantMessage | ToolResult
"""A message as it is stored. An answer or a tool's result belongs to the question before it in its turn."""


@dataclass(frozen=True, slots=True)
class Span:
    """The time during which one conversation was its place's newest."""

    bot: BotId
    place: Place
    start: float
    end: float
    first_message_id: str | None
    """A question that came with /new was sent before `start`."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A message, with its position in the conversation and the id of its turn."""

    seq: int
    turn: str
    body: Body
    """Once it is stored, its images only refer to their data. `HistoryStore.load_images` fetches that."""
    at: float | None = None
    """In Unix seconds. Older releases stored none."""
    withdrawn: bool = False

    @property
    def message(self) -> Message:
        """As the model is shown it."""
        return self.body.message if isinstance(self.body, UserInput) else self.body

    @property
    def parts(self) -> tuple[MessagePart, ...]:
        """An answer and a tool's result have none."""
        return self.body.parts if isinstance(self.body, UserInput) else ()

    @property
    def speaker(self) -> Source | None:
        """Who wrote it, if a person is known to have."""
        return self.body.speaker if isinstance(self.body, UserInput) else None


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A conversation at the moment that it was loaded."""

    id: int
    model: str | None = None
    thinking: ThinkingLevel | None = None
    state: ConversationState = field(default_factory=ConversationState)
    entries: list[Entry] = field(default_factory=list)
    """What the model is shown, and all of the turn that was asked for."""
    next_seq: int = 0
    running_calls: frozenset[str] = frozenset()
    scope: Scope | None = None
    """Whose searches reach it. None until somebody has spoken in it."""


def texts_of(entries: Iterable[Entry]) -> Iterator[str]:
    """What was written in these messages and their attachments."""
    for body in (entry.body for entry in entries):
        if isinstance(body, UserInput):
            # Not what they quoted, which is often the notice of the last failure.
            yield from (part.text for part in body.parts if part.kind not in QUOTATIONS)
        else:
            yield body.text
