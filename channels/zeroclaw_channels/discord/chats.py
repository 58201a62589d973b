"""Discord's channels, and who may read them. Rights are worked out: a refused call counts toward a ban."""

import contextlib
import re
import time
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from datetime import datetime

from ..chats import MOMENT_SECS, ChatInfo, Chats, Location, Post, Rights, Unreadable, is_within
from ..inbound import Place, Sender
from . import permissions
from .api import Json, objects
from .content import Me, sender_of
from .directory import PRIVATE_THREAD, Directory
from .history import PAGE
from .inbound import MALFORMED, THREAD_STARTER, groups_of, is_by_app, quote_of
from .listing import WITH_MESSAGES
from .permissions import MANAGE_THREADS, READ_HISTORY, SEND, SEND_IN_THREADS, has
from .servers import Servers, Spot
from .snowflakes import snowflake_at, time_of

MAX_LISTED_SERVERS = 50
"""To find a person's servers takes a call for each of the bot's."""

_CLOSED_TO_BOT = (
    "the bot may not read this channel: give its role View Channel and Read Message History there"
)
_ID = r"[0-9]{1,20}"
_CHAT = re.compile(rf"<?#?(?P<chat>{_ID})>?")
_LINK = re.compile(
    rf"<?https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:@me|{_ID})/(?P<chat>{_ID})(?:/(?P<message>{_ID}))?\b\S*"
)
_USER = re.compile(rf"<?@?!?({_ID})>?")


