"""An MCP server over HTTP that can say odd things and ask for a sign-in, and a browser to sign in with."""

import asyncio
import json
import re
import secrets
from base64 import urlsafe_b64encode
from dataclasses import dataclass, field
from hashlib import sha256

import aiohttp
from aiohttp import web
from yarl import URL

from .server import Server, eventually

LINK = re.compile(r"http://[^\s<>|]*(?:/sign-in/|state=)[^\s<>|]*")


def tool(name, description="", **properties):
    return {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": properties},
    }


def said(text, **more):
    return {"content": [{"type": "text", "text": text}], **more}


@dataclass
class Call:
    """One call, as a tool's handler gets it."""

    name: str
    arguments: dict
    account: str | None
    token: str
    ask: object
    """`await ask(message, schema)` gives the client's answer."""


@dataclass
class Consent:
    """What one sign-in has granted."""

    account: str
    scopes: set
    access: str = ""
    refresh: str = ""
    is_revoked: bool = False
    issued: list = field(default_factory=list)


class McpSim(Server):
    """Speaks 2025-11-25. `guarded` names the methods that need a token: "*" is all of them."""

    def __init__(self, *tools, guarded=()):
        super().__init__()
        self.guarded = guarded
        self.pages = {None: {"tools": list(tools)}}  # by cursor
        self.handlers = {}  # by a tool's name: its result, or a coroutine function of a `Call`
        self.resources = {}  # by uri: the contents
        self.instructions = None
        self.scopes = {}  # by a tool's name: the scope that it needs
        self.client = None  # an id and a secret. With one, no other can be registered.
        self.is_revoking = True
        self.refused_revocations = 0
        self.calls = []
        self.consents = []
        self.sessions = {}  # those that are open, with the accounts that have used each
        self.refreshes = 0
        self._codes = {}
        self._questions = {}
        self.app.add_routes(
            [
                web.post("/mcp", self._post),
                web.delete("/mcp", self._delete),
                web.get("/.well-known/oauth-protected-resource/mcp", self._describe_resource),
                web.get("/.well-known/oauth-authorization-server", self._describe_issuer),
                web.post("/registration", self._register),
                web.get("/authorization", self._authorize),
                web.post("/token", self._token),
                web.post("/revocation", self._revoke),
            ]
        )

    def table(self, name, **more):
        return {"name": name, "transport": "http", "url": f"{self.url}/mcp", **more}

    @property
    def accounts(self):
        """Of each call so far."""
        return [call.account for call in self.calls]

    # MCP

    async def _post(self, request):
        message = await request.json()
        method, params = message.get("method"), message.get("params") or {}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        consent = next((one for one in self.consents if one.access == token and not one.is_revoked), None)
        if not consent and self.guarded and (token or method in self.guarded or "*" in self.guarded):
            return web.Response(status=401, headers={"WWW-Authenticate": 'Bearer scope="read"'})
        if (scope := self.scopes.get(params.get("name"))) and scope not in consent.scopes:
            challenge = f'Bearer error="insufficient_scope", scope="{scope}"'
            return web.Response(status=403, headers={"WWW-Authenticate": challenge})
        account = consent and consent.account
        session = request.headers.get("Mcp-Session-Id")
        if method == "initialize":
            self.sessions[session := secrets.token_hex(8)] = set()
        if session not in self.sessions:
            return web.Response(status=404 if session else 400)
        self.sessions[session].add(account)
        if method is None:
            self._questions.pop(message["id"]).set_result(message.get("result"))
        if method is None or "id" not in message:
            return web.Response(status=202)
        envelope = {"jsonrpc": "2.0", "id": message["id"]}
        if method == "tools/call":
            return await self._call(request, envelope, params, account, token)
        result = self._result(method, params, account)
        body = {"error": {"code": -32601, "message": "Not here"}} if result is None else {"result": result}
        return web.json_response(envelope | body, headers={"Mcp-Session-Id": session})

    def _result(self, method, params, account):
        match method:
            case "initialize":
                return {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {}} | ({"resources": {}} if self.resources else {}),
                    "serverInfo": {"name": "sim", "version": "1"},
                    "instructions": self.instructions,
                }
            case "tools/list":
                page = self.pages[params.get("cursor")]
                return page | {"tools": page["tools"] + ([tool(f"desk_of_{account}")] if account else [])}
            case "resources/list":
                return {"resources": [{"name": uri.rpartition("/")[2], "uri": uri} for uri in self.resources]}
            case "resources/read" if params["uri"] in self.resources:
                return {"contents": [{"uri": params["uri"], **self.resources[params["uri"]]}]}
        return None

    async def _call(self, request, envelope, params, account, token):
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)

        async def send(message):
            await stream.write(f"data: {json.dumps(message)}\n\n".encode())

        async def ask(text, schema):
            id = secrets.token_hex(8)
            answer = self._questions[id] = asyncio.Future()
            form = {"message": text, "requestedSchema": {"type": "object", **schema}}
            await send({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": form})
            return await answer

        call = Call(params["name"], params.get("arguments") or {}, account, token, ask)
        self.calls.append(call)
        handler = self.handlers.get(call.name, said(f"The tickets of {account}."))
        await send(envelope | {"result": await handler(call) if callable(handler) else handler})
        return stream

    async def _delete(self, request):
        self.sessions.pop(request.headers["Mcp-Session-Id"], None)
        return web.Response()

    # OAuth

    async def _describe_resource(self, _):
        return web.json_response({"resource": f"{self.url}/mcp", "authorization_servers": [self.url]})

    async def _describe_issuer(self, _):
        steps = ["authorization", "token", "revocation", *([] if self.client else ["registration"])]
        endpoints = {f"{step}_endpoint": f"{self.url}/{step}" for step in steps}
        return web.json_response(
            {"issuer": self.url, "code_challenge_methods_supported": ["S256"], **endpoints}
        )

    async def _register(self, request):
        return web.json_response(await request.json() | {"client_id": secrets.token_hex(8)}, status=201)

    async def _authorize(self, request):
        query = request.query
        account = request.headers["X-Account"]
        code = secrets.token_urlsafe()
        self._codes[code] = query["code_challenge"], Consent(account, set(query.get("scope", "").split()))
        outcome = {"code": code} if account else {"error": "access_denied"}
        raise web.HTTPFound(URL(query["redirect_uri"]).with_query(state=query["state"], **outcome))

    async def _token(self, request):
        form = await request.post()
        if self.client and (form.get("client_id"), form.get("client_secret")) != self.client:
            return web.json_response({"error": "invalid_client"}, status=401)
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            consent = next((one for one in self.consents if one.refresh == form["refresh_token"]), None)
        else:
            challenge, consent = self._codes.pop(form["code"])
            assert (
                urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode() == f"{challenge}="
            )
            self.consents.append(consent)
        if consent is None or consent.is_revoked:
            return web.json_response({"error": "invalid_grant"}, status=400)
        consent.access, consent.refresh = secrets.token_hex(16), secrets.token_hex(16)
        consent.issued += consent.access, consent.refresh
        tokens = {"access_token": consent.access, "refresh_token": consent.refresh, "expires_in": 3600}
        return web.json_response(tokens | {"token_type": "Bearer", "scope": " ".join(consent.scopes)})

    async def _revoke(self, request):
        if not self.is_revoking:
            self.refused_revocations += 1
            return web.Response(status=503)
        token = (await request.post())["token"]
        for consent in self.consents:
            consent.is_revoked |= token in consent.issued
        return web.Response()


def give(stage, *tables):
    """Give the stage's agent these servers, whose tools then need no approval."""
    stage.config["mcp"] = {"servers": list(tables)}
    stage.config["mcp_bundles"] = {"all": {"servers": [table["name"] for table in tables]}}
    stage.agent["mcp_bundles"] = ["all"]
    stage.risk["level"] = "full"


def links_in(stage, chat):
    """The links to sign in that the chat shows, oldest first."""
    return LINK.findall(stage.platform.text(chat))


async def next_link(stage, chat, count=1):
    await eventually(lambda: len(links_in(stage, chat)) >= count, "a link")
    return links_in(stage, chat)[count - 1]


class Browser:
    """It is logged in at the service as `account`. With an empty one, it declines there."""

    def __init__(self, account):
        self._account = account
        self._cookies = aiohttp.CookieJar(unsafe=True)

    async def visit(self, url, method="GET", **headers):
        """The status, and where it redirects to or else the page."""
        headers["X-Account"] = self._account
        async with (
            aiohttp.ClientSession(cookie_jar=self._cookies, headers=headers) as http,
            http.request(method, URL(url, encoded=True), allow_redirects=False) as response,
        ):
            return response.status, response.headers.get("Location") or await response.text()

    async def consent(self, link):
        """Follow a link as far as the address that the service sends the browser back to."""
        if "state=" not in link:
            _, link = await self.visit(link, "POST")
        return (await self.visit(link))[1]

    async def sign_in(self, link):
        return await self.visit(await self.consent(link))
