"""What a model is told on the user's side of a conversation, as parts that know where they came from.

These are stored, and every question about a message is answered from their fields. The frames around their
texts are made when a request is built, and are never read back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Literal, Self

from zeroclaw_channels import Sender
from zeroclaw_providers import Image, Text, UserMessage

from .framing import escape, frame, nest
from .ids import PersonId

Kind = Literal[
    "own",  # the asker's own words
    "quoted",  # the message that they replied to
    "forwarded",  # a message that they passed on
    "thread",  # what the thread held before the bot was called
    "overheard",  # what was said in the group without calling the bot
    "file",
    "voice",  # a voice note's transcript
    "image",
    "file_note",  # the bot's words about a file, such as why it was left out
    "task",  # what the operator wrote for a job or a webhook
    "payload",  # what a webhook was sent
    "delegated",  # what a model asked of a task
    "result",  # what a task came back with
    "posted",  # a text that the bot posted as it was
    "fact",  # one that was saved elsewhere since the conversation began
    "note",  # the bot's words about this message
    "reminder",  # the bot's words about how the turn goes on
]
QUOTATIONS: dict[Kind, str] = {
    "quoted": "in-reply-to",
    "forwarded": "forwarded-by-the-sender",
    "thread": "earlier-in-this-thread",
    "overheard": "recent-in-this-chat",
}
"""The kinds that hold other messages, with the frame around each run of them."""
OF_TASKS: dict[Kind, str] = {"delegated": "delegated-task", "result": "task-result"}
"""The kinds that a model wrote, with their frames. A run has a part for each message that led to it."""
ATTACHED: tuple[Kind, ...] = ("file", "voice", "image", "file_note")
"""The kinds that come of attachments."""


@dataclass(frozen=True, slots=True)
class Source:
    """The message that a part came from. A field is empty if the platform or an older release left it out."""

    author: PersonId | None = None
    """Of a trigger's text, the person in whose name it runs."""
    name: str = ""
    """The author's display name, which anybody can take."""
    message_id: str = ""
    is_quoted: bool = False
    """It is not one of the messages that the turn answers."""
    is_verified: bool = True
    """False if the sender could have forged `author`, which then serves only for erasure."""
    forwarded_from: tuple[PersonId, ...] = ()
    """Those whose words a quoted message passes on. They too serve only for erasure."""

    @property
    def authors(self) -> tuple[PersonId, ...]:
        """All whose words it holds."""
        return (self.author, *self.forwarded_from) if self.author else self.forwarded_from


@dataclass(frozen=True, slots=True)
class Citation:
    """A message that a result may repeat. The result goes if that is taken back, or its author forgotten."""

    chat: str
    message_id: str
    author: PersonId

    @classmethod
    def of_author(cls, author: PersonId) -> Self:
        """For words that have no message of their own, as a forward has not."""
        return cls("", author, author)


@dataclass(frozen=True, slots=True)
class MessagePart:
    """One piece of a message, with a single source."""

    kind: Kind
    text: str = ""
    source: Source = Source()
    label: str = ""
    """A file's name, the names of a quoted message's files, or a payload's event."""
    saved_as: str = ""
    """Where a file was saved for the tools."""
    image: Image | None = None
    tools: tuple[str, ...] = ()
    """Those whose results a reminder quotes."""
    citations: tuple[Citation, ...] = ()
    """What a task's prompt or result may repeat. It counts as a result of the one tool in `tools`."""
    mentions: tuple[Sender, ...] = ()
    """The people whom the asker's words mention."""
    sent_at: str = ""
    """Of a quotation, as the model is told it."""
    is_gap: bool = False
    """It stands for quotations that are left out or erased, and its text says so."""
    is_framed: bool = False
    """Its text has the frames in it that an older release wrote, and goes to the model as it is."""


