"""`zeroclaw chats`. It only reads, so it works beside a running daemon."""

from pathlib import Path

import click

from ..core.timestamps import timestamp


@click.command()
@click.pass_obj
def chats(directory: Path) -> None:
    """List the chats that the bots have answered in, the latest first, with their ids and who asks there."""
    from ..features.audit.names import Names
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)
    known = with_store(settings, lambda store: Names(store.database).chats()) or []
    shown = [chat for chat in known if chat.bot == chat.bot.host]
    for chat in shown:
        kind = "group" if chat.is_group else "chat"
        name = f" ({chat.name})" if chat.name else ""
        click.echo(
            f"{chat.bot} {kind} {chat.id}{name}: {chat.turns:,} turns, the last at {timestamp(chat.last_at)}"
        )
    if not shown:
        click.echo("No chat is known yet.", err=True)
