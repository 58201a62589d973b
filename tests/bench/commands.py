"""`python -m tests.bench.commands [WORD]...`: what commands, console pages and tools cost as the store grows.

A command runs as a process of its own. The others run in a daemon inside this one, so their CPU time includes
the simulators'. With WORDs, only what has one of them in its name is run.
"""

import asyncio
import contextlib
import logging
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import aiohttp

from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.stage import staged
from zeroclaw.cli.settings import load_settings
from zeroclaw.store import Database

from .made_up_store import REGULAR, fill
from .trial import forget_credentials

STORED_TURNS = (100, 100_000)
TOKEN = "a-console-token-for-the-benchmark"

READERS = (
    "--help",
    "config check",
    "agent -m hello",
    "chats",
    "history list",
    "history search plan",
    "history export",
    "audit",
    "audit --json",
    "usage --by chat --days 90",
    "cron list",
    "memory export",
    "backup copy.db",
)
ERASERS = (
    "history delete 1",
    "history forget --yes discord:11",
    f"history forget --yes discord:{REGULAR}",
)
PAGES = ("", "?period=month", "turns", "turns?outcome=stopped", "turns?feedback=up", "turns/a", "jobs")
CHAT_COMMANDS = ("/help", "/usage", "/memory", "/jobs", "/tasks", "/new")
TOOLS = {
    "memory_store": {"key": "tea", "content": "Likes tea."},
    "memory_recall": {"query": "plan"},
    "cron_add": {"text": "Stretch.", "after_seconds": 3600},
    "cron_list": {},
    "history_search": {"query": "plan"},  # last, since changes need approval once its results are in view
}

# A child's peak memory starts at its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(f"{used.ru_utime + used.ru_stime:.2f} s {used.ru_maxrss / 1000:4.0f} MB")
"""


async def run_command(home, command):
    program = sys.executable, "-m", "zeroclaw", "--config-dir", home, *command.split()
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", _MEASURE, *program, cwd=home, **pipes
    )
    figures, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    return figures.decode().strip()


async def of_commands(home, is_wanted):
    store, untouched = home / "zeroclaw-py.db", home / "untouched.db"
    shutil.copy(store, untouched)
    await run_command(home, "agent -m warm-up")
    for command in filter(is_wanted, (*READERS, *ERASERS)):
        yield f"zeroclaw {command}", await run_command(home, command)
        if command in ERASERS:
            shutil.copy(untouched, store)


async def of_daemon(stage, group, is_wanted):
    async def open_page(page):
        url = f"{stage.daemon.gateway.url}/console/{page}"
        async with aiohttp.request("GET", url, headers={"Authorization": f"Bearer {TOKEN}"}) as response:
            assert response.status == 200, await response.text()

    async def say(text, *answers, chat=stage.chat):
        stage.model.will(*answers)
        shown = len(stage.platform.texts(chat))
        await stage.say(text, chat)
        await eventually(lambda: len(stage.platform.texts(chat)) > shown, "a reply")
        await stage.rests()

    works = {f"/console/{page}": partial(open_page, page) for page in PAGES}
    works |= {command: partial(say, command) for command in CHAT_COMMANDS}
    works |= {
        f"a turn with {name}": partial(say, "Go on.", Answer(calls=[(name, arguments)]))
        for name, arguments in TOOLS.items()
    }
    works["a turn in the long conversation"] = partial(say, "Go on.", chat=group)
    search = Answer(calls=[("history_search", TOOLS["history_search"])])
    works["history_search there"] = partial(say, "Go on.", search, chat=group)
    await stage.start()
    await say("/new Hello.")  # it imports what all turns need, and leaves no outside text in view
    for name in filter(is_wanted, works):
        before = time.process_time()
        await works[name]()
        yield name, f"{time.process_time() - before:.2f} s        "


async def measure(turns, is_wanted):
    with tempfile.TemporaryDirectory() as folder:
        async with staged(home := Path(folder), "discord") as stage:
            stage.config["gateway"]["console_token"] = TOKEN
            stage.save()
            with contextlib.closing(Database.of(load_settings(home))) as database:
                database.open()
            group = stage.platform.group()
            fill(database.url.database, turns, group)
            figures = [one async for one in of_commands(home, is_wanted)]
            return dict(figures + [one async for one in of_daemon(stage, group, is_wanted)])


def main(words):
    def is_wanted(name):
        return not words or any(word in name for word in words)

    columns = [asyncio.run(measure(turns, is_wanted)) for turns in STORED_TURNS]
    print(f"{'CPU and peak memory':44}", *(f"{f'{turns:,} turns':>16}" for turns in STORED_TURNS))
    for name in columns[0]:
        print(f"{name:44}", *(f"{column[name]:>16}" for column in columns))


if __name__ == "__main__":
    forget_credentials()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    logging.disable()
    main(sys.argv[1:])
