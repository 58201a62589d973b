"""`/link` and `/unlink`."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from zeroclaw_channels.platforms import command_prefix
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...chat.commands.spec import CommandContext, CommandSpec, Menu
from ...chat.feature import Feature, RunningBot
from ...core.caller import Caller
from ...core.ids import PersonId
from ...core.request import Command
from ...core.text import printable
from ...store import Store
from ...store.links import accounts_of, follow_files, link, unlink
from ...store.people import workspaces_of
from .codes import LIFE_SECS, Codes, Offer, delete_codes_of, new_code
from .files import Workspaces, join_files, part_files

MAX_ACCOUNTS = 10
SHARED = "memory, files, time zone, jobs, sign-ins and daily limits"
BAD_CODE = (
    "That code is wrong, used or too old, or it is this account's own. Get a new one on your other account."
)

_CONFIRM = "with"
_Move = Callable[[Settings, PersonId, PersonId, Workspaces], dict[Path, Path]]


class LinksFeature(Feature):
    """Links the accounts of one person, and parts them again."""

    def __init__(
        self,
        store: Store,
        settings: Callable[[], Settings],
        bots: Mapping[BotId, RunningBot],
        features: Sequence[Feature],
    ) -> None:
        """Each of `features` does its part in a link."""
        self._store = store
        self._settings = settings
        self._bots = bots
        self._features = features
        self._codes = Codes(store.database)
        self.commands = (
            CommandSpec(
                "link", "Link another account of yours", self._link, takes_argument=True, is_private=True
            ),
            CommandSpec("unlink", "Part this account from your others", self._unlink, is_private=True),
        )

    async def prune(self, now: float) -> None:
        await self._codes.prune(now)

    def forget(self, db: Connection, person: PersonId) -> None:
        delete_codes_of(db, person)

    async def _link(self, context: CommandContext) -> str | Menu:
        caller = context.caller
        if caller.bot not in self._settings().bots:
            return "Only accounts on chat platforms can be linked."
        if caller.in_group:
            if context.argument:  # it is no secret any more
                await self._codes.claim(context.argument, PersonId(""), time.time())
            return "Link accounts in a private chat with me. A code that was sent here works no more."
        verb, _, other = context.argument.partition(" ")
        if verb == _CONFIRM and caller.trigger == "button":
            return await self._confirm(caller, PersonId(other))
        return await (self._claim(caller, context.argument) if context.argument else self._offer(caller))

    async def _offer(self, caller: Caller) -> str:
        code = new_code()
        await self._codes.offer(Offer(caller.id, caller.name), code, time.time())
        others = [account for account in caller.linked if account != caller.id]
        linked = f"This account is linked with {', '.join(others)}.\n" if others else ""
        return (
            f"{linked}Within {LIFE_SECS // 60} minutes, send me this in private from your other account:\n"
            f"!link {code}\nGive it to nobody else: linked accounts share their {SHARED}."
        )

    async def _claim(self, caller: Caller, code: str) -> str | Menu:
        offer = await self._codes.claim(code, caller.id, time.time())
        if offer is None:
            return BAD_CODE
        text = (
            f"This code is from {printable(offer.name)} ({offer.person}). Link only if that is you: "
            f"both accounts will share their {SHARED}. Each keeps its own role."
        )
        return Menu(text, {"Link": Command("link", f"{_CONFIRM} {offer.person}")})

    async def _confirm(self, caller: Caller, first: PersonId) -> str:
        """After a crash it runs again, when the link may be recorded and the files not yet moved."""
        if first not in caller.linked and not await self._codes.is_claimed(first, caller.id, time.time()):
            return BAD_CODE
        accounts = await self._store.database.run(partial(self._record_link, first, caller.id))
        if not accounts:
            return f"At most {MAX_ACCOUNTS} accounts can be linked."
        await self._move_files(join_files, accounts[1:], accounts[0])
        self._tell(first, f"This account is now linked with {printable(caller.name)} ({caller.id}).")
        return f"Linked with {first}. You now have the same {SHARED} on both."

    def _record_link(self, first: PersonId, second: PersonId, db: Connection) -> tuple[PersonId, ...]:
        """Returns all their accounts, or none if those are too many. A workspace's owner is the holder."""
        groups = sorted(
            (accounts_of(db, first), accounts_of(db, second)), key=lambda one: not workspaces_of(db, one)
        )
        accounts = tuple(dict.fromkeys([*groups[0], *groups[1]]))
        if len(accounts) > MAX_ACCOUNTS:
            return ()
        for account in accounts[len(groups[0]) :]:
            link(db, account, accounts[0])
            for feature in self._features:
                feature.link(db, account, accounts[0])
        delete_codes_of(db, first)
        return accounts

    async def _unlink(self, context: CommandContext) -> str:
        caller = context.caller
        if caller.in_group:
            return "Unlink accounts in a private chat with me."
        if not caller.linked:
            return f"This account is linked with no other. {command_prefix(caller.bot)}link starts that."
        leaving = caller.linked[1:] if caller.id == caller.holder else (caller.id,)
        await self._move_files(part_files, leaving, caller.holder)  # first, so that a crash repeats it
        await self._store.database.run(partial(self._record_unlink, leaving, caller.holder))
        text = (
            f"Unlinked {', '.join(leaving)} from {caller.holder}. Each account keeps its own chats "
            "and their attachments, its jobs, and the facts that it saved. "
            f"{caller.holder} keeps the files, the time zone and the sign-ins."
        )
        for account in {*leaving, caller.holder} - {caller.id}:
            self._tell(account, text)
        return text

    def _record_unlink(self, leaving: Sequence[PersonId], holder: PersonId, db: Connection) -> None:
        for account in leaving:
            unlink(db, account, holder)
            for feature in self._features:
                feature.unlink(db, account, holder)

    async def _move_files(self, move: _Move, accounts: Sequence[PersonId], holder: PersonId) -> None:
        database = self._store.database
        everyone = (holder, *accounts)
        held = await database.run(lambda db: {one: workspaces_of(db, [one]) for one in everyone})
        for account in accounts:
            moved = await asyncio.to_thread(move, self._settings(), account, holder, held)
            await database.run(partial(follow_files, accounts=everyone, moved=moved))

    def _tell(self, person: PersonId, text: str) -> None:
        """Through a bot of their platform, if this daemon runs one."""
        for name, bot in self._bots.items():
            if name.platform == person.platform and bot.accepting:
                bot.spawn(bot.tell(person, text))
                return
