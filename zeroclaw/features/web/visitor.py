"""A person who has shown their token, and what they can do with one bot."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace

from aiohttp import web

from zeroclaw_channels import Inbound, Listener, Press, Stop
from zeroclaw_channels.web.sessions import Session

from ...chat.feature import RunningBot
from ...core.request import TurnRequest
from .feeds import Feed
from .records import Json
from .said import Said
from .site import WebSite
from .wire import Refused, is_connected

QUIET_SECS = 2
NO_TURN = "This message got no turn of its own: it joined or answered another, or a limit dropped it."
DROPPED = "Too many messages wait in this session, so this one was dropped. Send it later, as a new one."


@dataclass(frozen=True)
class Visitor:
    """One person, at one bot."""

    user: str
    bot: RunningBot
    site: WebSite
    listener: Listener

    def session(self, id: str) -> Session:
        return Session(self.user, id)

    def is_busy(self, session: Session) -> bool:
        return any(turn.request.place == session.place for turn in self.bot.live_turns())

    def stop(self, session: Session) -> bool:
        """Returns whether a turn was running."""
        was_busy = self.is_busy(session)
        self.listener.stop(Stop(session.place.chat, session.sender))
        return was_busy

    def press(self, session: Session, value: str) -> str | None:
        """Returns why it did not count, if it did not."""
        return self.listener.press(Press(session.sender, value, session.place))

    async def say(self, session: Session, id: str, said: Said, zone: str | None) -> None:
        """Store what a person has typed, which may be a command."""
        await self.site.quota.take(self.user, said.size)
        attachments = await self.site.add_said(session, id, said)
        message = replace(_message(session, id, said.text), attachments=attachments, zone=zone)
        await self.listener.receive([message])

    async def ask(
        self, session: Session, id: str, said: Said, earlier: Sequence[Said] = (), *, is_unattended: bool
    ) -> None:
        """Store a program's question, even one like a command. A repeat of its id starts no turn."""
        if any(await self.site.records.standing(_request(session, id))):
            return
        said = replace(said, text=said.text.encode(errors="replace").decode())
        message = _message(session, id, said.text)
        if self.bot.is_secret(said.text):
            await self.listener.receive([message])
            return
        earlier = [one for one in earlier if not self.bot.is_secret(one.text)]
        await self.site.quota.take(self.user, sum(one.size for one in (*earlier, said)))
        if earlier:
            await self.site.add_earlier(session, id, earlier)
        attachments = await self.site.add_said(session, id, said)
        request = TurnRequest.from_chat(replace(message, attachments=attachments))
        options = replace(request.options, is_unattended=is_unattended, is_one_off=session.is_one_off)
        await self.bot.submit([replace(request, options=options)])

    async def follow(self, feed: Feed, session: Session, id: str) -> AsyncIterator[Json]:
        """The frames of a question's turn, up to `ended`, with a `ping` whenever it is quiet."""
        frame = None
        while True:
            frame = frame or await self._look_up(feed, session, id)
            if frame["type"] == "ping" or frame.get("question") == id:
                if frame["type"] == "dropped":
                    raise Refused(429, DROPPED)
                yield frame
                if frame["type"] == "ended":
                    return
            frame = await feed.next(QUIET_SECS)

    async def answer(self, feed: Feed, session: Session, id: str, request: web.Request) -> Json:
        """Waits for the end of a question's turn. The turn goes on if the client leaves."""
        answer: Json = {}
        async for frame in self.follow(feed, session, id):
            if not is_connected(request):
                raise ConnectionResetError
            answer = frame.get("answer", answer)
        return answer

    async def _look_up(self, feed: Feed, session: Session, id: str) -> Json:
        """The frame that the store has for a question."""
        is_left = not (self.bot.accepting or self.is_busy(session))
        answer, is_owed = await self.site.records.standing(_request(session, id))
        if answer:
            return {"type": "ended", "question": id, "answer": answer.body}
        if not is_owed:
            while frame := await feed.next(0):  # a full queue says so before it discards a message
                if frame["type"] == "dropped" and frame["question"] == id:
                    return frame
            raise Refused(422, NO_TURN)
        if is_left:
            raise Refused(503, "The daemon is stopping. Repeat the request to get its answer.", retry_after=5)
        return {"type": "ping"}


def _message(session: Session, id: str, text: str) -> Inbound:
    return Inbound(id, session.place, session.sender, text, sent_at=time.time())


def _request(session: Session, id: str) -> TurnRequest:
    """Enough of it to be found by."""
    return TurnRequest.from_chat(_message(session, id, ""))


def failure_of(answer: Json) -> str | None:
    return None if answer["outcome"] == "answered" else answer["notice"] or "The turn was stopped."
