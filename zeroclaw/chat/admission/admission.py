"""Which chat messages a bot hears: those meant for it, from people whom it admits, at a bearable pace."""

import asyncio
import logging
import time
from collections.abc import Hashable, Sequence

from zeroclaw_channels import Inbound, Sender
from zeroclaw_channels.platforms import command_prefix
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...core.ids import PersonId
from ...core.request import Command, TurnRequest
from ...core.sliding_window import SlidingWindow
from ...store import Store
from ...store.inbox import InboxMessage
from ..replies.delivery import Outbox
from .access import AccessList, Pairing
from .groups import GroupMembers
from .private_chats import PrivateChats
from .strangers import Strangers

log = logging.getLogger(__name__)

MAX_NOTED_REFUSALS = 120
"""In a minute. A flood of strangers must not fill the store."""
MAX_LOCKED_ANSWERS = 5
"""In a minute, to people who guess at a locked code."""
TOO_OLD = (
    "⚠️ The bot was away for too long to answer what you sent meanwhile. Send it again if it still matters."
)


class Admission:
    """Decides which messages one bot hears, and deals with those that it does not."""

    def __init__(self, access: AccessList, store: Store, outbox: Outbox, groups: GroupMembers) -> None:
        self._tasks = outbox.tasks
        self.groups = groups
        self._private = PrivateChats(access, store, outbox)
        self._access = access
        self._store = store
        self._outbox = outbox
        self.strangers = Strangers(access, store, outbox)
        self._bot = access.plan.name
        self._announced_owners: list[str] = []
        self._tied_workspaces: set[str] = set()
        self._pairing: Pairing | None = None
        self._last_minute = SlidingWindow(60)
        self.binding = asyncio.Lock()
        """Held while a code is tried, so that it admits one user only."""

    def offer_pairing(self) -> None:
        """There is a code to get in with for as long as the bot admits nobody."""
        if not self._access.admits_nobody:
            self._pairing = None
        elif not self._pairing:
            self._pairing = Pairing()
            command = f"{command_prefix(self._bot)}bind {self._pairing.code}"
            if self._access.plan.settings.allowed_groups:
                log.warning("%s has no owner yet. To become one, send it: %s", self._bot, command)
            else:
                log.warning("%s admits nobody yet. To get in, send it: %s", self._bot, command)

    def announce_owners(self) -> None:
        """Where the config names no owner, the log says whom the bot takes for one."""
        owners = self._access.owners
        if owners != self._announced_owners and not self._access.plan.owners:
            log.info(
                "%s: its owner is %s. Set `owners` to choose another.",
                self._bot,
                ", ".join(owners) or "nobody",
            )
        self._announced_owners = owners

    async def record_owner(self, settings: Settings) -> None:
        """Note whom the bot takes for its owner, and tie to them each workspace that is nobody's yet."""
        access = self._access
        if not (owners := access.owner_ids):
            return
        if access.implied_owner is None and not access.plan.owners:
            access.implied_owner = owners[0]
            await self._store.admissions.imply_owner(self._bot, owners[0])
        for agent in set(access.plan.agents) - self._tied_workspaces:
            if _is_first_bot_of(agent, self._bot, settings):
                await self._store.admissions.tie_workspace(agent, PersonId.of(self._bot.platform, owners[0]))
            self._tied_workspaces.add(agent)

    async def accepts(
        self, message: Inbound, command: Command | None, is_busy: bool, is_awaited: bool
    ) -> bool:
        """`is_busy` says whether the bot has something to do in the message's place just now, and
        `is_awaited` whether the message answers a question of the bot's.
        """
        chat = self._access.chat(message.place, message.parent_chat)
        if not chat.enabled:
            return False
        await self._tie_username(message.sender)
        if chat.mention_only and not (is_awaited or await self._is_addressed(message, command, is_busy)):
            return False
        if command and command.name == "bind" and self._pairing:
            async with self.binding:
                await self._bind(TurnRequest.from_chat(message, command), command.argument)
            return False
        await self.groups.look_up(message.sender, message.groups)
        if not self._access.admits(message.sender):
            self._log_refusal(message)
            self.strangers.note(message, time.monotonic())
        elif message.place.group or is_awaited or await self._private.accepts(message.sender):
            return True
        if self._last_minute.allow("refusals", MAX_NOTED_REFUSALS, time.monotonic()):
            await self._store.inbox.note_refused(self._bot, TurnRequest.from_chat(message))
        return False

    def enforce_rate_limit(self, message: InboxMessage) -> bool:
        """Returns whether it may go on. If not, it is dropped, which its sender is told once a minute."""
        sender = message.request.principal
        limit = self._access.plan.settings.messages_per_minute
        now = time.monotonic()
        if not limit or self._access.is_named_user(sender):
            return True
        if self._last_minute.allow(("sent", sender.id), limit, now):
            return True
        if self._last_minute.allow(("told", sender.id), 1, now):
            notice = f"⚠️ This bot takes {limit} messages a minute from you, and drops the rest."
            self._tasks.spawn(self._outbox.answer(message, notice))
        else:
            self._tasks.spawn(self._store.inbox.discard([message]))
        return False

    async def decline_too_old(self, requests: Sequence[TurnRequest]) -> None:
        """These were missed for too long. They come in batches, so one notice a minute stands for all."""
        if not requests:
            return
        without_notice = []
        for message in reversed(await self._store.inbox.accept(self._bot, requests)):
            if self._last_minute.allow(("too old", _readers(message.request)), 1, time.monotonic()):
                self._tasks.spawn(self._outbox.answer(message, TOO_OLD))
            else:
                without_notice.append(message)
        await self._store.inbox.discard(without_notice)

    async def _is_addressed(self, message: Inbound, command: Command | None, is_busy: bool) -> bool:
        if message.addressed or (command and is_busy):
            return True
        if not message.follows_thread:
            return False
        return is_busy or await self._store.conversations.exists(self._bot, message.place)

    async def _tie_username(self, sender: Sender) -> None:
        if username := self._access.untied_username(sender):
            platform = self._access.plan.platform
            self._access.tied[username] = await self._store.admissions.tie_username(
                platform, username, sender.id
            )

    def _log_refusal(self, message: Inbound) -> None:
        if self._last_minute.allow(("refused", message.sender.id), 1, time.monotonic()):
            log.warning(
                '%s: refused a message from %.40r. To admit them, add "%s" to allowed_users under '
                "[channels.%s], or to ZEROCLAW_ALLOWED_USERS if there is no config file.",
                self._bot,
                message.sender.name,
                message.sender.id,
                self._bot,
            )

    async def _bind(self, request: TurnRequest, code: str) -> None:
        now = time.monotonic()
        pairing = self._pairing
        if not pairing:
            return
        if pairing.locked(now) and not self._last_minute.allow("locked", MAX_LOCKED_ANSWERS, now):
            return
        accepted = await self._store.inbox.accept(self._bot, [request])
        if not accepted:
            return
        if pairing.guess(code, now):
            self._pairing = None
            await self._admit(request.principal.id)
            answer = "You are in. Say something!"
        elif pairing.locked(now):
            answer = "Too many wrong codes. Try again later."
        else:
            answer = "That is not the code."
        self._tasks.spawn(self._outbox.answer(accepted[0], answer))

    async def _admit(self, user_id: str) -> None:
        await self._store.admissions.admit(self._bot, user_id)
        await self._store.admissions.imply_owner(self._bot, user_id)
        self._access.implied_owner = user_id
        self._access.invited.discard(user_id)
        self._access.bound.add(user_id)
        log.info("%s: admitted %s, who sent the code", self._bot, user_id)
        self.announce_owners()


def _is_first_bot_of(agent: str, bot: BotId, settings: Settings) -> bool:
    """Of the bots that share an agent, the first with a named user decides, whichever connects first."""
    with_users = (name for name, plan in settings.bots.items() if agent in plan.agents and plan.named)
    return bot in settings.bots and next(with_users, bot) == bot


def _readers(request: TurnRequest) -> Hashable:
    """All see a notice at a chat's top level. One in a thread reaches only that thread's asker."""
    return request.place.chat, request.principal.id if request.place.thread else None