class DiscordChats(Chats):
    """A thread is a chat of its own, with the permissions of the channel that holds it."""

    def __init__(self, servers: Servers, directory: Directory, limitation: Callable[[], str | None]) -> None:
        """`limitation` says why messages come without their text, if they do."""
        self._servers = servers
        self._directory = directory
        self._limitation = limitation

    async def describe(self, chat: str) -> ChatInfo | None:
        if not self._directory.known_room(chat) and not await self._servers.channel(chat):
            return None
        if not self._servers.serves(chat):
            return None
        room = self._directory.known_room(chat)
        return ChatInfo(chat, room.name, room.topic, room.parent) if room else ChatInfo(chat)

    async def rights(self, user: str, chat: str) -> Rights:
        if spot := await self._servers.spot(chat):
            member = await self._servers.member(spot.server["id"], user)
            return await self._rights_at(spot, user, member) if member else Rights()
        direct = None if self._directory.known_room(chat) else await self._servers.channel(chat)
        is_theirs = any(person["id"] == user for person in objects((direct or {}).get("recipients")))
        return Rights(is_theirs, is_theirs)

    async def is_open_to(self, chat: str, audience: str) -> bool:
        spot = await self._servers.spot(chat, MOMENT_SECS)
        if not spot or _is_private_thread(spot):
            return False
        room = self._directory.known_room(audience) if await self.describe(audience) else None
        if room is None or room.guild != spot.server["id"]:
            return False
        is_own_thread = spot.thread is not None and spot.channel["id"] == (room.parent or audience)
        return is_own_thread or permissions.is_read_by_all(spot.server, spot.channel)

    async def readable_by(self, user: str) -> Sequence[ChatInfo]:
        servers = await self._servers.ids()
        if len(servers) > MAX_LISTED_SERVERS:
            raise Unreadable(
                f"the bot is in over {MAX_LISTED_SERVERS} servers, too many to search. "
                "Give a channel's link, or narrow them with `guild_ids`"
            )
        chats = []
        for server in servers:
            member = await self._servers.member(server, user)
            if not (member and (layout := await self._servers.layout(server))):
                continue
            for channel in layout.channels.values():
                spot = Spot(layout.server, channel)
                is_served = channel.get("type") in WITH_MESSAGES and self._servers.serves(channel["id"])
                if is_served and (await self._rights_at(spot, user, member)).read:
                    chats.append(
                        ChatInfo(channel["id"], channel.get("name") or "", channel.get("topic") or "")
                    )
        return chats

    async def of_bot(self) -> Sequence[ChatInfo]:
        return await self.readable_by(self._directory.bot_id)

    async def locate(self, reference: str) -> Location | None:
        link = _LINK.fullmatch(reference)
        match = link or _CHAT.fullmatch(reference)
        if not (match and await self.describe(chat := match["chat"])):
            return None
        room = self._directory.known_room(chat)
        if not (link and (message := link["message"])):
            return Location(Place(chat, group=room is not None))
        # A thread has the id of the message that it is under.
        thread = await self.describe(message) if room and not room.parent else None
        if thread and thread.parent == chat:
            chat = message
        return Location(Place(chat, group=room is not None), message, time_of(message))

    async def history(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        if place.group and (limitation := self._limitation()):
            raise Unreadable(limitation)
        if not await self.describe(place.chat):
            raise Unreadable(_CLOSED_TO_BOT)
        # An id holds whole milliseconds, so the bound is set a little late.
        query: dict[str, int | str] = {} if until is None else {"before": snowflake_at(until + 0.002)}
        page = await self._page(place.chat, query)
        if place.group and not page and not (await self.rights(self._directory.bot_id, place.chat)).read:
            raise Unreadable(_CLOSED_TO_BOT)  # Discord itself only gives an empty list
        while page:
            for message in page:
                if (post := self._post_of(place.chat, message)) and is_within(post.sent_at, since, until):
                    yield post
            if len(page) < PAGE or time_of(page[-1]["id"]) < (since or 0):
                return
            page = await self._page(place.chat, {"before": page[-1]["id"]})

    async def find_person(self, reference: str) -> Sender | None:
        match = _USER.fullmatch(reference)
        user = await self._servers.get(f"/users/{match[1]}") if match else None
        return sender_of(user) if user and not user.get("bot") else None

    async def members_among(self, users: Collection[str], groups: Collection[str]) -> set[str]:
        """A call for each person, since to list a server's members takes a privileged intent."""
        members: set[str] = set()
        for server in await self._servers.homes(groups):
            for user in set(users) - members:
                member = await self._servers.member(server, user)
                if not (groups_of({"guild_id": server, "member": member}) or frozenset()).isdisjoint(groups):
                    members.add(user)
        return members

    async def _rights_at(self, spot: Spot, user: str, member: Json) -> Rights:
        held = permissions.granted(spot.server, spot.channel, user, member["roles"], _is_timed_out(member))
        if member.get("pending"):  # who has yet to accept the server's rules
            held &= ~(SEND | SEND_IN_THREADS)
        if spot.thread is None:
            return Rights(has(held, READ_HISTORY), has(held, SEND))
        manages = has(held, MANAGE_THREADS)
        membership = f"/channels/{spot.thread['id']}/thread-members/{user}"
        if held and _is_private_thread(spot) and not manages and await self._servers.get(membership) is None:
            return Rights()
        is_locked = (spot.thread.get("thread_metadata") or {}).get("locked") and not manages
        return Rights(has(held, READ_HISTORY), has(held, SEND_IN_THREADS) and not is_locked)

    async def _page(self, chat: str, query: dict[str, int | str]) -> list[Json]:
        found = await self._servers.get(f"/channels/{chat}/messages", limit=PAGE, **query)
        if found is None:
            raise Unreadable(_CLOSED_TO_BOT)
        return sorted(objects(found), key=lambda message: int(message["id"]), reverse=True)

    def _post_of(self, chat: str, message: Json) -> Post | None:
        """None for a notice. A thread's first message stands for the one that the thread is under."""
        room = self._directory.known_room(chat)
        with contextlib.suppress(*MALFORMED):
            if message.get("type") == THREAD_STARTER:
                message = message["referenced_message"]
            if quote := quote_of(message, chat, Me(self._directory.bot_id, self._directory.bot_name)):
                path = f"{room.guild if room else '@me'}/{message.get('channel_id') or chat}/{message['id']}"
                return Post(
                    message["id"],
                    Sender(quote.author_id, quote.author),
                    quote.text,
                    time_of(message["id"]),
                    f"https://discord.com/channels/{path}",
                    tuple(file.name for file in quote.attachments),
                    (message.get("thread") or {}).get("message_count") or 0,
                    is_by_app(message),
                )
        return None


def _is_private_thread(spot: Spot) -> bool:
    return spot.thread is not None and spot.thread["type"] == PRIVATE_THREAD


def _is_timed_out(member: Json) -> bool:
    until = member.get("communication_disabled_until")
    return until is not None and datetime.fromisoformat(until).timestamp() > time.time()
