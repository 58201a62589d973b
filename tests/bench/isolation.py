"""Whether one chat can hurt another: stalls, memory over photos, and the cost of a long history.

`python -m tests.bench.isolation` prints the figures as JSON. They are CPU times and sizes, not wall times.
"""

import asyncio
import contextlib
import http.client
import io
import json
import logging
import random
import signal
import sqlite3
import tempfile
import threading
from pathlib import Path

import psutil
from PIL import Image

from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.stage import staged

from .trial import forget_credentials

PHOTOS = 60
STORED_TURNS = (100, 100_000)
TURNS_IN_CONTEXT = 20
TIMED_TURNS = 40
PATIENCE_SECS = 300
IDLE_CPU_MS = 30


class Chat:
    """One conversation with a daemon that runs as a process of its own."""

    def __init__(self, stage):
        self.stage, self._turns = stage, 0

    @property
    def process(self):
        return psutil.Process(self.stage.process.pid)

    def cpu_ms(self):
        return 1000 * sum(self.process.cpu_times()[:2])

    def memory_mb(self):
        return self.process.memory_info().rss / 1e6

    async def turn(self, text="", calls=(), **message):
        self._turns += 1
        stage, last_word = self.stage, f"end{self._turns}."
        stage.model.will(*[Answer(calls=list(calls))] * bool(calls), Answer(f"{text}\n\n{last_word}"))
        await stage.say("go on", **message)
        await eventually(
            lambda: last_word in "".join(stage.platform.texts(stage.chat)[-2:]), last_word, PATIENCE_SECS
        )
        stage.model.requests.clear()

    async def until_idle(self):
        before = None
        while before is None or self.cpu_ms() - before > IDLE_CPU_MS:
            before = self.cpu_ms()
            await asyncio.sleep(3)

    async def longest_stall_ms(self, work):
        """The most CPU time that the event loop's thread spends between two answers to /health."""
        address = (await self.stage.gateway_url()).removeprefix("http://")
        over = threading.Event()
        probing = asyncio.create_task(asyncio.to_thread(_probe, self.process, address, over))
        try:
            await work
        finally:
            over.set()
        return await probing


def _probe(process, address, over):
    def loop_secs():
        [thread] = (thread for thread in process.threads() if thread.id == process.pid)
        return thread.user_time + thread.system_time

    connection = http.client.HTTPConnection(address)
    longest, before = 0, loop_secs()
    while not over.wait(0.005):
        connection.request("GET", "/health")
        connection.getresponse().read()
        after = loop_secs()
        longest, before = max(longest, after - before), after
    connection.close()
    return 1000 * longest


@contextlib.asynccontextmanager
async def chatting():
    with tempfile.TemporaryDirectory() as home:
        async with staged(Path(home), "discord") as stage:
            stage.provider["vision"] = True
            await stage.spawn(cwd=home)
            await (chat := Chat(stage)).turn()
            yield chat


async def stalls():
    async with chatting() as chat:
        stage = chat.stage
        for number in range(500):
            (stage.workspace / f"{number}.txt").write_text("some words on a line\n" * 1000)
        (stage.workspace / "big.log").write_text("some words on a line\n" * 400_000)

        async def flood():
            stage.model.will(Answer("slow", gate=(gate := asyncio.Event())))
            for _ in range(300):
                await stage.say("more")
            await asyncio.sleep(2)
            gate.set()
            await asyncio.sleep(5)

        async def reload():
            stage.agent["system_prompt"] = "Be brief."
            stage.save()
            stage.process.send_signal(signal.SIGHUP)
            await asyncio.sleep(3)

        works = {
            "a 200 KB reply": lambda: chat.turn("- HealthReport\n" + "  - **name**: `fine`\n" * 10_000),
            "reading an 8 MB file": lambda: chat.turn(calls=[("file_read", {"path": "big.log"})]),
            "searching 500 files": lambda: chat.turn(calls=[("content_search", {"pattern": "absent"})]),
            "a reload": reload,
            "300 messages at once": flood,
        }
        return {
            f"Longest stall of the event loop (ms of CPU): {name}": await chat.longest_stall_ms(work())
            for name, work in works.items()
        }


def _photo(number):
    noise = Image.frombytes("RGB", (800, 600), random.Random(number).randbytes(800 * 600 * 3))
    noise.save(content := io.BytesIO(), "JPEG")
    return f"{number}.jpg", "image/jpeg", content.getvalue()


async def photos():
    figures = {}
    async with chatting() as chat:
        for number in range(1, PHOTOS + 1):
            await chat.turn(files=[_photo(number)])
            if number % 20 == 0:
                figures[f"Memory (MB): after {number} photos of 300 KB"] = chat.memory_mb()
        for _ in range(TIMED_TURNS):
            await chat.turn()
        return figures | {f"Memory (MB): after {TIMED_TURNS} more turns of text": chat.memory_mb()}


def _grow_history(path, turns):
    """Repeats the one stored turn. All but the last few count as summarised."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        first = [dict(row) for row in db.execute("SELECT * FROM messages ORDER BY seq")]
        copies = (
            row | {"seq": len(first) * turn + row["seq"], "turn": f"turn{turn}"}
            for turn in range(1, turns)
            for row in first
        )
        db.executemany(f"INSERT INTO messages VALUES ({', '.join(f':{key}' for key in first[0])})", copies)
        # Or the timed turns would be charged for indexing the copies in the background.
        db.execute("REPLACE INTO index_progress VALUES (1, ?, 0, 0, '')", [len(first) * turns])
        db.execute(
            "UPDATE conversations SET state = json_set(state, '$.first_kept', ?, '$.summary', 'Small talk.')",
            [len(first) * (turns - TURNS_IN_CONTEXT)],
        )


async def history(turns):
    async with chatting() as chat:
        await chat.stage.kill(signal.SIGTERM)
        _grow_history(chat.stage.home / "zeroclaw-py.db", turns)
        await chat.stage.spawn(cwd=chat.stage.home)
        await chat.turn()
        await chat.until_idle()  # the new rows are indexed for search, once
        before = chat.cpu_ms()
        for _ in range(TIMED_TURNS):
            await chat.turn()
        return {f"CPU for a turn (ms): with {turns:,} stored turns": (chat.cpu_ms() - before) / TIMED_TURNS}


async def measure():
    figures = await stalls() | await photos()
    for turns in STORED_TURNS:
        figures |= await history(turns)
    return {name: round(value) for name, value in figures.items()}


if __name__ == "__main__":
    forget_credentials()
    logging.disable()  # the simulators would complain of calls that killing the bot cuts off
    print(json.dumps(asyncio.run(measure())))
