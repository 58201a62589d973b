"""Long polling: store, then advance.

Telegram forgets an update once `getUpdates` is called with a higher offset. aiogram's own loop does that
before the update is handled, so a crash would lose it.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from zeroclaw_config.schema.channels import TelegramConfig

from ..edits import EditFilter
from ..errors import ChannelError, Fatal, RateLimited, Unavailable
from ..helpers import Tasks
from ..inbound import Inbound, Listener, Press, Rating
from . import content, inbound, methods
from .api import Api
from .directory import Directory
from .errors import Conflict
from .methods import Me, Member
from .places import Places
from .sdk import types

log = logging.getLogger(__name__)

POLL_SECS = 25
"""Telegram answers a poll after this time at the latest."""
GRACE_SECS = 10
"""If it takes this much longer, the connection is dead."""
MIN_EMPTY_POLL_SECS = 0.5
"""Some servers answer at once when they have nothing."""
RIVAL_SECS = 20.0
RIVAL_GONE_SECS = 45.0
CONFLICT_PAUSE_SECS = 1.0
MAX_BACKGROUND_CALLS = 256
MAX_NOTICE_CHARS = 200
UPDATES = [
    "message",
    "edited_message",
    "callback_query",
    "stopped_message_generation",
    "message_reaction",
    "my_chat_member",
]
RIVAL_FIX = (
    "Another program polls Telegram with this bot's token, and each gets only some of the messages. "
    "Stop it, or give this bot a new token with @BotFather's /revoke."
)


class Rivalry:
    """Tells a second poller from a predecessor that is on its way out: only the first one lasts."""

    def __init__(self) -> None:
        self._first = self._last = -math.inf
        self.conflicts = 0

    def lasts(self, now: float) -> bool:
        """Count a conflict."""
        if now - self._last > RIVAL_GONE_SECS:
            self._first = now
            self.conflicts = 0
        self._last = now
        self.conflicts += 1
        return self.conflicts >= 3 and now - self._first >= RIVAL_SECS


class Poller:
    """Fetches updates, and confirms each only once it is handled."""

    def __init__(
        self,
        name: str,
        api: Api,
        places: Places,
        directory: Directory,
        settings: Callable[[], TelegramConfig],
        report: Callable[[bool], None],
    ) -> None:
        """`report` is told whether updates are coming through."""
        self._name = name
        self._api = api
        self._places = places
        self._directory = directory
        self._settings = settings
        self._report = report
        self._edits = EditFilter()
        self._offset: int | None = None
        self._rivalry = Rivalry()
        self._bundles = inbound.Bundles()
        self._commands: Mapping[str, str] = {}
        self._background_calls = Tasks()  # receiving must not wait for these

    async def run(self, listener: Listener, me: Me) -> None:
        live = False
        try:
            if listener.commands != self._commands:
                self._background_calls.spawn(self._register(dict(listener.commands)))
            while True:
                # Until a poll has come back, it does not wait: its answer shows that the bot is receiving.
                began = time.monotonic()
                updates = await self._poll(POLL_SECS if live else 0)
                if live and updates == []:
                    await asyncio.sleep(began + MIN_EMPTY_POLL_SECS - time.monotonic())
                self._report(live := updates is not None)
                if updates is not None:
                    await self._deliver(updates, listener, me)
                    # An offset is dropped once Telegram has seen it: after a quiet week, ids start anew.
                    self._offset = _next_offset(updates)
        finally:
            self._report(False)
            await self._background_calls.aclose()

    async def _poll(self, seconds: int) -> list[dict[str, Any]] | None:
        """None after a refusal that has been waited out."""
        settings = self._settings()
        updates = [*UPDATES, "chat_member"] if settings.allowed_groups or settings.archive_secs else UPDATES
        arguments = {"offset": self._offset, "timeout": seconds, "allowed_updates": updates}
        try:
            return await self._api.call(methods.GET_UPDATES, arguments, deadline_secs=seconds + GRACE_SECS)
        except RateLimited as wait:
            pause = wait.seconds
        except Conflict:
            if self._rivalry.lasts(time.monotonic()):
                raise Fatal(RIVAL_FIX) from None
            if self._rivalry.conflicts == 1:
                log.warning("%s: another program polls with this token; waiting for it to stop", self._name)
            pause = CONFLICT_PAUSE_SECS
        except (Fatal, Unavailable):
            raise
        except ChannelError as error:
            raise Unavailable(str(error)) from None
        self._report(False)
        await asyncio.sleep(pause)
        return None

    async def _deliver(self, updates: list[dict[str, Any]], listener: Listener, me: Me) -> None:
        batch: list[tuple[types.Message, Inbound]] = []
        ratings: list[Rating] = []
        for update in updates:
            migration = None
            try:
                if raw := update.get("message") or update.get("edited_message"):
                    message = content.decode(raw)
                    migration = inbound.migration(message)
                    if said := self._translate(message, me, edited="edited_message" in update):
                        batch.append((message, said))
                    if "message" in update:
                        self._directory.note_message(raw, me.id)
                elif raw := update.get("callback_query"):
                    self._press(raw, listener)
                elif raw := update.get("message_reaction"):
                    ratings += inbound.ratings(types.MessageReactionUpdated.model_validate(raw))
                elif raw := update.get("chat_member"):
                    self._move(raw, listener)
                elif raw := update.get("my_chat_member"):
                    self._own_move(raw)
                elif raw := update.get("stopped_message_generation"):
                    listener.stop(inbound.stop(types.MessageGenerationStopped.model_validate(raw)))
            except Exception as error:  # noqa: BLE001 - it would come back for ever, and block the rest
                # Only the error's type is logged, because its text may quote the message.
                log.warning("%s: skipped update %s: %s", self._name, update.get("update_id"), type(error))
            if migration:
                await self._edits.deliver(listener, self._bundles.join(batch))
                batch.clear()
                await listener.moved(*migration)
        await self._edits.deliver(listener, self._bundles.join(batch))
        await self._directory.save(with_joins=self._settings().archive_secs > 0)
        for rating in ratings:
            await listener.rated(rating)

    def _translate(self, message: types.Message, me: Me, edited: bool) -> Inbound | None:
        if edited and (message.location or not message.edit_date):  # a live location moves by edits
            return None
        said = inbound.translate(message, self._places.of(message), me)
        if said and (people := inbound.mentions(message, me, self._directory.person)):
            said = replace(said, mentions=people)
        return said.as_edit(message.edit_date) if said and edited and message.edit_date else said

    def _move(self, change: dict[str, Any], listener: Listener) -> None:
        chat, user = str(change["chat"]["id"]), str(change["new_chat_member"]["user"]["id"])
        is_in = Member.model_validate(change["new_chat_member"]).is_in
        if is_in != Member.model_validate(change["old_chat_member"]).is_in:
            self._directory.note_move(chat, user, change["date"] if is_in else None)
            if chat in self._settings().allowed_groups:
                listener.groups_changed(user)

    def _own_move(self, change: dict[str, Any]) -> None:
        """A large group gives no notice in its messages when somebody is removed."""
        chat = str(change["chat"]["id"])
        if not Member.model_validate(change["new_chat_member"]).is_in:
            self._directory.forget_group(chat)

    def _press(self, raw: dict[str, Any], listener: Listener) -> None:
        query = types.CallbackQuery.model_validate(raw | {"message": None})
        place = self._places.of(content.decode(raw["message"])) if raw.get("message") else None
        refusal = listener.press(Press(inbound.person(query.from_user), query.data or "", place))
        if len(self._background_calls) < MAX_BACKGROUND_CALLS:
            self._background_calls.spawn(self._answer(query.id, refusal and refusal[:MAX_NOTICE_CHARS]))

    async def _answer(self, query_id: str, notice: str | None) -> None:
        arguments = {"callback_query_id": query_id, "text": notice}
        try:
            await self._api.call(methods.ANSWER_CALLBACK_QUERY, arguments)
        except ChannelError as error:
            log.debug("%s: could not answer a button press: %s", self._name, error)

    async def _register(self, commands: Mapping[str, str]) -> None:
        menu = [{"command": name, "description": text} for name, text in commands.items()]
        try:
            await self._api.call(methods.SET_MY_COMMANDS, {"commands": menu})
        except ChannelError as error:
            log.warning("%s: commands work, but will not autocomplete: %s", self._name, error)
        else:
            self._commands = commands


def _next_offset(updates: list[dict[str, Any]]) -> int | None:
    ids = [update["update_id"] for update in updates if isinstance(update.get("update_id"), int)]
    return ids[-1] + 1 if ids else None
