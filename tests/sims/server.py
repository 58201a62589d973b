"""What every simulator is: an aiohttp application on a free loopback port."""

import asyncio
import contextlib
import socket
import time

from aiohttp import web


class Server:
    """Use with `async with`. Subclasses add routes to `app`; `url` is set once it listens."""

    def __init__(self):
        self.app = web.Application(client_max_size=64 << 20)
        self.app.on_response_prepare.append(self._count)
        self.url = ""
        self.answers_begun = 0

    async def _count(self, *_):
        self.answers_begun += 1

    async def __aenter__(self):
        self._runner = web.AppRunner(
            self.app, access_log=None, shutdown_timeout=0.01, handler_cancellation=False
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()


@contextlib.contextmanager
def reserved_port():
    """A port that the system hands to nobody else, though a server that asks for it may listen there."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("", 0))
        yield held.getsockname()[1]


def drop_connection(request):
    """End a request without an answer, as a failing network does."""
    if request.transport:
        request.transport.abort()
    return web.Response()


async def eventually(condition, what="the condition", patience=30):
    """Wait for `condition()` to give something true, and return it."""
    give_up = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        await asyncio.sleep(0.01)
    return result
