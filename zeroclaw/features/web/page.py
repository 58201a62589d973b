"""The page at `/chat/`, and the routes that only it uses."""

import asyncio
import json
from pathlib import Path
from zoneinfo import ZoneInfo

from aiohttp import web

from zeroclaw_channels.web.channel import MAX_FILE_MIB
from zeroclaw_channels.web.sessions import Session

from .gate import Gate
from .said import TOO_MANY_FILES, File, Said
from .site import frame_of
from .visitor import Visitor
from .wire import (
    MAX_MESSAGE_BYTES,
    PING_SECS,
    READ_SECS,
    Refused,
    body_bytes,
    checked_id,
    open_stream,
    read_json,
    write,
)

MAX_SHOWN = 500
CHUNK_BYTES = 256 * 1024

_ASSETS = Path(__file__).with_name("assets")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_FOR_THE_PAGE = ("shown", "removed", "began", "ended")


async def redirect(gate: Gate, request: web.Request) -> web.Response:
    raise web.HTTPFound("chat/")


async def asset(gate: Gate, request: web.Request) -> web.StreamResponse:
    headers = {
        "Content-Security-Policy": _POLICY,
        "Cache-Control": "no-cache",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return web.FileResponse(_ASSETS / request.match_info.get("name", "index.html"), headers=headers)


async def events(gate: Gate, request: web.Request) -> web.StreamResponse:
    """A line of JSON for each change in any of the person's sessions."""
    visitor = await gate.visitor(request)
    with gate.open_requests.counting(visitor.user), visitor.site.feeds.open(visitor.user) as feed:
        stream = await open_stream(request, "application/x-ndjson")
        hello = {"type": "hello", "user": visitor.user, "agent": visitor.bot.plan.agent}
        await write(stream, f"{json.dumps(hello)}\n")
        while await gate.still_admits(request, visitor):
            async for frame in feed.during(PING_SECS):
                if frame["type"] in _FOR_THE_PAGE and not visitor.session(frame["session_id"]).is_one_off:
                    await write(stream, f"{json.dumps(frame)}\n")
            await write(stream, "\n")
    return stream


async def screen(gate: Gate, request: web.Request) -> web.Response:
    visitor, session = await _in_session(gate, request)
    records = await visitor.site.records.newest(session, ["user", "bot"], MAX_SHOWN)
    shown = [frame_of(record) for record in records]
    is_busy = session in visitor.site.streamed and visitor.is_busy(session)  # a halted turn leaves its text
    return web.json_response({"shown": shown, "is_busy": is_busy})


async def say(gate: Gate, request: web.Request) -> web.Response:
    """The page chooses the message's id, so that it can safely send it again."""
    visitor, session = await _in_session(gate, request)
    with gate.open_requests.counting(visitor.user):
        async with gate.open_requests.transferring(visitor.user, body_bytes(request)):
            id, said = await _read_form(request)
            await visitor.say(session, id, said, _zone_of(request))
    return web.json_response({})


async def press(gate: Gate, request: web.Request) -> web.Response:
    visitor, session = await _in_session(gate, request)
    with gate.open_requests.counting(visitor.user):
        value = (await read_json(request)).get("value")
    if refusal := visitor.press(session, str(value)):
        raise Refused(409, refusal)
    return web.json_response({})


async def download(gate: Gate, request: web.Request) -> web.StreamResponse:
    """It is not counted among the open requests, since the page asks for all its pictures at once."""
    visitor = await gate.visitor(request)
    async with gate.open_requests.transferring(visitor.user):
        content = await visitor.site.records.file(visitor.user, checked_id(request.match_info["id"]))
        if content is None:
            raise Refused(404, "There is no such file.")
        headers = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}
        stream = await open_stream(request, "application/octet-stream", headers)
        for start in range(0, len(content), CHUNK_BYTES):
            await write(stream, content[start : start + CHUNK_BYTES])
    return stream


async def sign_out(gate: Gate, request: web.Request) -> web.Response:
    await gate.sign_out(request)
    return web.json_response({})


async def _in_session(gate: Gate, request: web.Request) -> tuple[Visitor, Session]:
    visitor = await gate.visitor(request)
    return visitor, visitor.session(checked_id(request.match_info["session"]))


async def _read_form(request: web.Request) -> tuple[str, Said]:
    """The message, and its id."""
    try:
        async with asyncio.timeout(READ_SECS):
            form = await request.clone(client_max_size=(MAX_FILE_MIB + 1) << 20).post()
    except web.HTTPRequestEntityTooLarge:
        raise Refused(413, TOO_MANY_FILES) from None
    except (ValueError, LookupError):
        raise Refused(400, "The body must be a form in UTF-8.") from None
    fields = [field for field in form.getall("file", []) if isinstance(field, web.FileField)]
    files = [await asyncio.to_thread(_file_of, field) for field in fields]
    said = Said(str(form.get("text", "")).replace("\r\n", "\n").strip(), tuple(files))
    said.check_files()
    if said.text_bytes > MAX_MESSAGE_BYTES:
        raise Refused(413, f"A message has at most {MAX_MESSAGE_BYTES >> 10} KiB of text.")
    if not (said.text or said.files):
        raise Refused(400, "The message is empty.")
    return checked_id(form.get("id")), said


def _zone_of(request: web.Request) -> str | None:
    try:
        return ZoneInfo(request.headers["X-Time-Zone"]).key
    except (LookupError, ValueError, OSError):
        return None


def _file_of(field: web.FileField) -> File:
    with field.file:
        return File(field.filename, field.content_type, field.file.read())
