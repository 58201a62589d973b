"""A Slack workspace's chats, and who may read them."""

import asyncio
import contextlib
import logging
import math
import re
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence

from zeroclaw_config.schema.channels import SlackConfig

from ..chats import MOMENT_SECS, ChatInfo, Chats, Location, Post, Rights, Unreadable, is_within
from ..errors import ChannelError, Fatal
from ..inbound import Place, Sender
from ..ratelimit.rules import Rank
from ..recent import Recent
from .api import Api, Json
from .content import plain_text
from .errors import scope_fix
from .history import PAGE_SIZE, in_order
from .inbound import as_quote, is_group, is_heard
from .lookups import Lookups
from .payloads import Message, parse
from .roster import NO_SUCH_USER, Account, Roster
from .setup import LISTING_SCOPES

log = logging.getLogger(__name__)

WORKSPACE = "workspace"
MAX_CHATS = 20_000
LIST_SIZE = 1000
DESCRIPTION_SECS = 600.0
MAX_LISTED_ANEW = 200
LONG_LIST_SECS = 300.0
"""How long a longer list of public channels is reused, since Slack gives only 20 pages a minute."""
NAME_SECS = 6 * 3600.0
STANDING_SECS = 60.0
"""How long it may take to notice that somebody in an audience has been made a guest."""

_NO_SUCH_CHAT = ("channel_not_found",)
_REFUSALS = ("thread_not_found", "not_in_channel", "missing_scope", *_NO_SUCH_CHAT)
_CHAT_ID = r"(?P<chat>[CDG](?=[A-Z]*\d)[A-Z\d]+)"
_CHAT = re.compile(rf"<?#?{_CHAT_ID}(?:\|[^<>]*)?>?")
_LINK = re.compile(rf"<?https?://[^/\s]+/archives/{_CHAT_ID}(?:/p(?P<secs>\d+)(?P<micros>\d{{6}}))?\b\S*")
_THREAD = re.compile(r"[?&;]thread_ts=(\d+\.\d+)")
_USER = re.compile(r"<?@?([UW](?=[A-Z]*\d)[A-Z\d]+)(?:\|[^<>]*)?>?")


