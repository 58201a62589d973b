"""`zeroclaw doctor`."""

import asyncio
import logging
import re
from pathlib import Path

import click

from zeroclaw_config import ConfigError, Settings
from zeroclaw_config.loading.source import FILE_NAME

from ..core.redact import Redactor
from .settings import load_settings

_LABELS = {"ok": ("ok  ", "green"), "warn": ("warn", "yellow"), "fail": ("FAIL", "red")}


@click.command()
@click.option(
    "--timeout",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    metavar="SECONDS",
    help="How long each check may take. Default: 30.",
)
@click.pass_obj
def doctor(directory: Path, timeout: float) -> None:
    """Test the whole set-up, and say how to fix what fails. Exits with 1 if anything does.

    It asks each model for one short reply, and is safe beside a running daemon.
    """
    try:
        settings = load_settings(directory)
    except ConfigError as error:
        _report("fail", "config", str(error))
        raise SystemExit(1) from None
    path = directory / FILE_NAME
    _report("ok", "config", str(path) if path.exists() else f"from the environment, as there is no {path}")
    for warning in settings.warnings:
        _report("warn", "config", warning)
    if not settings.bots:
        _report("warn", "bots", "None is configured. Add one with `zeroclaw quickstart`.")
    if failures := asyncio.run(_examine(settings, timeout)):
        click.echo(f"\n{failures} to fix.")
        raise SystemExit(1)
    click.echo("\nNothing to fix.")


async def _examine(settings: Settings, seconds: float) -> int:
    from ..core import logs
    from ..features.knowledge.checkup import report_on
    from ..features.knowledge.feature import has_sources
    from ..onboarding.checkup import examine

    redact = Redactor(settings.secrets)
    failures = 0
    logs.configure(settings.config.logging, redact)
    if settings.config.logging.level != "debug":  # the results say the same
        logging.getLogger().handlers[0].setLevel(logging.ERROR)
    async for result in examine(settings, seconds):
        _report(result.state, result.subject, redact(result.detail))
        failures += result.state == "fail"
    for agent in filter(has_sources, settings.agents.values()):
        report = await report_on(settings, agent, seconds)
        _report("ok", f"agent {agent.name} documents", report.summary)
        for line in report.skipped:
            _report("warn", f"agent {agent.name} skipped", redact(line))
    return failures


def _report(state: str, subject: str, detail: str) -> None:
    label, colour = _LABELS[state]
    detail = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", detail).replace("\n", "\n      ")
    click.echo(f"{click.style(label, fg=colour)}  {subject}{': ' if detail else ''}{detail}")
