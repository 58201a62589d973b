"""Connections that carry one person's sign-in. Each is opened when it is needed, and closed when idle."""

import asyncio
import contextvars
import logging
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import MCPError

from zeroclaw_channels.helpers import BoundedDict
from zeroclaw_config.schema.agents import McpServer

from ...core.ids import PersonId
from ...core.redact import Redactor
from ..contract import ToolError
from .connection import CONNECT_TIMEOUT, Connection, connect, explain, not_connected, root_cause
from .link import PROBE_INTERVAL
from .listing import Listing, read_listing
from .sign_ins import SignIn

log = logging.getLogger(__name__)

IDLE_SECS = 60.0
MAX_IDLE = 20
"""Connections to one server that are open with nothing to do."""
MAX_PEOPLE = 5000
"""Whose listings are remembered for one server."""
LISTING_SECS = 3600.0
RETRY_SECS = 60.0


class _Session:
    """One connection, from its opening to its end, in a task of its own."""

    def __init__(self, server: McpServer, redact: Redactor, sign_in: SignIn) -> None:
        self.users = 0
        self.scope = anyio.CancelScope()
        self.opened: asyncio.Future[Connection | BaseException] = asyncio.Future()
        self.listing = Listing()
        self.listed_at = -math.inf
        self.task = asyncio.create_task(self._hold(server, redact, sign_in), context=contextvars.Context())

    @property
    def is_over(self) -> bool:
        return self.task.done() or self.scope.cancel_called

    async def is_alive(self, connection: Connection) -> bool:
        """Whether the server still knows this session. A listing that has grown old is read again."""
        if anyio.current_time() < self.listed_at + PROBE_INTERVAL:
            return await connection.is_alive()
        try:
            await self._list(connection)
        except MCPError:
            return False
        return True

    async def _list(self, connection: Connection) -> None:
        self.listing = await read_listing(connection.client)
        self.listed_at = anyio.current_time()

    async def _hold(self, server: McpServer, redact: Redactor, sign_in: SignIn) -> None:
        end: BaseException = ConnectionError("it was closed")
        try:
            with self.scope, anyio.fail_after(CONNECT_TIMEOUT) as timeout:
                async with connect(server, redact, sign_in.auth) as connection:
                    await self._list(connection)
                    timeout.deadline = math.inf
                    self.opened.set_result(connection)
                    await anyio.sleep_forever()
        except Exception as error:  # noqa: BLE001 (the transports' failures have no common type)
            end = root_cause(error)
            log.info(
                "The connection of %s to MCP server %s ended: %s", sign_in.holder, server.name, explain(end)
            )
        finally:
            if not self.opened.done():
                self.opened.set_result(end)


class PersonalLink:
    """One sign-in's way to a server, and what the server offers to it."""

    def __init__(self, pool: "PersonalLinks", sign_in: SignIn) -> None:
        self.sign_in = sign_in
        self.listing: Listing | None = None
        self._pool = pool
        self._session: _Session | None = None
        self._list_again_at = -math.inf

    async def list_if_due(self) -> None:
        if anyio.current_time() >= self._list_again_at:
            try:
                with suppress(ToolError, OAuthError):
                    async with self.connection():
                        pass
            finally:
                self._list_again_at = max(self._list_again_at, anyio.current_time() + RETRY_SECS)

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        """One that has just answered. Raises `ToolError` or `OAuthError` if there is none."""
        for is_last_attempt in (False, True):
            if not self._session or self._session.is_over:
                self._session = self._pool.open(self.sign_in)
            session = self._session
            is_new = not session.opened.done()
            with self._pool.using(session):
                opened = await asyncio.shield(session.opened)
                if isinstance(opened, OAuthError):
                    raise opened
                if isinstance(opened, BaseException):
                    raise not_connected(self._pool.server, explain(opened))
                if is_new or is_last_attempt or await session.is_alive(opened):
                    self.listing = session.listing
                    self._list_again_at = session.listed_at + LISTING_SECS
                    yield opened
                    return
                session.scope.cancel()

    def drop(self, connection: Connection) -> None:
        session = self._session
        if session and session.opened.done() and session.opened.result() is connection:
            session.scope.cancel()


class PersonalLinks:
    """Everybody's own links to one server."""

    def __init__(self, server: McpServer, redact: Redactor) -> None:
        self.server = server
        self._redact = redact
        self._links = BoundedDict[PersonId, PersonalLink](MAX_PEOPLE)
        self._sessions: set[_Session] = set()

    def link_for(self, sign_in: SignIn) -> PersonalLink:
        link = self._links.get(sign_in.holder)
        if link is None or link.sign_in.since != sign_in.since:
            link = PersonalLink(self, sign_in)
        self._links[sign_in.holder] = link
        return link

    def open(self, sign_in: SignIn) -> _Session:
        session = _Session(self.server, self._redact, sign_in)
        self._sessions.add(session)
        session.task.add_done_callback(lambda _: self._sessions.discard(session))
        return session

    @contextmanager
    def using(self, session: _Session) -> Iterator[None]:
        session.users += 1
        session.scope.deadline = math.inf
        try:
            yield
        finally:
            session.users -= 1
            if not session.users:
                session.scope.deadline = anyio.current_time() + IDLE_SECS
            idle = [one for one in self._sessions if not one.users and not one.is_over]
            for one in sorted(idle, key=lambda one: one.scope.deadline)[:-MAX_IDLE]:
                one.scope.cancel()

    async def aclose(self) -> None:
        for session in self._sessions:
            session.scope.cancel()
        await asyncio.gather(*(session.task for session in self._sessions))
