"""The Discord channel. A thread is a channel to Discord, so it is a `Place` whose `chat` is the thread."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from zeroclaw_config.schema.channels import DiscordConfig

from ..channel import Channel, Finding, Mark, ShownMarks
from ..errors import ChatMoved, RateLimited
from ..files import read_for_upload
from ..http import TRANSFER_TIMEOUT
from ..inbound import Attachment, Inbound, Listener, Place, Quote
from ..markdown.dialect import Dialect, Page
from ..ratelimit.rules import Op, Rank
from ..retries import download_with_retries
from . import diagnosis, files, history, threads
from .api import Api, Json, having, upload
from .chats import DiscordChats
from .connection import CONNECTED, DISCONNECTED, GatewaySocket
from .content import Me
from .dialect import DiscordDialect
from .direct_chats import DirectChats
from .directory import Directory
from .errors import WITHOUT_INTENT, CannotRefer, Closed, IntentRefused
from .events import Events
from .limits import RULES
from .outbound import EMOJI, QUIET, message_body
from .servers import Servers
from .setup import invite_url

log = logging.getLogger(__name__)

MAX_UPLOAD_MIB = 100
"""What the most boosted server takes. Elsewhere Discord refuses a file that is too large."""
_DIALECT = DiscordDialect()


class DiscordChannel(Channel[DiscordConfig]):
    """A bot on Discord."""

    RULES = RULES
    DUPLICATE_GUARD = "nonce"
    TYPING_SECS = 8.0

    def __init__(self, name: str, settings: DiscordConfig) -> None:
        super().__init__(name, settings)
        self.application_id = ""
        """Known after `login`."""
        self._api = Api(settings, self.budget)
        self._gateway = GatewaySocket(self._api, settings.proxy_url)
        self._directory = Directory(self._api)
        self._marks = ShownMarks()
        self._direct_chats = DirectChats(self._directory)
        self._events = Events(name, self._api, self._directory, self._direct_chats, lambda: self.settings)

    @cached_property
    def _servers(self) -> Servers:
        return Servers(self._api, self.budget, self._directory, lambda: self.settings)

    @cached_property
    def chats(self) -> DiscordChats:
        return DiscordChats(self._servers, self._directory, lambda: self.limitation)

    async def login(self) -> str:
        user = await self._api.read("/users/@me", "id")
        self.application_id = str((await diagnosis.application(self._api))["id"])
        self.invite_url = invite_url(self.application_id)
        self._directory.bot_id = str(user["id"])
        self._directory.bot_name = user.get("username", "")
        self.own_name = user.get("global_name") or self._directory.bot_name
        if self.storage:
            await self._direct_chats.load(self.storage)
        return self._directory.bot_id

    async def listen(self, listener: Listener) -> None:
        queues = self._events.queues
        queues.listener = listener
        try:
            if not self.limitation:
                with contextlib.suppress(IntentRefused):
                    await self._follow(with_content=True)
                self.receiving = False
                self.limitation = WITHOUT_INTENT
                log.warning("%s: %s", self.name, WITHOUT_INTENT)
            await self._follow(with_content=False)
        except asyncio.CancelledError:
            self._gateway.forget_session()  # only a new one catches up on what is dropped here
            await queues.abandon()
            raise
        finally:
            self.receiving = False

    async def _follow(self, with_content: bool) -> None:
        async with contextlib.aclosing(self._gateway.events(with_content)) as events:
            async for kind, data in events:
                await self._take(kind, data)

    async def _take(self, kind: str, data: Json) -> None:
        queues = self._events.queues
        self._events.take(kind, data)
        if kind == "READY":
            queues.spawn(self._events.interactions.register(self.application_id))
        connected = kind in CONNECTED or (self.receiving and kind != DISCONNECTED)
        if queues.full:
            self.receiving = False
            await queues.wait_for_room()
        self.receiving = connected

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await download_with_retries(lambda: files.download(self._api, attachment, max_bytes))

    async def earlier(self, message: Inbound) -> Sequence[Quote]:
        if message.id == message.place.chat or not (await self._directory.room(message.place)).parent:
            return ()
        return await history.earlier(self._api, message, Me(self._directory.bot_id, self._directory.bot_name))

    async def open_thread(self, message: Inbound) -> Inbound:
        at_top_level = message.place.group and not message.parent_chat
        if (
            self.settings.auto_thread
            and at_top_level
            and not self._events.interactions.is_command(message.id)
        ):
            return await threads.open_thread(self._api, self._directory, message)
        return message

    async def private_place(self, user_id: str) -> Place:
        return await self._directory.direct_chat(user_id, Rank.URGENT)

    async def read_back(self, place: Place, message_id: str) -> str | None:
        found = await history.page(self._api, place, Rank.URGENT, after=int(message_id) - 1, limit=1)
        return next((message.get("content", "") for message in found if message["id"] == message_id), "")

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnosis.diagnose(self._api, self._servers, self.settings)

    async def aclose(self) -> None:
        await super().aclose()
        await self._events.queues.abandon()
        await self._api.session.close()

    def dialect(self, place: Place) -> Dialect:
        return _DIALECT

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        body = message_body(page) | {"nonce": nonce, "enforce_nonce": True}
        question = page.reply_to
        # A thread that is under the question shows it already, and a slash command has no message.
        if question and question != place.chat and not self._events.interactions.is_command(question):
            reference = {"message_id": question, "fail_if_not_exists": False}
            with contextlib.suppress(CannotRefer):
                return await self._post(place, body | {"message_reference": reference})
        return await self._post(place, body)

    async def _post(self, place: Place, body: Json) -> str:
        return str(having("id", await self._write("send", "POST", place, "messages", json=body))["id"])

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        await self._write("edit", "PATCH", place, f"messages/{message_id}", json=message_body(page))

    async def delete(self, place: Place, message_id: str) -> None:
        await self._write("delete", "DELETE", place, f"messages/{message_id}")

    async def send_file(self, place: Place, path: Path) -> None:
        form = upload(QUIET, *await read_for_upload(path, MAX_UPLOAD_MIB))
        await self._write("send", "POST", place, "messages", data=form, timeout=TRANSFER_TIMEOUT)

    async def start_typing(self, place: Place) -> None:
        await self._api.call("POST", f"/channels/{place.chat}/typing", ("typing", place.chat))

    async def react(self, place: Place, message_id: str, mark: Mark) -> None:
        if self._events.interactions.is_command(message_id):
            return
        chat = await self._directory.chat_of(place, message_id)
        path = f"/channels/{chat}/messages/{message_id}/reactions"
        bucket = ("reaction", chat)
        try:
            await self._api.call("PUT", f"{path}/{EMOJI[mark]}/@me", bucket)
            if earlier := self._marks.replace(chat, message_id, mark):
                reaction = f"{path}/{EMOJI[earlier]}/@me"
                await self._api.call_with_retries(
                    "DELETE", reaction, place, Rank.ROUTINE, Op.REACT, bucket=bucket
                )
        except RateLimited as wait:
            raise RateLimited(wait.seconds, wait.limit or "reaction") from None

    async def _write(self, kind: str, method: str, place: Place, path: str, **options: Any) -> Any:
        try:
            return await self._api.call(
                method, f"/channels/{place.chat}/{path}", (kind, place.chat), **options
            )
        except Closed:
            room = await self._directory.room(place)
            if room.parent and not room.private:  # what was asked in private is not answered in public
                raise ChatMoved(Place(room.parent, group=True)) from None
            raise
