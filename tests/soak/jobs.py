"""Kills the daemon while jobs and webhooks are due, then accounts for every run."""

import asyncio
import contextlib
import itertools
import random
import signal
import socket
import time

import aiohttp
from sqlalchemy import make_url, select

from zeroclaw.features.jobs.job import Job
from zeroclaw.features.jobs.job_records import JobRecords
from zeroclaw.features.jobs.queries import IS_UNFINISHED
from zeroclaw.features.jobs.schedule import Once
from zeroclaw.store import Database, Store
from zeroclaw.store.database import FILE_NAME
from zeroclaw.store.schema.jobs import job_runs
from zeroclaw_channels import Place, Sender

from .kills import PATIENCE_SECS, _judge, _until_written, _writes, owed, settle
from .rig import Question, rigged

ROOMS = 6
MAX_WRITES = 80
"""A daemon's life is counted in sends and edits, so that a slow machine meets the same test."""
PORTS = range(20_000, 21_000)
"""Below those that the system hands out, or another run could take the daemon's while it is down."""
SECRET = "a-made-up-secret-for-the-soak"


class Load:
    """What is due in each room: reminders, prompts and payloads. Each has words of its own."""

    def __init__(self, rig, store, http):
        self.rig, self.store, self.http = rig, store, http
        self.counts = dict.fromkeys(("reminders", "prompts", "payloads", "commands"), 0)
        self.open = True

    async def keep_busy(self, number, room, chance):
        while self.open:
            await asyncio.sleep(chance.uniform(0.1, 1))
            if owed(room) >= 2:
                continue
            kind = chance.choice(("reminders", "prompts", "payloads"))
            self.counts[kind] += 1
            question = self._question(room, chance, uses_tool=kind == "prompts" and chance.random() < 0.3)
            if kind == "payloads":
                for _ in range(chance.choice((1, 2))):
                    await self._post(number, question.name)
            elif kind == "prompts":
                await self._add(question.name, room, "prompt", f"ask {question.name}", chance)
            else:
                await self._add(question.name, room, "text", " ".join(question.words), chance)

    async def run_commands(self, chance):
        """Each leaves a file. They have no chat."""
        room = self.rig.rooms[0]
        for number in itertools.takewhile(lambda _: self.open, itertools.count()):
            at = time.time() + chance.uniform(0, 1)
            command = f"mktemp c{number}.XXXXXX && sleep 0.2"
            job = Job(f"c{number}", "cli", f"{room.sim.platform}.main", Once(at), "shell", command)
            await JobRecords(self.store.database).add(job, at, time.time())
            self.counts["commands"] += 1
            await asyncio.sleep(chance.uniform(0.3, 1.5))

    def _question(self, room, chance, uses_tool):
        name = f"q{len(self.rig.questions)}"
        words = [f"{name}w{n}" for n in range(chance.randint(3, 30))]
        question = self.rig.questions[name] = Question(name, words, uses_tool, words_per_sec=40)
        room.questions.append(question)
        return question

    async def _add(self, id, room, action, text, chance):
        at = time.time() + chance.uniform(0, 1.5)
        maker = Sender(room.sim.user_id(room.user))
        job = Job(
            id,
            "chat",
            f"{room.sim.platform}.main",
            Once(at),
            action,
            text,
            place=Place(room.chat),
            maker=maker,
        )
        await JobRecords(self.store.database).add(job, at, time.time())

    async def _post(self, number, name):
        """As a careful sender does: again, under the same id, until it is accepted."""
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": name}
        while True:
            with contextlib.suppress(aiohttp.ClientError):
                async with self.http.post(
                    f"/webhooks/r{number}", data=f"ask {name}", headers=headers
                ) as reply:
                    if reply.status == 202:
                        return
            await asyncio.sleep(0.1)


def _free_port():
    for port in PORTS:
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"no port is free in {PORTS}")


async def run(home, seed, kills):
    chance, killed_at = random.Random(seed), []
    port = _free_port()
    async with (
        rigged(home, latency=0.03, speed=20) as rig,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http,
    ):
        rig.open_rooms(ROOMS, threads=False)
        routes = {
            f"r{number}": {"secret": SECRET, "channel": room.sim.platform, "to": room.chat}
            for number, room in enumerate(rig.rooms)
        }
        rig.sections = {"gateway": {"port": port}, "webhooks": routes}
        await rig.launch()
        await rig.connected()
        with contextlib.closing(Database(make_url(f"sqlite:///{home / FILE_NAME}"))) as database:
            load = Load(rig, Store(database), http)
            sources = [
                load.keep_busy(n, room, random.Random(chance.random())) for n, room in enumerate(rig.rooms)
            ]
            loading = asyncio.gather(*sources, load.run_commands(random.Random(chance.random())))
            for kill in range(kills):
                if chance.random() < 0.9:  # else while it starts
                    await _until_written(rig, _writes(rig) + chance.randint(1, MAX_WRITES))
                await asyncio.sleep(chance.uniform(0, 0.5))
                await rig.kill()
                killed_at.append(time.monotonic())
                print(f"kill {kill + 1} of {kills}: {load.counts}", flush=True)
                await asyncio.sleep(chance.uniform(0, 1))
                await rig.launch()
            await rig.connected()
            load.open = False
            await loading
            await settle(rig)
            outcomes = await _outcomes(database, sum(load.counts.values()))
        figures = {"kills": kills, **load.counts, "exit_status": await rig.kill(signal.SIGTERM)}
        figures, problems = _judge(rig, killed_at, figures)
        cut_off = sum(id.startswith("c") and outcome == "failed" for id, outcome in outcomes)
        return figures | {"commands_cut_off": cut_off}, problems + _audit_runs(rig, load, outcomes)


async def _outcomes(database, expected):
    """Of the runs that have ended, once all have or patience is at an end."""
    ended = select(job_runs.c.job_id, job_runs.c.outcome).where(~IS_UNFINISHED)
    deadline = time.monotonic() + PATIENCE_SECS
    while True:
        rows = await database.run(lambda db: db.execute(ended).all())
        if len(rows) >= expected or time.monotonic() > deadline:
            return rows
        await asyncio.sleep(0.5)


def _audit_runs(rig, load, outcomes):
    problems = [f"the run of {id} has no outcome" for id, outcome in outcomes if outcome is None]
    if len(outcomes) != sum(load.counts.values()):
        problems.append(f"{len(outcomes)} runs are on record, for {load.counts}")
    for id, outcome in outcomes:
        if id.startswith("c"):
            times = len(list(rig.workspace.glob(f"{id}.*")))
            if times > 1 or (times == 0 and outcome == "ok"):
                problems.append(f"the command {id} ran {times} times, and is recorded as {outcome}")
    return problems
