"""What a platform can tell of its chats and of who may read them. It only reports: the caller decides.

Everything here raises `ChannelError` if the platform cannot be asked, and keeps within the platform's limits
without using up calls that a reply could need.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from .errors import Fatal
from .inbound import Place, Sender
from .ratelimit.budget import Budget
from .ratelimit.rules import Op, Rank
from .retries import call_with_retries

T = TypeVar("T")

MAX_WAIT_SECS = 3.0
"""For one retry, since somebody waits for the answer."""
MOMENT_SECS = 2.0
"""How long `is_open_to` may reuse an answer, as it is asked about every chat of a list."""


class Unreadable(Fatal):
    """The bot may not read this chat. The message says why, and what would mend it."""


@dataclass(frozen=True, slots=True)
class ChatInfo:
    """A channel, a group, or a thread that is a chat of its own."""

    id: str
    name: str = ""
    topic: str = ""
    parent: str | None = None
    """Of a thread that is a chat of its own."""

    def matches(self, query: str) -> bool:
        return query.casefold() in f"{self.name} {self.topic}".casefold()


@dataclass(frozen=True, slots=True)
class Rights:
    """What one person may do in one chat."""

    read: bool = False
    """They can see the chat, and its past."""
    post: bool = False
    read_since: float | None = None
    """In Unix seconds, where what came before is hidden from them, or may be."""
    may_have_joined_earlier: bool = False
    """The bot did not see them join, so `read_since` is only when it first knew them to be there."""


@dataclass(frozen=True, slots=True)
class Location:
    """What to read: a chat's top level, or one thread with its opening message."""

    place: Place
    message_id: str | None = None
    """The message that a link points to."""
    sent_at: float | None = None
    """When that was sent, where the platform tells."""


@dataclass(frozen=True, slots=True)
class Post:
    """A message in a chat's past, by a person, an app or this bot."""

    id: str
    author: Sender
    """Its id is empty where the platform gives none."""
    text: str
    """Plain text, with what cards and forwards say."""
    sent_at: float
    link: str = ""
    files: tuple[str, ...] = ()
    """Their names."""
    replies: int = 0
    """How many its thread has."""
    is_from_app: bool = False
    forwarded_from: tuple[str, ...] = ()
    """As in a `Quote`."""


class Chats(ABC):
    """One bot's view of a platform's chats. Answers are the platform's own at that moment, unless said.

    A chat that the bot's settings leave out does not exist, except for `members_among`.
    """

    has_history = True
    """False where a bot cannot ask for a chat's past."""

    @abstractmethod
    async def describe(self, chat: str) -> ChatInfo | None:
        """None if the bot knows of no such chat. The answer may be some minutes old, and is then at once."""

    @abstractmethod
    async def rights(self, user: str, chat: str) -> Rights:
        """None at all for a chat that does not exist, and for somebody else's direct chat."""

    @abstractmethod
    async def is_open_to(self, chat: str, audience: str) -> bool:
        """Whether all of a workspace or server can read `chat`, and the group `audience` holds nobody else.

        A public thread that is a chat of its own is also open to its channel and that channel's threads.
        False when in doubt, and on a platform that has no workspaces. It may be `MOMENT_SECS` old.
        """

    async def open_among(self, chats: Sequence[ChatInfo], audience: str) -> set[str]:
        """The ids of those that `is_open_to` the audience, of chats that have just been listed."""
        return {chat.id for chat in chats if await self.is_open_to(chat.id, audience)}

    @abstractmethod
    async def readable_by(self, user: str) -> Sequence[ChatInfo]:
        """The groups and channels that this person may read, including those that the bot has yet to join.

        A long list of those that a whole workspace can read may be some minutes old.
        """

    async def search(self, user: str, query: str) -> Sequence[ChatInfo]:
        """Those of `readable_by` that have `query` in their name or topic."""
        return [chat for chat in await self.readable_by(user) if chat.matches(query)]

    async def of_bot(self) -> Sequence[ChatInfo]:
        """The groups and channels that the bot is in, as far as it can tell."""
        return ()

    @abstractmethod
    async def locate(self, reference: str) -> Location | None:
        """What a chat's id, the platform's mention of a chat, or a link stands for. None for anything else.

        A link to a reply, or to a message that has replies, stands for that thread. It checks no rights.
        """

    @abstractmethod
    def history(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        """Newest first, from `since` up to but not including `until`. It fetches a page when one is needed.

        Raises `Unreadable`, or `RateLimited` where the wait would be long, also after some messages.
        """

    @abstractmethod
    async def find_person(self, reference: str) -> Sender | None:
        """Whom a user's id, or the platform's mention of one, stands for. None for anything else."""

    @abstractmethod
    async def members_among(self, users: Collection[str], groups: Collection[str]) -> set[str]:
        """Those who are in any of these `allowed_groups`, in as few calls as the platform allows."""


async def ask(budget: Budget, call: Callable[[], Awaitable[T]]) -> T:
    """Make a reading call, behind any reply that waits. A passing failure is tried again briefly."""
    return await call_with_retries(
        call, budget, Op.READ, Place(""), Rank.ROUTINE, max_wait_secs=MAX_WAIT_SECS
    )


def is_within(sent_at: float, since: float | None, until: float | None) -> bool:
    return (since is None or since <= sent_at) and (until is None or sent_at < until)
