"""`GET /ws/chat`, in the Rust ZeroClaw's frames. A turn goes on when its socket closes."""

import asyncio
import contextlib
import json
import re
import uuid
from functools import partial

from aiohttp import WSMsgType, web

from zeroclaw_channels.web.sessions import Session

from .feeds import Feed
from .gate import Gate
from .records import Json
from .said import Said
from .site import frame_of
from .visitor import DROPPED, Visitor, failure_of
from .wire import MAX_MESSAGE_BYTES, PING_SECS, WRITE_SECS, Refused, checked_id

_PASSED_ON = ("chunk", "tool_call", "tool_result", "cron_result")
_DECISIONS = ("approve", "always", "deny")
_OPEN_QUESTION = re.compile(r"❓.*write your answer\.", re.DOTALL | re.IGNORECASE)
"""Only its words tell one that has no buttons. An answer counts from when it is shown, and no sooner."""


async def chat(gate: Gate, request: web.Request) -> web.StreamResponse:
    visitor = await gate.visitor(request)
    session = visitor.session(checked_id(request.query.get("session_id") or str(uuid.uuid4())))
    socket = web.WebSocketResponse(
        protocols=["zeroclaw.v1"], heartbeat=2 * PING_SECS, max_msg_size=MAX_MESSAGE_BYTES
    )
    with gate.open_requests.counting(visitor.user), visitor.site.feeds.open(visitor.user, session.id) as feed:
        await socket.prepare(request)
        await _Connection(gate, request, visitor, session, socket).run(feed)
    return socket


class _Connection:
    """One open socket."""

    def __init__(
        self,
        gate: Gate,
        request: web.Request,
        visitor: Visitor,
        session: Session,
        socket: web.WebSocketResponse,
    ) -> None:
        self._still_admitted = partial(gate.still_admits, request, visitor)
        self._visitor = visitor
        self._session = session
        self._socket = socket
        self._tool = ""  # whose approval is about to be shown, if that is known

    async def run(self, feed: Feed) -> None:
        count = await self._visitor.site.records.count(self._session, ["user", "answer"])
        start = {"session_id": self._session.id, "resumed": count > 0, "message_count": count}
        await self._send({"type": "session_start"} | start)
        for record in await self._visitor.site.records.newest(self._session, ["bot"], 1):
            if question := self._question(frame_of(record)):
                await self._send(question)
        sending = asyncio.create_task(self._pass_on(feed))
        try:
            async for message in self._socket:
                if not await self._still_admitted():
                    break
                if message.type is WSMsgType.TEXT and (reply := await self._take(message.data)):
                    await self._send(reply)
        finally:
            sending.cancel()
            await self._socket.close()

    async def _pass_on(self, feed: Feed) -> None:
        with contextlib.suppress(ConnectionError, TimeoutError):
            while await self._still_admitted():
                async for frame in feed.during(PING_SECS):
                    if translated := self._translate(frame):
                        await self._send(translated)
        await self._socket.close()

    async def _send(self, frame: Json) -> None:
        async with asyncio.timeout(WRITE_SECS):
            await self._socket.send_json(frame)

    async def _take(self, text: str) -> Json | None:
        """Acts on a client's frame, and returns the reply to it, if it has one."""
        try:
            frame = json.loads(text)
        except (ValueError, RecursionError):
            return _error("INVALID_JSON", "A frame must be a JSON object.")
        match frame:
            case {"type": "connect"}:
                return {"type": "connected", "message": "Connected."}
            case {"type": "message", "content": str(content)} if content.strip():
                return await self._ask(content)
            case {"type": "message"}:
                return _error("EMPTY_CONTENT", "A message needs some text as its content.")
            case {"type": "approval_response", "request_id": str(id), "decision": how} if how in _DECISIONS:
                refusal = self._visitor.press(self._session, f"{id}:{how}")
                return _error("INVALID_APPROVAL_RESPONSE", refusal) if refusal else None
            case {"type": "approval_response"}:
                return _error("INVALID_APPROVAL_RESPONSE", "Give request_id, and approve, always or deny.")
        return _error("UNKNOWN_MESSAGE_TYPE", "The types are connect, message and approval_response.")

    async def _ask(self, text: str) -> Json | None:
        try:
            await self._visitor.ask(self._session, uuid.uuid4().hex, Said(text), is_unattended=False)
        except Refused as refusal:
            return _error("MESSAGE_DROPPED", str(refusal))
        return None

    def _translate(self, frame: Json) -> Json | None:
        match frame["type"]:
            case "approving":
                self._tool = frame["tool"]
            case "shown":
                return self._question(frame)
            case "dropped":
                return _error("MESSAGE_DROPPED", DROPPED)
            case "ended":
                return _ending(frame["answer"])
        return frame if frame["type"] in _PASSED_ON else None

    def _question(self, shown: Json) -> Json | None:
        """The frame for a message that waits for an approval or an answer."""
        buttons = shown.get("buttons", [])
        if shown["kind"] == "bot" and _OPEN_QUESTION.fullmatch(shown["text"].strip()):
            choices = [button["label"] for button in buttons]
            return {"type": "question", "content": shown["text"], "choices": choices}
        id, _, first = buttons[0]["value"].partition(":") if buttons else ("", "", "")
        if first != "approve":
            return None
        tool, self._tool = self._tool, ""
        return {
            "type": "approval_request",
            "request_id": id,
            "tool": tool,
            "arguments_summary": shown["text"],
            "timeout_secs": int(self._visitor.bot.plan.settings.approval_timeout_secs),
        }


def _ending(answer: Json) -> Json:
    if answer["outcome"] == "stopped":
        return {"type": "aborted"}
    if failure := failure_of(answer):
        return _error("AGENT_ERROR", failure)
    tokens = {key: answer[key] for key in ("input_tokens", "output_tokens")}
    done = {"type": "done", "full_response": answer["text"], "model": answer["model"]}
    return done | tokens | {"tokens_used": sum(tokens.values())}


def _error(code: str, message: str) -> Json:
    return {"type": "error", "code": code, "message": message}
