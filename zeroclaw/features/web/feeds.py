"""Passes what happens in a person's sessions on to their open connections."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator

from zeroclaw_channels.web.sessions import Session

from .records import Json

MAX_WAITING_FRAMES = 4096


class Feed:
    """The frames that one connection has yet to send."""

    def __init__(self, session: str | None) -> None:
        self.session = session
        """None for a page's, which is of all the person's sessions."""
        self._frames: asyncio.Queue[Json] = asyncio.Queue(MAX_WAITING_FRAMES)
        self._has_gap = False

    def offer(self, session: str, frame: Json) -> None:
        if self.session in (None, session):
            try:
                self._frames.put_nowait(frame | {"session_id": session})
            except asyncio.QueueFull:
                self._has_gap = True

    async def next(self, seconds: float) -> Json | None:
        """None if there is none in time. A reader that has fallen too far behind is cut off."""
        if self._has_gap:
            raise ConnectionResetError
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                return await self._frames.get()
        return None

    async def during(self, seconds: float) -> AsyncIterator[Json]:
        """The frames of the next few seconds."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and (frame := await self.next(left)):
            yield frame


class Feeds:
    """One bot's open feeds."""

    def __init__(self) -> None:
        self._by_user: dict[str, set[Feed]] = {}

    @contextlib.contextmanager
    def open(self, user: str, session: str | None = None) -> Iterator[Feed]:
        """A feed of one session, or of all the person's."""
        feeds = self._by_user.setdefault(user, set())
        feeds.add(feed := Feed(session))
        try:
            yield feed
        finally:
            feeds.remove(feed)
            if not feeds:
                del self._by_user[user]

    def is_followed(self, session: Session) -> bool:
        """Whether a program reads this session."""
        return any(feed.session == session.id for feed in self._by_user.get(session.user, ()))

    def publish(self, session: Session, frame: Json) -> None:
        for feed in self._by_user.get(session.user, ()):
            feed.offer(session.id, frame)
