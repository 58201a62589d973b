"""The parts that every step of a sign-in needs, each imported and made when it is first used."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from zeroclaw_config import Settings

from ...core.redact import Redactor
from ...store import Database

if TYPE_CHECKING:
    from .oauth import OAuth
    from .records import SignInRecords


class Keeper:
    """The sign-ins of one store."""

    def __init__(self, database: Database, settings: Callable[[], Settings], redact: Redactor) -> None:
        self._database = database
        self._settings = settings
        self._redact = redact

    @property
    def is_in_use(self) -> bool:
        agents = self._settings().agents.values()
        return any(server.uses_oauth for agent in agents for server in agent.mcp_servers)

    @cached_property
    def records(self) -> "SignInRecords":
        from .records import SignInRecords
        from .seal import Seal

        return SignInRecords(self._database, Seal(self._settings().directory, self._redact))

    @cached_property
    def oauth(self) -> "OAuth":
        from .oauth import OAuth

        return OAuth(self.records, self._settings)

    async def revoke_ended(self) -> None:
        """Tell the services of the tokens that have left the store. One that is away is told later."""
        for id, value in (await self.records.due_revocations()).items():
            await self.records.end_revocation(id, value is not None and await self.oauth.revoke(value))
