"""What a turn is asked to do, whatever set it off. Requests are stored until they are answered."""

from dataclasses import dataclass
from typing import Literal, Self

from zeroclaw_channels import Attachment, Inbound, Place, Quote, Sender

from .parts import Citation, MessagePart

TASK = "task"
"""The source of a task's trigger, and the start of its lane."""


@dataclass(frozen=True, slots=True)
class ChatOrigin:
    """A person's message. Only this origin passes admission, moves a catch-up cursor and gets reactions."""

    message_id: str
    bundled: bool = False
    """One action made several messages, as an album does."""
    opens_thread: bool = False
    """It was posted at a chat's top level, and is answered in a new thread."""
    parent_chat: str | None = None
    """Where a thread is a chat of its own, the chat that it belongs to."""
    addressed: bool = True
    """It was sent in private, or it mentions or replies to the bot."""
    edited: bool = False
    correction: str = ""
    """Set, to something unique, for an edit of a question that has had a turn already."""
    is_public_thread: bool = False
    """Everybody who can read `parent_chat` can read it."""
    type: Literal["chat"] = "chat"


@dataclass(frozen=True, slots=True)
class Parent:
    """The turn that started a task."""

    turn: str
    conversation: int | None
    lane: str | None = None
    waits: bool = True
    """False for a task in the background."""


@dataclass(frozen=True, slots=True)
class Trigger:
    """Anything else that starts a turn."""

    source: str
    """What kind of thing it is."""
    key: str
    """Unique within its source. A request whose key was seen before is dropped."""
    by_operator: bool = False
    """The config set it up, so it runs with an owner's trust whoever its principal is."""
    parent_chat: str | None = None
    """Where a thread is a chat of its own, the chat that it belongs to."""
    is_public_thread: bool = False
    """Everybody who can read `parent_chat` can read it."""
    parent: Parent | None = None
    """Set for a task."""
    type: Literal["trigger"] = "trigger"


@dataclass(frozen=True, slots=True)
class Content:
    """What is asked."""

    text: str
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    mentions: tuple[Sender, ...] = ()
    parts: tuple[MessagePart, ...] = ()
    """What the model is told of a trigger. Unset, the text is taken for the operator's own."""
    forwards: tuple[Quote, ...] = ()

    @property
    def citations(self) -> frozenset[Citation]:
        return frozenset(citation for part in self.parts for citation in part.citations)


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    argument: str = ""


@dataclass(frozen=True, slots=True)
class TurnOptions:
    verbatim: bool = False
    """Post the content's text as it is, and ask no model. The history notes that it was posted."""
    isolated: bool = False
    """The model is not shown the conversation's earlier turns. Later turns are shown this one."""
    may_be_silent: bool = False
    """The model may answer `NO_REPLY`, and nothing is shown then."""
    allowed_tools: tuple[str, ...] | None = None
    """If set, no other tool is offered."""
    agent: str | None = None
    """In place of the chat's own."""
    delegate: str | None = None
    """The agent that lends its models, system prompt and limits. The folder and the rules stay `agent`'s."""
    model: str | None = None
    """In place of the conversation's own."""
    is_posted_elsewhere: bool = False
    """The principal did not ask in this chat, so nothing is shown unless they may still post in it."""
    notify: tuple[Sender, ...] = ()
    """The people whom the reply alerts."""
    notice: str = ""
    """Shown with the reply, unless that is silent."""
    failure_notice: str = ""
    """Shown before the reason if the turn fails, since no question in the chat says what it was about."""
    fallback: str = ""
    """What the model was to pass on. It is shown as it is if the turn fails or is stopped."""
    failure: str = ""
    """Set if a `verbatim` text tells of work that failed. The turn then fails, for this reason."""
    is_unattended: bool = False
    """A program asked, which can neither approve a call nor answer a question."""
    is_one_off: bool = False
    """Whoever asked gets this turn's answer, and sees nothing that the chat is told later."""
    retries_outage: bool = False
    """Whoever made the request makes another if the vendor is down, so such a failure is not shown."""


@dataclass(frozen=True, slots=True)
class TurnRequest:
    """One thing to answer: where it came from, where the answer goes, and whose trust it runs with."""

    origin: ChatOrigin | Trigger
    place: Place
    """Where the answer goes."""
    principal: Sender
    """Whose trust the turn runs with. Their role is looked up when it starts."""
    content: Content
    command: Command | None = None
    sent_at: float | None = None
    """In Unix seconds."""
    options: TurnOptions = TurnOptions()
    zone: str | None = None
    """The time zone in the principal's profile."""

    @classmethod
    def from_chat(cls, message: Inbound, command: Command | None = None) -> Self:
        origin = ChatOrigin(
            message.id,
            bundled=message.bundled,
            opens_thread=message.opens_thread,
            parent_chat=message.parent_chat,
            addressed=message.addressed,
            edited=message.edited,
            is_public_thread=message.is_public_thread,
        )
        content = Content(
            message.text,
            message.attachments,
            message.quote,
            forwards=message.forwards,
            mentions=message.mentions,
        )
        options = TurnOptions(may_be_silent=not message.addressed and command is None)
        return cls(
            origin, message.place, message.sender, content, command, message.sent_at, options, message.zone
        )

    @property
    def message_id(self) -> str | None:
        """The platform's id of the message that asked, if one did."""
        return self.origin.message_id if isinstance(self.origin, ChatOrigin) else None

    @property
    def source_ids(self) -> set[str]:
        """The ids of the messages whose deletion takes it back: its own, or those that led to a trigger."""
        ids = (self.message_id, *(part.source.message_id for part in self.content.parts))
        return set(filter(None, ids))

    @property
    def parent(self) -> Parent | None:
        """Set if it is a task."""
        return self.origin.parent if isinstance(self.origin, Trigger) else None

    @property
    def holds_up_parent(self) -> bool:
        return self.parent is not None and self.parent.waits

    @property
    def trigger(self) -> str:
        """`chat`, or the kind of thing that set it off."""
        return self.origin.source if isinstance(self.origin, Trigger) else "chat"

    @property
    def is_interactive(self) -> bool:
        """A message, or a command from a button. People can send these as fast as they like."""
        return isinstance(self.origin, ChatOrigin) or self.command is not None

    @property
    def is_operators(self) -> bool:
        return isinstance(self.origin, Trigger) and self.origin.by_operator

    @property
    def opens_thread(self) -> bool:
        return isinstance(self.origin, ChatOrigin) and self.origin.opens_thread

    @property
    def is_correction(self) -> bool:
        return isinstance(self.origin, ChatOrigin) and bool(self.origin.correction)

    @property
    def parent_chat(self) -> str | None:
        return self.origin.parent_chat

    @property
    def is_bundled(self) -> bool:
        return isinstance(self.origin, ChatOrigin) and self.origin.bundled
