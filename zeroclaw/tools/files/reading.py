"""file_read and send_file. Each judges its path again as it opens it."""

import asyncio
import base64
import io
from functools import partial
from pathlib import Path

from zeroclaw_channels.checked_path import CheckedPath

from ...core.images import is_image
from ...core.redact import Redactor
from ...core.text import decode
from ...documents import is_document
from ..contract import Arguments, CallRisk, GuardedTool, ToolContext, ToolError, integer, schema, string
from ..media import HEAD_BYTES, MAX_MEDIA_BYTES, document_text, show_picture
from ..policy.paths import PathPolicy
from ..seen import SeenContent
from . import disk, edits
from .credentials import mask_secrets

PATH = string("Relative to this chat's folder, or absolute.", minLength=1)
ENCODING = string("utf8 by default; base64 for binary files.", enum=["utf8", "base64"])


MAX_UPLOAD_BYTES = 50 * disk.MIB
LINES = {"offset": integer("The first line, from 1.", 1), "limit": integer("How many lines.", 1)}
MTIME_MARGIN_SECS = 0.05
"""A file's time comes from a coarser clock than ours."""


class Reading:
    """The tools that read or send a file, for one caller."""

    def __init__(self, paths: PathPolicy, redact: Redactor) -> None:
        self._paths = paths
        self._redact = redact

    def read_tool(self) -> GuardedTool:
        return GuardedTool(
            "file_read",
            "Read a file, or some of its lines: text, PDF, an office file, mail, ZIP or a picture.",
            schema({"path": PATH}, LINES | {"encoding": ENCODING}),
            self._read,
            read_only=True,
            judge=self._source,
            question="Read this file?",
        )

    def send_tool(self, seen: SeenContent) -> GuardedTool:
        return GuardedTool(
            "send_file",
            "Post a file to this chat as an attachment.",
            schema({"path": PATH}),
            self._send,
            read_only=True,
            judge=partial(self._judge_sending, seen),
            routine=True,
            brings_outside_text=False,
            question="Send this file to the chat?",
        )

    def _judge_sending(self, seen: SeenContent, arguments: Arguments) -> CallRisk:
        """A file that this turn has made in the chat's own folder is sent without asking."""
        path = self._source(arguments)
        is_new = (
            path.is_relative_to(self._paths.workspace)
            and path.is_file()
            and path.stat().st_mtime >= seen.began_at - MTIME_MARGIN_SECS
        )
        made = (done.call for done in seen.calls_of_turn() if not done.result.is_error)
        is_made = any(call.name in ("file_write", "shell") and path.name in call.arguments for call in made)
        return CallRisk(ask=not (is_new and is_made))

    def _source(self, arguments: Arguments) -> Path:
        return self._paths.readable(arguments["path"])

    async def _read(self, arguments: Arguments, context: ToolContext) -> str:
        path, data = await asyncio.to_thread(self._load, arguments)
        if arguments.get("encoding") == "base64":
            return await asyncio.to_thread(self._as_base64, path, data)
        if is_image(data):
            return await show_picture(data, path.name, context)
        if is_document(data[:HEAD_BYTES], path.name):
            is_from_the_top = arguments.get("offset", 1) == 1
            notes, text = await document_text(data, path.name, context, with_scans=is_from_the_top)
            return notes + await asyncio.to_thread(self._lines, path, text, arguments)
        text = await asyncio.to_thread(decode, data)
        if "\0" in text:
            raise ToolError('This is not text. Pass encoding "base64" to read its bytes.')
        return await asyncio.to_thread(self._lines, path, text, arguments)

    def _load(self, arguments: Arguments) -> tuple[Path, bytes]:
        path = self._source(arguments)
        head = disk.read_start(path, HEAD_BYTES)
        is_media = arguments.get("encoding") != "base64" and (is_image(head) or is_document(head, path.name))
        return path, disk.read_bytes(path, MAX_MEDIA_BYTES if is_media else disk.MAX_FILE_BYTES)

    def _lines(self, path: Path, text: str, arguments: Arguments) -> str:
        # Masked before lines are picked, since a secret may have several.
        text = mask_secrets(path, edits.plain(text), self._redact)
        if "offset" in arguments or "limit" in arguments:
            return _excerpt(text, int(arguments.get("offset", 1)), int(arguments.get("limit", len(text))))
        return text or "[The file is empty.]"

    def _as_base64(self, path: Path, data: bytes) -> str:
        text = edits.decode(data)
        if mask_secrets(path, text, self._redact) != text:
            raise ToolError("This file holds secrets, so it can only be read as text.")
        return base64.b64encode(data).decode()

    async def _send(self, arguments: Arguments, context: ToolContext) -> str:
        await context.send_file(await asyncio.to_thread(self._fit_to_send, arguments))
        return f"Sent {arguments['path']} to the chat."

    def _fit_to_send(self, arguments: Arguments) -> CheckedPath:
        path = self._source(arguments)
        data = disk.read_bytes(path, MAX_UPLOAD_BYTES)
        if not data:
            raise ToolError(f"{arguments['path']} is empty, and chats take no empty files.")
        if self._redact.occurs_in(data):
            raise ToolError("This file holds one of the bot's secrets, so it can only be read as text.")
        return CheckedPath.with_content(path, data)


def _excerpt(text: str, first: int, count: int) -> str:
    lines = io.StringIO(text).readlines()
    chosen = lines[first - 1 : first - 1 + count]
    if not chosen:
        return f"[The file has only {len(lines)} lines.]"
    return f"[Lines {first}-{first + len(chosen) - 1} of {len(lines)}]\n{''.join(chosen)}"
