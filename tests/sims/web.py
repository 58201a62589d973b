"""People at a web bot. The platform is the daemon's own, so this is only a client."""

import asyncio
import contextlib
import json
import re
import time
import uuid

import aiohttp

from .platform import ALICE, Call, PlatformSim, Shown
from .server import eventually

TOKENS = {name: f"{name}-0123456789abcdef" for name in ("ada", "bob")}


def add_web_bot(stage):
    stage.config["channels"]["web"] = {"main": {"tokens": dict(TOKENS), "draft_update_interval_ms": 20}}


async def address(stage):
    return await eventually(lambda: stage.daemon.gateway.url, "the gateway")


@contextlib.asynccontextmanager
async def client(stage, token=TOKENS["ada"]):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    async with aiohttp.ClientSession(await address(stage), headers=headers) as http:
        yield http


async def call(stage, route, token=TOKENS["ada"], **how):
    """The answer's status and its JSON."""
    async with client(stage, token) as http, http.request(*route.split(), **how) as response:
        return response.status, await response.json()


async def say(stage, session, id, text, token=TOKENS["ada"], files=()):
    """As the page does."""
    form = aiohttp.FormData({"id": id, "text": text})
    for name, content in files:
        form.add_field("file", content, filename=name)
    return await call(stage, f"POST /chat/sessions/{session}", token, data=form)


async def screen(stage, session, token=TOKENS["ada"]):
    return (await call(stage, f"GET /chat/sessions/{session}", token))[1]["shown"]


async def until(socket, kind):
    """The frames up to the next of this kind."""
    frames = [await socket.receive_json(timeout=30)]
    while frames[-1]["type"] != kind:
        frames.append(await socket.receive_json(timeout=30))
    return frames


class WebSim(PlatformSim):
    """Open chat pages, which make the requests that `chat.js` makes. A chat is a person's one session."""

    platform = "web"

    def __init__(self, **options):
        super().__init__(**options)
        self._tokens, self._pages = {}, {}
        self._open = contextlib.AsyncExitStack()

    async def __aexit__(self, *_):
        await self._open.aclose()
        await super().__aexit__()

    def table(self):
        return {"tokens": self._tokens}

    def user_id(self, user):
        self._tokens[f"user{user}"] = f"{user}-0123456789abcdef"
        return f"user{user}"

    def dm(self, user=ALICE):
        return self.user_id(user)

    def limits(self, op, chat):
        return {}

    async def connect(self, gateway):
        """Open a page for everybody who has been named so far."""
        for chat, token in self._tokens.items():
            headers = {"Authorization": f"Bearer {token}", "X-Time-Zone": "UTC"}
            page = aiohttp.ClientSession(
                gateway, headers=headers, raise_for_status=True, read_bufsize=1 << 20
            )
            self._pages[chat] = await self._open.enter_async_context(page)
            events = await page.get("/chat/events", timeout=aiohttp.ClientTimeout())
            self._open.callback(asyncio.create_task(self._follow(chat, events)).cancel)
        self.connected.set()

    async def say(self, chat, text, **_):
        form = aiohttp.FormData({"id": uuid.uuid4().hex, "text": text}, default_to_multipart=True)
        async with self._pages[chat].post(f"/chat/sessions/{chat}", data=form) as response:
            await response.read()
        async with self._pages[chat].get("/api/sessions") as response:
            await response.read()

    async def _follow(self, chat, events):
        async for line in events.content:
            frame = json.loads(line.strip() or "{}")
            if frame.get("kind") == "bot" or frame.get("type") == "removed":
                asyncio.get_running_loop().call_later(self.latency, self._draw, chat, frame)

    def _draw(self, chat, frame):
        text = re.sub(r"<[^>]*>", " ", frame.get("html", ""))

        def draw():
            if frame["type"] == "removed":
                self.take_off_screen(chat, frame["id"])
            elif any(message.id == frame["id"] for message in self.chats[chat]):
                self.message(chat, frame["id"]).text = text
            else:
                self.chats[chat].append(Shown(frame["id"], text))

        self._logged(Call(time.monotonic(), "edit", chat, text), draw)
