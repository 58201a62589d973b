"""Downloading attachments."""

from ..files import check_size, fetch, is_web_page
from ..inbound import Attachment, Place
from ..outcomes import Fatal
from .rest import Rest, having, objects


async def download(rest: Rest, attachment: Attachment, max_bytes: int) -> bytes:
    """The link is signed, so no token goes with it."""
    if not attachment.source:
        raise Fatal(f"a {attachment.name} is not a file")
    check_size(attachment.size, max_bytes)
    chat, message_id, url = attachment.source.split(" ", 2)
    try:
        content = await fetch(rest.session, url, max_bytes)
    except Fatal:
        content = await fetch(rest.session, await _renewed(rest, chat, message_id, url), max_bytes)
    if is_web_page(content) and len(content) != attachment.size:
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
