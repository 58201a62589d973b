"""`zeroclaw config`. None of these commands reaches the network, 1Password included."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from pydantic import SecretStr

from zeroclaw_channels.platforms import PLATFORMS
from zeroclaw_config import ConfigError, Settings
from zeroclaw_config.editing.keys import modern, split
from zeroclaw_config.ids import ProviderId
from zeroclaw_config.loading.draft import Key, dotted, lookup
from zeroclaw_config.loading.shape import kind_at
from zeroclaw_config.loading.source import FILE_NAME, read
from zeroclaw_config.plan import AgentPlan, channel_entries, inherit, provider_entries
from zeroclaw_providers import VENDORS
from zeroclaw_providers.endpoint import resolve

from ..core.redact import MASK, Redactor
from ..local.variables import environment
from .settings import load_settings

_LINE = re.compile(r"^line \d+: ")


@click.group()
def config() -> None:
    """Check, read and change config.toml."""


@config.command()
@click.pass_obj
def check(directory: Path) -> None:
    """Check the config, offline. Exits with 1 if it has a mistake, or lacks a model or the model's key."""
    settings = load_settings(directory, offline=True)
    for warning in _warnings(settings):
        click.echo(f"Warning: {warning}", err=True)
    path = directory / FILE_NAME
    if not provider_entries(settings.config):
        raise click.ClickException(
            f"No model is configured. Add a provider to {path}, or set a key such as ANTHROPIC_API_KEY."
        )
    if obstacles := list(_obstacles(settings)):
        raise click.ClickException("\n".join(obstacles))
    click.echo(
        f"{path} is valid." if path.exists() else f"There is no {path}, but the environment is enough."
    )
    for agent in settings.agents.values():
        bots = [bot.name for bot in settings.bots.values() if bot.agent == agent.name]
        click.echo(
            f"Agent {agent.name} uses {', then '.join(agent.providers)}, on {', '.join(bots) or 'no bot'}."
        )


