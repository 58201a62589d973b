"""`python -m tests.bench`."""

import contextlib
import itertools
import json
import os
import platform as host
import subprocess
import sys
import time
from collections import defaultdict
from datetime import date
from pathlib import Path

import click

from . import nanobot, report
from .loads import BOTS, LOADS, PLATFORMS

ROOT = Path(__file__).parents[2]
ISOLATED = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
STAGGER_SECS = 0.7
"""Between bots that are measured at once, so that their first words and their edits do not coincide."""
OWN_PATIENCE_SECS = 60


def can_isolate():
    return sys.platform == "linux" and subprocess.run([*ISOLATED, "true"]).returncode == 0


def batches(loads, platforms, bots):
    """The trials, by their batch. Those of one batch run side by side."""
    together = defaultdict(list)
    for name in loads:
        for platform, bot in itertools.product(LOADS[name].platforms, LOADS[name].bots):
            if platform in platforms and bot in bots and (bot == "zeroclaw" or platform == "telegram"):
                batch = LOADS[name].batch or (name, platform, bot)
                together[batch].append({"load": name, "platform": platform, "bot": bot})
    return together


def start_trial(trial, prefix, peer_patience):
    click.echo("{load}: {bot} on {platform}".format_map(trial), err=True)
    patience = OWN_PATIENCE_SECS if trial["bot"] == "zeroclaw" else peer_patience
    command = [*prefix, sys.executable, "-m", "tests.bench.trial", *trial.values(), str(patience)]
    return subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@contextlib.contextmanager
def measuring(trials, prefix, peer_patience, results):
    """The trials run during the block, and then add to `results`. None begins until all bots are warm."""
    with contextlib.ExitStack() as stack:
        started = [
            (trial, stack.enter_context(start_trial(trial, prefix, peer_patience))) for trial in trials
        ]
        warm = [(trial, process) for trial, process in started if process.stdout.readline()]
        for _, process in warm:
            os.write(process.stdin.fileno(), b"go\n")
            time.sleep(STAGGER_SECS)
        yield
        results += [
            trial | json.loads(line) for trial, process in warm if (line := process.stdout.readline())
        ]


def measure_isolation():
    click.echo("isolation: zeroclaw on discord", err=True)
    command = [sys.executable, "-m", "tests.bench.isolation"]
    return json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE).stdout or "{}")


def publish_all(run):
    report.publish(ROOT / "docs/dev", run)
    report.publish_headlines(ROOT / "README.md", run)


def machine():
    cores, system = os.cpu_count(), f"{host.system()} on {host.machine()}"
    return (
        f"{date.today()}, {cores} cores, {system}, Python {host.python_version()}, nanobot {nanobot.VERSION}"
    )


@click.command()
@click.option("--load", "loads", multiple=True, type=click.Choice(LOADS))
@click.option("--platform", "platforms", multiple=True, type=click.Choice(PLATFORMS))
@click.option("--bot", "bots", multiple=True, type=click.Choice(BOTS))
@click.option(
    "--patience", default=20, show_default=True, help="Seconds that nanobot gets beyond the even pace."
)
@click.option("--json", "output", type=Path, default=nanobot.FOLDER / "results.json", help="Write it here.")
@click.option(
    "--publish",
    multiple=True,
    type=click.File(),
    help="Measure nothing, and put these results in the docs. A later file's replace an earlier one's.",
)
def main(loads, platforms, bots, patience, output, publish):
    """Measure bots on simulated platforms. Flags repeat. A whole run rewrites the figures in the docs."""
    if publish:
        publish_all(report.merge([json.load(file) for file in publish]))
        return
    plan = batches(loads or LOADS, platforms or PLATFORMS, bots or BOTS)
    trials, prefix = [trial for batch in plan.values() for trial in batch], ISOLATED if can_isolate() else ()
    if not trials:
        raise click.UsageError("Nothing to run: nanobot is on Telegram only, and loads.py leaves some out.")
    if any(trial["bot"] == "nanobot" for trial in trials):
        if not prefix:
            raise click.UsageError("nanobot needs a network namespace (`unshare`, `ip`). Use --bot zeroclaw.")
        nanobot.install()
    run = {"machine": machine(), "results": []}
    output.parent.mkdir(parents=True, exist_ok=True)
    is_whole = not (loads or platforms or bots)
    for name, batch in plan.items():
        with measuring(batch, prefix, patience, run["results"]):
            if is_whole and name == "long":  # which leaves a core idle for as long as this takes
                run["isolation"] = measure_isolation()
        output.write_text(json.dumps(run, indent=1) + "\n")
    click.echo(f"{report.tables(run)}\nThe figures are in {output}.")
    if failed := len(trials) - len(run["results"]):
        raise click.ClickException(f"{failed} of {len(trials)} trials failed. The reasons are above.")
    if is_whole and not run["isolation"]:
        raise click.ClickException("`python -m tests.bench.isolation` failed. The reason is above.")
    if is_whole:
        publish_all(run)


if __name__ == "__main__":
    main()
