"""`/v1/models` and `/v1/chat/completions`. A model is an agent, and each request is a conversation."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web

from zeroclaw_channels.web.sessions import ONE_OFF, Session

from .gate import Gate
from .openai_request import read_request
from .records import Json, Record
from .visitor import Visitor, failure_of
from .wire import Refused, body_bytes, is_connected, open_stream, read_body, write

MAX_BODY_BYTES = 40 << 20
"""A message's files as base64, and its text."""
RETRY_SECS = 1800
"""For this long after a turn whose answer never arrived, an equal request is taken for a retry."""
TURN_FAILED = 424
"""Clients repeat a request that gets 408, 409, 429 or 5xx."""
REWRITTEN = "The model began its answer again, so the text sent so far is not the answer. Ask again."


@dataclass(frozen=True, slots=True)
class _Asked:
    """A question that is stored. Its text and pictures are not held while it waits."""

    visitor: Visitor
    session: Session
    id: str
    is_streamed: bool
    wants_usage: bool


async def models(gate: Gate, request: web.Request) -> web.Response:
    agents = await gate.agents(request)
    listed = [{"id": name, "object": "model", "created": 0, "owned_by": "zeroclaw"} for name in agents]
    return web.json_response({"object": "list", "data": listed})


async def completions(gate: Gate, request: web.Request) -> web.StreamResponse:
    [(_, user), *_] = (await gate.agents(request)).values()  # before a stranger's body is read
    with gate.open_requests.counting(user):
        async with gate.open_requests.transferring(user, body_bytes(request)):
            asked = await _ask(gate, request)
        return await _answer(asked, request)


async def _ask(gate: Gate, request: web.Request) -> _Asked:
    wanted = await asyncio.to_thread(read_request, await read_body(request, MAX_BODY_BYTES))
    visitor = await gate.visitor(request, wanted.agent)
    session = await _retried(visitor, wanted.id, request) or visitor.session(ONE_OFF + uuid.uuid4().hex)
    await visitor.ask(session, wanted.id, wanted.question, wanted.earlier, is_unattended=True)
    return _Asked(visitor, session, wanted.id, wanted.is_streamed, wanted.wants_usage)


async def _answer(asked: _Asked, request: web.Request) -> web.StreamResponse:
    visitor, session, id = asked.visitor, asked.session, asked.id
    head = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "created": int(time.time()),
        "model": visitor.bot.plan.agent,
    }
    with visitor.site.feeds.open(visitor.user, session.id) as feed:
        if asked.is_streamed:
            so_far = visitor.site.streamed.get(session, "")
            response = await open_stream(request, "text/event-stream")
            async for event in _events(head, so_far, visitor.follow(feed, session, id), asked.wants_usage):
                await write(response, f"{event}\n\n")
        else:
            response = _whole(head, await visitor.answer(feed, session, id, request))
    if is_connected(request) and visitor.bot.accepting:
        await visitor.site.records.add(session, Record("fetched", id, {}))
    return response


def error_body(message: str, status: int) -> Json:
    kind = "server_error" if status == TURN_FAILED or status >= 500 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": None}}


async def _retried(visitor: Visitor, id: str, request: web.Request) -> Session | None:
    """The session of the request that this one repeats. OpenAI's own clients say whether it is a retry."""
    records = visitor.site.records
    retries = request.headers.get("X-Stainless-Retry-Count")
    if retries == "0" or not (found := await records.find(visitor.user, "user", id)):
        return None
    session, asked = found
    if not retries and await records.was_fetched(session, id):  # its turn may not have closed yet
        return None
    if visitor.is_busy(session):
        return session
    latest = await records.get(session, "answer", id) or asked
    return session if latest.at >= time.time() - RETRY_SECS else None


def _whole(head: Json, answer: Json) -> web.Response:
    if failure := failure_of(answer):
        return web.json_response(error_body(failure, TURN_FAILED), status=TURN_FAILED)
    message = {"role": "assistant", "content": answer["text"]}
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return web.json_response(
        head | {"object": "chat.completion", "choices": [choice], "usage": _usage(answer)}
    )


async def _events(head: Json, sent: str, frames: AsyncIterator[Json], with_usage: bool) -> AsyncIterator[str]:
    """It ends with a `finish_reason` or an error, since clients take a bare end for a whole answer."""
    head = head | {"object": "chat.completion.chunk"}

    def chunk(delta: Json, finish_reason: str | None = None) -> str:
        return _data(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    yield chunk({"role": "assistant", "content": sent})
    try:
        async for frame in frames:
            if frame["type"] == "chunk":
                sent += frame["content"]
                yield chunk({"content": frame["content"]})
            elif frame["type"] == "ping":
                yield ": ping"
            elif answer := frame.get("answer"):
                if failure := failure_of(answer) or (not answer["text"].startswith(sent) and REWRITTEN):
                    raise Refused(TURN_FAILED, failure)
                if rest := answer["text"][len(sent) :]:
                    yield chunk({"content": rest})
                yield chunk({}, _finish_reason(answer))
                if with_usage:
                    yield _data(head | {"choices": [], "usage": _usage(answer)})
    except Refused as refusal:
        yield _data(error_body(str(refusal), refusal.status))
    yield "data: [DONE]"


def _data(event: Json) -> str:
    return f"data: {json.dumps(event)}"


def _finish_reason(answer: Json) -> str:
    return "length" if answer["is_cut_off"] else "stop"


def _usage(answer: Json) -> Json:
    tokens = {"prompt_tokens": answer["input_tokens"], "completion_tokens": answer["output_tokens"]}
    return tokens | {"total_tokens": sum(tokens.values())}
