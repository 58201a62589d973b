"""Telegram's groups, and who is in them. A bot can ask neither for a list of them nor for their past."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator, Collection, Sequence
from typing import TypeVar

from ..chats import ChatInfo, Chats, Location, Post, Rights, Unreadable, ask
from ..errors import ChatMoved
from ..inbound import Place, Sender
from ..ratelimit.budget import Budget
from .api import Api
from .directory import Directory, Presence, sender_of
from .errors import Absent
from .methods import GET_CHAT, GET_CHAT_MEMBER, Chat, Member, Method
from .places import is_channel_inbox, topic_name

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_SEARCHED = 50
"""Of groups. Each takes a call to tell whether somebody is in it."""

_GROUP = re.compile(r"-[0-9]{1,20}")
_LINK = re.compile(r"(?:https?://)?t\.me/c/(?P<chat>\d+)(?:(?:/(?P<topic>\d+))?/(?P<message>\d+))?\b\S*")
_USER = re.compile(r"(?:tg://user\?id=)?([0-9]{1,20})")


class TelegramChats(Chats):
    """Telegram promises to tell of other members only to a bot that is an admin."""

    has_history = False

    def __init__(self, api: Api, budget: Budget, directory: Directory) -> None:
        self._api = api
        self._budget = budget
        self._directory = directory

    async def describe(self, chat: str) -> ChatInfo | None:
        if is_channel_inbox(Place(chat)) or chat.isdecimal():
            return ChatInfo(chat)
        if known := self._directory.groups.get(chat):
            return known
        found = await self._get(GET_CHAT, chat_id=chat) if _GROUP.fullmatch(chat) else None
        return self._directory.note_group(found) if found else None

    async def rights(self, user: str, chat: str) -> Rights:
        if not _GROUP.fullmatch(chat):
            return Rights(user == chat, user == chat)
        member = await self._member(chat, user)
        if not (member and (group := await self._get(GET_CHAT, chat_id=chat))):
            return Rights()
        self._directory.note_group(group)
        is_shown = group.has_visible_history or group.username or group.type == "channel"
        if is_shown or member.status == "creator":
            return Rights(True, _may_post(member, group))
        presence = self._directory.present_since(chat, user) or Presence(time.time())
        return Rights(True, _may_post(member, group), presence.since, not presence.saw_them_join)

    async def is_open_to(self, chat: str, audience: str) -> bool:
        return False

    async def readable_by(self, user: str) -> Sequence[ChatInfo]:
        return await self.search(user, "")

    async def search(self, user: str, query: str) -> Sequence[ChatInfo]:
        groups = [group for group in self._directory.groups.values() if group.matches(query)]
        if len(groups) > MAX_SEARCHED:
            raise Unreadable(
                f"the bot is in over {MAX_SEARCHED} such groups, too many to search. "
                "Give more of a group's name, or a link to one of its messages"
            )
        members = await asyncio.gather(*(self._member(group.id, user) for group in groups))
        return [group for group, member in zip(groups, members, strict=True) if member]

    async def of_bot(self) -> Sequence[ChatInfo]:
        return list(self._directory.groups.values())

    async def locate(self, reference: str) -> Location | None:
        if _GROUP.fullmatch(reference):
            return Location(Place(reference, group=True))
        if not (link := _LINK.fullmatch(reference)):
            return None
        topic = topic_name(int(link["topic"])) if link["topic"] else None
        return Location(Place(f"-100{link['chat']}", topic, group=True), link["message"])

    def history(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        raise Unreadable("Telegram gives a bot no chat's past")

    async def find_person(self, reference: str) -> Sender | None:
        """An @username, and mostly an id too, is found only if the bot has heard from that person."""
        if not (match := _USER.fullmatch(reference)):
            return self._directory.person(reference)
        if known := self._directory.person(match[1]):
            return known
        found = await self._get(GET_CHAT, chat_id=match[1])
        return sender_of(found) if found else None

    async def members_among(self, users: Collection[str], groups: Collection[str]) -> set[str]:
        members: set[str] = set()
        for group in groups:
            members |= {user for user in set(users) - members if await self._member(group, user)}
        return members

    async def _member(self, chat: str, user: str) -> Member | None:
        """None if they are not in it."""
        found = (
            await self._get(GET_CHAT_MEMBER, chat_id=chat, user_id=int(user)) if user.isdecimal() else None
        )
        return found if found and found.is_in else None

    async def _get(self, method: Method[T], **arguments: str | int) -> T | None:
        """None for a chat or a user that the bot does not know."""
        try:
            return await ask(self._budget, lambda: self._api.call(method, arguments))
        except (Absent, ChatMoved) as error:
            log.info("%s found nothing in chat %s: %s", method.name, arguments["chat_id"], error)
            return None


def _may_post(member: Member, group: Chat) -> bool:
    if group.type == "channel":
        return member.status == "creator" or member.can_post_messages
    if member.status in ("creator", "administrator"):
        return True
    is_muted = member.status == "restricted" and not member.can_send_messages
    return bool(group.permissions.get("can_send_messages")) and not is_muted
