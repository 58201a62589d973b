"""One session with an MCP server. A call that was sent is never sent again, since it may have had effect."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TextIO

import httpx2
import mcp_types
from mcp import Client, ClientSession, StdioServerParameters
from mcp.client import MCPMessage, SendNext
from mcp.client.oauth import AuthorizationRequiredError, Challenge, UserAuth
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from zeroclaw_config.schema.agents import McpServer

from ...core.http import ssl_context
from ...core.redact import Redactor
from ..contract import Arguments, ToolContext, ToolError
from .listing import may_have_tools, mended_page
from .questions import Questions
from .results import blocks_text, mended_result, resource_line, result_text

log = logging.getLogger(__name__)

CONNECT_TIMEOUT = 120.0
"""Generous, since `npx` and `uvx` download a server when it is first started."""
MAX_CONNECTIONS = 100
MISSED_SCHEMA = "[The call ran. Its data does not have the form that the server promised.]"

_is_probing: ContextVar[bool] = ContextVar("mcp_probe", default=False)


@dataclass(frozen=True)
class Connection:
    """An open session. The task that opened it must close it, but any task may use it."""

    client: Client
    questions: Questions
    auth: UserAuth | None

    async def is_alive(self) -> bool:
        """A server that died while idle is found out by a request that does no harm, and not by a call."""
        token = _is_probing.set(True)
        try:
            if may_have_tools(self.client):  # past the client, which would take the result for the list
                await self.client.session.send_request(
                    mcp_types.ListToolsRequest(), mcp_types.ListToolsResult
                )
            else:
                await self.client.list_resources()
        except MCPError:
            return False
        finally:
            _is_probing.reset(token)
        return True

    async def call(self, name: str, arguments: Arguments, context: ToolContext) -> str:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            mask = await token_mask(self.auth)
            context.report_progress(mask(message or count))

        with self.questions.during_call(self._masking(context)):
            result = await self.client.call_tool(name, arguments, progress_callback=report)
        text = await result_text(result, context)
        if result.is_error:
            raise ToolError(text)
        try:
            await self.client.session.validate_tool_result(name, result)
        except Exception:  # noqa: BLE001 (a server's schema may be faulty in any way)
            return f"{MISSED_SCHEMA}\n{text}"
        return text

    async def list_resources(self, cursor: str | None) -> str:
        page = await self.client.list_resources(cursor=cursor)
        lines = [resource_line(one.name, one.uri, one.description) for one in page.resources]
        if cursor is None:
            with suppress(MCPError):  # many servers have no templates
                templates = (await self.client.list_resource_templates()).resource_templates
                lines += [resource_line(one.name, one.uri_template, one.description) for one in templates]
        if page.next_cursor not in (None, cursor):
            lines.insert(0, f"[There are more, with the cursor {page.next_cursor!r}.]")
        return "\n".join(lines) or "[It has no resources.]"

    async def read_resource(self, uri: str, context: ToolContext) -> str:
        with self.questions.during_call(self._masking(context)):
            result = await self.client.read_resource(uri)
        return await blocks_text(result.contents, context)

    def _masking(self, context: ToolContext) -> ToolContext:
        async def ask(question: str, choices: Sequence[str]) -> str:
            mask = await token_mask(self.auth)
            return await context.ask(mask(question), list(map(mask, choices)))

        return replace(context, ask=ask)


async def token_mask(auth: UserAuth | None) -> Redactor:
    """A server may repeat the token that it was sent."""
    tokens = await auth.get_tokens() if auth else None
    return Redactor([tokens.access_token, tokens.refresh_token or ""] if tokens else ())


@asynccontextmanager
async def connect(
    server: McpServer, redact: Redactor, auth: UserAuth | None = None
) -> AsyncIterator[Connection]:
    """A request that the server refuses for its credentials raises `AuthorizationRequiredError`."""
    questions = Questions(server.name)
    async with (
        _transport(server, redact, auth) as transport,
        Client(
            transport,
            cache=None,
            validate_tool_results=False,
            middleware=[partial(_mend, server.name)],
            elicitation_callback=questions.answer,
            elicitation_capabilities=mcp_types.ElicitationCapability(
                form=mcp_types.FormElicitationCapability()
            ),
        ) as client,
    ):
        yield Connection(client, questions, auth)


def root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def explain(error: BaseException) -> str:
    cause = root_cause(error)
    return str(cause) or type(cause).__name__


def not_connected(server: McpServer, why: str | None) -> ToolError:
    return ToolError(f"The MCP server {server.name} is not connected ({why}). Nothing was run.")


def refusal(challenge: Challenge | None) -> AuthorizationRequiredError:
    error = AuthorizationRequiredError("it refused the credentials")
    error.challenge = challenge
    return error


async def _mend(server: str, message: MCPMessage[ClientSession], send: SendNext) -> dict[str, Any]:
    result = await send(message)
    if message.method == "tools/list" and _is_probing.get():  # reading 500 tools costs more than a call
        return result | {"tools": []}
    if message.method == "tools/list":
        return mended_page(result, message.context.protocol_version or "", server)
    return mended_result(result) if message.method == "tools/call" else result


@asynccontextmanager
async def _transport(server: McpServer, redact: Redactor, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    url = server.url or ""
    if url:
        await asyncio.to_thread(ssl_context)  # it is made once
    async with AsyncExitStack() as stack:
        if server.transport == "stdio":
            env = {name: value.get_secret_value() for name, value in server.env.items()}
            program = StdioServerParameters(command=server.command or "", args=list(server.args), env=env)
            yield stdio_client(program, await stack.enter_async_context(_error_log(server.name, redact)))
        elif server.transport == "sse":
            yield sse_client(url, httpx_client_factory=lambda *_, **__: _http_client(server, auth))
        else:
            http = await stack.enter_async_context(_http_client(server, auth))
            yield streamable_http_client(url, http_client=http)


def _http_client(server: McpServer, auth: httpx2.Auth | None) -> httpx2.AsyncClient:
    async def notice_refusal(response: httpx2.Response) -> None:
        if challenge := Challenge.from_response(response, server.url or ""):
            raise refusal(challenge)

    return httpx2.AsyncClient(
        headers={name: value.get_secret_value() for name, value in server.headers.items()},
        timeout=httpx2.Timeout(30, read=None),
        # A kept connection may be closed just as it is used, which would end the session and all its calls.
        limits=httpx2.Limits(max_connections=MAX_CONNECTIONS, max_keepalive_connections=0),
        verify=ssl_context(),
        auth=auth,
        event_hooks={"response": [] if auth else [notice_refusal]},
    )


@asynccontextmanager
async def _error_log(server: str, redact: Redactor) -> AsyncIterator[TextIO]:
    """Where a server's stderr goes: to our log, masked, since it was given secrets."""

    async def relay() -> None:
        while not reader.at_eof():
            with suppress(ValueError):  # a line too long to log
                if line := (await reader.readline()).decode(errors="replace").rstrip():
                    log.info("MCP server %s says: %r", server, redact(line))

    source, sink = os.pipe()
    reader = asyncio.StreamReader()
    pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", 0)
    )
    relaying = asyncio.create_task(relay())
    try:
        with os.fdopen(sink, "w") as file:
            yield file
    finally:
        pipe.close()
        relaying.cancel()
