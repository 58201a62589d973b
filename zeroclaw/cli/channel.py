"""`zeroclaw channel`."""

import asyncio
import re
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from zeroclaw_channels import Channel, Ledger, Prose, Reply
from zeroclaw_channels.platforms import PLATFORMS
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId
from zeroclaw_config.plan import BotPlan, channel_entries
from zeroclaw_config.users import identity, read_users
from zeroclaw_config.web_users import OPERATOR, check_web_name
from zeroclaw_providers import VENDORS

from ..local.variables import environment
from .parameters import piped_text
from .recipients import Recipient, chat_names
from .settings import load_settings

if TYPE_CHECKING:
    from ..store import Store
    from ..store.admissions import Admissions

T = TypeVar("T")

SEND_SECS = 120
TEST_SECS = 1200
_IDENTIFYING = re.compile(r"\w+://\S+|\S+\.\w+:\d+\S*|[@!$]\S+:\S+|\b\d+(\.\d+){3}\b|\b[A-Z\d]*\d{7}[\d.]*")
"""Addresses and ids."""

_bot_option = click.option(
    "--channel-id", required=True, metavar="BOT", help="PLATFORM.ALIAS, or just PLATFORM."
)
_recipient_option = click.option(
    "--recipient",
    required=True,
    type=Recipient.parse,
    metavar="CHAT",
    help="The chat's id or #name, or CHAT:THREAD.",
)


@click.group()
def channel() -> None:
    """List and test the bots, send a message, and let users in or out."""


@channel.command("list")
@click.pass_obj
def list_(directory: Path) -> None:
    """Show each bot, its agent and who is admitted or kept out. It connects to no platform."""
    settings = load_settings(directory, offline=True)
    if not (names := list(channel_entries(settings.config))):
        click.echo("No bot is configured. Add one with `zeroclaw quickstart`.")
        return
    bound = _for_each_bot(settings, settings.bots, lambda admissions, name: admissions.admitted(name))
    banned = _for_each_bot(settings, settings.bots, lambda admissions, name: admissions.banned(name))
    for name in names:
        state = "off"
        if bot := settings.bots.get(name):
            state = (
                f"agent {bot.agent}, {_admission(settings, bot, bound.get(name, ()), banned.get(name, ()))}"
            )
        click.echo(f"{name:<{max(map(len, names))}}  {state}")


def _admission(settings: Settings, bot: BotPlan, bound: Collection[str], banned: Collection[str]) -> str:
    """Who is admitted and who is kept out, each as they were written."""
    ignored = (user for group in settings.config.peer_groups.values() for user in group.ignore)
    everybody = (*read_users(ignored, bot.platform), *banned, *bound, *bot.named)
    written = {identity(user): user for user in everybody}
    kept_out = bot.ignored | set(map(identity, banned))

    def listed(users: Collection[str]) -> str:
        return ", ".join(sorted(written.get(user, user) for user in users))

    users = listed((bot.admitted | set(map(identity, bound))) - kept_out)
    groups = [f"the group {group}" for group in bot.settings.allowed_groups]
    admitted = ", ".join(filter(None, [users, *groups])) or "nobody"
    return f"admits {admitted}" + (f"; keeps out {listed(kept_out)}" if kept_out else "")


@channel.command()
@_bot_option
@click.pass_obj
def chats(directory: Path, channel_id: str) -> None:
    """Show the id and the name of each group chat that a bot is in, if its platform lists them."""
    from ..core.text import printable

    names = _with_bot(load_settings(directory), channel_id, chat_names)
    for chat, name in sorted(names.items(), key=lambda item: item[1].casefold()):
        click.echo(f"{chat}  #{printable(name)}")
    if not names:
        click.echo("The platform lists no chat of this bot.")


@channel.command()
@click.argument("text", required=False)
@_bot_option
@_recipient_option
@click.pass_obj
def send(directory: Path, text: str | None, channel_id: str, recipient: Recipient) -> None:
    """Post TEXT, which is Markdown, as a bot. Without TEXT, or with -, it is read from standard input."""
    if text is None or text == "-":
        text = piped_text()
    if not text.strip():
        raise click.UsageError("The text is empty. Give it as an argument, or pipe it in.")
    _with_bot(load_settings(directory), channel_id, partial(_send, text, recipient))


