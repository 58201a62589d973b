"""`zeroclaw history`. Each step is one short transaction, so it works beside a running daemon."""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.ids import Scope
from ..core.redact import Redactor, masked
from ..core.text import printable
from ..core.timestamps import timestamp
from ..features.audit.values import TurnFilter
from .forget import forget
from .progress import counter

if TYPE_CHECKING:
    from zeroclaw_config import Settings

    from ..store import Store
    from ..store.conversations import Listing


@click.group()
def history() -> None:
    """List, search, export and delete conversations, or forget a person."""


@history.command("list")
@click.pass_obj
def list_(directory: Path) -> None:
    """Show every conversation, oldest first."""
    from .settings import load_settings

    rows = [("ID", "BOT", "CHAT", "MESSAGES", "LAST USED")]
    for one in _work_on(load_settings(directory)):
        chat = "/".join(filter(None, (one.place.chat, one.place.thread)))
        rows.append((str(one.id), one.bot, chat, str(one.messages), timestamp(one.updated_at)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


@history.command()
@click.argument("ids", nargs=-1, type=int)
@click.pass_obj
def export(directory: Path, ids: tuple[int, ...]) -> None:
    """Print conversations as JSON, one to a line, with their failed turns. Without IDS, all of them.

    The config's secrets are masked.
    """
    from ..store.exports import Exports
    from .settings import load_settings

    settings = load_settings(directory)
    to_json = _masking_encoder(settings.secrets)

    async def write(store: "Store", found: list["Listing"]) -> None:
        listings = {one.id: one for one in found}
        failures = await _failures(store)
        with counter("messages exported", is_shown=not sys.stdout.isatty()) as progress:
            async for piece in Exports(store.database).pieces(list(listings)):
                id = piece.conversation
                if piece.is_first:
                    heading = _heading(listings[id]) | {"failures": failures[id], "messages": []}
                    sys.stdout.write(to_json(heading).removesuffix("]}"))
                elif piece.messages:
                    sys.stdout.write(", ")
                sys.stdout.write(to_json(piece.messages)[1:-1])
                if piece.next_seq is None:
                    print("]}", flush=True)
                progress(len(piece.messages))

    _work_on(settings, ids, write)


def _masking_encoder(secrets: Collection[str]) -> Callable[[object], str]:
    """Masking each text of a value is slow, so it is done only if the JSON has a secret in its spelling."""
    redact = Redactor(secrets)
    redact_spelled = Redactor(json.dumps(secret)[1:-1] for secret in secrets)

    def to_json(value: object) -> str:
        text = json.dumps(value, check_circular=False)
        return text if redact_spelled(text) == text else json.dumps(masked(json.loads(text), redact))

    return to_json


def _heading(one: "Listing") -> dict[str, object]:
    where = {"id": one.id, "bot": one.bot, "chat": one.place.chat, "thread": one.place.thread}
    return where | {"last_used": timestamp(one.updated_at)}


async def _failures(store: "Store") -> defaultdict[int | None, list[dict[str, str]]]:
    """By conversation."""
    from ..features.audit.records import AuditRecords

    failures = defaultdict(list)
    async for page in AuditRecords(store.database).pages(TurnFilter(outcome="failed")):
        for turn in (report.turn for report in page):
            failures[turn.conversation].append(
                {"turn": turn.id, "at": timestamp(turn.at), "result": turn.result, "reason": turn.reason}
            )
    return failures


@history.command()
@click.argument("words", nargs=-1, required=True)
@click.option("--scope", help="Only one person or group, as `zeroclaw memory list` names them.")
@click.option("--limit", type=click.IntRange(1, 100), default=10, help="About how many excerpts.")
@click.pass_obj
def search(directory: Path, words: tuple[str, ...], scope: str | None, limit: int) -> None:
    """Find what was said, in every chat."""
    from ..features.memory import excerpts
    from ..features.memory.search import Found, HistorySearch
    from ..features.memory.search_index import Reach
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)
    config = settings.config.memory
    if not (config.enabled and config.auto_save):
        raise click.ClickException("Past chats are not indexed, because [memory] switches that off.")
    redact = Redactor(settings.secrets)

    async def look(store: "Store") -> Found:
        chats = HistorySearch(store.database, config, redact)
        return await chats.search(
            Reach(Scope(printable(scope)) if scope else None), " ".join(words), limit, patience=math.inf
        )

    found = with_store(settings, look) or Found([], [])
    for gap in found.gaps:
        click.echo(gap, err=True)
    if not found.passages:
        raise click.ClickException("Nothing was found.")
    for line in redact(excerpts.render(found.passages, with_ids=True)).splitlines():
        click.echo("".join(filter(str.isprintable, line)))


@history.command()
@click.argument("ids", nargs=-1, type=int, required=True)
@click.pass_obj
def delete(directory: Path, ids: tuple[int, ...]) -> None:
    """Delete conversations for good. What another platform than the web shows stays there."""
    from ..app import make_features
    from ..features.erasure.purge import finish_erasures
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)

    async def remove(store: "Store", found: list["Listing"]) -> None:
        features = make_features(store, lambda: settings, Redactor(settings.secrets), {})
        if busy := await store.deletions.delete(ids, [one.forget_conversation for one in features]):
            raise click.ClickException(
                f"Conversation {min(busy)} is in the middle of a turn, so nothing was deleted. "
                "Let the daemon finish it, or send /stop in that chat."
            )
        for one in found:
            click.echo(f"Deleted conversation {one.id}.")

    try:
        _work_on(settings, ids, remove)
    except click.ClickException:  # they may be gone because an earlier run was interrupted
        with_store(settings, lambda store: finish_erasures(store.database))
        raise
    click.get_current_context().invoke(purge)


@history.command()
@click.pass_obj
def purge(directory: Path) -> None:
    """Take the traces of deleted text off the disk. `delete` and `forget` do this by themselves."""
    from ..features.audit.records import AuditRecords
    from ..features.erasure.purge import finish_erasures
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)
    with_store(settings, lambda store: AuditRecords(store.database).prune(time.time()))
    with_store(settings, lambda store: finish_erasures(store.database, purges_anyway=True))


history.add_command(forget)


def _work_on(
    settings: "Settings",
    ids: tuple[int, ...] = (),
    work: Callable[["Store", list["Listing"]], Awaitable[None]] | None = None,
) -> list["Listing"]:
    """The conversations with these ids, or all of them, once `work` has had them."""
    from .database import with_store

    def chosen(found: list["Listing"]) -> list["Listing"]:
        if unknown := set(ids) - {one.id for one in found}:
            raise click.ClickException(
                f"There is no conversation {min(unknown)}. See `zeroclaw history list`."
            )
        return [one for one in found if not ids or one.id in ids]

    async def do(store: "Store") -> list["Listing"]:
        found = chosen(await store.conversations.listing())
        if work:
            await work(store, found)
        return found

    return with_store(settings, do) or chosen([])
