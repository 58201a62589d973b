"""A daemon with a platform and a model of its own, for end-to-end tests."""

import asyncio
import contextlib
import os
import re
import signal
import sys
from importlib import import_module

import tomli_w

from zeroclaw.chat.feature import Feature
from zeroclaw.chat.trace import TurnWatcher
from zeroclaw.cli.settings import load_settings
from zeroclaw.daemon.daemon import Daemon

from .model import ModelSim
from .platform import ALICE, BOB
from .server import eventually, reserved_port

PLATFORMS = ("telegram", "discord", "slack")


def simulator(platform, **options):
    return getattr(import_module(f"tests.sims.{platform}"), f"{platform.title()}Sim")(**options)


class EndedTurns(Feature):
    """The turns whose ends are stored, though their replies may not be on screen yet."""

    def __init__(self):
        self.outcomes = {}  # by the turn's id

    def watch_turn(self, trace):
        watcher = TurnWatcher()
        watcher.record_end = lambda db: self.outcomes.update({trace.id: trace.ending.outcome})
        return watcher


class Stage:
    """Alice and Bob are admitted by name. Change `config`, or its parts by short name, then `start`."""

    def __init__(self, home, platform, model, protocol="chat"):
        self.home, self.platform, self.model = home, platform, model
        self.workspace = home / "workspace"
        self.workspace.mkdir(parents=True, exist_ok=True)
        family, self.provider = model.provider(protocol)
        admitted = [platform.user_id(ALICE), platform.user_id(BOB)]
        self.channel = platform.table() | {"allowed_users": admitted, "draft_update_interval_ms": 20}
        self.channel["mention_only"] = False
        self.agent, self.risk, self.runtime = {"workspace": {"path": str(self.workspace)}}, {}, {}
        self.config = {
            "providers": {"models": {family: {"main": self.provider}}},
            "channels": {platform.platform: {"main": self.channel}},
            "agents": {"default": self.agent},
            "risk_profiles": {"default": self.risk},
            "runtime_profiles": {"default": self.runtime},
            "reliability": {"provider_backoff_ms": 1, "channel_initial_backoff_secs": 0.05},
            "gateway": {"port": 0},
        }
        self.chat = platform.dm()
        self.log = home / "daemon.log"
        self.daemon = self.process = self._running = None
        self.cleanups = contextlib.ExitStack()

    @property
    def bot(self):
        return self.daemon.bots.connections[f"{self.platform.platform}.main"].bot

    @property
    def store(self):
        return self.daemon.app.store

    # The bot keeps these to itself. Tests reach them only here.

    @property
    def queues(self):
        return self.bot._dispatcher._queues

    @property
    def access(self):
        return self.bot._access

    @property
    def outbox(self):
        return self.bot._outbox

    async def gateway_url(self):
        """Of the daemon that runs as a process of its own."""
        found = await eventually(
            lambda: self.log.exists() and re.findall(r"http://127[\d.:]+", self.log.read_text()),
            "the gateway",
            90,
        )
        return found[-1]

    def fix_port(self):
        """Give the gateway a port that is known before the start, and stays its own across restarts."""
        self.config["gateway"]["port"] = port = self.cleanups.enter_context(reserved_port())
        return port

    def save(self):
        (self.home / "config.toml").write_text(tomli_w.dumps(self.config))

    async def start(self):
        """Run the daemon inside this process."""
        self.save()
        self.daemon = Daemon(load_settings(self.home), lambda: load_settings(self.home))
        self.ended = EndedTurns()
        self.daemon.app.features.append(self.ended)
        self._running = asyncio.create_task(self.daemon.run())
        connections = self.daemon.bots.connections
        await eventually(
            lambda: (
                self._running.done()
                or (connections and all(r.state != "connecting" for r in connections.values()))
            ),
            "the bots to connect",
        )
        if self._running.done():
            self._running.result()

    async def stop(self):
        """Stop as SIGTERM does."""
        if running := self._running:
            self._running = None
            self.daemon.stop_asked.set()
            await asyncio.wait([running])

    async def crash(self):
        """Stop as `kill -9` does, with no chance to write anything more."""
        for name in list(self.daemon.bots.connections):
            self.daemon.bots.halt(name)
        await self.stop()

    async def reload(self):
        self.save()
        before = self.daemon.bots.settings
        self.daemon.reload_asked.set()
        await eventually(lambda: self.daemon.bots.settings is not before, "the reload")

    async def spawn(self, command=(sys.executable, "-m", "zeroclaw", "daemon"), **options):
        """Run the daemon as a process of its own, which logs to `log`."""
        self.save()
        self.platform.connected.clear()
        env = os.environ | {"ZEROCLAW_CONFIG_DIR": str(self.home)}
        with self.log.open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *command, env=env, stdin=asyncio.subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        await eventually(
            lambda: self.platform.connected.is_set() or self.process.returncode is not None,
            "a connection",
            90,
        )
        assert self.process.returncode is None, self.log.read_text()

    async def kill(self, how=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(how)
        return await self.process.wait()

    async def say(self, text, chat=None, **how):
        return await self.platform.say(chat or self.chat, text, **how)

    async def sees(self, text, chat=None):
        """Wait until the chat shows `text`, and not from the middle of a word, as "ok" is in "tokens"."""
        wanted = re.compile(rf"(?!(?<=[a-z])[a-z]){re.escape(text)}")
        await eventually(lambda: wanted.search(self.platform.text(chat or self.chat)), f"{text!r} on screen")

    async def rests(self):
        """Wait until the daemon inside this process has nothing left to do."""
        for runner in self.daemon.bots.connections.values():
            await asyncio.wait_for(runner.bot.idle(), 30)

    async def ask(self, text, expecting, chat=None, **how):
        """Say `text`, and wait for the end of a turn that shows `expecting`."""
        await self.say(text, chat, **how)
        await self.sees(expecting, chat)
        await self.rests()


@contextlib.asynccontextmanager
async def staged(home, platform, protocol="chat", speed=1000, **options):
    async with simulator(platform, speed=speed, **options) as sim, ModelSim() as model:
        stage = Stage(home, sim, model, protocol)
        try:
            yield stage
        finally:
            if stage.daemon:
                await stage.crash()
            if stage.process:
                await stage.kill()
            stage.cleanups.close()
