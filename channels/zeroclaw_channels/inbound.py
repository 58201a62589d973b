"""What comes in from a platform. The daemon stores these, so a field is never renamed or removed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self, TypeVar

_MAX_ID_CHARS = 255


@dataclass(frozen=True, slots=True)
class Place:
    """Where a conversation happens: a chat, or a thread or topic within one."""

    chat: str
    thread: str | None = None
    group: bool = False
    lane: str | None = None
    """Sets apart conversations that share a chat or thread. Platforms know nothing of it."""

    @property
    def without_lane(self) -> "Place":
        return self if self.lane is None else replace(self, lane=None)


@dataclass(frozen=True, slots=True)
class Sender:
    id: str
    name: str = ""
    username: str | None = None
    """Only where the platform's usernames may admit a user."""


@dataclass(frozen=True, slots=True)
class Attachment:
    kind: Literal["image", "voice", "file", "other"]
    name: str
    source: str
    """Whatever the adapter needs to download it. Never a secret."""
    media_type: str = ""
    size: int | None = None
    duration_secs: float | None = None


@dataclass(frozen=True, slots=True)
class Quote:
    """An earlier message, as context."""

    author: str
    text: str
    attachments: tuple[Attachment, ...] = ()
    author_id: str = ""
    """Empty where the platform hides it. Anybody can take any name, so only this says who spoke."""
    omitted_before: int = 0
    """In a list of quotes, how many messages were left out just before this one."""
    message_id: str = ""
    """The platform's id of it, if it is in the same chat."""
    is_verified: bool = True
    """False where the sender could have forged `author_id`, which then must earn the text no trust."""
    sent_at: float | None = None
    """In Unix seconds, for a message in the same chat."""
    forwarded_from: tuple[str, ...] = ()
    """The ids of those whose words it passes on in `text`. The sender could have forged them."""


@dataclass(frozen=True, slots=True)
class Inbound:
    """One thing that a person said."""

    id: str
    """The platform's id, unique within the chat."""
    place: Place
    """Where the answer goes."""
    sender: Sender
    text: str
    """Plain text, without the mention of this bot."""
    addressed: bool = True
    """It is a direct message, or it mentions or replies to this bot."""
    follows_thread: bool = False
    """It counts as addressed if the bot already takes part in the conversation."""
    bundled: bool = False
    """One action made several messages: an album, a forward, a paste that the client cut up."""
    attachments: tuple[Attachment, ...] = ()
    quote: Quote | None = None
    opens_thread: bool = False
    """It was posted at a chat's top level, and `place` is the new thread under it."""
    parent_chat: str | None = None
    """Where a thread is a chat of its own, the chat that it belongs to."""
    sent_at: float | None = None
    """In Unix seconds. For an edit, the time of the edit."""
    edited: bool = False
    """Its author changed the text of the message with this id. A link's preview is no edit."""
    too_old: bool = False
    """It was missed for longer than `catch_up_secs`, so it is owed a notice rather than an answer."""
    first_sent_at: float | None = None
    """For an edit, when the message itself was sent."""
    forwards: tuple[Quote, ...] = ()
    """What the sender passed on. See `Listener.wants_forwards`."""
    is_public_thread: bool = False
    """Everybody who can read `parent_chat` can read this thread."""
    mentions: tuple[Sender, ...] = ()
    """The people whom the text mentions, besides this bot."""
    zone: str | None = None
    """The IANA time zone in the sender's profile, where the platform shows it."""
    groups: frozenset[str] | None = None
    """The sender's roles in this server, and the server's own id. None where the event does not tell."""

    def as_edit(self, edited_at: float) -> Self:
        return replace(self, edited=True, sent_at=edited_at, first_sent_at=self.sent_at)


Said = TypeVar("Said", Inbound, Quote)


def with_inline(said: Said, forwards: Sequence[Quote]) -> Said:
    """With each forward's words in `text`, under a label, and its files in `attachments`."""
    if not forwards:
        return said
    texts = [said.text, *(labelled_forward(quote.author, quote.text) for quote in forwards)]
    files = (*said.attachments, *(file for quote in forwards for file in quote.attachments))
    return replace(said, text="\n\n".join(filter(None, texts)), attachments=files)


