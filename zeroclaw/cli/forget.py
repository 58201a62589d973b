"""`zeroclaw history forget`."""

import asyncio
import shutil
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..core.ids import PersonId, Scope
from .parameters import PERSON
from .progress import counter

if TYPE_CHECKING:
    from zeroclaw_config import Settings
    from zeroclaw_config.ids import BotId

    from ..features.erasure.eraser import Eraser, PersonalData
    from ..store import Store

PATIENCE_SECS = 30
"""How long to wait for a turn that is under way."""
PASSES = 2
"""One of their jobs can run while the first is under way. The second finds what that has left."""
MEMORY_PATIENCE_SECS = 5
"""How long to wait for a daemon to drop what it has overheard."""


@click.command()
@click.argument("person", type=PERSON, metavar="PLATFORM:USER")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@click.pass_obj
def forget(directory: Path, person: PersonId, yes: bool) -> None:
    """Remove one person's messages, files, facts, jobs and records. docs/operations.md lists what stays."""
    from .database import with_store
    from .settings import load_settings

    settings = load_settings(directory)
    accounts = with_store(settings, lambda store: store.people.accounts_of(person)) or (person,)
    if len(accounts) > 1:
        click.echo(f"These linked accounts are one person's, and are all forgotten: {', '.join(accounts)}")
    for account in reversed(accounts):  # the holder last, so that an interruption leaves the rest linked
        _forget(settings, account, yes)


def _forget(settings: "Settings", person: PersonId, yes: bool) -> None:
    from ..features.erasure.eraser import PersonalData
    from ..features.erasure.purge import finish_erasures
    from .database import with_store

    found = with_store(settings, lambda store: _find(store, settings, person)) or PersonalData()
    items = list(_describe(found, _files(settings, person, found)))
    if found.unattributed:
        click.echo(
            "These conversations have messages from an earlier version, which stored no speaker. Those stay, "
            f"unless you use `zeroclaw history delete`: {' '.join(map(str, found.unattributed))}"
        )
    if not items:
        with_store(settings, lambda store: _drop_overheard(store, settings, person))
        if with_store(settings, lambda store: finish_erasures(store.database)):
            click.echo(f"Nothing more is kept of {person}. Finished an erasure that was interrupted.")
            return
        raise click.ClickException(f"Nothing is kept of {person}. `zeroclaw audit` shows people's ids.")
    click.echo("\n  ".join([f"This removes, of {person}:", *items]))
    if not yes:
        click.confirm("It cannot be undone. Go on?", abort=True)
    problems = with_store(settings, lambda store: erase(store, settings, person, found if yes else None))
    if problems is None:  # there is no database
        problems = _remove(_files(settings, person, found))
    if problems:
        raise click.ClickException("\n  ".join(["The rest is gone, but remove these by hand:", *problems]))
    click.echo(f"Forgot {person}. Backups, logs and the chat platform keep their own copies.")


def _eraser(store: "Store", settings: "Settings") -> "Eraser":
    from ..app import make_features
    from ..core.redact import Redactor
    from ..features.erasure.eraser import Eraser

    return Eraser(store.database, make_features(store, lambda: settings, Redactor(settings.secrets), {}))


async def erase(
    store: "Store", settings: "Settings", person: PersonId, found: "PersonalData | None" = None
) -> list[str]:
    """Returns the files that could not be removed, each with the reason. `found` is of a moment ago."""
    from ..core.redact import Redactor
    from ..features.erasure.purge import finish_erasures
    from ..features.sign_ins.keeper import Keeper

    await _drop_overheard(store, settings, person)  # first, or the next turn could store it
    eraser = _eraser(store, settings)
    problems: set[str] = set()
    with counter("messages erased") as progress:
        for _ in range(PASSES):
            if found is None or found.is_busy:
                found = await _find_when_idle(store, settings, person)
            files = _files(settings, person, found)
            problems.update(_remove(files))  # first, since only the messages say which they are
            await eraser.remove(person, found, progress)
            found = None
    await Keeper(store.database, lambda: settings, Redactor(settings.secrets)).revoke_ended()
    await finish_erasures(store.database)
    return sorted(problems)


async def _find(store: "Store", settings: "Settings", person: PersonId) -> "PersonalData":
    return await _eraser(store, settings).find(person, await _running_bots(store, settings))


