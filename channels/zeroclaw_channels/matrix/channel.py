"""The Matrix channel. A room is a `Place`'s chat, and the first event of a thread is its thread."""

import asyncio
import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from zeroclaw_config.schema.channels import MatrixConfig

from ..channel import Channel, Finding, Mark
from ..errors import Fatal, Unavailable
from ..inbound import Attachment, Inbound, Listener, Place, Quote
from ..markdown.dialect import Dialect, Page
from ..retries import download_with_retries
from . import connection, cross_signing, diagnosis, files, login, outbound
from .api import Api, Json, endpoint, new_transaction
from .chats import MatrixChats
from .dialect import MatrixDialect
from .directory import Directory
from .encryption import FOREIGN_DEVICE, Encryption
from .errors import LoggedOut
from .events import Events
from .history import MatrixHistory
from .invitations import Invitations
from .limits import RULES
from .messages import Messages
from .reactions import Reactions
from .state import State
from .undecrypted import Undecrypted

log = logging.getLogger(__name__)

TYPING_TIMEOUT_MS = 30_000
_DIALECT = MatrixDialect()
_ENCRYPTED: Json = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


class MatrixChannel(Channel[MatrixConfig]):
    """A bot on Matrix."""

    RULES = RULES
    DUPLICATE_GUARD = "nonce"
    TYPING_SECS = 20.0
    TYPING_STAYS = True

    def __init__(self, name: str, settings: MatrixConfig) -> None:
        super().__init__(name, settings)
        self._api = Api(settings, self.budget)
        self._directory = Directory(self._api, lambda: self.receiving)
        self._encryption = Encryption(self._api)
        self._history = MatrixHistory(self._api, self._encryption)
        self._reactions = Reactions(name, self._api, self.tasks)
        self._messages = Messages(self._api, self._directory, self._encryption, self._reactions)
        self._state: State | None = None
        self._events: Events | None = None
        self._is_logged_in = False
        self._has_temporary_device = False
        self._logging_in = asyncio.Lock()
        self._opening_room = asyncio.Lock()

    @cached_property
    def chats(self) -> MatrixChats:
        return MatrixChats(self._api, self._directory, self._history, lambda: self.settings)

    async def login(self) -> str:
        async with self._logging_in:
            if not (self._is_logged_in and await login.identify(self._api, self._api.token)):
                self._is_logged_in = False
                self._state = self._state or await State.load(self.storage)
                await self._choose_device(self._state)
                await self._sign_device(self._state)
                await self._state.save()
                self.own_name = await login.display_name(self._api)
                self._is_logged_in = True
        return self._api.user_id

    async def _choose_device(self, state: State) -> None:
        """Prefer a device that exists, unless it cannot encrypt and the password can make one that does."""
        has_password = bool(self.settings.password.get_secret_value())
        for token in login.known_tokens(self.settings, state):
            if not await login.identify(self._api, token):
                continue
            if await self._take_over_device(state):
                return
            if not has_password:
                log.warning("%s cannot read or write in encrypted rooms: %s", self.name, FOREIGN_DEVICE)
                return
        if not has_password:
            raise LoggedOut
        await login.log_in(self._api, self.settings, state)
        self._has_temporary_device = self.storage is None
        await self._take_over_device(state)

    async def _take_over_device(self, state: State) -> bool:
        """Without a storage no keys are made, since they would be lost and the device spoilt."""
        login.forget_other_account(self._api, state)
        return self.storage is None or await self._encryption.start(state)

    async def _sign_device(self, state: State) -> None:
        if not self._encryption.is_on:
            return
        try:
            await cross_signing.sign_device(self._api, state, self.settings.recovery_key.get_secret_value())
        except Fatal as error:
            log.warning("%s is not cross-signed, so strict clients will not talk to it: %s", self.name, error)

    async def listen(self, listener: Listener) -> None:
        if not self._is_logged_in:
            await self.login()
        assert self._state
        self._events = self._events or self._make_events(self._state)
        try:
            await connection.follow(self._api, self._state, self._events, listener, self._set_receiving)
        except LoggedOut:
            await self.login()
            raise Unavailable("the device was logged out, and the bot has logged in again") from None
        finally:
            self.receiving = False

    def _set_receiving(self) -> None:
        self.receiving = True

    def _make_events(self, state: State) -> Events:
        undecrypted = Undecrypted(
            self.name,
            self._api,
            state,
            self.tasks,
            directory=self._directory,
            encryption=self._encryption,
            messages=self._messages,
        )
        return Events(
            self.name,
            self._api,
            lambda: self.settings,
            directory=self._directory,
            encryption=self._encryption,
            history=self._history,
            messages=self._messages,
            invitations=Invitations(self.name, self._api, state, self.tasks),
            undecrypted=undecrypted,
            chats=self.chats,
        )

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await download_with_retries(
            lambda: files.download(self._api, self._history, attachment, max_bytes)
        )

    async def earlier(self, message: Inbound) -> Sequence[Quote]:
        return await self._history.earlier(await self._directory.room(message.place.chat), message)

    async def private_place(self, user_id: str) -> Place:
        user_id = "@" + user_id.removeprefix("@")
        allowed = self.settings.allowed_rooms
        async with self._opening_room:
            for room_id in await self._directory.joined():
                if allowed and room_id not in allowed:
                    continue
                room = await self._directory.room(room_id)
                if room.is_private and room.memberships.get(user_id) in ("join", "invite"):
                    return room.place()
            if allowed:
                raise Fatal(f"none of `allowed_rooms` is a direct chat with {user_id}")
            body = {
                "preset": "trusted_private_chat",
                "is_direct": True,
                "invite": [user_id],
                "initial_state": [_ENCRYPTED] if self._encryption.is_on else [],
            }
            return Place((await self._api.call("POST", endpoint("createRoom"), json=body))["room_id"])

    async def has_become_group(self, place: Place) -> bool:
        return not (await self._directory.current_room(place.chat)).is_private

    async def read_back(self, place: Place, message_id: str) -> str | None:
        quote = await self._history.quote(await self._directory.room(place.chat), message_id)
        return quote.text if quote else ""

    async def diagnose(self) -> Sequence[Finding]:
        return await diagnosis.diagnose(self._api, self._directory, self.settings)

    async def aclose(self) -> None:
        await super().aclose()
        try:
            if self._has_temporary_device:
                await login.log_out(self._api)
        finally:
            await self._api.session.close()

    def dialect(self, place: Place) -> Dialect:
        return _DIALECT

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        return await self._messages.send(place, page, nonce)

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        await self._messages.edit(place, message_id, page)

    async def delete(self, place: Place, message_id: str) -> None:
        await self._api.redact(place.chat, message_id)

    async def send_file(self, place: Place, path: Path) -> None:
        room = await self._messages.room_for(place)
        content = await files.upload(self._api, path, encrypted=room.encryption is not None)
        content |= outbound.relation(place)
        transaction = new_transaction()
        await self._api.call_with_retries(
            lambda: self._messages.post(place, content, transaction), has_turn=True
        )

    async def start_typing(self, place: Place) -> None:
        await self._set_typing(place, {"typing": True, "timeout": TYPING_TIMEOUT_MS})

    async def stop_typing(self, place: Place) -> None:
        await self._set_typing(place, {"typing": False})

    async def _set_typing(self, place: Place, body: Json) -> None:
        await self._api.call("PUT", endpoint("rooms", place.chat, "typing", self._api.user_id), json=body)

    async def react(self, place: Place, message_id: str, mark: Mark) -> None:
        self._reactions.mark(place.chat, message_id, mark)
