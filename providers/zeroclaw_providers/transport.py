"""The network under all five protocols: an httpx transport, which the SDKs accept, on aiohttp.

httpx's own pool costs several times the CPU for each chunk, and the aiohttp transports inside
the SDKs set a timer for each chunk, read error bodies without a bound and cannot be had
without importing an SDK. Here a reply's chunks come straight from aiohttp.
"""

import asyncio
import os
import ssl
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2

from zeroclaw_config.proxy import environments_proxy, route

from .diagnosis import http_error
from .errors import ProviderError
from .framing import check_size
from .pace import current_pace

CONNECT_SECS = 10
KEEP_ALIVE_SECS = 60
MAX_RESENDS = 4
RESEND_WITHIN_SECS = 5
"""A connection that lasts longer had not been closed, and the model may have worked on the request."""
DRAIN_SECS = 0.1
ERROR_BODY_SECS = 2
ERROR_BODY_BYTES = 64 << 10
MAX_BODY_BYTES = 256 << 20
MAX_CHUNK_BYTES = 32 << 10
"""A chunk is decoded in one go, so a burst is cut into several, and other tasks run between them."""


class ResponseBody(httpx2.AsyncByteStream):
    """A response's body, under one timer that notices silence."""

    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response
        self._loop = asyncio.get_running_loop()
        self._waiting_since: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._unread: deque[bytes] = deque()

    def limit_silence(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        silent = 0 if self._waiting_since is None else self._loop.time() - self._waiting_since
        if silent >= seconds:
            self._response.content.set_exception(silence(seconds))
        else:
            self._timer = self._loop.call_later(seconds - silent, self.limit_silence, seconds)

    async def read(self) -> bytes:
        """The next chunk, which is empty at the end."""
        if self._unread:
            await asyncio.sleep(0)
            return self._unread.popleft()
        received = await self._receive()
        for start in range(MAX_CHUNK_BYTES, len(received), MAX_CHUNK_BYTES):
            self._unread.append(received[start : start + MAX_CHUNK_BYTES])
        return received[:MAX_CHUNK_BYTES]

    async def _receive(self) -> bytes:
        self._waiting_since = self._loop.time()
        try:
            chunk = await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise ProviderError("retry", "the connection broke before the reply was complete") from error
        self._waiting_since = None
        if self._response.content.total_bytes > MAX_BODY_BYTES:
            raise ProviderError("fatal", f"the server sent more than {MAX_BODY_BYTES >> 20} MiB")
        return chunk

    async def read_paced(self, most_secs: float) -> bytes:
        """Like `read`, but the bytes may first collect for up to `most_secs`."""
        pace = current_pace.get()
        connection = self._response.connection
        if not (pace and connection and connection.transport):
            return await self.read()
        with pace.holding(connection.transport, most_secs):
            return await self.read()

    async def read_all(self, start: bytes = b"") -> bytes:
        whole = bytearray(start)
        while chunk := await self.read():
            whole += chunk
            check_size(len(whole))
        return bytes(whole)

    async def skim(self, seconds: float) -> bytes:
        """What little comes soon. A connection can be used again only if its body was read to the end."""
        start = b""
        with suppress(TimeoutError, ProviderError):
            async with asyncio.timeout(seconds):
                while len(start) < ERROR_BODY_BYTES and (chunk := await self.read()):
                    start += chunk
        return start[:ERROR_BODY_BYTES]

    async def aclose(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._response.release()  # closes the connection unless the body has ended


def silence(seconds: float) -> ProviderError:
    return ProviderError("retry", f"the model sent nothing for {seconds:g} s")


class Transport(httpx2.AsyncBaseTransport):
    """Raises `ProviderError` unless the status is 2xx, so nothing above it retries or follows a redirect."""

    def __init__(
        self, url: str, headers: Mapping[str, str], tls: ssl.SSLContext | None, proxy: str | None
    ) -> None:
        self.headers = {"content-type": "application/json", **headers}
        self._host = urlsplit(url).netloc
        self._proxy = proxy or environments_proxy(url)
        self._tls = tls
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            response = await self._send(request)
        except (aiohttp.ClientError, OSError) as error:
            raise self._explain(error) from error
        body = ResponseBody(response)
        if response.status < 300 and response.content_type != "text/html":
            return httpx2.Response(response.status, stream=body, extensions={"body": body})
        try:
            if response.status < 300:
                raise ProviderError("retry", f"{self._host} answered with a web page; check `uri`")
            raise http_error(response.status, response.headers, await body.skim(ERROR_BODY_SECS), time.time())
        finally:
            await body.aclose()

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _send(self, request: httpx2.Request, resends: int = MAX_RESENDS) -> aiohttp.ClientResponse:
        """A server may close a kept connection just as it is used again. llama.cpp does after each stream.

        That is no failure of the server, so the request goes out again at once, on another connection.
        """
        # An SDK adds the keys, accounts and headers that it finds in the environment, whoever the
        # request is for. So of its headers, only its name is sent.
        kept = {"user-agent": request.headers["user-agent"]}
        connection = SimpleNamespace(is_reused=False)
        session = self._connect()
        sent_at = time.monotonic()
        try:
            return await session.request(
                request.method,
                str(request.url),
                headers=kept | self.headers,
                data=request.content or None,
                allow_redirects=False,
                trace_request_ctx=connection,
            )
        except aiohttp.ClientConnectionError:
            was_stale = connection.is_reused and time.monotonic() - sent_at < RESEND_WITHIN_SECS
            if session.closed or not (was_stale and resends):
                raise
        return await self._send(request, resends - 1)

    def _connect(self) -> aiohttp.ClientSession:
        if self._session is None:  # it needs a running loop
            # Whoever makes the requests bounds their number: none should queue here.
            pool: dict[str, Any] = {
                "limit": 0,
                "keepalive_timeout": KEEP_ALIVE_SECS,
                "ssl": self._tls or True,
            }
            timeout = aiohttp.ClientTimeout(total=None, connect=CONNECT_SECS)
            tracing = aiohttp.TraceConfig()
            tracing.on_connection_reuseconn.append(_note_reuse)
            self._session = aiohttp.ClientSession(
                timeout=timeout,
                cookie_jar=aiohttp.DummyCookieJar(),
                trace_configs=[tracing],
                **route(self._proxy, **pool),
            )
        return self._session

    def _explain(self, error: Exception) -> ProviderError:
        """In our own words: aiohttp's quote the whole address, or the proxy's, and either may hold a key."""
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            advice = "for a private authority, set `tls_ca_cert_path`"
            return ProviderError("fatal", f"the certificate of {self._host} is not trusted; {advice}")
        if isinstance(error, aiohttp.ClientConnectorDNSError):
            reason = "its name was not found"
        elif isinstance(error, aiohttp.ClientSSLError):
            reason = "the TLS handshake failed"
        elif isinstance(error, TimeoutError):
            reason = f"no connection in {CONNECT_SECS} s"
        elif isinstance(error, OSError) and error.errno:
            reason = os.strerror(error.errno).lower()
        else:
            reason = "the connection ended without an answer"
        through = " through the proxy" if self._proxy else ""
        return ProviderError("retry", f"could not reach {self._host}{through}: {reason}")


async def _note_reuse(_session: aiohttp.ClientSession, trace: SimpleNamespace, _params: object) -> None:
    trace.trace_request_ctx.is_reused = True
