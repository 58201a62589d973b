"""`zeroclaw history`. Each step is one short transaction, so it works beside a running daemon."""

import json
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..store import Store
    from ..store.conversations import Listing

PATIENCE_SECS = 10


@click.group()
def history() -> None:
    """List, export and delete conversations."""


@history.command("list")
@click.pass_obj
def list_(directory: Path) -> None:
    """Show every conversation, oldest first."""

    async def show(_: "Store", found: list["Listing"]) -> None:
        rows = [("ID", "BOT", "CHAT", "MESSAGES", "LAST USED")]
        for one in found:
            chat = "/".join(filter(None, (one.place.chat, one.place.thread)))
            rows.append((str(one.id), one.bot, chat, str(one.messages), _when(one)))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        click.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))

    _work_on(directory, (), show)


@history.command()
@click.argument("ids", nargs=-1, type=int)
@click.pass_obj
def export(directory: Path, ids: tuple[int, ...]) -> None:
    """Print conversations as JSON, one to a line. Without IDS, all of them."""

    async def write(store: "Store", found: list["Listing"]) -> None:
        for one in found:
            messages = [json.loads(body) for body in await store.conversations.export(one.id)]
            where = {"id": one.id, "bot": one.bot, "chat": one.place.chat, "thread": one.place.thread}
            click.echo(json.dumps(where | {"last_used": _when(one), "messages": messages}))

    _work_on(directory, ids, write)


@history.command()
@click.argument("ids", nargs=-1, type=int, required=True)
@click.pass_obj
def delete(directory: Path, ids: tuple[int, ...]) -> None:
    """Delete conversations for good. What the chat platform shows stays there."""

    async def remove(store: "Store", found: list["Listing"]) -> None:
        if busy := await store.conversations.delete(ids):
            raise click.ClickException(
                f"Conversation {min(busy)} is in the middle of a turn, so nothing was deleted. "
                "Let the daemon finish it, or send /stop in that chat."
            )
        for one in found:
            click.echo(f"Deleted conversation {one.id}.")

    _work_on(directory, ids, remove)


def _when(conversation: "Listing") -> str:
    return f"{datetime.fromtimestamp(conversation.updated_at, UTC):%Y-%m-%dT%H:%M:%SZ}"


def _work_on(
    directory: Path, ids: tuple[int, ...], work: Callable[["Store", list["Listing"]], Awaitable[None]]
) -> None:
    """Give `work` the conversations with these ids, or all of them."""
    import asyncio

    from ..store import Database, Store
    from .settings import load_settings

    store = Store(database := Database.of(load_settings(directory)))

    async def do() -> None:
        found = await store.conversations.listing() if exists else []
        if unknown := set(ids) - {one.id for one in found}:
            raise click.ClickException(
                f"There is no conversation {min(unknown)}. See `zeroclaw history list`."
            )
        await work(store, [one for one in found if not ids or one.id in ids])

    async def do_unless_failing() -> None:
        """The store waits for a lost database for ever. A command does not."""
        doing = asyncio.create_task(do())
        while not (await asyncio.wait([doing], timeout=PATIENCE_SECS))[0]:
            if database.failing:
                raise click.ClickException("The database is failing. Try again when it is back.")
        doing.result()

    try:
        if exists := not database.is_sqlite or Path(str(database.url.database)).exists():
            database.open()
        asyncio.run(do_unless_failing())
    finally:
        database.close()
