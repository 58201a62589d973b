"""Slack: events through Socket Mode, and writes through the Web API."""

import time
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from zeroclaw_config.schema.channels import RateLimit, SlackConfig

from ..catch_up import CatchUp
from ..channel import Channel, Finding, Mark, NativeDraft, ShownMarks
from ..helpers import BoundedDict
from ..inbound import Attachment, Inbound, Listener, Place, Quote
from ..markdown.dialect import Dialect, Page
from ..retries import download_with_retries
from . import diagnosis, files
from .api import Api, Json, field
from .chats import SlackChats
from .connection import SocketMode
from .content import blocks_text
from .dialect import SlackDialect
from .directory import Directory
from .drafts import Streams
from .events import Events
from .history import MissedMessages, SlackHistory, in_order, just_before
from .limits import RULES
from .lookups import Lookups
from .outbound import EMOJI, content, is_marked, metadata
from .payloads import Message
from .status import Statuses
from .tags import names_in
from .translator import Translator

SOCKET_URL_SECS = 15.0
"""How long the address that `login` was given is trusted."""
CHAT_PAGES = 3
THREAD_PAGES = 25
CLOCK_SKEW_SECS = 300.0
MAX_DOUBTS = 2000


class SlackChannel(Channel[SlackConfig]):
    """A bot on Slack."""

    RULES = RULES
    DUPLICATE_GUARD = "lookup"
    TYPING_SECS = 1800.0
    TYPING_STAYS = True

    def __init__(self, name: str, settings: SlackConfig) -> None:
        super().__init__(name, settings)
        self._api = Api(settings)
        self._directory = Directory(self._api, self.tasks)
        self._history = SlackHistory(self._api, self._reading_rate)
        self._translator = Translator(self._api, lambda: self.settings, self._directory)
        missed = MissedMessages(self._api, self._history, self._translator, lambda: self.settings)
        self._catch_up = CatchUp(name, missed)
        self._statuses = Statuses(name, self._api)
        self._marks = ShownMarks()
        self._streams = Streams(name, self._api, self.budget, self._directory, self._statuses)
        self._first_tried: BoundedDict[str, float] = BoundedDict(MAX_DOUBTS)  # by nonce
        self._socket_url = ("", 0.0)

    @cached_property
    def chats(self) -> SlackChats:
        shared = {
            "users.info": self._directory.pace,
            "conversations.history": self._history.chats,
            "conversations.replies": self._history.threads,
        }
        return SlackChats(self._api, Lookups(self._api, self.budget, shared), lambda: self.settings)

    # Receiving

    async def login(self) -> str:
        await self._api.identify()
        self._api.require("chat:write")
        self.own_name = self._api.handle
        self._socket_url = (await self._api.socket_url(), time.monotonic() + SOCKET_URL_SECS)
        return self._api.user

    async def listen(self, listener: Listener) -> None:
        events = Events(
            self._api,
            lambda: self.settings,
            listener,
            self._translator,
            self._catch_up,
            self.tasks,
            self._directory,
        )

        async def after_gap() -> None:
            await self._catch_up.begin(listener, self.settings.catch_up_secs)
            self.receiving = True

        url, good_until = self._socket_url
        self._socket_url = ("", 0.0)
        try:
            socket = SocketMode(self.name, self._api, events.handle)
            await socket.run(url if time.monotonic() < good_until else None, after_gap)
        finally:
            self.receiving = False
            await self._catch_up.end()

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await download_with_retries(lambda: files.download(self._api, attachment, max_bytes))

    async def earlier(self, message: Inbound) -> Sequence[Quote]:
        most = self.settings.thread_context_max_messages
        if not most or message.place.thread in (None, message.id):
            return ()
        thread = await in_order(self._history.pages(message.place, THREAD_PAGES, before=message.id))
        return await self._translator.quotes(thread, most)

    async def private_place(self, user_id: str) -> Place:
        return Place(await self._directory.direct_chat(user_id))

    async def read_back(self, place: Place, message_id: str) -> str | None:
        later = await in_order(self._history.pages(place, 1, after=just_before(message_id)))
        return next((blocks_text(message.blocks, {}) for message in later if message.ts == message_id), "")

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnosis.diagnose(self._api, self.settings)

    async def aclose(self) -> None:
        try:
            await super().aclose()
            await self._streams.stop_all()
        finally:
            await self._api.session.close()

    # Writing

    def dialect(self, place: Place) -> Dialect:
        return SlackDialect(append_only=self._streams_in(place))

    def native_draft(self, place: Place, nonce: str, asker: str | None) -> NativeDraft | None:
        return self._streams.draft(place, nonce, asker) if asker and self._streams_in(place) else None

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        self._first_tried.setdefault(nonce, time.time())
        answer = await self._api.call(
            "chat.postMessage",
            place,
            channel=place.chat,
            thread_ts=place.thread,
            metadata=metadata(nonce),
            mrkdwn=False,
            unfurl_links=False,
            unfurl_media=False,
            **await self._content(page),
        )
        return field(answer, "ts")

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        await self._change("chat.update", place, message_id, **await self._content(page))

    async def delete(self, place: Place, message_id: str) -> None:
        await self._change("chat.delete", place, message_id)

    async def find(self, place: Place, nonce: str, besides: str | None = None) -> str | None:
        # A thread is paged from its start, so it pays to know when the nonce was first sent.
        tried = self._first_tried.get(nonce) if place.thread else None
        after = f"{tried - CLOCK_SKEW_SECS:.6f}" if tried else None
        own: list[Message] = []
        most_pages = THREAD_PAGES if place.thread else CHAT_PAGES
        async for page in self._history.pages(place, most_pages, after=after):
            own += (m for m in page if m.user == self._api.user and m.ts != besides)
            if found := next((m.ts for m in own if is_marked(m.metadata, nonce)), None):
                return found
        may_be_stream = place.thread and self.settings.native_drafts and not (tried or besides)
        return await self._streams.adopt(place, nonce, own) if may_be_stream else None

    async def send_file(self, place: Place, path: Path) -> None:
        await files.upload(self._api, place, path)

    async def start_typing(self, place: Place) -> None:
        await self._statuses.set(place, working=True)

    async def stop_typing(self, place: Place) -> None:
        await self._statuses.set(place, working=False)

    async def react(self, place: Place, message_id: str, mark: Mark) -> None:
        call = partial(self._api.call, channel=place.chat, timestamp=message_id)
        await call("reactions.add", expect={"already_reacted"}, name=EMOJI[mark])
        if earlier := self._marks.replace(place.chat, message_id, mark):
            await call("reactions.remove", expect={"no_reaction"}, name=EMOJI[earlier])

    async def _change(self, method: str, place: Place, ts: str, **args: Any) -> None:
        """Update or delete a message, which may be a stream that a crash or a failed append left open."""
        call = partial(self._api.call, method, place, channel=place.chat, ts=ts, **args)
        if self._streams.is_open(place, ts) or "error" in await call(expect={"streaming_state_conflict"}):
            await self._streams.stop(place, ts)
            await call()

    async def _content(self, page: Page) -> Json:
        return content(page, await names_in(page.text, self._directory))

    def _streams_in(self, place: Place) -> bool:
        return self.settings.native_drafts and self._streams.offered and place.thread is not None

    def _reading_rate(self) -> RateLimit:
        """Slack puts history in the same tier as updates."""
        return self.settings.rate_limits.get("update", RULES["update"].rate)
