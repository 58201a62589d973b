"""One place's queue. It runs one turn at a time, and exists only while it has something to do."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

from zeroclaw_channels import Ledger, Place, Sender

from ..store.inbox import Item
from . import commands
from .services import Services
from .turn import MOST_ATTEMPTS, Turn

MOST_WAITING = 100
BUNDLE_SECS = 1.0
"""The parts of an album arrive this close together, with nothing to say which is the last."""
LONGEST_GATHERING_SECS = 30.0
_NEED_A_TURN = ("retry", "compact")


class Conversation:
    def __init__(
        self, services: Services, place: Place, alone: asyncio.Lock, on_idle: Callable[[], object]
    ) -> None:
        self._services, self._place, self._alone, self._on_idle = services, place, alone, on_idle
        self._waiting: deque[Item | Turn] = deque()
        self._arrived = asyncio.Event()
        self._busy = self._gathering = False
        self.turn: Turn | None = None

    def __len__(self) -> int:
        return len(self._waiting)

    def occupy(self, delivery: Coroutine[Any, Any, None]) -> None:
        """Deliver a reply that the last run left, ahead of any turn."""
        task = self._services.tasks.spawn(delivery)
        if not self._busy:
            self._busy = True
            task.add_done_callback(self._finished)

    def resume(self, items: list[Item], drafts: Mapping[str, Ledger]) -> None:
        """Queue a turn that was cut off."""
        self._waiting.append(Turn(self._services, items, drafts.get(items[0].turn or "")))
        self._advance()

    def add(self, item: Item, command: commands.Command | None) -> None:
        sender, turn = item.message.sender, self.turn
        if command and command.name in ("stop", "new") and self.stop(sender) and command.name == "stop":
            self._services.tasks.spawn(self._services.store.inbox.discard([item]))
        elif command and command.name not in ("new", *_NEED_A_TURN) and turn:
            self._services.tasks.spawn(self._answer(item, command))
        elif len(self._waiting) + len(turn.steering if turn else ()) >= MOST_WAITING:
            full = f"⚠️ {MOST_WAITING} messages are waiting here, so this one was dropped. Send it later."
            self._services.tasks.spawn(self._services.outbox.say(self._place, full, [item]))
        elif turn and not command and self._cuts_in(item, turn, "steer"):
            turn.steer(item)
        else:
            if turn and not command and self._cuts_in(item, turn, "interrupt"):
                turn.stop()
            self._waiting.append(item)
            self._arrived.set()
        self._advance()

    def stop(self, sender: Sender) -> bool:
        """Stop the turn, if it is the sender's own or they are admitted by name."""
        turn = self.turn
        if (
            not turn
            or turn.over
            or not (turn.question.sender.id == sender.id or self._services.gate.knows(sender))
        ):
            return False
        turn.stop()
        self._arrived.set()
        return True

    def _cuts_in(self, item: Item, turn: Turn, mode: str) -> bool:
        # Only the asker's own words: anybody else would borrow the asker's trust.
        own = item.message.sender.id == turn.question.sender.id
        running = not (turn.over or self._gathering)
        return own and running and self._services.channel.settings.busy_mode == mode

    def _advance(self) -> None:
        """Start the next job. It becomes `turn` at once, so that a /stop right behind it finds it."""
        services = self._services
        if self._busy:
            return
        if not self._waiting or not services.accepting:
            self._on_idle()
            return
        job = self._waiting.popleft()
        self._busy = True
        if isinstance(job, Item) and not services.gate.admits(job.message.sender):
            task = services.tasks.spawn(services.store.inbox.discard([job]))
        elif isinstance(job, Turn):
            self.turn = job
            task = services.tasks.spawn(self._resume(job))
        elif (command := commands.parse(job.message.text)) and command.name not in _NEED_A_TURN:
            task = services.tasks.spawn(self._answer(job, command))
        else:
            self.turn, self._gathering = Turn(services, [job]), command is None
            task = services.tasks.spawn(self._take(self.turn))
        task.add_done_callback(self._finished)

    def _finished(self, _: asyncio.Task[None]) -> None:
        if self.turn:
            self._waiting.extendleft(reversed(self.turn.steering))
        self.turn, self._busy = None, False
        self._advance()

    async def _answer(self, item: Item, command: commands.Command) -> None:
        services = self._services
        named = services.gate.knows(item.message.sender)
        desk = commands.Desk(
            services.store.conversations, services.agent, services.channel.name, self._place, named
        )
        await services.outbox.say(self._place, await desk.answer(command), [item])

    async def _resume(self, turn: Turn) -> None:
        if not self._services.gate.admits(turn.question.sender):
            turn.stop()
        # A message that crashes the daemon takes its neighbours down too. Last attempts run one at a
        # time, so that only the culprit is set aside.
        last_attempt = max(item.attempts for item in turn.items) == MOST_ATTEMPTS - 1
        async with self._alone if last_attempt else contextlib.nullcontext():
            await turn.run()

    async def _take(self, turn: Turn) -> None:
        if self._gathering:
            await self._gather(turn)
            self._gathering = False
        await turn.run()

    async def _gather(self, turn: Turn) -> None:
        """Add the sender's further messages to the turn, for as long as they belong together."""
        debounce = self._services.channel.settings.debounce_ms / 1000
        give_up = asyncio.get_running_loop().time() + max(LONGEST_GATHERING_SECS, debounce)
        while len(turn.items) < MOST_WAITING and not turn.stopping:
            last = turn.items[-1].message
            if not self._waiting:
                quiet = max(debounce, BUNDLE_SECS if last.bundled else 0)
                if not await self._arrival(min(quiet, give_up - asyncio.get_running_loop().time())):
                    return
                continue
            following = self._waiting[0]
            if isinstance(following, Turn) or commands.parse((message := following.message).text):
                return
            if message.sender.id != last.sender.id or not (debounce or last.bundled or message.bundled):
                return
            turn.items.append(following)
            self._waiting.popleft()

    async def _arrival(self, seconds: float) -> bool:
        self._arrived.clear()
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), seconds)
        return self._arrived.is_set()
