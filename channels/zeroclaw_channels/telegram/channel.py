"""The Telegram adapter."""

import asyncio
import contextlib
import re
import time
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

from zeroclaw_config.schema.channels import TelegramConfig

from ..channel import Channel, Finding, Mark, NativeDraft
from ..errors import BadMarkup, Fatal, TooLong
from ..files import read_for_upload
from ..inbound import Attachment, Listener, Place
from ..markdown.dialect import Dialect, Page
from ..retries import download_with_retries
from . import methods
from .api import Api, Upload
from .chats import TelegramChats
from .dialect import TelegramDialect
from .directory import Directory
from .drafts import Refusals, TelegramDraft
from .errors import WEBHOOK_FIX, Unchanged
from .limits import RULES
from .outbound import content
from .places import Places, address, is_channel_inbox, message_address

if TYPE_CHECKING:
    from .connection import Poller

T = TypeVar("T")

MAX_UPLOAD_MIB = 50
MAX_PHOTO_BYTES = 10_000_000
PRIVACY_FIX = (
    "In groups the bot hears only commands and replies. To let it hear mentions, make it an admin, or send "
    "/setprivacy to @BotFather, choose Disable, and add the bot to each group again."
)
GROUP_FIX = "The bot is in no such group. Add it there as an admin, or correct the id in `allowed_groups`."

_DIALECT = TelegramDialect()
_PHOTO = re.compile(rb"\xff\xd8\xff|\x89PNG|RIFF.{4}WEBP", re.DOTALL)
"""How a JPEG, a PNG and a WebP begin. A GIF plays when it is sent as a document."""
_EMOJI = {"waiting": "🫡", "seen": "👀", "done": "👍", "failed": "👎"}
"""Bots choose from a fixed list, which has no tick or cross."""


class TelegramChannel(Channel[TelegramConfig]):
    """A bot on Telegram."""

    RULES = RULES

    @classmethod
    def load_receiver(cls) -> None:
        import_module(".connection", __package__)

    def __init__(self, name: str, settings: TelegramConfig) -> None:
        super().__init__(name, settings)
        self._api = Api(settings)
        self._places = Places()
        self._directory = Directory()
        self._poller: Poller | None = None
        self._refused_drafts = Refusals()
        self._drafts: WeakValueDictionary[Place, TelegramDraft] = WeakValueDictionary()
        self._me: methods.Me | None = None

    @cached_property
    def chats(self) -> TelegramChats:
        return TelegramChats(self._api, self.budget, self._directory)

    def _set_receiving(self, receiving: bool) -> None:
        self.receiving = receiving

    async def login(self) -> str:
        return str((await self._identify()).id)

    async def _identify(self) -> methods.Me:
        self._me = await self._api.call(methods.GET_ME)
        self.own_name = self._me.first_name
        return self._me

    async def listen(self, listener: Listener) -> None:
        if not self._poller:
            await asyncio.to_thread(self.load_receiver)
            from .connection import Poller

            self._poller = Poller(
                self.name,
                self._api,
                self._places,
                self._directory,
                lambda: self.settings,
                self._set_receiving,
            )
        if self.storage:
            await self._directory.load(self.storage, time.time() - self.settings.archive_secs)
        await self._poller.run(listener, self._me or await self._identify())

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await download_with_retries(lambda: self._api.download(attachment.source, max_bytes))

    async def diagnose(self) -> Sequence[Finding]:
        me = await self._identify()
        webhook = await self._api.call(methods.GET_WEBHOOK_INFO)
        return (
            # Every new bot has it on. It matters only in a group where the bot is not an admin.
            Finding("privacy mode", None if me.can_read_all_group_messages else PRIVACY_FIX, is_advice=True),
            Finding("webhook", WEBHOOK_FIX if webhook.url else None),
            *[await self._check_group(group) for group in self.settings.allowed_groups],
        )

    async def _check_group(self, group: str) -> Finding:
        is_in = group.startswith("-") and await self.chats.describe(group)
        return Finding(f"group {group}", None if is_in else GROUP_FIX)

    async def aclose(self) -> None:
        await super().aclose()
        await self._api.aclose()

    def dialect(self, place: Place) -> Dialect:
        return _DIALECT

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        arguments = address(place, page.reply_to) | content(page)
        sent = await self._post(methods.SEND_MESSAGE, arguments, place)
        return str(sent.message_id)

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        arguments = message_address(place, message_id) | content(page)
        with contextlib.suppress(Unchanged):
            await self._api.call(methods.EDIT_MESSAGE_TEXT, arguments, place)

    async def delete(self, place: Place, message_id: str) -> None:
        await self._api.call(methods.DELETE_MESSAGE, message_address(place, message_id), place)

    async def send_file(self, place: Place, path: Path) -> None:
        name, data = await read_for_upload(path, MAX_UPLOAD_MIB)
        file = Upload(name, data)
        if _PHOTO.match(data) and len(data) <= MAX_PHOTO_BYTES:
            with contextlib.suppress(Fatal, TooLong, BadMarkup):  # such as one that is too wide for a photo
                await self._post(methods.SEND_PHOTO, address(place) | {"photo": file}, place)
                return
        await self._post(methods.SEND_DOCUMENT, address(place) | {"document": file}, place)

    async def _post(self, method: methods.Method[T], arguments: dict[str, Any], place: Place) -> T:
        """Any message, such as an approval prompt, takes the place of a live draft."""
        try:
            return await self._api.call(method, arguments, place)
        finally:
            for other, draft in list(self._drafts.items()):
                if (other.chat, other.thread) == (place.chat, place.thread):
                    draft.wiped()

    def native_draft(self, place: Place, nonce: str, asker: str | None) -> NativeDraft | None:
        is_private = not place.group and place.chat.isdecimal()
        if not self.settings.native_drafts or not is_private or place.chat in self._refused_drafts:
            return None
        self._drafts[place] = draft = TelegramDraft(self._api, place, nonce, self._refused_drafts)
        return draft

    async def start_typing(self, place: Place) -> None:
        if not is_channel_inbox(place):  # where Telegram shows no typing
            thread = self._places.typing_thread(place)
            arguments = {"chat_id": place.chat, "message_thread_id": thread, "action": "typing"}
            await self._api.call(methods.SEND_CHAT_ACTION, arguments, place)

    async def react(self, place: Place, message_id: str, mark: Mark) -> None:
        arguments = message_address(place, message_id)
        arguments["reaction"] = [{"type": "emoji", "emoji": _EMOJI[mark]}]
        await self._api.call(methods.SET_MESSAGE_REACTION, arguments, place)
