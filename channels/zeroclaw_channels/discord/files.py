"""Attachments, in and out."""

import asyncio
from pathlib import Path

from ..http import fetch
from ..inbound import Attachment, Place
from ..outcomes import Fatal, TooLong
from .rest import Rest, having, objects

MOST_UPLOAD_BYTES = 10 << 20


async def download(rest: Rest, attachment: Attachment, max_bytes: int) -> bytes:
    """The link is signed, so no token goes with it."""
    if not attachment.source:
        raise Fatal(f"a {attachment.name} is not a file")
    if (attachment.size or 0) > max_bytes:
        raise TooLong(f"the file is larger than {max_bytes:,} bytes")
    chat, message_id, url = attachment.source.split(" ", 2)
    try:
        content = await fetch(rest.session, url, max_bytes)
    except Fatal:
        content = await fetch(rest.session, await _renewed(rest, chat, message_id, url), max_bytes)
    is_page = content[:64].lstrip().lower().startswith((b"<!doctype html", b"<html"))
    if is_page and len(content) != attachment.size:
        raise Fatal("a web page came in place of the file")
    return content


async def _renewed(rest: Rest, chat: str, message_id: str, url: str) -> str:
    """The same link with a signature that has not expired."""
    message = having("id", await rest.insist("GET", f"/channels/{chat}/messages/{message_id}", Place(chat)))
    forwards = [snapshot.get("message", {}) for snapshot in message.get("message_snapshots") or ()]
    for part in (message, *forwards):
        for file in objects(part.get("attachments")):
            if (link := str(file.get("url"))).partition("?")[0] == url.partition("?")[0]:
                return link
    raise Fatal("the file was removed from its message")


async def read_for_upload(path: Path) -> bytes:
    def read() -> bytes:
        with path.open("rb") as file:
            return file.read(MOST_UPLOAD_BYTES + 1)

    try:
        content = await asyncio.to_thread(read)
    except OSError as error:
        raise Fatal(f"cannot read {path.name}: {error.strerror}") from None
    if len(content) > MOST_UPLOAD_BYTES:
        raise TooLong(f"Discord takes files of at most {MOST_UPLOAD_BYTES >> 20} MiB")
    return content
