"""Downloads a turn's attachments, saves them, and reads each in the way that its content allows."""

import asyncio
import base64
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from zeroclaw_channels import Attachment, Channel, ChannelError
from zeroclaw_channels.errors import TooLong
from zeroclaw_config.schema.providers import TranscriptionConfig
from zeroclaw_providers import Image

from ....core.abort import Aborted, AbortSignal
from ....core.images import ImageError, is_image, read_image
from ....core.parts import MessagePart, Source
from ....documents import Unreadable, needs_worker, read_document
from ...limits import Claimant, Slots
from .saving import save
from .transcription import Unusable, transcribe

log = logging.getLogger(__name__)

MAX_BYTES = 20 << 20
MAX_ATTACHMENTS = 20
MAX_GUEST_BYTES = 5 << 20
MAX_GUEST_CHARS = 20_000
"""Of all the documents in one turn."""
MAX_GUEST_ATTACHMENTS = 4


@dataclass
class Opened:
    """What came of some attachments."""

    parts: list[MessagePart] = field(default_factory=list)
    """For the model, which is also told of each one that is missing."""
    is_usable: bool = False
    """Whether any was read, or at least saved."""


@dataclass
class AttachmentReader:
    """Makes parts of a message from the attachments of one turn."""

    channel: Channel[Any]
    sees_images: bool
    transcription: TranscriptionConfig
    signal: AbortSignal
    slots: Slots
    """Shared by all turns, so that only a few files are in memory at once."""
    make_folder: Callable[[], Path] | None = None
    """Creates the folder to save them in. None for a turn that has no tools for files."""
    asker: str = ""
    """One person's files never take every worker."""
    is_guests: bool = False
    notes: list[str] = field(default_factory=list)
    """For the sender: what was left out, and why."""
    _chars: int = 0

    async def open_all(self, attachments: Mapping[Attachment, Source]) -> Opened:
        """Each is given with the message that it came from."""
        opened = Opened()
        most = MAX_GUEST_ATTACHMENTS if self.is_guests else MAX_ATTACHMENTS
        for attachment, source in list(attachments.items())[:most]:
            saved: list[MessagePart] = []
            try:
                async with self.signal.scope():
                    opened.parts += await self._open(attachment, source, saved)
                opened.is_usable = True
            except (Unusable, Aborted) as error:
                why = str(error) or "the turn was stopped before it was read"
                opened.parts.append(self._note(f"{_name(attachment)} was left out: {why}.", source))
                opened.parts += saved  # or an erasure would not find the file
        if len(attachments) > most:
            note = f"Only the first {most} attachments were read."
            opened.parts.append(self._note(note, Source(is_quoted=True)))
        return opened

    def _note(self, text: str, source: Source) -> MessagePart:
        """Tell both the sender and the model."""
        self.notes.append(text)
        return MessagePart("file_note", text, source)

    async def _open(
        self, attachment: Attachment, source: Source, saved: list[MessagePart]
    ) -> list[MessagePart]:
        """The file's part is added to `saved` as soon as it is on the disk."""
        self._check(attachment)
        async with self.slots.slot(Claimant(self.asker)):
            content = await self._download(attachment)
            if attachment.kind == "voice":
                return [
                    MessagePart("voice", await transcribe(self.transcription, attachment, content), source)
                ]
            path = await self._save(attachment, content)
            file = MessagePart("file", "", source, attachment.name, str(path or ""))
            if path:
                saved.append(file)
            if not needs_worker(content, attachment.name):
                return await self._read_or_note(attachment, file, content)
        return await self._read_or_note(attachment, file, content)  # its wait holds up nobody's download

    async def _read_or_note(
        self, attachment: Attachment, file: MessagePart, content: bytes
    ) -> list[MessagePart]:
        try:
            return await self._read(attachment, file, content)
        except (Unusable, Unreadable, ImageError) as error:
            if not file.saved_as:
                raise Unusable(str(error)) from None
            return [self._note(f"{_name(attachment)} was saved, but not read: {error}.", file.source), file]

    def _check(self, attachment: Attachment) -> None:
        """Refuses what would be downloaded in vain."""
        if attachment.kind == "other":
            raise Unusable("this bot reads photos, voice notes and documents")
        if attachment.kind == "image" and not (self.sees_images or self.make_folder):
            raise Unusable("this model cannot see images")
        if attachment.kind == "voice" and not self.transcription.enabled:
            raise Unusable("transcription is not set up for this bot, so please type your message")
        if (
            attachment.kind == "voice"
            and (attachment.duration_secs or 0) > self.transcription.max_duration_secs
        ):
            raise Unusable(f"it is longer than {self.transcription.max_duration_secs} seconds")

    async def _download(self, attachment: Attachment) -> bytes:
        most = MAX_GUEST_BYTES if self.is_guests else MAX_BYTES
        try:
            if (attachment.size or 0) > most:
                raise TooLong
            return await self.channel.download(attachment, most)
        except TooLong:
            raise Unusable(f"it is larger than {most >> 20} MB") from None
        except ChannelError as error:
            log.warning("%s: a download failed: %s", self.channel.name, error)
            raise Unusable(f"it could not be downloaded ({error})") from None

    async def _save(self, attachment: Attachment, content: bytes) -> Path | None:
        make_folder = self.make_folder
        if make_folder is None:
            return None
        try:
            return await asyncio.to_thread(lambda: save(make_folder(), attachment.name, content))
        except OSError as error:
            log.warning("An attachment was not saved: %s", error)
            self.notes.append(f"{_name(attachment)} was not saved for the tools: {error.strerror}.")
            return None

    async def _read(self, attachment: Attachment, file: MessagePart, content: bytes) -> list[MessagePart]:
        """`file` is the attachment's part, which has no text yet."""
        source = file.source
        if attachment.kind == "image" or is_image(content):
            if not self.sees_images:
                raise Unusable("this model cannot see images")
            picture = MessagePart("image", source=source, image=await read_image(content))
            return [replace(file, text="The image follows."), picture]
        document = await read_document(
            content, attachment.name, asker=self.asker, page_images=self.sees_images
        )
        scans = (Image(page.media_type, base64.b64encode(page.data).decode()) for page in document.images)
        return [
            *self._within_limit(replace(file, text=document.text)),
            *(self._note(f"{_name(attachment)}: {note}", source) for note in document.notes),
            *(MessagePart("image", source=source, image=scan) for scan in scans),
        ]

    def _within_limit(self, file: MessagePart) -> list[MessagePart]:
        room = max(MAX_GUEST_CHARS - self._chars, 0)
        self._chars += len(file.text)
        if not self.is_guests or len(file.text) <= room:
            return [file]
        note = f"{file.label} was cut: {MAX_GUEST_CHARS:,} characters of a guest's files are read."
        return [replace(file, text=file.text[:room]), self._note(note, file.source)]


def _name(attachment: Attachment) -> str:
    return " ".join(attachment.name.split())[:200] or "The attachment"
