"""One MCP server, as each caller sees it. This module is imported only when a server is configured."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Self
from weakref import WeakKeyDictionary

import mcp_types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from zeroclaw_channels.helpers import BoundedDict, shorten
from zeroclaw_config.schema.agents import McpServer

from ...core.caller import Caller
from ...core.ids import PersonId
from ...core.redact import Redactor
from ..contract import Arguments, GuardedTool, ToolContext, ToolError, schema, valid_name
from .connection import Connection, refusal, token_mask
from .link import START_WAIT, McpLink
from .listing import Listing
from .personal import MAX_PEOPLE, PersonalLink, PersonalLinks
from .sign_ins import SignIns

log = logging.getLogger(__name__)

MAX_DESCRIPTION_CHARS = 4000

Work = Callable[[Connection], Awaitable[str]]


class Server:
    """A configured server. A caller who has signed in reaches it by a link of their own."""

    def __init__(self, config: McpServer, redact: Redactor, sign_ins: SignIns | None) -> None:
        self.name = config.name
        self.config = config
        self.common = McpLink(config, redact)
        self._sign_ins = sign_ins if config.uses_oauth else None
        self._personal = PersonalLinks(config, redact)
        self._link_of = BoundedDict[PersonId, PersonalLink](MAX_PEOPLE)
        self._tools: WeakKeyDictionary[Listing, tuple[GuardedTool, ...]] = WeakKeyDictionary()
        self._holders = 1

    def share(self) -> Self:
        """Add a holder. The connections end when each has called `aclose`."""
        self._holders += 1
        return self

    async def aclose(self) -> None:
        self._holders -= 1
        if not self._holders:
            await asyncio.gather(self.common.aclose(), self._personal.aclose())

    async def prepare(self, caller: Caller) -> None:
        """Find out what the server offers to this caller. One that is slow is left to the background."""
        if link := await self._personal_link(caller):
            with suppress(TimeoutError):
                async with asyncio.timeout(START_WAIT):
                    await link.list_if_due()

    def listing(self, caller: Caller) -> Listing:
        link = self._link_of.get(caller.id)
        return (link and link.listing) or self.common.listing

    def tools(self, caller: Caller) -> tuple[GuardedTool, ...]:
        listing = self.listing(caller)
        if listing not in self._tools:
            self._tools[listing] = tuple(map(self._wrap, listing.tools))
        return self._tools[listing]

    def sign_in_tool(self, caller: Caller) -> GuardedTool | None:
        """What makes the server known to the model, while it shows this caller nothing."""
        link = self._link_of.get(caller.id)
        listing = self.listing(caller)
        is_waiting = link.listing is None if link else self.common.fault is None
        if not self._sign_ins or listing.tools or listing.has_resources or not is_waiting:
            return None
        return GuardedTool(
            valid_name(f"{self.name}__sign_in"),
            f"The service {self.name} has tools that appear once the user has signed in to it. "
            "Call this when a request needs that service.",
            schema({}),
            self._sign_in,
            read_only=True,
            routine=True,
            server=self.name,
        )

    async def use(self, context: ToolContext, work: Work) -> str:
        """Do `work` as the caller. If they must sign in first, they are asked to. Raises `ToolError`."""
        link = await self._personal_link(context.caller)
        auth = link.sign_in.auth if link else None
        try:
            text = await self._send(link or self.common, work)
        except ToolError as error:
            mask = await token_mask(auth)
            raise ToolError(mask(str(error))) from None
        except OAuthError as error:
            if self._sign_ins and isinstance(error, AuthorizationRequiredError):
                raise ToolError(await self._sign_ins.request(self.config, context, error.challenge)) from None
            log.warning("MCP server %s cannot be used: %s", self.name, error)
            raise ToolError(f"The MCP server {self.name} cannot be used: {error}. Nothing was run.") from None
        mask = await token_mask(auth)
        return mask(text)

    async def _send(self, link: McpLink | PersonalLink, work: Work) -> str:
        async with link.connection() as connection:
            try:
                return await work(connection)
            except (ConnectionClosedError, SessionNotFoundError) as error:
                link.drop(connection)
                raise ToolError(
                    f"The connection to the MCP server {self.name} was lost, and is being made again. "
                    "The call may or may not have taken effect. It was not repeated."
                ) from error
            except MCPError as error:
                raise ToolError(f"The MCP server {self.name} refused the call: {error}") from error

    async def _personal_link(self, caller: Caller) -> PersonalLink | None:
        sign_in = await self._sign_ins.find(self.config, caller) if self._sign_ins else None
        if sign_in is None:
            self._link_of.pop(caller.id, None)
            return None
        link = self._link_of[caller.id] = self._personal.link_for(sign_in)
        return link

    def _wrap(self, tool: mcp_types.Tool) -> GuardedTool:
        return GuardedTool(
            valid_name(f"{self.name}__{tool.name}"),
            shorten(tool.description or tool.title or tool.name, MAX_DESCRIPTION_CHARS),
            tool.input_schema,
            partial(self._call, tool.name),
            read_only=bool(tool.annotations and tool.annotations.read_only_hint),
            timeout=self.config.tool_timeout_secs,
            question=f"Use {valid_name(tool.name)} of {self.name}?",
            deferrable=True,
            server=self.name,
        )

    async def _call(self, name: str, arguments: Arguments, context: ToolContext) -> str:
        return await self.use(context, lambda connection: connection.call(name, arguments, context))

    async def _sign_in(self, _: Arguments, context: ToolContext) -> str:
        async def confirm(_: Connection) -> str:
            if context.caller.id not in self._link_of:
                raise refusal(None)
            return f"The user is signed in to {self.name}. Its tools are on offer now."

        return await self.use(context, confirm)
