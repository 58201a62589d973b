"""The contract that every platform's adapter keeps. An adapter only translates.

Each writing method makes one attempt and raises a `ChannelError` if it fails. The caller decides when
to try again, so that the writer can always send the newest text.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Generic, Literal, Protocol, TypeVar

from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.channels import ChannelConfig

from .chats import Chats
from .helpers import BoundedDict, Tasks
from .inbound import Attachment, Inbound, Listener, Place, Quote
from .markdown.dialect import Dialect, Page
from .ratelimit.budget import Budget
from .ratelimit.rules import Op, Rule

SettingsT = TypeVar("SettingsT", bound=ChannelConfig)

T = TypeVar("T")
Mark = Literal["waiting", "seen", "done", "failed"]

NO_LONGER_PRIVATE = "⚠️ This chat is no longer private, so what was asked in private is not answered here."
MAX_MARKED = 2000


@dataclass(frozen=True, slots=True)
class Finding:
    """One result of a health check."""

    subject: str
    fix: str | None = None
    """None if all is well."""
    is_advice: bool = False
    """The bot works without the fix, at least for some uses."""


class NativeDraft(ABC):
    """A platform's own way to show one growing page.

    The writer calls `write` until `open` is false, and goes on with ordinary sends and edits from
    `message_id` and `shown`. It does the same if `write` raises anything but `RateLimited`.
    """

    open = True
    message_id: str | None = None
    """Set once there is a real message."""
    shown: Page | None = None
    """What the draft shows, if that is known."""
    refresh_secs: float | None = None
    """`write` is called at least this often, even with nothing new."""
    wake: Callable[[], None] | None = None
    """Set by the writer. A draft calls it when `shown` has changed between writes."""

    @abstractmethod
    def next_op(self, page: Page, last: bool) -> Op | None:
        """The call that `write` would make. None hands the page over to sends and edits at once."""

    @abstractmethod
    async def write(self, page: Page, last: bool) -> None:
        """Make one call that moves the draft toward `page`. `last` means that the page is complete."""


class Storage(Protocol):
    """One bot's texts, by name. They follow the bot to whichever daemon runs it."""

    async def load(self) -> dict[str, str]:
        """Everything that is stored."""

    async def save(self, changes: Mapping[str, str | None]) -> None:
        """Make all of the changes or none of them. None removes a name."""


