"""Signing in and out, through the MCP SDK's `OAuthApp`. This module is imported only when it is needed."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import httpx2
from mcp.client.oauth import (
    AuthContext,
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    OAuthStore,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoredTokens,
    StoreKey,
    Tokens,
    UserAuth,
)
from yarl import URL

from zeroclaw_config import Settings
from zeroclaw_config.schema.agents import McpServer

from ...core.http import ssl_context
from ...core.ids import PersonId
from ...core.text import digest
from .addresses import CALLBACK_PATH, LINK_PATH, base_url
from .holders import OPERATOR, SPENT, SignInError
from .records import Link, SignInRecords, server_key

log = logging.getLogger(__name__)

CLIENT_NAME = "zeroclaw"
USER = "holder"
"""Each holder has a store of their own. So no value names them, and linked accounts can share it."""


class _HoldersStore:
    """The SDK's `OAuthStore`, for one holder."""

    def __init__(self, records: SignInRecords, holder: PersonId, is_signing_in: bool = False) -> None:
        self._records = records
        self._holder = holder
        self._is_signing_in = is_signing_in

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._records.value(self._holder, str(key))

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        server = digest(key.context.server_url) if key.kind == "tokens" and key.context else None
        is_sign_in = self._is_signing_in and server and _tokens_in(value) not in (None, _tokens_in(expected))
        write = self._records.sign_in if is_sign_in else self._records.replace_value
        return await write(self._holder, str(key), expected, value, ttl, server)


class OAuth:
    """The steps of a sign-in. Any daemon can take any of them, since all that they share is in the store."""

    def __init__(self, records: SignInRecords, settings: Callable[[], Settings]) -> None:
        self._records = records
        self._settings = settings

    def auth(self, server: McpServer, holder: PersonId) -> UserAuth:
        """It reads the holder's tokens from the store for each request, and refreshes them under a lock."""
        return self._auth(server, _HoldersStore(self._records, holder))

    async def begin(
        self,
        server: McpServer,
        holder: PersonId,
        label: str,
        challenge: Challenge | None = None,
        is_pasted: bool = False,
    ) -> tuple[str, Link]:
        """The address to give to the person. Raises `SignInError`."""
        session = secrets.token_hex(32)
        try:
            await self._pin_issuer(server, challenge)
            request = await self.auth(server, holder).start_authorization(challenge, session_id=session)
        except OAuthError as error:
            log.warning("No sign-in to the MCP server %s can begin: %s", server.name, _for_operator(error))
            raise SignInError(
                f"{server.name} refused the credentials, and signing in cannot begin. The bot's log says why."
            ) from error
        public_url = self._settings().config.gateway.public_url
        link = Link(holder, server.name, label, request.url, session, is_pasted or not public_url)
        secret = secrets.token_hex(24)
        await self._records.add_link(secret, request.state, server_key(server), link)
        return request.url if link.is_pasted else f"{public_url}{LINK_PATH.format(secret=secret)}", link

    async def link_of(self, callback: str) -> Link:
        """`callback` is the path and the query that the browser came back with. Raises `SignInError`."""
        link = await self._records.link_of_state(URL(callback, encoded=True).query.get("state", ""))
        if link is None:
            raise SignInError(SPENT)
        return link

    async def finish(self, link: Link, callback: str, session: str) -> None:
        """Raises `SignInError`. `session` shows that the link's own holder has come back."""
        config = self._settings().config
        server = next((one for one in config.mcp.servers if one.name == link.server), None)
        if server is None or not server.uses_oauth:
            raise SignInError(f"This bot no longer uses {link.server}.")
        app = self._app(server, _HoldersStore(self._records, link.holder, is_signing_in=True))
        try:
            await app.finish_authorization(
                base_url(config.gateway) + callback, user_id=USER, session_id=session
            )
        except OAuthError as error:
            log.warning("The sign-in of %s to the MCP server %s failed: %s", link.holder, server.name, error)
            why = "was declined" if error.reason == "access_denied" else "failed"
            raise SignInError(f"The sign-in to {server.name} {why}. Ask the bot for a new link.") from error
        log.info("%s signed in to the MCP server %s", link.holder, server.name)

    async def sign_out(self, server: McpServer, holder: PersonId) -> bool | None:
        """Whether the service has revoked the tokens. If not, it is asked again later. None without any."""
        value = await self._records.value(holder, str(_tokens_key(server.url or "")))
        is_revoked = await self.auth(server, holder).delete_tokens() if value else None
        if value and not is_revoked:
            await self._records.add_revocation(value)
        await self._records.signed_out(holder, server_key(server))
        if value:
            log.info("%s signed out of the MCP server %s", holder, server.name)
        return is_revoked

    async def revoke(self, value: str) -> bool:
        """Revoke tokens that have left the store. Returns whether there is nothing more to try."""
        stored = StoredTokens.model_validate_json(value)
        if not (stored.tokens and stored.tokens.authorization_server.revocation_endpoint):
            return True
        url = stored.context.server_url
        configured = (one for one in self._settings().config.mcp.servers if one.url == url)
        server = next(configured, McpServer(name="", transport="http", url=url))
        store = InMemoryOAuthStore()
        await store.compare_and_set(_tokens_key(url), None, value, None)
        return await self._auth(server, store).delete_tokens()

    def _auth(self, server: McpServer, store: OAuthStore) -> UserAuth:
        return self._app(server, store).auth(server.url or "", user_id=USER)

    def _app(self, server: McpServer, store: OAuthStore) -> OAuthApp:
        settings = partial(self._server_settings, server)
        return OAuthApp(CLIENT_NAME, store=store, server_settings=settings, http_client_factory=_http_client)

    async def _server_settings(self, server: McpServer, _: AuthContext) -> ServerSettings:
        client = None
        if server.client_id and (issuer := await self._records.value(OPERATOR, _issuer_key(server))):
            secret = server.client_secret.get_secret_value() if server.client_secret else None
            client = RegisteredClient(issuer=issuer, client_id=server.client_id, client_secret=secret)
        redirect_uri = base_url(self._settings().config.gateway) + CALLBACK_PATH
        return ServerSettings(client=client, redirect_uri=redirect_uri)

    async def _pin_issuer(self, server: McpServer, challenge: Challenge | None) -> None:
        """A client's secret goes only to the authorization server that the MCP server named first."""
        if server.client_id and not await self._records.value(OPERATOR, _issuer_key(server)):
            found = await OAuthSteps().discover(StepContext(server_url=server.url or "", challenge=challenge))
            issuer = found.authorization_server.issuer
            await self._records.replace_value(OPERATOR, _issuer_key(server), None, issuer)


def _http_client() -> httpx2.AsyncClient:
    """The SDK takes a new one for each request. Its own would read the certificates each time."""
    return httpx2.AsyncClient(verify=ssl_context())


def _tokens_in(value: str | None) -> Tokens | None:
    """One that cannot be read is about to be replaced."""
    with suppress(ValueError):
        return StoredTokens.model_validate_json(value or "").tokens
    return None


def _tokens_key(url: str) -> StoreKey:
    return StoreKey(kind="tokens", context=AuthContext(server_url=url, user_id=USER))


def _issuer_key(server: McpServer) -> str:
    return f"issuer/{digest(f'{server.url} {server.client_id}')}"


def _for_operator(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"register an app at {error.issuer} with the redirect address {error.redirect_uri}, "
            "and give the server its client_id and client_secret"
        )
    return f"{error}. If the server takes a key instead, put that into its `headers`"
