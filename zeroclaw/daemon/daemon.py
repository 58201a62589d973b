"""Starts everything, applies reloads, and stops in order."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from zeroclaw_config import ConfigError, Settings

from .. import logs
from ..locks import exclusive
from ..redact import Redactor
from ..store import Database, Store, StoreError
from ..tasks import Tasks, first_of
from . import reload
from .fleet import Fleet

log = logging.getLogger(__name__)

HOUSEKEEPING_SECS = 600
REPEATS_SECS = 7 * 86400
"""Handled messages are remembered this long, or twice as long as a catch-up reaches back."""


class Daemon:
    def __init__(self, settings: Settings, load: Callable[[], Settings]) -> None:
        """`load` reads the settings anew."""
        self._load = load
        self._redact = Redactor(settings.secrets)
        self._store = Store(Database.of(settings))
        self.fleet = Fleet(settings, self._store, self._redact, shared=not self._store.database.is_sqlite)
        self.stop_asked, self.reload_asked = asyncio.Event(), asyncio.Event()
        self.started = asyncio.Event()
        self._tasks = Tasks()

    async def run(self) -> bool:
        """Until asked to stop. False if it stopped because the platforms rejected every bot."""
        settings, database = self.fleet.settings, self._store.database
        self._announce(settings)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(database.close)
            if database.is_sqlite and not stack.enter_context(exclusive(f"{database.url.database}.lock")):
                raise StoreError(
                    f"Another zeroclaw daemon is using {database.url.database}. Stop it first, or give "
                    "this one its own --config-dir."
                )
            database.open()
            stack.push_async_callback(self.fleet.aclose)
            stack.push_async_callback(self._tasks.aclose)
            self._tasks.spawn(self._watch_config())
            await self.fleet.apply(settings)
            self._tasks.spawn(self._keep_house())
            self.started.set()
            await first_of(self._tasks.spawn(self.stop_asked.wait()), self._tasks.spawn(self._all_rejected()))
            log.info("Stopping")
        return self.stop_asked.is_set()

    def _announce(self, settings: Settings) -> None:
        logs.configure(settings.config.logging, self._redact)
        for warning in settings.warnings:
            log.warning("%s", warning)

    async def _all_rejected(self) -> None:
        """Returns if no bot ever got in. Once one has, the daemon stays up for a reload to mend the rest."""
        while not any(runner.bot for runner in self.fleet.runners.values()):
            stopped = {name for name, runner in self.fleet.runners.items() if runner.state == "stopped"}
            if stopped and stopped == self.fleet.settings.bots.keys():
                return
            await asyncio.sleep(0.1)
        await self.stop_asked.wait()

    async def _watch_config(self) -> None:
        async for _ in reload.changes(self.fleet.settings.directory / "config.toml", self.reload_asked):
            await self.started.wait()
            old = self.fleet.settings
            try:
                settings = await asyncio.to_thread(self._load)
                self._redact.learn(settings.secrets)
                await self.fleet.apply(settings)
            except ConfigError as error:
                log.error("The config was not reloaded, and the old one stays in force: %s", error)
                continue
            self._announce(settings)
            log.info("Reloaded the config")
            if settings.config.storage != old.config.storage:
                log.warning("[storage] takes effect at the next start")

    async def _keep_house(self) -> None:
        while True:
            settings, now = self.fleet.settings, time.time()
            reach = max((bot.settings.catch_up_secs for bot in settings.bots.values()), default=0)
            await self._store.inbox.prune(now - max(REPEATS_SECS, 2 * reach))
            ttl = settings.config.channels.session_ttl_hours * 3600
            if ttl and (count := await self._store.conversations.prune(now - ttl)):
                log.info("Deleted %d conversations that were past session_ttl_hours", count)
            await asyncio.sleep(min(HOUSEKEEPING_SECS, max(ttl / 2, 1)) if ttl else HOUSEKEEPING_SECS)
