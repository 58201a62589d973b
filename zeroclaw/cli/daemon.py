"""`zeroclaw daemon`."""

import asyncio
import gc
import signal
from pathlib import Path

import click

from zeroclaw_config import ConfigError, Settings

from .settings import load_settings


@click.command()
@click.pass_obj
def daemon(directory: Path) -> None:
    """Run the bots. SIGTERM stops gently; SIGHUP reloads the config."""
    import uvloop

    settings = load_settings(directory)
    if not settings.bots:
        raise ConfigError(
            "\n".join(settings.warnings)
            + "\nNo bot is configured. Set TELEGRAM_BOT_TOKEN, DISCORD_BOT_TOKEN, or SLACK_BOT_TOKEN with "
            "SLACK_APP_TOKEN, or run `zeroclaw quickstart`. To chat in the terminal, run `zeroclaw agent`."
        )
    if not uvloop.run(_serve(settings)):
        raise click.ClickException("No bot could start. The log above says why.")


async def _serve(settings: Settings) -> bool:
    # The SDKs build millions of objects that live for ever. Collecting among them only costs time.
    gc.disable()
    from ..daemon.daemon import Daemon

    running = Daemon(settings, lambda: load_settings(settings.directory))
    loop = asyncio.get_running_loop()

    def stop() -> None:
        running.stop_asked.set()
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    async def collect_again() -> None:
        await running.started.wait()
        gc.freeze()
        gc.enable()

    loop.add_signal_handler(signal.SIGTERM, stop)
    loop.add_signal_handler(signal.SIGINT, stop)
    loop.add_signal_handler(signal.SIGHUP, running.reload_asked.set)
    collecting = asyncio.create_task(collect_again())
    try:
        return await running.run()
    finally:
        collecting.cancel()