@dataclass(frozen=True)
class UserInput:
    """A message on the user's side: a person's question, a trigger's text, or a reminder from the bot."""

    parts: tuple[MessagePart, ...]
    in_group: bool = False
    """In a group, the asker's words are framed with their name."""
    is_from_guest: bool = False

    @property
    def speaker(self) -> Source | None:
        """Who wrote it, if a person is known to have."""
        return next((part.source for part in self.parts if part.kind == "own" and part.source.author), None)

    @property
    def asker(self) -> PersonId | None:
        """Who wrote it, or in whose name its trigger ran."""
        return next((s.author for part in self.parts if (s := part.source).author and not s.is_quoted), None)

    @property
    def own_words(self) -> str:
        """What the asker typed or spoke."""
        own = (part for part in self.parts if part.kind in ("own", "voice") and not part.source.is_quoted)
        return "\n".join(part.text for part in own if part.text)

    def as_seen_by(self, reader: PersonId | None) -> "UserInput":
        """What a guest has attached weighs on nobody else's requests."""
        if not self.is_from_guest or self.asker == reader:
            return self
        parts = [part for part in self.parts if part.kind not in ("file", "image")]
        if len(parts) < len(self.parts):
            parts.append(
                MessagePart("file_note", "A guest attached files, which only their turns are shown.")
            )
        return replace(self, parts=tuple(parts))

    @property
    def is_reminder(self) -> bool:
        return all(part.kind == "reminder" for part in self.parts)

    @cached_property
    def message(self) -> UserMessage:
        """As the model is shown it: one text, and then what came of each attachment."""
        attached = [_attached(part) for part in self.parts if part.kind in ATTACHED]
        sections = list(self._sections())
        # A platform can deliver half of a surrogate pair, which no request could carry.
        opening = Text("\n".join(sections).encode(errors="replace").decode())
        return UserMessage((opening, *attached) if sections else tuple(attached))

    def _sections(self) -> Iterator[str]:
        written = (part for part in self.parts if part.kind not in ATTACHED)
        for (kind, is_framed), run in groupby(written, lambda part: (part.kind, part.is_framed)):
            if is_framed:
                yield from (part.text for part in run)
            elif kind in QUOTATIONS:
                yield nest(QUOTATIONS[kind], "\n".join(map(_quotation, run)))
            elif kind in OF_TASKS:
                yield frame(OF_TASKS[kind], "".join(part.text for part in run))
            elif kind == "fact":
                yield frame("remembered-facts", "\n".join(part.text for part in run))
            elif kind == "own":
                yield self._question(list(run))
            else:
                yield from map(_section, run)

    def _question(self, own: Sequence[MessagePart]) -> str:
        words = "\n".join(part.text for part in own if part.text.strip())
        if not words:
            has_files = any(part.kind in ATTACHED and not part.source.is_quoted for part in self.parts)
            has_forwards = any(part.kind == "forwarded" for part in self.parts)
            words = "[sent this]" if has_files or has_forwards else "[called you, without a message]"
        source = own[0].source
        asked = (
            frame("chat-message", words, sender=source.name, id=_user(source))
            if self.in_group
            else escape(words)
        )
        people = ", ".join(f"{one.name} (id {one.id})" for part in own for one in part.mentions if one.id)
        return f"{frame('bot-note', f'The next message mentions {people}.')}\n{asked}" if people else asked


def reminder(text: str, tools: Sequence[str] = ()) -> UserInput:
    """A word to the model from the bot itself. `tools` are those whose results it quotes."""
    return UserInput((MessagePart("reminder", text, tools=tuple(tools)),))


def gap(kind: Kind, text: str) -> MessagePart:
    """It stands for quotations that are missing, and `text` says why."""
    return MessagePart(kind, text, Source(is_quoted=True), is_gap=True)


def _section(part: MessagePart) -> str:
    match part.kind:
        case "task":
            return escape(part.text)
        case "payload":
            return frame("webhook-payload", part.text, event=part.label)
        case "posted":
            return frame("posted-by-the-bot", part.text)
        case "reminder":
            return frame("system-reminder", part.text)
    return frame("bot-note", part.text)


def _quotation(part: MessagePart) -> str:
    if part.is_gap:
        return frame("bot-note", part.text)
    source = part.source
    return frame(
        "quoted-message",
        part.text,
        sender=source.name,
        id=_user(source),
        sent=part.sent_at,
        attached=part.label,
    )


def _attached(part: MessagePart) -> Text | Image:
    if part.image:
        return part.image
    if part.is_framed:
        return Text(part.text)
    source = part.source
    # Without these, somebody else's voice note would read as the asker's own words.
    origin = {"quoted_from": source.name or "unknown", "id": _user(source)} if source.is_quoted else {}
    match part.kind:
        case "file":
            return Text(frame("attached-file", part.text, name=part.label, saved_as=part.saved_as, **origin))
        case "voice":
            return Text(frame("voice-note", part.text, **origin))
    return Text(frame("bot-note", part.text))


def _user(source: Source) -> str:
    return source.author.user if source.author and source.is_verified else ""
