"""One daemon process with a bot on each platform, and questions whose every word can be accounted for."""

import asyncio
import contextlib
import multiprocessing
import os
import re
import signal
from collections import Counter
from dataclasses import dataclass, field

import tomli_w

from tests.sims.model import Answer, ModelSim
from tests.sims.platform import ALICE, PlatformSim
from tests.sims.server import eventually
from tests.sims.stage import PLATFORMS, simulator
from zeroclaw.cli import main

SET_ASIDE = "set it aside"
WORD = re.compile(r"q\d+w\d+")

# Importing the SDKs takes far longer than a daemon lives here, so each is forked with that done.
_FORKS = multiprocessing.get_context("forkserver")
_SLOW_IMPORTS = ["zeroclaw.daemon.daemon", *(f"zeroclaw_channels.{name}.channel" for name in PLATFORMS)]
_FORKS.set_forkserver_preload([__name__, *_SLOW_IMPORTS])


def _be_the_daemon(home, log):
    for name in os.environ.keys() - {"PATH"}:  # no real token or key
        del os.environ[name]
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    main(["daemon", "--config-dir", str(home)])


@dataclass
class Room:
    """A conversation."""

    sim: PlatformSim
    chat: str
    user: int
    is_group: bool = False
    questions: list = field(default_factory=list)

    def shows(self, question):
        return question.words[-1] in WORD.findall(self.sim.text(self.chat))


@dataclass
class Question:
    name: str
    words: list
    uses_tool: bool = False
    task: str | None = None
    """Whether a task answers it, in the "foreground" or the "background"."""
    words_per_sec: float | None = None
    mishap: Answer | None = None
    """What the model does first, once."""


class Rig:
    def __init__(self, home, sims, model):
        self.home, self.sims, self.model = home, sims, model
        self.workspace, self.log = home / "workspace", home / "daemon.log"
        self.workspace.mkdir(parents=True)
        self.rooms, self.questions, self.process = [], {}, None
        self.sections = {}  # of the config, in place of the usual ones
        model.respond = self._respond

    def open_rooms(self, count, threads=True):
        """Direct chats, and one group in four. In a Slack group, each question opens a thread."""
        for n in range(count):
            sim, user = self.sims[n % len(self.sims)], 1000 + n
            group = n % 4 == 3 and (threads or sim.platform != "slack")
            self.rooms.append(Room(sim, sim.group(), ALICE, True) if group else Room(sim, sim.dm(user), user))

    async def ask(self, room, length, **how):
        name = f"q{len(self.questions)}"
        question = self.questions[name] = Question(name, [f"{name}w{n}" for n in range(length)], **how)
        room.questions.append(question)
        await room.sim.say(room.chat, f"ask {name}", user=room.user, mention=room.is_group)
        return question

    async def launch(self):
        (self.home / "config.toml").write_text(tomli_w.dumps(self._config() | self.sections))
        for sim in self.sims:
            sim.connected.clear()
        self.process = _FORKS.Process(target=_be_the_daemon, args=(self.home, self.log))
        await asyncio.to_thread(self.process.start)

    async def connected(self):
        def settled():
            assert self.process.is_alive(), self.log.read_text()[-2000:]
            return all(sim.connected.is_set() for sim in self.sims)

        await eventually(settled, "every bot to connect", 180)

    async def kill(self, how=signal.SIGKILL):
        """Returns the exit status."""
        if self.process.is_alive():
            os.kill(self.process.pid, how)
        await eventually(lambda: not self.process.is_alive(), "the daemon to exit", 60)
        return self.process.exitcode

    def tool_runs(self):
        """How often each question's tool has run: each run leaves a file."""
        return Counter(path.name.partition(".")[0] for path in self.workspace.glob("q*.*"))

    def tracebacks(self):
        return self.log.read_text().count("Traceback")

    def _respond(self, seen):
        self.model.requests.clear()
        messages = seen.body["messages"]
        latest = max(n for n, message in enumerate(messages) if message["role"] == "user")
        asked = str(messages[latest]["content"])
        question = self.questions[re.findall(r"ask (q\d+)", asked)[-1]]
        if question.task and "<delegated-task>" not in asked:
            return _as_parent(question, asked, messages[-1])
        if mishap := question.mishap:
            question.mishap = None
            return mishap
        if question.uses_tool and messages[-1]["role"] != "tool":
            return Answer(calls=[("shell", {"command": f"mktemp {question.name}.XXXXXX && sleep 0.3"})])
        return Answer(" ".join(question.words), words_per_sec=question.words_per_sec)

    def _config(self):
        family, provider = self.model.provider()
        bots = {}
        for sim in self.sims:
            users = sorted({sim.user_id(room.user) for room in self.rooms if room.sim is sim})
            bots[sim.platform] = {
                "main": sim.table() | {"allowed_users": users, "draft_update_interval_ms": 200}
            }
        return {
            "providers": {"models": {family: {"main": provider}}},
            "channels": bots,
            "agents": {"default": {"workspace": {"path": str(self.workspace)}}},
            "risk_profiles": {
                "default": {"auto_approve": ["shell"], "allowed_commands": ["mktemp", "sleep"]}
            },
            "reliability": {"provider_backoff_ms": 50, "channel_initial_backoff_secs": 0.2},
            "gateway": {"port": 0},
        }


def _as_parent(question, asked, last):
    """It starts the task, and passes on whatever words that comes back with."""
    if "<task-result>" in asked:
        return Answer(" ".join(WORD.findall(asked)))
    if last["role"] == "tool":
        return Answer(" ".join(WORD.findall(last["content"])) or last["content"])
    task = {"prompt": f"ask {question.name}", "background": question.task == "background"}
    return Answer(calls=[("spawn_subagent", task)])


@contextlib.asynccontextmanager
async def rigged(home, latency, speed, prepare=lambda sim: None):
    """`prepare` is given each platform's simulator before that starts."""
    async with contextlib.AsyncExitStack() as stack:
        sims = [simulator(platform, latency=latency, speed=speed) for platform in PLATFORMS]
        for sim in sims:
            prepare(sim)
            await stack.enter_async_context(sim)
        rig = Rig(home, sims, await stack.enter_async_context(ModelSim()))
        stack.callback(lambda: rig.process and rig.process.kill())
        yield rig


def audit(room):
    """The room's questions that lack words, and the messages that repeat words of a later one."""
    seen, copies, kept = set(), [], []
    for message in reversed(room.sim.chats[room.chat]):
        words = WORD.findall(message.text)
        if seen.intersection(words) or len(set(words)) < len(words):
            copies.append(message)
        else:
            seen.update(words)
            kept = words + kept
    return [q for q in room.questions if [w for w in kept if w.startswith(f"{q.name}w")] != q.words], copies
