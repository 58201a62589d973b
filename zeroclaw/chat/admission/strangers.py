"""Tells a bot's owners of strangers: people who write to it in private, and colleagues who mention it,
and are not admitted. A colleague is told so too.

Each is reported once, with a button that admits them. Strangers who come together make one message, and
the next message waits for a pause, which grows for as long as there are more than a message can name.
"""

import asyncio
import logging
import math
import time
from collections import deque
from dataclasses import dataclass, field

from zeroclaw_channels import Button, ChannelError, Inbound, Ledger, Press, Sender
from zeroclaw_channels.helpers import BoundedDict, backoff

from ...core.caller import Role
from ...core.text import printable
from ...store import Store
from ...store.people import STRANGER_SECS
from ..replies.delivery import Outbox
from .access import AccessList

log = logging.getLogger(__name__)

ADMIT_PREFIX = "admit:"
GATHER_SECS = 3.0
FIRST_PAUSE_SECS = 600
MAX_PAUSE_SECS = 86_400
MAX_NAMED = 5
MAX_REMEMBERED = 10_000
MAX_REPORTS = 100
"""The buttons of older ones, and of those before a restart, still work but stay when pressed."""
NAME_CHARS = 40
NOT_ADMITTED = "You need to be admitted before I can answer you. Ask whoever runs this bot."


@dataclass
class _Report:
    """A message that tells one owner of some strangers."""

    text: str
    offered: list[Sender]
    """Those who have a button."""
    shown: Ledger | None = None
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def buttons(self) -> tuple[Button, ...]:
        return tuple(Button(f"Admit {sender.id}", ADMIT_PREFIX + sender.id) for sender in self.offered)


class Strangers:
    """The strangers who have written to one bot, until its owners are told of them."""

    def __init__(self, access: AccessList, store: Store, outbox: Outbox) -> None:
        self._tasks = outbox.tasks
        self._timer: asyncio.TimerHandle | None = None
        self._access = access
        self._store = store
        self._outbox = outbox
        self._seen = BoundedDict[str, None](MAX_REMEMBERED)
        self._considered = BoundedDict[tuple[str, bool], None](MAX_REMEMBERED)  # with whether in a group
        self._reports = deque[_Report](maxlen=MAX_REPORTS)
        self._waiting: list[Sender] = []
        self._due_at = -math.inf
        self._floods = 0

    def note(self, message: Inbound, now: float) -> None:
        """Call this for a message that was refused."""
        sender = message.sender
        if self._access.is_ignored(sender) or (message.place.group and not message.addressed):
            return
        if not message.place.group:
            self._queue(sender, now)
        if (sender.id, message.place.group) not in self._considered:
            self._considered[sender.id, message.place.group] = None
            self._tasks.spawn(self._welcome_colleague(message))

    async def _welcome_colleague(self, message: Inbound) -> None:
        """Anybody else gets no word, which would show that the bot is there."""
        if not await self._is_colleague(message):
            return
        self._queue(message.sender, time.monotonic())
        now = time.time()
        bot = self._access.plan.name
        if await self._store.people.note_told(
            bot, message.sender.id, "not admitted", now, now + STRANGER_SECS
        ):
            await self._outbox.tell(message.sender.id, NOT_ADMITTED)

    async def _is_colleague(self, message: Inbound) -> bool:
        """Without a workspace, it is whoever calls the bot in a group, if the bot admits by groups."""
        settings = self._access.plan.settings
        chats = self._outbox.channel.chats
        if not (chats and settings.COLLEAGUES):
            return message.place.group and bool(settings.allowed_groups)
        try:
            return bool(await chats.members_among([message.sender.id], settings.COLLEAGUES))
        except ChannelError:
            self._considered.pop((message.sender.id, message.place.group), None)
            return False

    def _queue(self, sender: Sender, now: float) -> None:
        if sender.id in self._seen or len(self._waiting) >= MAX_REMEMBERED or not self._access.owners:
            return
        self._seen[sender.id] = None
        if not self._waiting:
            self._due_at = max(self._due_at, now + GATHER_SECS)
            self._report_later(now)
        self._waiting.append(sender)

    def close(self) -> None:
        """Report nobody who is still waiting."""
        self._waiting = []
        if self._timer:
            self._timer.cancel()

    def _report_later(self, now: float) -> None:
        self._timer = asyncio.get_running_loop().call_later(
            self._due_at - now, lambda: self._tasks.spawn(self._report(time.monotonic()))
        )

    async def _report(self, now: float) -> None:
        if now < self._due_at:  # the report before has begun a pause meanwhile
            self._report_later(now)
            return
        waiting = [sender for sender in self._waiting if not self._access.admits(sender)]
        self._waiting = []
        named: list[Sender] = []
        while waiting and len(named) < MAX_NAMED:
            sender = waiting.pop(0)
            if await self._store.people.note_stranger(self._access.plan.name, sender.id, time.time()):
                named.append(sender)
        if not named:
            return
        self._floods = self._floods + 1 if waiting else 0
        self._due_at = now + backoff(self._floods + 1, FIRST_PAUSE_SECS, MAX_PAUSE_SECS)
        for owner in self._access.owner_ids:
            self._tasks.spawn(self._send(owner, _Report(_notice(named, len(waiting)), named)))

    async def _send(self, owner: str, report: _Report) -> None:
        self._reports.append(report)
        async with report.writing:
            report.shown = await self._outbox.tell(owner, report.text, report.buttons)

    async def _drop_button(self, report: _Report, user_id: str) -> None:
        async with report.writing:
            left = [sender for sender in report.offered if sender.id != user_id]
            if report.shown and left != report.offered:
                report.offered = left
                report.shown = await self._outbox.retell(report.shown, report.text, report.buttons)

    def press(self, press: Press) -> str | None:
        """Take a press of an Admit button. Returns why it did not count, if it did not."""
        stranger = Sender(press.value.removeprefix(ADMIT_PREFIX))
        if self._access.role(press.sender) < Role.OWNER:
            return "Only an owner can admit somebody."
        if self._access.is_ignored(stranger):
            return "The config or a ban shuts this user out."
        if self._access.is_named_user(stranger):
            return "This user is admitted already."
        self._tasks.spawn(self._admit(stranger.id, press.sender.id))
        return None

    async def _admit(self, user_id: str, owner: str) -> None:
        bot = self._access.plan.name
        await self._store.admissions.admit(bot, user_id, invited_by=owner)
        self._access.invited.add(user_id)
        self._access.bound.add(user_id)
        log.info("%s: the owner %s admitted %s", bot, owner, user_id)
        for report in self._reports:
            self._tasks.spawn(self._drop_button(report, user_id))
        undo = f"To undo it, run “zeroclaw channel unbind {user_id}”."
        await self._outbox.tell(owner, f"✅ Admitted {user_id}, who can write now. {undo}")


def _notice(named: list[Sender], others: int) -> str:
    lines = ["👋 Not admitted, and wrote to me:"]
    lines += [f"• {sender.id}, who goes by “{printable(sender.name[:NAME_CHARS])}”" for sender in named]
    if others:
        lines.append(f"So did {others:,} more, whom the log names.")
    lines.append("Anybody can take any name. Whoever you admit can use my tools, and approve their calls.")
    return "\n".join(lines)