@config.command()
@click.argument("key")
@click.pass_obj
def get(directory: Path, key: str) -> None:
    """Print the value that is in force for KEY, such as gateway.port. Secrets are masked."""
    settings = load_settings(directory, offline=True)
    values = _values(settings, everything=True)
    path = split(key, values)
    if lookup(values, path) is None:
        path = modern(path, read(directory / FILE_NAME), directory, VENDORS)
    value = lookup(values, path)
    table = lookup(values, path[:-1])
    if not isinstance(table, dict | list) or (value is None and path[-1] not in table):
        raise click.ClickException(f"There is no {key}. `zeroclaw config list --all` shows every key.")
    if isinstance(value, dict):
        _print(value, path)
    elif value is not None:
        click.echo(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


@config.command("list")
@click.option("--all", "everything", is_flag=True, help="Include the defaults.")
@click.pass_obj
def list_(directory: Path, everything: bool) -> None:
    """Print what the file and the environment set. Secrets are masked."""
    _print(_values(load_settings(directory, offline=True), everything=everything), ())


@config.command("set", context_settings={"ignore_unknown_options": True})  # a value may start with a dash
@click.argument("key")
@click.argument("value", required=False)
@click.option("--add", "adding", is_flag=True, help="Add to a list, and keep what it has.")
@click.pass_obj
def set_(directory: Path, key: str, value: str | None, adding: bool) -> None:
    """Set KEY in the file, keeping its comments. Lists are JSON or comma-separated.

    Without VALUE it is asked for, which keeps a secret out of the shell's history.
    """
    from zeroclaw_config.editing.edit import set_key

    if value is None:
        path = modern(split(key, {}), read(directory / FILE_NAME), directory, VENDORS)
        value = click.prompt(key, hide_input=kind_at(path) in (SecretStr, None), err=True)
    before = _settings_if_valid(directory)
    lost = set_key(directory, key, value, environment(directory), VENDORS, PLATFORMS, adding=adding)
    click.echo(f"Set {key}.")
    if lost:
        # Of a config that does not load, nothing is known to be safe to show.
        what = (
            json.dumps(_plain(lost, Redactor(before.secrets)), ensure_ascii=False) if before else "some items"
        )
        click.echo(f"That removed {what} from the list. `config set --add` adds to a list.", err=True)
    try:
        after = load_settings(directory, offline=True)
    except ConfigError as error:
        click.echo(f"Still to do: {error}", err=True)
        return
    for effect in _side_effects(before, after):
        click.echo(f"Warning: {effect}", err=True)


def _settings_if_valid(directory: Path) -> Settings | None:
    try:
        return load_settings(directory, offline=True)
    except ConfigError:
        return None


def _warnings(settings: Settings) -> list[str]:
    return [*settings.warnings, *settings.admission_warnings.values()]


def _side_effects(before: Settings | None, after: Settings) -> Iterator[str]:
    """The warnings that a change brings, and the bots that it gives to another agent."""
    known = {_LINE.sub("", warning) for warning in _warnings(before)} if before else set()
    yield from (warning for warning in _warnings(after) if _LINE.sub("", warning) not in known)
    for name, old in before.bots.items() if before else ():
        if (new := after.bots.get(name)) and new.agent != old.agent:
            yield (
                f"{name} now belongs to the agent {new.agent}, with that one's persona and workspace. "
                f"To keep it with {old.agent}, put it in agents.{old.agent}.channels."
            )


@config.command()
def schema() -> None:
    """Print the JSON Schema of config.toml, for editors."""
    from zeroclaw_config.reference import json_schema

    click.echo(json.dumps(json_schema(), indent=2))


@config.command()
@click.pass_obj
def migrate(directory: Path) -> None:
    """Rewrite an older file as version 3. The original, with its comments, is kept beside it."""
    from zeroclaw_config.editing.migrate import migrate

    backup = migrate(directory, environment(directory), VENDORS, PLATFORMS)
    path = directory / FILE_NAME
    click.echo(
        f"{path} is now version 3. The original is {backup}." if backup else f"{path} is version 3 already."
    )


def _obstacles(settings: Settings) -> Iterator[str]:
    """What loads, so that the other commands work, but keeps an agent from starting."""
    used = {name for agent in settings.agents.values() for name in agent.providers}
    for name, entry in provider_entries(settings.config).items():
        if name in used:
            try:
                resolve(ProviderId(name).family, entry)
            except ValueError as error:
                yield f"providers.models.{name}: {error}."
    for agent in settings.agents.values():
        for hook in agent.hooks:
            if not os.access(hook, os.R_OK):
                yield f"agents.{agent.name}.hooks names {hook}, which cannot be read. Correct the path."
        if agent.hooks:
            yield from _exposed_hooks(settings, agent)


def _exposed_hooks(settings: Settings, agent: AgentPlan) -> Iterator[str]:
    from ..agent.hooks import check_place
    from ..tools.toolbox import Toolbox

    try:
        toolbox = Toolbox(settings, agent, Redactor(settings.secrets))
        for hook in agent.hooks:
            check_place(hook, toolbox.may_write)
    except ConfigError as error:
        yield str(error)
    except OSError as error:
        yield f"The workspace {agent.workspace} cannot be used: {error.strerror}."


def _values(settings: Settings, *, everything: bool) -> dict[str, Any]:
    loaded = settings.config
    values = loaded.model_dump(exclude_unset=not everything)
    if everything:
        for name, bot in channel_entries(loaded).items():
            values["channels"][name.platform][name.alias] = inherit(bot, loaded).model_dump()
    masked: dict[str, Any] = _plain(values, Redactor(settings.secrets))
    return masked


def _plain(node: object, redact: Redactor) -> Any:
    match node:
        case SecretStr():
            return MASK
        case str() | Path():
            # The redactor leaves short secrets alone, since they may be words. In an address none is.
            return re.sub(r"(://[^/\s:@]*:)[^/\s]+@", rf"\1{MASK}@", redact(str(node)))
        case dict():
            return {name: _plain(value, redact) for name, value in node.items()}
        case tuple() | list():
            return [_plain(item, redact) for item in node]
        case float() if node.is_integer():
            return int(node)
        case bool() | int() | float() | None:
            return node
    return str(node)  # a date, in a table that is sent as it is


def _print(values: dict[str, Any], key: Key) -> None:
    for path, value in _flat(values, key):
        click.echo(f"{dotted(path)} = {json.dumps(value, ensure_ascii=False)}")


def _flat(node: Any, key: Key) -> Iterator[tuple[Key, Any]]:
    if isinstance(node, dict):
        for name, value in node.items():
            yield from _flat(value, (*key, name))
    elif isinstance(node, list) and any(isinstance(item, dict) for item in node):
        for index, item in enumerate(node):
            yield from _flat(item, (*key, index))
    elif node is not None:
        yield key, node
