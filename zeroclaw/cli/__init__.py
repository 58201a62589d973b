"""The `zeroclaw` command. Each subcommand is a module that is imported only when it is used."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from zeroclaw_config import ConfigError, find_directory

_COMMANDS = (
    "quickstart",
    "run",
    "daemon",
    "agent",
    "doctor",
    "status",
    "config",
    "channel",
    "history",
    "service",
)


def _choose_directory(context: click.Context, _: click.Parameter, given: Path | None) -> None:
    if given or context.obj is None:
        context.obj = find_directory(given, os.environ)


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
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(import_module(f".{cmd_name}", __name__), cmd_name)
        _accept_directory(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConfigError as error:
            raise click.ClickException(str(error)) from None


@click.group("zeroclaw", cls=_Root, params=[_directory_option()])
@click.version_option(package_name="zeroclaw-py", prog_name="zeroclaw")
def main() -> None:
    """An LLM agent in Telegram, Discord and Slack."""
