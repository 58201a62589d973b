"""Which chats a turn may read, and where it may post.

The asker must be able to, by the platform's own word at that moment. What is read must also be fit for all
who will see the answer: a group reads only itself, and chats that its whole workspace or server can read.
"""

import contextlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from zeroclaw_channels import Channel, ChannelError, Place, Sender
from zeroclaw_channels.chats import ChatInfo, Chats, Location, Rights

from ..core.caller import Caller
from ..tools.contract import ToolError
from .admission.access import AccessList

# One refusal for all causes, so that it does not show whether a chat exists.
NO_SUCH_CHAT = "There is no such chat that this user may read. chat_list gives those that they may."
NOT_FOR_THIS_GROUP = (
    "There is no such chat that may be read in this group. "
    "If it is one that the user can read, they can ask for it in a private chat with you."
)
CANNOT_POST = "There is no such chat or person that this user may post to."


@dataclass(frozen=True, slots=True)
class Destination:
    """Where a post goes."""

    place: Place
    label: str
    """What an approver is shown."""
    parent_chat: str | None = None


@contextlib.contextmanager
def explaining(what: str) -> Iterator[None]:
    """Makes the platform's failure a tool's."""
    try:
        yield
    except ChannelError as error:
        raise ToolError(f"{what}: {error}") from None


class OtherChats:
    """A platform's chats, as one turn may use them. Each method raises `ToolError` or `ChannelError`."""

    def __init__(self, channel: Channel[Any], access: AccessList, caller: Caller) -> None:
        if channel.chats is None or caller.place is None:
            raise ToolError("There are no other chats here.")
        self.chats: Chats = channel.chats
        self._channel = channel
        self._access = access
        self._caller = caller
        self._here = caller.place

    # Reading

    async def readable(self, query: str = "") -> list[ChatInfo]:
        """Those that have `query` in their name or topic."""
        return await self._for_audience(await self._of_asker(query))

    async def to_read(self, reference: str) -> tuple[Location, Rights]:
        """`reference` is a chat's id, its `#name` or a link."""
        location = await self._locate(reference)
        if location is None:
            raise self._unreadable()
        return location, await self.rights_to_read(location.place.chat)

    async def rights_to_read(self, chat: str) -> Rights:
        """The operator's jobs are nobody's on the platform, so they read only what their audience can."""
        if not (await self._is_enabled(chat) and await self._suits_audience(chat)):
            raise self._unreadable()
        if self._caller.by_operator:
            return Rights(read=True)
        rights = await self.chats.rights(self._caller.id.user, chat)
        if not rights.read:
            raise self._unreadable()
        return rights

    async def _suits_audience(self, chat: str) -> bool:
        return self._is_for_anybody_here(chat) or (
            self._here.group and await self.chats.is_open_to(chat, self._here.chat)
        )

    async def _for_audience(self, chats: Sequence[ChatInfo]) -> list[ChatInfo]:
        is_open = await self.chats.open_among(chats, self._here.chat) if self._here.group else ()
        return [chat for chat in chats if self._is_for_anybody_here(chat.id) or chat.id in is_open]

    def _is_for_anybody_here(self, chat: str) -> bool:
        """Whether that is plain without asking the platform, of a chat that the asker may read."""
        if self._here.group:
            return chat in (self._here.chat, self._caller.parent_chat)
        return chat == self._here.chat or not self._caller.by_operator

    def _unreadable(self) -> ToolError:
        return ToolError(NOT_FOR_THIS_GROUP if self._here.group else NO_SUCH_CHAT)

    # Posting

    async def to_post_in(self, reference: str, mentioned: Collection[Sender]) -> Destination:
        """A person gets a post only if the bot admits them, or the asker has mentioned them."""
        if person := await self.chats.find_person(reference):
            is_known = self._access.admits(person) or any(one.id == person.id for one in mentioned)
            if not is_known or self._access.is_ignored(person):
                raise ToolError(f"{CANNOT_POST} To reach a colleague, the user must @mention them.")
            place = await self._channel.private_place(person.id)
            return Destination(place, f"{person.name} ({person.id}), in private")
        location = await self._locate(reference)
        if location is None or not await self.may_post_in(location.place.chat):
            raise ToolError(CANNOT_POST)
        place = location.place
        chat = await self.chats.describe(place.chat) or ChatInfo(place.chat)
        label = f"#{chat.name}" if chat.name and await self._suits_audience(chat.id) else reference
        return Destination(place, f"a thread of {label}" if place.thread else label, chat.parent)

    async def may_post_in(self, chat: str) -> bool:
        return await self._is_enabled(chat) and (await self.chats.rights(self._caller.id.user, chat)).post

    # Finding a chat

    async def _locate(self, reference: str) -> Location | None:
        reference = reference.strip()
        if location := await self.chats.locate(reference):
            return location
        if not (name := reference.removeprefix("#").casefold()):
            return None
        named = [chat for chat in await self._of_asker(name) if chat.name.casefold() == name]
        if len(named) > 1:
            named = await self._for_audience(named)
        if len(named) > 1:
            ids = ", ".join(chat.id for chat in named)
            raise ToolError(f"Several chats have that name. Give one of their ids: {ids}.")
        return Location(Place(named[0].id, group=True)) if named else None

    async def _of_asker(self, query: str) -> list[ChatInfo]:
        if self._caller.by_operator:
            chats: Sequence[ChatInfo] = [chat for chat in await self.chats.of_bot() if chat.matches(query)]
        else:
            chats = await self.chats.search(self._caller.id.user, query)
        return [chat for chat in chats if self._access.plan.chat(chat.id, parent=chat.parent).enabled]

    async def _is_enabled(self, chat: str) -> bool:
        if not self._access.plan.settings.chats:
            return True
        info = await self.chats.describe(chat)
        return self._access.plan.chat(chat, parent=info.parent if info else None).enabled
