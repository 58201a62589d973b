"""How sign-ins join the core. Most of this folder is imported only once a server takes them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.agents import McpServer

from ...chat.commands.spec import CommandContext, CommandSpec, Menu
from ...chat.feature import Feature, RunningBot, RunningBots
from ...core.caller import Caller
from ...core.ids import PersonId
from ...core.logs import logging_failure
from ...core.redact import Redactor
from ...store import Database
from ...tools.contract import ToolContext
from ...tools.mcp.sign_ins import SignIn
from . import upkeep
from .addresses import CALLBACK, CALLBACK_PATH, LINK_PATH
from .keeper import Keeper

if TYPE_CHECKING:
    from aiohttp import web
    from mcp.client.oauth import Challenge

    from .invitations import Invitations

log = logging.getLogger(__name__)

POLL_SECS = 0.5
"""While a question waits, since another daemon or a command may finish its sign-in."""
IDLE_POLL_SECS = 5.0
"""For what those leave behind: a question of a bot that has moved here, or tokens to revoke."""
UNUSED_POLL_SECS = 3600.0
"""While no server takes sign-ins, since `history forget` may still leave old tokens to revoke."""


class SignInsFeature(Feature):
    """Keeps people's sign-ins. To the MCP servers, it is the `SignIns`."""

    def __init__(
        self,
        database: Database,
        settings: Callable[[], Settings],
        redact: Redactor,
        bots: Mapping[BotId, RunningBot],
    ) -> None:
        self._database = database
        self._bots = bots
        self.keeper = Keeper(database, settings, redact)
        self.commands = (
            CommandSpec(
                "connect",
                "Sign in to a service",
                self._connect,
                takes_argument=True,
                is_for_members=True,
            ),
            CommandSpec(
                "disconnect",
                "Sign out of a service",
                self._disconnect,
                takes_argument=True,
                is_for_members=True,
            ),
            CommandSpec("signed_in", None, self._paste, pattern=CALLBACK),
        )

    @cached_property
    def _invitations(self) -> "Invitations":
        from .invitations import Invitations

        return Invitations(self.keeper, self._bots)

    async def _connect(self, context: CommandContext) -> str | Menu:
        from .commands import connect_command

        return await connect_command(self._invitations, context)

    async def _disconnect(self, context: CommandContext) -> str | Menu:
        from .commands import disconnect_command

        return await disconnect_command(self.keeper, context)

    async def _paste(self, context: CommandContext) -> str:
        from .commands import paste_command

        return await paste_command(self.keeper, context)

    async def find(self, server: McpServer, caller: Caller) -> SignIn | None:
        from .holders import holder_of
        from .records import server_key

        holder = holder_of(server, caller)
        since = await self.keeper.records.since(holder, server_key(server))
        return None if since is None else SignIn(holder, since, self.keeper.oauth.auth(server, holder))

    async def request(self, server: McpServer, context: ToolContext, challenge: "Challenge | None") -> str:
        return await self._invitations.for_turn(server, context, challenge)

    def routes(self, bots: RunningBots) -> Iterable["web.RouteDef"]:
        """While no server uses OAuth, they do not exist."""
        from aiohttp import web

        def serving(page: str) -> Callable[[web.Request], Awaitable[web.Response]]:
            async def serve(request: web.Request) -> web.Response:
                if not self.keeper.is_in_use:
                    raise web.HTTPNotFound
                from .pages import Pages

                response: web.Response = await getattr(Pages(self.keeper), page)(request)
                return response

            return serve

        return [
            web.get(LINK_PATH, serving("show")),
            web.post(LINK_PATH, serving("leave")),
            web.get(CALLBACK_PATH, serving("come_back"), allow_head=False),
        ]

    async def run(self, bots: RunningBots) -> None:
        await self._until_needed(bots)
        await asyncio.gather(self._keep_going_on(bots), self._keep_revoking(bots))

    async def _until_needed(self, bots: RunningBots) -> None:
        """Returns once a server takes sign-ins, or one that did has left work."""
        with logging_failure(log, "Looking for what sign-ins have left"):
            while not (await self._database.read(upkeep.has_work_left) or self.keeper.is_in_use):
                with suppress(TimeoutError):
                    async with asyncio.timeout(UNUSED_POLL_SECS):
                        await bots.next_reload()

    async def _keep_going_on(self, bots: RunningBots) -> None:
        invited = self._invitations.invited
        while True:
            invited.clear()
            pause = IDLE_POLL_SECS
            with logging_failure(log, "Going on after a sign-in"):
                await self._invitations.go_on(bots)
                if await self.keeper.records.has_waiting_question():
                    pause = POLL_SECS
            if not self.keeper.is_in_use:
                await bots.next_reload()
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(invited.wait(), pause)

    async def _keep_revoking(self, bots: RunningBots) -> None:
        while True:
            with logging_failure(log, "Revoking tokens"):
                await self.keeper.revoke_ended()
            await asyncio.sleep(IDLE_POLL_SECS)
            await self._until_needed(bots)

    async def prune(self, now: float) -> None:
        await self._database.run(partial(upkeep.prune, now=now))

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        return {"sign-ins": upkeep.count_sign_ins(db, person)}

    def forget(self, db: Connection, person: PersonId) -> None:
        upkeep.forget_person(db, person)

    def forget_turns(self, db: Connection, erased: Collection[str], reworded: Collection[str]) -> None:
        upkeep.forget_turns(db, erased)

    def link(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        upkeep.share(db, account, holder)

    def unlink(self, db: Connection, account: PersonId, holder: PersonId) -> None:
        upkeep.part(db, account, holder)
