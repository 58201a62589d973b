"""A chat's past, from the platform or else from the archive."""

import math
import time
from collections.abc import AsyncIterator
from dataclasses import replace

from zeroclaw_channels import Fatal, Place
from zeroclaw_channels.chats import Location, Post, Rights

from ...chat.feature import RunningBot
from ...core.caller import Caller
from ...core.ids import PersonId
from ...store import Store
from .archive import Archive


def has_past(bot: RunningBot) -> bool:
    chats = bot.chats
    return chats is not None and (chats.has_history or bot.plan.settings.archive_secs > 0)


class Past:
    """What one turn can be shown of chats that it may read."""

    def __init__(self, bot: RunningBot, store: Store, caller: Caller) -> None:
        self.others = bot.other_chats(caller)
        self._bot = bot
        self._people = store.people
        self._archive = Archive(store.database)
        self._caller = caller
        self._is_archived = not self.others.chats.has_history

    async def with_time(self, location: Location) -> Location:
        """With the time of the message that it points to, if that is known."""
        if not (self._is_archived and location.message_id):
            return location
        sent_at = await self._archive.sent_at(self._caller.bot, location.place.chat, location.message_id)
        return replace(location, sent_at=sent_at)

    async def start_for(self, chat: str, rights: Rights) -> float | None:
        """The time before which nothing can be read."""
        if not self._is_archived:
            return rights.read_since
        start = rights.read_since or 0
        if rights.may_have_joined_earlier:
            spoke = await self._archive.first_spoke(self._caller.bot, chat, self._caller.id)
            start = min(start, spoke or start)
        return max(start, time.time() - self._bot.plan.settings.archive_secs)

    async def start_here(self, place: Place) -> float:
        """They have just written there, so all that can be hidden from them is the chat's past."""
        try:
            rights = await self.others.chats.rights(self._caller.id.user, place.chat)
        except Fatal:  # such as a missing scope
            rights = Rights()
        if rights.post and not rights.read:
            return math.inf
        return await self.start_for(place.chat, rights) or 0

    def others_posts(self, place: Place, since: float) -> AsyncIterator[Post]:
        posts = self.posts(place, since or None, None)
        return (post async for post in posts if post.author.id != self._bot.account)

    async def posts(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        """Newest first, without secrets, or those of users who are ignored, banned or forgotten since."""
        if self._is_archived:
            history = self._archive.history(self._caller.bot, place, since or 0, until or 2 * time.time())
        else:
            history = self.others.chats.history(place, since, until)
        forgotten_at = await self._people.forgotten_since(since or 0)
        async for post in history:
            users = post.author.id, *post.forwarded_from
            authors = (PersonId.of(self._caller.bot.platform, user) for user in users)
            is_forgotten = any(post.sent_at <= forgotten_at.get(author.digest, 0) for author in authors)
            if not (is_forgotten or self._bot.ignores(post.author) or self._bot.is_secret(post.text)):
                yield post
