"""`zeroclaw memory`. It works beside a running daemon, and counts from each chat's next turn."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.ids import Scope
from ..core.timestamps import timestamp

if TYPE_CHECKING:
    from ..features.memory.fact_records import Fact


@click.group()
def memory() -> None:
    """List, export and delete remembered facts.

    A SCOPE is one person, such as user:PLATFORM:1001, or one group, such as group:PLATFORM:42.
    """


@memory.command("list")
@click.argument("scope", required=False)
@click.pass_obj
def list_(directory: Path, scope: str | None) -> None:
    """Show the facts of one scope, or of all."""
    from ..features.memory.facts import line_of

    facts = _read(directory, scope)
    for fact in facts:
        line = f"{fact.scope}  {timestamp(fact.updated_at)[:10]}  {line_of(fact)}"
        click.echo("".join(filter(str.isprintable, line)))
    if not facts:
        click.echo("No facts are kept.", err=True)


@memory.command()
@click.argument("scope", required=False)
@click.pass_obj
def export(directory: Path, scope: str | None) -> None:
    """Print facts as JSON, one to a line."""
    for fact in _read(directory, scope):
        what = {"scope": fact.scope, "key": fact.key, "content": fact.content, "author": fact.author}
        click.echo(
            json.dumps(what | {"created": timestamp(fact.created_at), "updated": timestamp(fact.updated_at)})
        )


@memory.command()
@click.argument("scope")
@click.argument("key", required=False)
@click.option("--all", "everything", is_flag=True, help="Every fact of the scope.")
@click.pass_obj
def forget(directory: Path, scope: str, key: str | None, everything: bool) -> None:
    """Delete a fact for good."""
    from ..features.memory.fact_records import Facts
    from ..features.memory.facts import normal_key
    from .database import with_store
    from .settings import load_settings

    if everything == (key is not None):
        raise click.UsageError("Give either a KEY or --all.")
    wanted = None if key is None else normal_key(key)
    count = with_store(
        load_settings(directory), lambda store: Facts(store.database).forget(Scope(scope), wanted)
    )
    if not count:
        raise click.ClickException("There is no such fact. See `zeroclaw memory list`.")
    click.echo(f"Facts deleted: {count}.")


def _read(directory: Path, scope: str | None) -> list["Fact"]:
    from ..core.redact import Redactor
    from ..features.memory.fact_records import Facts
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)
    redact = Redactor(settings.secrets)
    facts = (
        with_store(settings, lambda store: Facts(store.database).of(None if scope is None else Scope(scope)))
        or []
    )
    return [replace(fact, content=redact(fact.content)) for fact in facts]
