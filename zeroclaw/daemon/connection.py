"""Keeps one bot connected."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from zeroclaw_channels import Channel, ChannelError, create_channel
from zeroclaw_channels.errors import Fatal, RateLimited
from zeroclaw_channels.helpers import Tasks, backoff
from zeroclaw_config import Settings
from zeroclaw_config.plan import BotPlan

from ..agent.agent import Agent
from ..chat.bot import Bot
from ..chat.feature import BotStatus
from ..chat.services import Services

log = logging.getLogger(__name__)

T = TypeVar("T")

STEADY_SECS = 30
"""A connection that lasted this long starts the backoff over."""


class BotConnection:
    """One bot's channel: it logs in, listens, and reconnects for as long as that can help."""

    def __init__(
        self,
        plan: BotPlan,
        agents: Mapping[str, Agent],
        services: Services,
        predecessors: Sequence["BotConnection"] = (),
    ) -> None:
        """`predecessors` are bots that are stopping. One may be this bot under its former name."""
        self.plan = plan
        self._agents = agents
        self._services = services
        self._store = services.store
        self._storage = self._store.channel_state(plan.name)
        self.channel = create_channel(plan.name, plan.settings)
        self.bot: Bot | None = None
        """Set once the platform has accepted the token."""
        self.problem: str | None = None
        """Why it is not connected."""
        self.halted = False
        self._predecessors = list(predecessors)
        self._closed = asyncio.Event()
        self._account: str | None = None
        self._channels = {self.channel}  # with those that replies are still being written through
        self._tasks = Tasks()
        self.task = self._tasks.spawn(self._connect(self.channel))

    @property
    def _settings(self) -> Settings:
        return self._agents[self.plan.agent].settings

    @property
    def state(self) -> Literal["connecting", "receiving", "stopped"]:
        return "stopped" if self.task.done() else "receiving" if self.channel.receiving else "connecting"

    @property
    def ready_bot(self) -> Bot | None:
        """The bot, once it has taken up what its last run left and can be given new requests."""
        return self.bot if self._account is not None else None

    def status(self) -> BotStatus:
        return BotStatus(
            self.state,
            self.channel.limitation if self.state == "receiving" else self.problem,
            live_turns=len(self.bot.live_turns()) if self.bot else 0,
            queued_messages=self.bot.queued if self.bot else 0,
            waiting_calls=self.channel.budget.waiting,
        )

    def update(self, plan: BotPlan, agents: Mapping[str, Agent]) -> None:
        """Apply new settings. It reconnects only if those of the connection changed, or it had stopped."""
        old = self.plan.settings
        new = plan.settings
        self.plan = plan
        self._agents = agents
        if self.bot:
            self.bot.update(plan, agents)
        if self.task.done() or any(
            getattr(old, key, None) != getattr(new, key, None) for key in new.CONNECTION
        ):
            self.task.cancel()
            self.channel = create_channel(plan.name, new)
            self.problem = None
            self._channels.add(self.channel)
            self.task = self._tasks.spawn(self._connect(self.channel))
        else:
            self.channel.configure(new)

    def halt(self) -> None:
        """Stop reading and writing now. `aclose` must still follow."""
        self.halted = True
        self._tasks.cancel()
        if self.bot:
            self.bot.halt()

    async def aclose(self, grace_secs: float = 0) -> None:
        """It listens while live turns finish, so that approvals and /stop still reach them."""
        try:
            if self.bot and not self.halted:
                await self.bot.drain(grace_secs)
            await self._tasks.aclose()
            if self.bot:
                await self.bot.aclose()
            await asyncio.gather(*(channel.aclose() for channel in self._channels))
        finally:
            self._closed.set()

    async def _connect(self, channel: Channel[Any]) -> None:
        channel.storage = self._storage
        for feature in self._services.features:
            feature.equip(channel)
        try:
            account = await self._persist(channel.login)
            bot = await self._persist(lambda: self._attach(channel, account))
            self.problem = None
            log.info("%s is running", channel.name)
            while True:
                await self._persist(lambda: channel.listen(bot))
                await asyncio.sleep(self._settings.config.reliability.channel_initial_backoff_secs)
        except Fatal as error:
            self._give_up(error)

    def _give_up(self, error: Fatal) -> None:
        self.problem = self._services.redact(str(error))
        log.error("%s has stopped: %s", self.plan.name, error)

    def _rejected(self, error: Fatal) -> None:
        """A socket can outlive the token, and would go on taking questions that cannot be answered."""
        bot = self.bot
        if bot and bot.writes_through(self.channel) and self.task.cancel():
            self._give_up(error)

    async def _attach(self, channel: Channel[Any], account: str) -> Bot:
        bot = self.bot
        if bot and account == self._account:
            bot.switch_to(channel)
            self._tasks.spawn(self._retire(self._channels - {channel}, bot.current_work()))
            return bot
        if bot:
            await bot.aclose()
        self._tasks.spawn(self._retire(self._channels - {channel}, frozenset()))
        self._account = None
        await self._follow_rename(account)
        self.bot = Bot(self.plan, channel, self._agents, self._services, self._rejected)
        if not self._settings.config.channels.session_persistence:
            hooks = [feature.forget_conversation for feature in self._services.features]
            await self._store.deletions.prune(time.time(), channel.name, hooks)
        await self.bot.recover(account)
        self._account = account
        return self.bot

    async def _follow_rename(self, account: str) -> None:
        for old in self._predecessors:
            if old._account == account:
                await old._closed.wait()
        self._predecessors.clear()
        await self._store.accounts.follow_rename(self.plan.name, account, self._settings.bots.keys())

    async def _retire(self, channels: set[Channel[Any]], users: frozenset[asyncio.Task[Any]]) -> None:
        if users:
            await asyncio.wait(users)
        for channel in channels & self._channels:
            self._channels.remove(channel)
            await channel.aclose()

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try until it works, or only the operator can make it."""
        failures = 0
        while True:
            began = time.monotonic()
            wait = 0.0
            try:
                return await attempt()
            except Fatal:
                raise
            except ChannelError as error:
                self.problem = self._services.redact(str(error))
                wait = error.seconds if isinstance(error, RateLimited) else 0
            except Exception as error:
                self.problem = type(error).__name__
                log.exception("%s failed unexpectedly", self.plan.name)
            config = self._settings.config.reliability
            failures = 1 if time.monotonic() - began > STEADY_SECS else failures + 1
            pause = backoff(failures, config.channel_initial_backoff_secs, config.channel_max_backoff_secs)
            wait = max(wait, pause * random.uniform(0.8, 1))
            log.warning("%s: reconnecting in %.1f s: %s", self.plan.name, wait, self.problem)
            await asyncio.sleep(wait)
