"""What the routes share of HTTP: refusals, bounded bodies and bounded writes."""

import asyncio
import json
import re

from aiohttp import web

from .records import Json

MAX_MESSAGE_BYTES = 256 * 1024
READ_SECS = 120
WRITE_SECS = 30
"""A reader that takes nothing for this long is cut off."""
PING_SECS = 15


class Refused(Exception):
    """A request that is not carried out. The message names the cause and the fix."""

    def __init__(self, status: int, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


def body_bytes(request: web.Request) -> int | None:
    """None if only reading it tells, as when it is compressed."""
    return None if "Content-Encoding" in request.headers else request.content_length


async def read_body(request: web.Request, max_bytes: int) -> bytes:
    try:
        async with asyncio.timeout(READ_SECS):
            return await request.clone(client_max_size=max_bytes).read()
    except web.HTTPRequestEntityTooLarge:
        raise Refused(413, f"The body may have at most {max_bytes:,} bytes.") from None


async def read_json(request: web.Request) -> Json:
    return json_object(await read_body(request, MAX_MESSAGE_BYTES))


def json_object(data: bytes) -> Json:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Refused(400, "The body must be a JSON object.")
    return body


def checked_id(id: object) -> str:
    if not (isinstance(id, str) and re.fullmatch(r"[A-Za-z0-9._-]{1,128}", id)):
        raise Refused(400, "An id has up to 128 letters, digits, dots, dashes or underscores.")
    return id


async def open_stream(
    request: web.Request, content_type: str, more_headers: dict[str, str] | None = None
) -> web.StreamResponse:
    headers = {
        "Content-Type": content_type,
        "Cache-Control": "no-store",
        "X-Accel-Buffering": "no",  # or nginx would hold the stream back
    }
    stream = web.StreamResponse(headers=headers | (more_headers or {}))
    await stream.prepare(request)
    return stream


async def write(stream: web.StreamResponse, data: str | bytes) -> None:
    async with asyncio.timeout(WRITE_SECS):
        await stream.write(data.encode() if isinstance(data, str) else data)


def is_connected(request: web.Request) -> bool:
    return request.transport is not None and not request.transport.is_closing()