async def _find_when_idle(store: "Store", settings: "Settings", person: PersonId) -> "PersonalData":
    deadline = time.monotonic() + PATIENCE_SECS
    while (found := await _find(store, settings, person)).is_busy:
        if time.monotonic() > deadline:
            raise click.ClickException(
                "A turn is under way in one of their chats, so they are not forgotten yet. "
                "Let the daemon finish it, or send /stop in that chat."
            )
        await asyncio.sleep(1)
    return found


async def _drop_overheard(store: "Store", settings: "Settings", person: PersonId) -> None:
    """A daemon that does not answer in time still does it later."""
    from ..features.erasure.pending import PendingErasures

    await store.people.note_forgotten(person, time.time())
    pending = PendingErasures(store.database)
    running = await _running_bots(store, settings)
    bots = [
        name
        for name, bot in settings.bots.items()
        if name in running and bot.platform == person.platform and bot.settings.context_messages
    ]
    await pending.add(bots, person.user)
    deadline = time.monotonic() + MEMORY_PATIENCE_SECS
    for bot in bots:
        while person.user in await pending.of(bot):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(0.1)


async def _running_bots(store: "Store", settings: "Settings") -> Collection["BotId"]:
    """Those that may be running."""
    from ..store.locks import has_daemon
    from .database import sqlite_file

    file = sqlite_file(settings)
    others = await _eraser(store, settings).bots_beyond_config()
    return [*others, *settings.bots] if file is None or has_daemon(file) else others


def _describe(found: "PersonalData", files: Sequence[Path]) -> Iterator[str]:
    shared = found.shared
    counts = {
        "private conversations": len(found.own),
        "messages in groups, with the bot's answers": sum(len(part.changes.removed) for part in shared),
        "quotations and look-ups in other people's turns": sum(len(part.changes.reworded) for part in shared),
        "summaries": sum(part.has_summary for part in shared),
        **found.rows,
    }
    yield from (f"{name}: {count:,}" for name, count in counts.items() if count)
    yield from (f"{'folder' if path.is_dir() else 'file'}: {path}" for path in files)


def _files(settings: "Settings", person: PersonId, found: "PersonalData") -> list[Path]:
    """Their own folders, and the files that only they have sent to other chats."""
    paths = _folders(settings, Scope.of_person(person))
    for agent in found.workspaces:
        paths += _private_files(settings, agent)
    for scope, names in found.files.items():
        for folder in _attachment_folders(settings, scope):
            paths += [path for path in folder.glob("*") if " ".join(path.name.split()) in names]
    return sorted({path for path in paths if path.exists() and path.parent.resolve() == path.parent})


def _private_files(settings: "Settings", agent: str) -> list[Path]:
    """Those of the person whose folder the agent's workspace is. What serves every chat stays."""
    from ..tools.policy.folders import is_common

    plan = settings.agents.get(agent)
    if plan and plan.has_one_folder:
        return []
    workspace = (settings.directory / "agents" / agent / "workspace").resolve()
    roots = [(workspace / root).resolve() for root in plan.risk.allowed_roots] if plan else []
    return [
        path
        for path in workspace.glob("*")
        if not is_common(path.name) and not any(root.is_relative_to(path) for root in roots)
    ]


def _folders(settings: "Settings", scope: Scope) -> list[Path]:
    """Under every agent's name, also one that the config no longer has."""
    from ..tools.policy.folders import ATTACHMENTS, PRIVATE_AREAS, folder_name

    homes = [home.resolve() for home in settings.directory.glob("agents/*")]
    workspaces = [agent.workspace.resolve() for agent in settings.agents.values()]
    workspaces += [home / "workspace" for home in homes]
    areas = [home / area for home in homes for area in PRIVATE_AREAS]
    areas += [workspace / ATTACHMENTS for workspace in workspaces]
    return [area / folder_name(scope) for area in areas]


def _attachment_folders(settings: "Settings", scope: Scope) -> list[Path]:
    from ..tools.policy.folders import ATTACHMENTS

    folders = _folders(settings, scope)
    return [folder if folder.parent.name == ATTACHMENTS else folder / ATTACHMENTS for folder in folders]


def _remove(paths: Sequence[Path]) -> list[str]:
    problems = []
    for path in paths:
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        except OSError as error:
            problems.append(f"{path}: {error.strerror}")
    return problems
