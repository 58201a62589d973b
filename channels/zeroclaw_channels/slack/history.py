"""Reads what was said in a chat or a thread, within the limits for reading."""

import contextlib
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from dataclasses import replace
from decimal import Decimal

from zeroclaw_config.schema.channels import RateLimit, SlackConfig

from ..answered import Post, answered
from ..catch_up import Batch, CatchUpSource, Listing
from ..errors import RateLimited
from ..inbound import Place
from ..ratelimit.rules import Rank
from .api import Api, Json
from .inbound import is_group, is_heard
from .limits import Pace
from .lookups import next_cursor
from .outbound import EMOJI
from .payloads import Message, parse
from .setup import LISTING_SCOPES
from .translator import Translator

log = logging.getLogger(__name__)

PAGE_SIZE = 200
READ_BURST = 15
MAX_MISSED_PAGES = 50
MAX_LISTING_PAGES = 10


class SlackHistory:
    """Reads what channels and threads held before."""

    def __init__(self, api: Api, rate: Callable[[], RateLimit]) -> None:
        """Each of the two methods is read at `rate`."""
        self._api = api
        self.chats = Pace(rate, READ_BURST)
        self.threads = Pace(rate, READ_BURST)

    def pace(self, place: Place) -> Pace:
        return self.threads if place.thread else self.chats

    async def pages(
        self,
        place: Place,
        most_pages: int,
        *,
        after: str | None = None,
        before: str | None = None,
        rank: Rank = Rank.URGENT,
    ) -> AsyncGenerator[list[Message]]:
        """A thread is paged from its start, and a chat from its end. A deleted thread is empty."""
        cursor = None
        pace = self.pace(place)
        for _ in range(most_pages):
            await pace.take(rank)
            try:
                answer = await self._api.call(
                    "conversations.replies" if place.thread else "conversations.history",
                    expect={"thread_not_found"},
                    channel=place.chat,
                    ts=place.thread,
                    oldest=after,
                    latest=before,
                    cursor=cursor,
                    limit=PAGE_SIZE,
                    include_all_metadata=True,
                )
            except RateLimited as wait:
                pace.pause(wait.seconds)
                raise
            # Each page of a thread begins with its opener, whatever the bounds.
            yield [
                message
                for message in parse(answer.get("messages") or ())
                if float(after or 0) < float(message.ts) < float(before or "inf")
            ]
            if not (cursor := next_cursor(answer)):
                return


async def in_order(pages: AsyncIterator[list[Message]]) -> list[Message]:
    """Each message once, oldest first."""
    found = {message.ts: message async for page in pages for message in page}
    return sorted(found.values(), key=lambda message: float(message.ts))


def just_before(ts: str) -> str:
    return str(Decimal(ts) - Decimal("0.000001"))


async def conversations(api: Api) -> list[Json]:
    """The chats that the bot is in, as far as its scopes let it list them."""
    kinds = ",".join(kind for kind, scope in LISTING_SCOPES.items() if api.may_have(scope))
    chats: list[Json] = []
    cursor = None
    for _ in range(MAX_LISTING_PAGES if kinds else 0):
        answer = await api.call(
            "users.conversations", types=kinds, exclude_archived=True, limit=PAGE_SIZE, cursor=cursor
        )
        chats += (chat for chat in answer.get("channels") or () if chat.get("id"))
        if not (cursor := next_cursor(answer)):
            break
    return chats


class MissedMessages(CatchUpSource):
    """Slack repeats an event that was not acknowledged, but only for a few minutes."""

    MAX_PLACES = 500
    READERS = 1

    def __init__(
        self, api: Api, history: SlackHistory, translator: Translator, settings: Callable[[], SlackConfig]
    ) -> None:
        self._api = api
        self._history = history
        self._translator = translator
        self._settings = settings
        self._started_at = time.time()

    def can_read(self, place: Place, cursor: str) -> bool:
        return is_heard(place.chat, self._settings())

    async def list_chats(self, named_users: Sequence[str], has_past: bool) -> AsyncGenerator[Listing]:
        """Named users' direct chats come first, then channels, then other people's direct chats."""
        chats = await conversations(self._api)
        chats.sort(key=lambda chat: (chat.get("user") not in named_users, not is_group(chat["id"])))
        ids = [*(chat["id"] for chat in chats), *self._settings().channel_ids]
        yield {Place(chat, group=is_group(chat)): None for chat in ids if is_heard(chat, self._settings())}

    def id_at(self, unix_secs: float) -> str:
        return f"{max(unix_secs, 0):.6f}"

    async def wait_until_idle(self, place: Place) -> None:
        await self._history.pace(place).ready(Rank.SPARE)

    async def read(self, place: Place, after: str, rank: Rank) -> AsyncGenerator[Batch]:
        """A chat's history leaves out the replies in threads, so threads with new ones are read as well."""
        threads = [place.thread]
        if not place.thread:
            recent = await self._back_to(place, after, rank)
            yield await self._batch(place, recent, after)
            threads = [opener.ts for opener in reversed(recent) if float(opener.latest_reply) > float(after)]
        for thread in threads:
            pages = self._history.pages(
                replace(place, thread=thread), MAX_MISSED_PAGES, after=just_before(after), rank=rank
            )
            async for page in pages:
                yield await self._batch(place, [m for m in page if m.in_thread or m.ts == after], after)

    async def _batch(self, place: Place, messages: Sequence[Message], cursor: str) -> Batch:
        done = answered(list(map(self._post, messages)), place.group, self._started_at)
        edits = [
            inbound.as_edit(float(message.edited.ts))
            for message in messages
            if message.ts == cursor and message.edited
            for inbound in await self._translator.translate(place.chat, [message])
        ]
        missed = [m for m in messages if float(m.ts) > float(cursor) and m.ts not in done]
        return Batch([*edits, *await self._translator.translate(place.chat, missed)])

    def _post(self, message: Message) -> Post:
        me = self._api.user
        names = {reaction.name for reaction in message.reactions if me in reaction.users}
        marks = frozenset(mark for mark, name in EMOJI.items() if name in names)
        return Post(message.ts, float(message.ts), message.user == me, marks)

    async def _back_to(self, chat: Place, after: str, rank: Rank) -> list[Message]:
        """The top level from `after` on, and the rest of that page, whose threads may have grown."""
        found: list[Message] = []
        async with contextlib.aclosing(self._history.pages(chat, MAX_MISSED_PAGES, rank=rank)) as pages:
            async for page in pages:
                found += page
                if any(float(message.ts) <= float(after) for message in page):
                    break
        if len(found) >= MAX_MISSED_PAGES * PAGE_SIZE:
            log.warning(
                "only the newest %d missed messages of Slack chat %s were read", len(found), chat.chat
            )
        return sorted(found, key=lambda message: float(message.ts))