async def _send(text: str, recipient: Recipient, connection: Channel[Any]) -> None:
    from zeroclaw_channels import Writer

    place = await recipient.place(connection)
    writer = Writer(connection, Ledger(uuid.uuid4().hex[:16], place))
    writer.show(Reply((Prose(text),), finished=True))
    if not await writer.run():
        raise click.ClickException("The message was not delivered. The line above says why.")
    click.echo(f"Sent to {place.chat} by {connection.name}.")


@channel.command()
@_bot_option
@_recipient_option
@click.pass_obj
def test(directory: Path, channel_id: str, recipient: Recipient) -> None:
    """Stream a built-in reply into a chat, with no model, and report on each step.

    It leaves that reply and a small file in the chat. A daemon may be running meanwhile.
    """
    settings = load_settings(directory)
    if failed := _with_bot(settings, channel_id, partial(_test, settings, recipient), TEST_SECS):
        raise click.ClickException(f"These steps failed: {', '.join(failed)}.")
    click.echo("Nothing failed. Look at the reply in the chat, too.")


async def _test(settings: Settings, recipient: Recipient, connection: Channel[Any]) -> list[str]:
    """Returns the steps that failed."""
    from importlib.metadata import version

    from ..core.redact import Redactor
    from ..core.text import printable
    from ..onboarding.channel_test import ChannelTest

    place = await recipient.place(connection)
    redact = Redactor(settings.secrets)
    click.echo("This report holds no token, id or address, so it can be pasted into a bug report.\n")
    click.echo(f"zeroclaw {version('zeroclaw-py')}, Python {sys.version.split()[0]} on {sys.platform}")
    where = "a thread" if place.thread else "a chat"
    click.echo(f"{connection.name.platform}, in {where}, with stream_mode {connection.settings.streaming}")
    failed = []
    async for outcome in ChannelTest(connection, place).run():
        detail = _IDENTIFYING.sub("…", printable(redact(outcome.detail)).replace(place.chat, "…"))
        click.echo(f"{outcome.state:<8}{outcome.step:<10}{outcome.seconds:5.1f} s  {detail}".rstrip())
        if outcome.state == "failed":
            failed.append(outcome.step)
    click.echo()
    return failed


def _with_bot(
    settings: Settings, given: str, work: Callable[[Channel[Any]], Awaitable[T]], seconds: float = SEND_SECS
) -> T:
    """Logs a bot in, without listening."""
    from ..core import logs
    from ..core.redact import Redactor
    from ..onboarding.trials import Failed, logged_in

    bot = settings.bots[_one_bot(given, settings.bots)]
    redact = Redactor(settings.secrets)
    logs.configure(settings.config.logging, redact)

    async def run() -> T:
        async with logged_in(bot.name, bot.settings, seconds) as connection:
            return await work(connection)

    try:
        return asyncio.run(run())
    except Failed as error:
        raise click.ClickException(redact(str(error))) from None


@channel.command()
@click.argument("user")
@_bot_option
@click.pass_obj
def bind(directory: Path, user: str, channel_id: str) -> None:
    """Admit USER to a bot by name, even if they were kept out. It is written to config.toml."""
    _bind(directory, user, channel_id)


@channel.command("bind-telegram")
@click.argument("user")
@click.option("--alias", help="Which Telegram bot. Default: the only one, else the one named default.")
@click.pass_obj
def bind_telegram(directory: Path, user: str, alias: str | None) -> None:
    """Admit USER, an id or a username, to a Telegram bot. It is written to config.toml."""
    _bind(directory, user, f"telegram.{alias}" if alias else "telegram")


def _bind(directory: Path, user: str, bot: str) -> None:
    from zeroclaw_config.editing.edit import admit

    name = _one_bot(bot, channel_entries(load_settings(directory, offline=True).config))
    is_new = admit(directory, name, user, environment(directory), VENDORS, PLATFORMS)
    click.echo(f"{name} {'now' if is_new else 'already'} admits {user}.")


@channel.command()
@click.argument("user")
@click.option("--channel-id", metavar="BOT", help="PLATFORM.ALIAS, or just PLATFORM. Default: every bot.")
@click.pass_obj
def unbind(directory: Path, user: str, channel_id: str | None) -> None:
    """Keep USER out, whether config.toml admits them or they got in with /bind."""
    from zeroclaw_config.editing.edit import remove

    settings = load_settings(directory, offline=True)
    bots = channel_entries(settings.config)
    names = [_one_bot(channel_id, bots)] if channel_id else list(bots)

    async def unadmit(admissions: "Admissions", name: BotId) -> list[bool]:
        theirs = [id for id in await admissions.admitted(name) if identity(id) == identity(user)]
        return [await admissions.unadmit(name, id) for id in theirs]

    # The database comes first, since that much can be done even if the config is read-only.
    bound = _for_each_bot(settings, names, unadmit)
    left = [
        name
        for name in names
        if remove(directory, name, user, environment(directory), VENDORS, PLATFORMS) or bound.get(name)
    ]
    if not left:
        raise click.ClickException(f"{user} was not admitted. `zeroclaw channel list` shows who is.")
    click.echo(f"{user} is no longer admitted to {', '.join(left)}.")