def claimed_id(text: str) -> str:
    """A user's id that the sender could have made up. Empty if it is one that no platform gives out."""
    return text if len(text) <= _MAX_ID_CHARS and text.isprintable() else ""


def authors_of(forwards: Iterable[Quote]) -> tuple[str, ...]:
    """The ids of those that the platform names."""
    return tuple(dict.fromkeys(quote.author_id for quote in forwards if quote.author_id))


def labelled_forward(author: str, text: str) -> str:
    label = f"Forwarded from {author}" if author else "Forwarded message"
    return f"{label}:\n{text}".strip()


@dataclass(frozen=True, slots=True)
class Deletion:
    """Messages were deleted. They may be anybody's, the bot's own too, and may never have been delivered."""

    chat: str
    """Where they were posted. For a message that `opens_thread`, that is its `parent_chat`, if it has one."""
    message_ids: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Press:
    """A button was pressed."""

    sender: Sender
    value: str
    place: Place | None = None
    """Where the button is."""
    groups: frozenset[str] | None = None
    """As in `Inbound`."""


Thumb = Literal["up", "down"]


@dataclass(frozen=True, slots=True)
class Rating:
    """A thumb was put on a message, or taken off. Some platforms do not say whose message it is."""

    chat: str
    message_id: str
    sender: Sender
    thumb: Thumb
    is_withdrawn: bool = False


@dataclass(frozen=True, slots=True)
class Stop:
    """A platform's stop button, or the cancel reaction."""

    chat: str
    sender: Sender
    thread: str | None = None
    message_id: str | None = None
    """Set in place of `thread` where only the question or a message of the reply is known."""


class Listener(Protocol):
    """Whoever a channel delivers to. A subclass needs only `receive`."""

    @property
    def commands(self) -> Mapping[str, str]:
        """Names and descriptions, for the platform's autocomplete."""
        return {}

    @property
    def wants_edits(self) -> bool:
        """Whether `receive` also gets messages that are `edited`."""
        return False

    @property
    def wants_forwards(self) -> bool:
        """Whether it reads `forwards`. If not, they are added to a message's `text` and `attachments`."""
        return False

    async def receive(self, messages: Sequence[Inbound]) -> None:
        """Returns once the messages are stored: only then may they be acknowledged. Repeats are fine."""

    async def deleted(self, deletion: Deletion) -> None:
        """Like `receive`, and in order with it. Telegram tells bots of no deletion."""
        return

    def listens_to(self, sender: Sender) -> bool:
        """Whether a message from this user could be acted on. Nobody else can invite the bot to a chat."""
        return True

    def press(self, press: Press) -> str | None:
        """Returns why the press did not count, for the presser's eyes, or None if it did."""

    def stop(self, stop: Stop) -> None:
        """Stop the turn that is meant, if there is one."""

    async def rated(self, rating: Rating) -> None:
        """It is never called for a message that is known to be somebody else's. Repeats are fine."""
        return

    def groups_changed(self, user_id: str) -> None:
        """This user may have joined or left one of `allowed_groups`. Not every change is told."""
        return

    async def cursors(self) -> Mapping[Place, str]:
        """The id of the newest message received in each known place, most recently active first."""
        return {}

    async def first_started(self) -> float | None:
        """When this bot first ran, in Unix seconds. Nothing that was sent before then is owed an answer."""
        return None

    def named_users(self) -> Sequence[str]:
        """The ids of the users whose direct chats are searched for missed messages."""
        return ()

    async def moved(self, old_chat: str, new_chat: str) -> None:
        """A group has a new id. It is called before any message from the new one, and may be repeated."""
        return


async def hand_over(listener: Listener, messages: Sequence[Inbound]) -> None:
    """Give the listener these messages, if there are any, in the form that it wants."""
    if not listener.wants_forwards:
        messages = [with_inline(message, message.forwards) for message in messages]
    if messages:
        await listener.receive(messages)
