"""Starts everything, applies reloads, and stops in order."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from zeroclaw_channels.helpers import Tasks
from zeroclaw_config import ConfigError, Settings

from ..app import App
from ..core import logs
from ..core.abort import first_of
from ..core.logs import logging_failure
from ..store.locks import sole_user
from ..store.ownership import check_sessions
from . import reload
from .bots import BotManager
from .cluster import Cluster
from .http import Gateway
from .recent_turns import RecentTurns

log = logging.getLogger(__name__)

COMMANDS_SECS = 0.5
HOUSEKEEPING_SECS = 600
REPEATS_SECS = 7 * 86400
"""Handled messages are remembered this long, or twice as long as a catch-up reaches back."""


class Daemon:
    """The process that runs the bots of one config."""

    def __init__(self, settings: Settings, load: Callable[[], Settings]) -> None:
        """`load` reads the settings anew."""
        self._load = load
        self._file = settings.directory / "config.toml"
        self._stamp = reload.stamp(self._file)
        self.app = app = App(settings)
        self._store = app.store
        self._redact = app.redact
        self.bots = BotManager(app)
        recent_turns = RecentTurns()
        app.features.append(recent_turns)
        routes = [route for feature in app.features for route in feature.routes(self.bots)]
        self.gateway = Gateway(self.bots, app.store.database, recent_turns, routes)
        self._cluster = Cluster(self.bots, app.store.database) if self.bots.is_shared else None
        self.stop_asked = asyncio.Event()
        self.reload_asked = asyncio.Event()
        self.started = asyncio.Event()
        self._tasks = Tasks()
        self._sharing = Tasks()

    async def run(self) -> bool:
        """Until asked to stop. False if it stopped because the platforms rejected every bot."""
        settings = self.bots.settings
        database = self._store.database
        self._announce(settings)
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(database.close)
            if database.is_sqlite:
                stack.enter_context(sole_user(Path(str(database.url.database))))
            database.open()
            if self._cluster:
                check_sessions(database)
            stack.push_async_callback(self.gateway.aclose)
            stack.push_async_callback(self._stop)
            await self.bots.apply(settings)
            await self.gateway.apply(settings.config.gateway)
            if not self.stop_asked.is_set():
                await self._serve()
            log.info("Stopping")
        return self.stop_asked.is_set()

    async def _serve(self) -> None:
        if self._cluster:
            self._sharing.spawn(self._cluster.run())
        for chore in (self._watch_config, self._watch_admissions, self._keep_house):
            self._tasks.spawn(chore())
        for feature in self.app.features:
            self._tasks.spawn(feature.run(self.bots))
        self.started.set()
        await first_of(self._tasks.spawn(self.stop_asked.wait()), self._tasks.spawn(self._all_rejected()))

    async def _stop(self) -> None:
        """The locks are kept up while live turns finish."""
        if self._cluster:
            self._cluster.leave()
        self._tasks.cancel()
        await self.bots.aclose()
        await self._tasks.aclose()
        if self._cluster:
            self._cluster.hurry()
            await self._sharing.join()

    def _announce(self, settings: Settings) -> None:
        logs.configure(settings.config.logging, self._redact)
        for warning in settings.warnings:
            log.warning("%s", warning)

    async def _all_rejected(self) -> None:
        """Returns if no bot ever got in. Once one has, the daemon stays up for a reload to mend the rest."""
        while not any(connection.bot for connection in self.bots.connections.values()):
            stopped = {
                name for name, connection in self.bots.connections.items() if connection.state == "stopped"
            }
            if stopped and stopped == self.bots.settings.bots.keys():
                return
            await asyncio.sleep(0.2)
        await self.stop_asked.wait()

    async def _watch_config(self) -> None:
        async for _ in reload.changes(self._file, self._stamp, self.reload_asked):
            try:
                await self._reload()
            except ConfigError as error:
                log.error("The config was not reloaded, and the old one stays in force: %s", error)
                self.bots.is_config_refused = True
            except Exception:  # the next save must still be noticed
                log.exception("The reload failed unexpectedly")
                self.bots.is_config_refused = True

    async def _reload(self) -> None:
        old = self.bots.settings
        settings = await asyncio.to_thread(self._load)
        self._redact.learn(settings.secrets)
        await self.bots.apply(settings)
        self._announce(settings)
        await self.gateway.apply(settings.config.gateway)
        log.info("Reloaded the config")
        self.bots.is_config_refused = False
        if settings.config.storage != old.config.storage:
            log.warning("[storage] takes effect at the next start")

    async def _watch_admissions(self) -> None:
        """`zeroclaw channel unbind` writes to the database from another process."""
        while True:
            await asyncio.sleep(COMMANDS_SECS)
            for bot in self.bots.ready():
                with logging_failure(log, f"Reading the admissions of {bot.name}"):
                    await bot.refresh_admissions()

    async def _keep_house(self) -> None:
        while True:
            settings = self.app.settings
            ttl = settings.config.channels.session_ttl_hours * 3600
            await self._prune(settings, ttl, time.time())
            if settings is self.app.settings:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(HOUSEKEEPING_SECS, max(ttl / 2, 1) if ttl else math.inf)):
                        await self.bots.next_reload()

    async def _prune(self, settings: Settings, ttl: float, now: float) -> None:
        store = self._store
        reach = max((bot.settings.catch_up_secs for bot in settings.bots.values()), default=0)
        prunings: dict[str, Callable[[], Awaitable[object]]] = {
            "messages": partial(store.inbox.prune, now - max(REPEATS_SECS, 2 * reach)),
            "replies": store.replies.prune,
            "notes of strangers": partial(store.people.prune, now),
            "conversations": partial(self._prune_conversations, ttl, now),
        }
        for feature in self.app.features:
            prunings[f"records of {type(feature).__name__}"] = partial(feature.prune, now)
        for records, prune in prunings.items():
            with logging_failure(log, f"Deleting old {records}"):
                await prune()

    async def _prune_conversations(self, ttl: float, now: float) -> None:
        if ttl and (count := await self._store.deletions.prune(now - ttl)):
            log.info("Deleted %d conversations that were past session_ttl_hours", count)
