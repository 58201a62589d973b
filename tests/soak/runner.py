"""Each run has a process of its own, and all go side by side. Most of them mostly wait, so the hunt for
leaks, which never does, gets what they leave of each core.
"""

import argparse
import contextlib
import gc
import json
import logging
import multiprocessing
import os
import shutil
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import uvloop

from tests.leaks import hunt

from . import growth, jobs, kills, outages

HUNTERS_ON_A_CORE = 2
"""One works while the other waits for a timer of the daemon's."""
MEMORY = "/dev/shm"
"""A hunt's files are there, since waiting for the disk would double its time and cannot show a leak."""

_SPAWN = multiprocessing.get_context("spawn")


def main():
    parser = argparse.ArgumentParser("python -m tests.soak", description="Soak a real daemon, on loopback.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kills", type=int, default=50, help="0 skips this run")
    parser.add_argument("--job-kills", type=int, default=25, help="0 skips this run")
    parser.add_argument("--outages", type=int, default=6, help="on each platform; 0 skips this run")
    parser.add_argument("--turns", type=int, default=10_000, help="0 skips this run")
    parser.add_argument("--conversations", type=int, default=2_000)
    parser.add_argument("--steps", type=int, default=100_000, help="of the hunt for leaks; 0 skips this run")
    parser.add_argument("--only", choices=["kills", "jobs", "outages", "growth", "leaks"])
    asked = parser.parse_args()
    runs = {
        "kills": (kills.run, asked.kills),
        "jobs": (jobs.run, asked.job_kills),
        "outages": (outages.run, asked.outages),
        "growth": (growth.run, asked.turns, asked.conversations),
    }
    began = time.monotonic()
    cores = sorted(os.sched_getaffinity(0)) * HUNTERS_ON_A_CORE
    with ProcessPoolExecutor(len(runs), _SPAWN) as runners, _hunters(cores) as hunters:
        results = [
            runners.submit(_run, name, None, run, asked.seed, *sizes)
            for name, (run, *sizes) in runs.items()
            if all(sizes) and asked.only in (None, name)
        ]
        steps = asked.steps if asked.only in (None, "leaks") else 0
        for seed, done in enumerate(range(0, steps, hunt.STEPS_IN_A_WORLD), asked.seed):
            size = min(hunt.STEPS_IN_A_WORLD, steps - done)
            results.append(hunters.submit(_run, "leaks", MEMORY, hunt.run, seed, size))
        passed = [_report(*result.result()) for result in as_completed(results)]
    print(f"{sum(passed)} of {len(passed)} runs passed, in {time.monotonic() - began:.0f} s.")
    return not all(passed)


@contextlib.contextmanager
def _hunters(cores):
    """After Ctrl-C, they begin no further world."""
    free = _SPAWN.SimpleQueue()
    for core in cores:
        free.put(core)
    pool = ProcessPoolExecutor(len(cores), _SPAWN, _become_a_hunter, (free,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _become_a_hunter(free_cores):
    """Only one of its threads runs at a time, and they take over from each other faster on one core."""
    os.sched_setaffinity(0, {free_cores.get()})
    os.nice(5)  # any lower, and a busy run could starve it past the patience of its steps
    gc.set_threshold(50_000, 50)


def _run(name, parent, run, seed, *sizes):
    """Its files and its output are kept if it fails."""
    logging.getLogger("aiohttp.server").disabled = True  # a killed client makes the simulators complain
    home = Path(tempfile.mkdtemp(prefix=f"zeroclaw-soak-{name}-", dir=parent))
    began = time.monotonic()
    with (
        (home / "output.txt").open("w", buffering=1) as output,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        try:
            figures, problems = uvloop.run(run(home / name, seed, *sizes))
        except Exception:  # noqa: BLE001 (the other runs go on)
            figures, problems = {}, [traceback.format_exc()]
    if problems:
        problems.append(f"Its files are in {home}.")
    else:
        shutil.rmtree(home)
    return name, figures | {"seed": seed, "seconds": round(time.monotonic() - began)}, problems


def _report(name, figures, problems):
    verdict = "FAILED" if problems else "passed"
    print(f"{name} {verdict} {json.dumps(figures)}", *problems, sep="\n  ", flush=True)
    return not problems
