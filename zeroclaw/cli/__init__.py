"""The `zeroclaw` command. Each subcommand is a module that is imported only when it is used."""

import atexit
import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

# The summaries stand here so that `--help` imports nothing.
_COMMANDS = {
    "quickstart": "Choose a model and a platform, test their keys, and write the config.",
    "run": "Run the bots, or chat in the terminal if there are none.",
    "daemon": "Run the bots.",
    "agent": "Chat in the terminal.",
    "doctor": "Test the whole set-up, and say how to fix what fails.",
    "status": "Show how the running daemon is doing.",
    "config": "Check, read and change config.toml.",
    "channel": "List the bots, send a message, and let users in or out.",
    "chats": "List the chats that the bots have answered in.",
    "history": "Work with the stored conversations.",
    "audit": "Show the record of turns and tool calls.",
    "backup": "Copy the store and people's files into one file.",
    "restore": "Bring back the store and the files of a backup.",
    "usage": "Show the tokens and dollars that models have used.",
    "cron": "List, add and control scheduled jobs.",
    "memory": "List, export and delete remembered facts.",
    "mcp": "List the MCP servers, and sign in to them.",
    "service": "Run the daemon as a system service.",
}
YOUNG_OBJECTS = 300_000
"""Between two collections. With Python's 700, what the imports build would be searched again and again."""
_LEVELS = {"error": "error", "warn": "warning", "warning": "warning", "info": "info"} | dict.fromkeys(
    ("debug", "trace"), "debug"
)


def _choose_directory(context: click.Context, _: click.Parameter, given: Path | None) -> None:
    if given or context.obj is None:
        from zeroclaw_config import find_directory

        with _plain_errors():
            context.obj = find_directory(given, os.environ)


@contextmanager
def _plain_errors() -> Iterator[None]:
    from zeroclaw_config import ConfigError

    try:
        yield
    except ConfigError as error:
        raise click.ClickException(str(error)) from None


def _directory_option() -> click.Option:
    return click.Option(
        ["--config-dir"],
        type=click.Path(file_okay=False, path_type=Path),
        callback=_choose_directory,
        expose_value=False,
        is_eager=True,
        help="The folder that holds config.toml. Default: $ZEROCLAW_CONFIG_DIR, else ~/.zeroclaw.",
    )


def _accept_directory(command: click.Command) -> None:
    """`--config-dir` may stand before or after any subcommand."""
    if not any(parameter.name == "config_dir" for parameter in command.params):
        command.params.append(_directory_option())
    for inner in getattr(command, "commands", {}).values():
        _accept_directory(inner)


class _Root(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs as the program of this process."""
        gc.set_threshold(YOUNG_OBJECTS)
        atexit.register(gc.freeze)  # or Python takes every class apart before it exits
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".{cmd_name}", __name__), cmd_name)
        _accept_directory(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        with _plain_errors():
            return super().invoke(ctx)


@click.group(
    "zeroclaw",
    cls=_Root,
    commands=[click.Command(name) for name in _COMMANDS],  # never run: click's "Did you mean" reads them
    params=[_directory_option()],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--log-level",
    type=click.Choice(list(_LEVELS), case_sensitive=False),
    metavar="LEVEL",
    help="error, warning, info or debug, in place of the config's logging.level.",
)
@click.option("-v", "--verbose", is_flag=True, help="Short for --log-level debug.")
@click.version_option(package_name="zeroclaw-py", prog_name="zeroclaw")
def main(log_level: str | None, verbose: bool) -> None:
    """An LLM agent in your chat apps."""
    if level := log_level or (verbose and "debug"):
        # As an override, so that it outlasts a reload. The lower case is that of the config's keys.
        os.environ["ZEROCLAW_logging__level"] = _LEVELS[level]  # noqa: SIM112
