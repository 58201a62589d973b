"""One web bot's screen: it stores each message, and then tells whoever is connected."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal

from zeroclaw_channels import Attachment, Listener, Quote
from zeroclaw_channels.markdown.dialect import Page
from zeroclaw_channels.web.dialect import plain_text
from zeroclaw_channels.web.sessions import Session
from zeroclaw_config.ids import BotId

from ...core.text import digest
from ...store import Database
from .feeds import Feeds
from .limits import Quota
from .records import Json, Kind, Record, Records
from .said import File, Said


class WebSite:
    """The `Site` of a `WebChannel`."""

    def __init__(self, database: Database, bot: BotId) -> None:
        self.records = Records(database, bot)
        self.quota = Quota(self.records)
        self.feeds = Feeds()
        self.listener: Listener | None = None
        self.streamed: dict[Session, str] = {}
        """What each running turn has published as chunks."""

    async def add(self, session: Session, record: Record, file: bytes | None = None) -> Record:
        stored = await self.records.add(session, record, file)
        self.feeds.publish(session, frame_of(stored))
        return stored

    async def add_said(self, session: Session, id: str, said: Said) -> tuple[Attachment, ...]:
        """Returns its files, as a turn can download them."""
        await self.add(session, Record("user", id, {"text": said.text}))
        return await self._attach(session, id, said.files)

    async def add_earlier(self, session: Session, id: str, earlier: Sequence[Said]) -> None:
        messages = []
        for number, said in enumerate(earlier):
            attachments = await self._attach(session, f"{id}.{number}", said.files)
            messages.append([said.role, said.text, *map(asdict, attachments)])
        await self.records.add(session, Record("earlier", id, {"messages": messages}))

    # The `Site`

    async def post(self, session: Session, message_id: str, page: Page) -> None:
        await self.add(session, Record("bot", message_id, _body(page)))

    async def edit(self, session: Session, message_id: str, page: Page) -> None:
        if stored := await self.records.rewrite(session, message_id, _body(page)):
            self.feeds.publish(session, frame_of(stored))

    async def delete(self, session: Session, message_id: str) -> None:
        await self.records.delete(session, message_id)
        self.feeds.publish(session, {"type": "removed", "id": message_id})

    async def post_file(self, session: Session, name: str, content: bytes) -> None:
        await self._add_file(session, "bot", uuid.uuid4().hex, name, content)

    async def download(self, source: str) -> bytes | None:
        user, _, id = source.partition("/")
        return await self.records.file(user, id)

    async def earlier(self, session: Session) -> Sequence[Quote]:
        authors = {"user": session.user}
        return [
            Quote(role, text, tuple(Attachment(**file) for file in files), authors.get(role, ""))
            for record in await self.records.newest(session, ["earlier"], 1)
            for role, text, *files in record.body["messages"]
        ]

    async def _attach(self, session: Session, id: str, files: Sequence[File]) -> tuple[Attachment, ...]:
        """A file is fetched by its id alone, while a message's id is unique only in its session."""
        attachments = []
        for number, file in enumerate(files):
            file_id = digest(f"{session.id}/{id}/{number}")
            await self._add_file(session, "user", file_id, file.name, file.content)
            kind: Literal["image", "file"] = "image" if file.media_type.startswith("image/") else "file"
            source = f"{session.user}/{file_id}"
            attachments.append(Attachment(kind, file.name, source, file.media_type, len(file.content)))
        return tuple(attachments)

    async def _add_file(self, session: Session, kind: Kind, id: str, name: str, content: bytes) -> None:
        await self.add(session, Record(kind, id, {"text": name, "file_size": len(content)}), content)


def frame_of(record: Record) -> Json:
    return {"type": "shown", "kind": record.kind, "id": record.id, "seq": record.seq} | record.body


def _body(page: Page) -> Json:
    buttons = [asdict(button) for button in page.buttons]
    return {"html": page.text, "text": plain_text(page), "buttons": buttons}
