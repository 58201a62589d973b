"""The Rust ZeroClaw's plain routes, in its formats."""

import uuid
from datetime import UTC, datetime

from aiohttp import web

from zeroclaw_channels import Deletion
from zeroclaw_channels.helpers import shorten
from zeroclaw_channels.web.sessions import ONE_OFF
from zeroclaw_config.web_users import digest

from .gate import Gate
from .said import Said
from .visitor import failure_of
from .wire import Refused, checked_id, read_json

MAX_MESSAGES = 1000
NAME_CHARS = 60
MAX_DELETED_AT_ONCE = 500
"""In one transaction, which every other chat waits for."""


async def pair(gate: Gate, request: web.Request) -> web.Response:
    token = await gate.pair(request)
    advice = "Save this token, and send it as `Authorization: Bearer TOKEN`."
    return web.json_response({"paired": True, "persisted": True, "token": token, "message": advice})


async def webhook(gate: Gate, request: web.Request) -> web.Response:
    visitor = await gate.visitor(request)
    id = digest(request.headers.get("X-Idempotency-Key") or uuid.uuid4().hex)
    named = request.headers.get("X-Session-Id")
    session = visitor.session(checked_id(named) if named else ONE_OFF + id)
    with gate.open_requests.counting(visitor.user):
        text = (await read_json(request)).get("message")
        if not (isinstance(text, str) and text.strip()):
            raise Refused(400, 'The body must be {"message": "some text"}.')
        if first := await visitor.site.records.find(visitor.user, "user", id):
            session = first[0]
        with visitor.site.feeds.open(visitor.user, session.id) as feed:
            await visitor.ask(session, id, Said(text), is_unattended=True)
            answer = await visitor.answer(feed, session, id, request)
    if failure := failure_of(answer):
        raise Refused(500, failure)
    return web.json_response({"response": answer["text"], "model": answer["model"]})


async def sessions(gate: Gate, request: web.Request) -> web.Response:
    visitor = await gate.visitor(request)
    listed = [
        {
            "session_id": summary.id,
            "session_key": f"gw_{summary.id}",
            "created_at": _timestamp(summary.created_at),
            "last_activity": _timestamp(summary.last_activity),
            "message_count": summary.message_count,
            "agent_alias": visitor.bot.plan.agent,
            "channel_id": visitor.bot.plan.name,
            "name": shorten(" ".join(summary.opening.split()), NAME_CHARS),
        }
        for summary in await visitor.site.records.sessions(visitor.user)
    ]
    return web.json_response({"sessions": listed})


async def messages(gate: Gate, request: web.Request) -> web.Response:
    visitor = await gate.visitor(request)
    session = visitor.session(checked_id(request.match_info["session"]))
    listed = [
        {
            "role": "user" if record.kind == "user" else "assistant",
            "content": record.body["text"] or record.body.get("notice", ""),
            "created_at": _timestamp(record.at),
        }
        for record in await visitor.site.records.newest(session, ["user", "answer"], MAX_MESSAGES)
    ]
    return web.json_response(
        {"session_id": session.id, "messages": listed, "session_persistence": gate.keeps_sessions}
    )


async def abort(gate: Gate, request: web.Request) -> web.Response:
    visitor = await gate.visitor(request)
    was_running = visitor.stop(visitor.session(checked_id(request.match_info["session"])))
    return web.json_response({"status": "aborted" if was_running else "no_active_response"})


async def delete(gate: Gate, request: web.Request) -> web.Response:
    """The model's history loses the messages too, as when they are deleted on any platform."""
    visitor = await gate.visitor(request)
    session = visitor.session(checked_id(request.match_info["session"]))
    ids = await visitor.site.records.sent_ids(session)
    for start in range(0, len(ids), MAX_DELETED_AT_ONCE):
        some = tuple(ids[start : start + MAX_DELETED_AT_ONCE])
        await visitor.listener.deleted(Deletion(session.place.chat, some))
    await visitor.site.records.delete(session)
    return web.json_response({"deleted": True, "session_id": session.id})


def _timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