@channel.command()
@click.argument("user")
@_bot_option
@click.pass_obj
def unban(directory: Path, user: str, channel_id: str) -> None:
    """Stop keeping USER out, whether `channel unbind` or /ban did it."""
    from zeroclaw_config.editing.edit import set_key
    from zeroclaw_config.loading.draft import dotted

    settings = load_settings(directory, offline=True)
    config = settings.config
    bots = channel_entries(config)
    name = _one_bot(channel_id, bots)

    async def lift_ban(admissions: "Admissions", name: BotId) -> bool:
        theirs = [id for id in await admissions.banned(name) if identity(id) == identity(user)]
        for id in theirs:
            await admissions.unban(name, id)
        return bool(theirs)

    was_banned = _for_each_bot(settings, [name], lift_ban).get(name)
    groups = {
        key: group
        for key, group in config.peer_groups.items()
        if group.channel in (name, name.platform)
        and identity(user) in map(identity, read_users(group.ignore, name.platform))
    }
    if not (groups or was_banned):
        raise click.ClickException(f"{user} is not kept out. `zeroclaw channel list` shows who is.")
    for key, group in groups.items():
        others = [
            other for other in read_users(group.ignore, name.platform) if identity(other) != identity(user)
        ]
        path = dotted(("peer_groups", key, "ignore"))
        set_key(directory, path, others, environment(directory), VENDORS, PLATFORMS)
    freed = [bot for bot in bots if any(group.channel in (bot, bot.platform) for group in groups.values())]
    click.echo(f"{user} is no longer kept out of {', '.join(freed) or name}.")


def _one_bot(given: str, bots: Collection[BotId]) -> BotId:
    """A platform's name stands for its only bot, or else for the one named `default`."""
    matches = [name for name in bots if given in (name, name.platform)]
    if len(matches) == 1:
        return matches[0]
    if (default := BotId.of(given, "default")) in matches:
        return default
    if matches:
        raise click.ClickException(f"There are several {given} bots. Name one of: {', '.join(matches)}.")
    raise click.ClickException(f"There is no bot {given} to use. The bots: {', '.join(bots) or 'none'}.")


@channel.command()
@click.argument("name", default=OPERATOR)
@click.option("--channel-id", metavar="BOT", help="web.ALIAS. Default: the first web bot.")
@click.pass_obj
def pair(directory: Path, name: str, channel_id: str | None) -> None:
    """Print a one-time code that gives NAME a token for the web bot, at /chat/ or by POST /pair."""
    from ..features.web.tokens import CODE_SECS, Tokens, short_code
    from .database import with_store

    try:
        name = check_web_name(name.strip().lower().removeprefix("web:"))
    except ValueError as error:
        raise click.UsageError(f"NAME {error}.") from None
    settings = load_settings(directory)
    bots = [bot for bot in settings.bots if bot.platform == "web" and channel_id in (None, "web", bot)]
    if not bots:
        raise click.ClickException(f"There is no such web bot. Add [channels.{channel_id or 'web.main'}].")

    async def offer(store: "Store") -> str:
        code = short_code()
        await Tokens(store.database).offer(bots[0], name, code, time.time())
        return code

    if not (code := with_store(settings, offer)):
        raise click.ClickException("The daemon has never run. Start it, and then ask for a code.")
    click.echo(f"{code}\nIt signs in {name} once, within {CODE_SECS // 60} minutes. Enter it at /chat/.")


def _for_each_bot(
    settings: Settings, names: Collection[BotId], work: Callable[["Admissions", BotId], Awaitable[T]]
) -> dict[BotId, T]:
    """Works on the database's admissions. If there is no database yet, there are none."""
    from .database import with_store

    async def each(store: "Store") -> dict[BotId, T]:
        return {name: await work(store.admissions, name) for name in names}

    if settings.config.storage.url:  # it may be kept in 1Password
        settings = load_settings(settings.directory)
    return with_store(settings, each) or {}