class SlackChats(Chats):
    """Full members read every public channel. Anybody else reads only the chats that they are in."""

    def __init__(self, api: Api, lookups: Lookups, settings: Callable[[], SlackConfig]) -> None:
        self._settings = settings
        self._api = api
        self._lookups = lookups
        self._roster = Roster(api, lookups)
        self._chats: Recent[Json] = Recent(MAX_CHATS)
        self._long_list: Recent[list[ChatInfo]] = Recent(1)
        self._listing = asyncio.Lock()

    async def describe(self, chat: str) -> ChatInfo | None:
        """It never waits for a turn or tries again, and an old answer beats a failure."""
        if not self._serves(chat):
            return None
        found = self._chats.get(chat, DESCRIPTION_SECS)
        if found is None:
            try:
                answer = await self._lookups.attempt(
                    "conversations.info", _NO_SUCH_CHAT, Rank.URGENT, 0, channel=chat
                )
                found = self._chats.note(chat, answer.get("channel") or {})
            except ChannelError:
                if (found := self._chats.get(chat, math.inf)) is None:
                    raise
        return _info_of(found) if found else None

    async def rights(self, user: str, chat: str) -> Rights:
        found = await self._chat(chat, 0)
        if not found:
            return Rights()
        if found.get("is_im"):
            is_theirs = found.get("user") == user
            return Rights(is_theirs, is_theirs)
        account = await self._roster.account(user)
        if account.is_deleted:
            return Rights()
        read = (account.is_member and _is_public(found)) or user in await self._members(chat)
        return Rights(read, read and _may_post(found, user, account))

    async def is_open_to(self, chat: str, audience: str) -> bool:
        return await self._has_only_members(audience) and _is_public(await self._chat(chat, MOMENT_SECS))

    async def open_among(self, chats: Sequence[ChatInfo], audience: str) -> set[str]:
        """The list has told which are public. To ask anew would take over a second for each."""
        public = {chat.id for chat in chats if _is_public(self._chats.get(chat.id, math.inf) or {})}
        return public if public and await self._has_only_members(audience) else set()

    async def readable_by(self, user: str) -> Sequence[ChatInfo]:
        self._api.require(LISTING_SCOPES["public_channel"])
        is_member = (await self._roster.account(user)).is_member
        kinds = ["private_channel", "mpim"] if is_member else ["public_channel", "private_channel", "mpim"]
        chats = await self._list("users.conversations", kinds, user)
        if is_member:
            chats = await self._public_channels() + chats
        return [chat for chat in chats if self._serves(chat.id)]

    async def of_bot(self) -> Sequence[ChatInfo]:
        return await self.readable_by(self._api.user)

    async def locate(self, reference: str) -> Location | None:
        link = _LINK.fullmatch(reference)
        if not (match := link or _CHAT.fullmatch(reference)) or not self._serves(match["chat"]):
            return None
        chat = match["chat"]
        if not (link and link["secs"]):
            return Location(Place(chat, group=is_group(chat)))
        ts = f"{link['secs']}.{link['micros']}"
        thread = named[1] if (named := _THREAD.search(reference)) else await self._thread_of(chat, ts)
        return Location(Place(chat, thread, is_group(chat)), ts, float(ts))

    async def history(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        if not self._serves(place.chat):
            raise Unreadable("the bot does not serve this channel")
        pages = self._pages(place, since, until)
        async for page in _from_the_end(pages) if place.thread else pages:
            names = await self._names(page)
            for message in page:
                yield self._post_of(place.chat, message, names)

    async def find_person(self, reference: str) -> Sender | None:
        if not (match := _USER.fullmatch(reference)):
            return None
        account = await self._roster.account(match[1])
        return (
            Sender(match[1], account.name)
            if account.name and not (account.is_deleted or account.is_app)
            else None
        )

    async def members_among(self, users: Collection[str], groups: Collection[str]) -> set[str]:
        """A group that Slack refuses to list costs the others nothing."""
        members: set[str] = set()
        refusals = []
        for group in groups:
            try:
                members |= await self._members_of_group(group, set(users) - members)
            except Fatal as refusal:
                refusals.append(refusal)
                if len(refusals) == len(groups):
                    raise
                log.warning("cannot tell who is in Slack's group %s: %s", group, refusal)
        return members

    async def _members_of_group(self, group: str, users: set[str]) -> set[str]:
        if not users:
            return set()
        if group == WORKSPACE:
            accounts = await self._roster.accounts(users, 0)
            return {user for user, account in accounts.items() if account.is_member}
        self._api.require("usergroups:read")
        answer = await self._lookups.call("usergroups.users.list", ("no_such_subteam",), usergroup=group)
        if "error" in answer:
            log.warning("allowed_groups names %s, which is no user group of this Slack workspace", group)
        return users.intersection(answer.get("users") or ())

    def _serves(self, chat: str) -> bool:
        return is_heard(chat, self._settings())

    async def _chat(self, chat: str, max_age_secs: float) -> Json:
        """Empty if the bot cannot see it."""
        if not self._serves(chat):
            return {}
        if (known := self._chats.get(chat, max_age_secs)) is not None:
            return known
        answer = await self._lookups.call("conversations.info", _NO_SUCH_CHAT, channel=chat)
        return self._chats.note(chat, answer.get("channel") or {})

    async def _public_channels(self) -> list[ChatInfo]:
        async with self._listing:
            if known := self._long_list.get(WORKSPACE, LONG_LIST_SECS):
                return [chat for chat in known if not self._has_closed(chat.id)]
            chats = await self._list("conversations.list", ["public_channel"])
            return self._long_list.note(WORKSPACE, chats) if len(chats) > MAX_LISTED_ANEW else chats

    def _has_closed(self, chat: str) -> bool:
        """Whether the latest answer about a channel that was public says that it no longer is."""
        latest = self._chats.get(chat, math.inf)
        return latest is not None and not _is_public(latest)

    async def _list(self, method: str, kinds: Sequence[str], user: str | None = None) -> list[ChatInfo]:
        types = ",".join(kind for kind in kinds if self._api.may_have(LISTING_SCOPES[kind]))
        if not types:
            return []
        chats = await self._lookups.whole_list(
            method, "channels", NO_SUCH_USER, types=types, user=user, exclude_archived=True, limit=LIST_SIZE
        )
        return [_info_of(self._chats.note(chat["id"], chat)) for chat in chats]

    async def _members(self, chat: str) -> list[str]:
        return await self._lookups.whole_list(
            "conversations.members", "members", _NO_SUCH_CHAT, channel=chat, limit=LIST_SIZE
        )

    async def _has_only_members(self, chat: str) -> bool:
        found = await self._chat(chat, 0)
        if not found or found.get("is_ext_shared") or found.get("is_pending_ext_shared"):
            return False
        accounts = await self._roster.accounts(await self._members(chat), STANDING_SECS)
        return bool(accounts) and all(account.is_member or account.is_app for account in accounts.values())

    async def _thread_of(self, chat: str, ts: str) -> str | None:
        """A refusal is left for `history` to tell, once the asker is known to have the right."""
        answer = await self._lookups.call("conversations.replies", _REFUSALS, channel=chat, ts=ts, limit=1)
        threaded = (m for m in parse(answer.get("messages") or ()) if m.thread_ts or m.reply_count)
        return next((message.thread_ts or message.ts for message in threaded), None)

    async def _pages(
        self, place: Place, since: float | None, until: float | None
    ) -> AsyncIterator[list[Message]]:
        answers = self._lookups.pages(
            "conversations.replies" if place.thread else "conversations.history",
            _REFUSALS,
            Rank.ROUTINE,
            channel=place.chat,
            ts=place.thread,
            oldest=None if since is None else f"{max(since, 0):.6f}",
            latest=None if until is None else f"{max(until, 1):.6f}",
            inclusive=True,
            limit=PAGE_SIZE,
        )
        async for answer in answers:
            if "error" in answer:
                raise _unreadable(answer)
            said = (message for message in parse(answer.get("messages") or ()) if message.is_content)
            yield [message for message in said if is_within(float(message.ts), since, until)]

    async def _names(self, messages: Sequence[Message]) -> dict[str, str]:
        """Messages are worth reading without them."""
        users = {user for message in messages for user in message.people if user}
        with contextlib.suppress(ChannelError):
            accounts = await self._roster.accounts(users, NAME_SECS)
            return {user: account.name for user, account in accounts.items()}
        return {}

    def _post_of(self, chat: str, message: Message, names: Mapping[str, str]) -> Post:
        quote = as_quote(message, names)
        link = f"{self._api.address}/archives/{chat}/p{message.ts.replace('.', '')}"
        if message.in_thread:
            link += f"?thread_ts={message.thread_ts}&cid={chat}"
        return Post(
            message.ts,
            Sender(quote.author_id, quote.author),
            quote.text,
            float(message.ts),
            link,
            tuple(file.name for file in quote.attachments),
            message.reply_count,
            is_from_app=bool(message.bot_id),
            forwarded_from=quote.forwarded_from,
        )


async def _from_the_end(thread: AsyncIterator[list[Message]]) -> AsyncIterator[list[Message]]:
    """Slack pages a thread from its start, and repeats the opener on each page."""
    yield (await in_order(thread))[::-1]


def _unreadable(answer: Json) -> Unreadable:
    if answer["error"] == "missing_scope":
        return Unreadable(
            f"the Slack app lacks a scope: {scope_fix(answer.get('needed') or 'for its history')}"
        )
    if answer["error"] == "thread_not_found":
        return Unreadable("the thread has been deleted")
    return Unreadable("the bot is not in this channel: invite it there with /invite")


def _info_of(chat: Json) -> ChatInfo:
    topic = (chat.get("topic") or {}).get("value") or (chat.get("purpose") or {}).get("value") or ""
    return ChatInfo(chat["id"], chat.get("name") or "", plain_text(topic, {}))


def _is_public(chat: Json) -> bool:
    return bool(chat) and not (chat.get("is_private") or chat.get("is_mpim") or chat.get("is_im"))


def _may_post(chat: Json, user: str, account: Account) -> bool:
    if chat.get("is_archived") or chat.get("is_read_only") or chat.get("is_frozen"):
        return False
    only = (chat.get("properties") or {}).get("posting_restricted_to")
    return not only or account.is_admin or user in (only.get("user") or ())