class Channel(ABC, Generic[SettingsT]):
    """One bot's connection to a platform."""

    RULES: ClassVar[Mapping[str, Rule]] = {}
    """The platform's rate limits, by the names that `rate_limits` overrides."""
    DUPLICATE_GUARD: ClassVar[Literal["nonce", "lookup", "none"]] = "none"
    """How a doubtful send is settled: by sending the same nonce again, by `find`, or not at all."""
    TYPING_SECS: ClassVar[float] = 4.5
    """How often the typing indicator is renewed."""
    TYPING_STAYS: ClassVar[bool] = False
    """A message does not clear the indicator, so `stop_typing` must."""

    def __init__(self, name: str, settings: SettingsT) -> None:
        self.name = BotId(name)
        self.budget = Budget()
        self.tasks = Tasks()
        """Background work, which `aclose` ends."""
        self._receiving = False
        self.reconnected = asyncio.Event()
        """Wakes those who wait for it each time that the bot begins to receive. It never stays set."""
        self.invite_url: str | None = None
        """After `login`, the link that lets the bot into chats, on a platform that needs one."""
        self.own_name = ""
        """After `login`, the name under which people see the bot."""
        self.limitation: str | None = None
        """What the bot must do without although it receives, and how to mend that."""
        self.storage: Storage | None = None
        """Set before `login` by whoever runs the bot for good. A passing check or send has none."""
        self.configure(settings)

    def configure(self, settings: SettingsT) -> None:
        """Apply settings that need no new connection."""
        self.settings = settings
        self.budget.set_rules(
            {
                name: replace(rule, rate=settings.rate_limits.get(name, rule.rate))
                for name, rule in self.RULES.items()
            }
        )

    @property
    def receiving(self) -> bool:
        """Whether `listen` has a live connection."""
        return self._receiving

    @receiving.setter
    def receiving(self, receiving: bool) -> None:
        if receiving and not self._receiving:
            self.reconnected.set()
            self.reconnected.clear()
        self._receiving = receiving

    @property
    def supports_draft_updates(self) -> bool:
        """Whether a reply grows in a message that is edited in place."""
        return self.settings.streaming == "partial"

    @property
    def supports_multi_message_streaming(self) -> bool:
        """Whether, without draft updates, each paragraph is sent as soon as it is complete."""
        return self.settings.streaming == "multi_message"

    @cached_property
    def chats(self) -> Chats | None:
        """After `login`, what the platform can tell of its chats and people. None if it has no others."""
        return None

    # Receiving

    @classmethod
    def load_receiver(cls) -> None:
        """Import what only `listen` needs, which can take seconds. Otherwise the first `listen` does."""

    @abstractmethod
    async def login(self) -> str:
        """Check the tokens, and return the id of the bot's account. Writing works from then on."""

    @abstractmethod
    async def listen(self, listener: Listener) -> None:
        """Deliver events, those that were missed first, until cancelled or the connection fails.

        May be called again after it raises. `Fatal` means that the operator must act.
        """

    @abstractmethod
    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """The file's content. Raises `TooLong` past `max_bytes`. A passing failure is tried again."""

    async def earlier(self, message: Inbound) -> Sequence[Quote]:
        """What was said in the thread before `message`, oldest first.

        Of a long thread it gives the opening message and the newest ones. `omitted_before` marks the cut.
        """
        return ()

    async def open_thread(self, message: Inbound) -> Inbound:
        """`message`, placed in a thread under it if the settings ask for one that must first be made.

        Call it once a message is known to get an answer. It may be repeated, and never fails.
        """
        return message

    async def private_place(self, user_id: str) -> Place:
        """The direct chat with a user, opened if need be. A send there fails if they do not allow it."""
        return Place(user_id)

    async def has_become_group(self, place: Place) -> bool:
        """Whether a chat that was private has been opened to a third person, where a platform allows that.

        From then on, a send, an edit or a file for the private `place` raises `Fatal`. The adapter tells
        the chat `NO_LONGER_PRIVATE` instead, since any text of the caller's might be private.
        """
        return False

    async def read_back(self, place: Place, message_id: str) -> str | None:
        """The text of a recent message, or "" if none is found. None where bots cannot read one."""
        return None

    async def diagnose(self) -> Sequence[Finding]:
        """Check the bot's set-up on the platform, after `login`."""
        return ()

    async def aclose(self) -> None:
        """End background work and release connections."""
        await self.tasks.aclose()

    # Writing

    @abstractmethod
    def dialect(self, place: Place) -> Dialect:
        """How pages for `place` are measured and spelled."""

    @abstractmethod
    async def send(self, place: Place, page: Page, nonce: str) -> str:
        """Post a message and return its id. `nonce` has at most 25 characters and outlives a restart.

        The message refers to `page.reply_to` without a ping, where the platform can and that still exists.
        """

    @abstractmethod
    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        """Make the message show `page`, and no buttons but the page's."""

    @abstractmethod
    async def delete(self, place: Place, message_id: str) -> None:
        """Remove one of the bot's messages."""

    @abstractmethod
    async def send_file(self, place: Place, path: Path) -> None:
        """Post a file. A picture shows as a picture."""

    async def find(self, place: Place, nonce: str, besides: str | None = None) -> str | None:
        """The id of a message that was sent with `nonce`, where `DUPLICATE_GUARD` is `lookup`."""
        return None

    def native_draft(self, place: Place, nonce: str, asker: str | None) -> NativeDraft | None:
        """A draft for one page, if the platform's own streaming is switched on and works in `place`."""
        return None

    async def start_typing(self, place: Place) -> None:
        """Show that a reply is coming."""

    async def stop_typing(self, place: Place) -> None:
        """Clear the indicator, where `TYPING_STAYS`."""

    async def react(self, place: Place, message_id: str, mark: Mark) -> None:
        """Mark a person's message. Each mark replaces the one before it."""


class ShownMarks:
    """The bot's mark on each message, for platforms where a new reaction leaves the old one there."""

    def __init__(self) -> None:
        self._shown: BoundedDict[tuple[str, str], Mark] = BoundedDict(MAX_MARKED)

    def replace(self, chat: str, message_id: str, mark: Mark) -> Mark | None:
        """Note that `mark` was added, and return the mark to remove."""
        ends_turn = mark in ("done", "failed")  # which may have begun before a restart
        earlier = self._shown.get((chat, message_id), "seen" if ends_turn else None)
        self._shown[chat, message_id] = mark
        return None if earlier == mark else earlier


def ends(thread: Sequence[T], most_newest: int) -> list[T]:
    """The opening message, and the newest of the others."""
    return [*thread[:1], *thread[1:][-most_newest:]]


def abridge(thread: Sequence[Quote], most_newest: int, unread: int = 0) -> list[Quote]:
    """The `ends`, with the cut marked. `unread` counts messages after the opener that `thread` lacks."""
    kept = ends(thread, most_newest)
    if len(kept) > 1:
        kept[1] = replace(kept[1], omitted_before=len(thread) - len(kept) + unread)
    return kept
