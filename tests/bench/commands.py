"""`python -m tests.bench.commands`: what commands, console pages and tools cost as the store grows.

A command runs as a process of its own. The others run in a daemon inside this one, so their CPU time includes
the simulators'. On PostgreSQL it includes the server's.
"""

import argparse
import asyncio
import contextlib
import logging
import os
import shlex
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import aiohttp

from tests.real.postgres import running_postgres
from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.stage import staged

from .made_up_store import REGULAR
from .stores import PostgresStore, SqliteStore
from .trial import forget_credentials

STORED_TURNS = (100, 100_000)
TOKEN = "a-console-token-for-the-benchmark"
ADD_A_JOB = "cron add 'in 2h' true"

COMMANDS = (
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
    ADD_A_JOB,
    "cron list",
    "memory export",
    "service install --print",
    "backup copy.db",
)
OF_A_JOB = ("cron pause", "cron resume", "cron remove")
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
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""


async def run_python(home, *arguments):
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(sys.executable, *arguments, cwd=home, **pipes)
    output, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    return output.decode()


def arguments_of(home, command):
    return "-m", "zeroclaw", "--config-dir", home, *shlex.split(command)


async def time_command(home, store, command):
    before = store.server_secs()
    figures = await run_python(home, "-c", _MEASURE, sys.executable, *arguments_of(home, command))
    secs, megabytes = map(float, figures.split())
    return f"{secs + store.server_secs() - before:.2f} s {megabytes:4.0f} MB"


async def of_commands(home, store, is_wanted):
    await time_command(home, store, "agent -m warm-up")
    for command in filter(is_wanted, (*COMMANDS, *ERASERS)):
        if not (command.startswith("backup") and isinstance(store, PostgresStore)):
            yield f"zeroclaw {command}", await time_command(home, store, command)
        if command in ERASERS:
            store.reset()
    for command in filter(is_wanted, OF_A_JOB):
        _, job, *_ = (await run_python(home, *arguments_of(home, ADD_A_JOB))).split()
        yield f"zeroclaw {command}", await time_command(home, store, f"{command} {job}")


async def of_daemon(stage, store, group, is_wanted):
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
        before = time.process_time() + store.server_secs()
        await works[name]()
        yield name, f"{time.process_time() + store.server_secs() - before:.2f} s        "
    if is_wanted("status"):
        yield "zeroclaw status", await time_command(stage.home, store, "status")


async def measure(turns, postgres, is_wanted):
    with tempfile.TemporaryDirectory() as folder:
        async with staged(home := Path(folder), "discord") as stage:
            group = stage.platform.group()
            store = SqliteStore(home, turns, group)
            if postgres:
                store = PostgresStore(postgres, store)
            stage.config["storage"] = {"url": store.url}
            stage.config["gateway"]["console_token"] = TOKEN
            stage.save()
            figures = [one async for one in of_commands(home, store, is_wanted)]
            return dict(figures + [one async for one in of_daemon(stage, store, group, is_wanted)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only what has one of these in its name")
    parser.add_argument("--postgres", action="store_true", help="use that of tests/real/setup-postgres.sh")
    options = parser.parse_args()

    def is_wanted(name):
        return not options.words or any(word in name for word in options.words)

    with running_postgres() if options.postgres else contextlib.nullcontext() as postgres:
        columns = [asyncio.run(measure(turns, postgres, is_wanted)) for turns in STORED_TURNS]
    print(f"{'CPU and peak memory':44}", *(f"{f'{turns:,} turns':>16}" for turns in STORED_TURNS))
    for name in columns[0]:
        print(f"{name:44}", *(f"{column[name]:>16}" for column in columns))


if __name__ == "__main__":
    forget_credentials()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    logging.disable()
    main()
