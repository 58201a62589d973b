"""Files, in and out."""

import asyncio
from pathlib import Path

from yarl import URL

from ..http import NETWORK_ERRORS, TRANSFER_TIMEOUT, fetch, network_failure
from ..inbound import Attachment, Place
from ..outcomes import Fatal, TooLong, Unavailable
from .api import Api, field
from .errors import scope_fix

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com")


def may_see_token(url: str, base_url: str) -> bool:
    try:
        address, api = URL(url), URL(base_url)
        if address.scheme == "https" and f".{address.host}".endswith(_SLACK_DOMAINS):
            return True
        return (address.scheme, address.host, address.port) == (api.scheme, api.host, api.port)
    except ValueError:
        return False


async def download(api: Api, attachment: Attachment, max_bytes: int) -> bytes:
    if (attachment.size or 0) > max_bytes:
        raise TooLong(f"the file is larger than {max_bytes:,} bytes")
    if not may_see_token(attachment.source, api.base_url):
        raise Fatal("the file is not stored in Slack")
    api.require("files:read")
    content = await fetch(api.session, attachment.source, max_bytes, {"Authorization": f"Bearer {api.token}"})
    is_page = content[:100].lstrip().lower().startswith((b"<!doctype html", b"<html"))
    could_be_page = attachment.size == len(content) if attachment.size else "html" in attachment.media_type
    if is_page and not could_be_page:
        raise Fatal(f"Slack sent its sign-in page in place of the file: {scope_fix('files:read')}")
    return content


async def upload(api: Api, place: Place, path: Path) -> None:
    """The SDK's `files_upload_v2` reads the file on the event loop, and gives it only a call's time."""
    try:
        content = await asyncio.to_thread(path.read_bytes)
    except OSError as error:
        raise Fatal(f"cannot read {path.name}: {error.strerror}") from None
    if not content:
        raise Fatal(f"{path.name} is empty, and Slack takes no empty file")
    slot = await api.call("files.getUploadURLExternal", filename=path.name, length=len(content))
    try:
        async with api.session.post(
            field(slot, "upload_url"), data=content, timeout=TRANSFER_TIMEOUT
        ) as sent:
            if sent.status != 200:
                raise Unavailable(f"the upload failed with HTTP {sent.status}")
    except NETWORK_ERRORS as error:
        # Nothing is in the chat before the last step, so there is no doubt.
        raise Unavailable(str(network_failure(error))) from None
    await api.call(
        "files.completeUploadExternal",
        place,
        files=[{"id": field(slot, "file_id"), "title": path.name}],
        channel_id=place.chat,
        thread_ts=place.thread,
    )
