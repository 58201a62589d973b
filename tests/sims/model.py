"""A scripted model that speaks all five protocols, and refuses what their real servers refuse."""

import asyncio
import json
import re
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from . import model_rules, model_wire
from .model_wire import SIGNATURE, Answer
from .server import Server, eventually

__all__ = ["API_KEY", "PROTOCOLS", "SIGNATURE", "Answer", "ModelSim", "Seen"]

API_KEY = "sk-simulated-model-key-42"
PROTOCOLS = ("chat", "anthropic", "responses", "gemini", "ollama")


def without_notes(text):
    """A message's text, less the bot's own notes on it, such as its date."""
    return re.sub(r"(?s)<bot-note>.*?</bot-note>\n?", "", text) if isinstance(text, str) else text


@dataclass
class Seen:
    """One request for a reply."""

    body: dict
    text: str
    headers: Mapping
    at: float
    """By `time.monotonic`."""
    dropped: bool = False
    """The client hung up before the ending."""
    path: str = ""
    port: int = 0
    """The client's, which tells connections apart."""
    refusal: str = ""
    """Why the request was invalid, if it was."""


class ModelSim(Server):
    def __init__(self):
        super().__init__()
        self.requests = []
        self.respond = lambda seen: Answer("ok")
        self.on_word = None
        self.models = ["sim"]
        self.capabilities = ["completion", "tools", "thinking", "vision"]
        self._queued = deque()
        self.app.add_routes(
            [
                web.post("/{base:.*}chat/completions", partial(self._reply, "chat")),
                web.post("/v1/messages", partial(self._reply, "anthropic")),
                web.post("/{base:.*}responses", partial(self._reply, "responses")),
                web.post("/v1beta/models/{model_and_method}", partial(self._reply, "gemini")),
                web.post("/api/chat", partial(self._reply, "ollama")),
                web.post("/api/show", self._show),
                *(web.get(path, self._list) for path in ("/v1/models", "/v1beta/models", "/api/tags")),
            ]
        )

    def will(self, *answers):
        """Queue answers, one for each request. After them, `respond` decides."""
        self._queued.extend(answers)

    def provider(self, protocol="chat"):
        """The family and the table of a config entry that points here."""
        family, table = {
            "chat": ("custom", {"uri": f"{self.url}/v1"}),
            "anthropic": ("anthropic", {"uri": self.url}),
            "responses": ("openai", {"uri": f"{self.url}/v1", "wire_api": "responses"}),
            "gemini": ("gemini", {"uri": f"{self.url}/v1beta"}),
            "ollama": ("ollama", {"uri": self.url}),
        }[protocol]
        return family, table | {"model": "sim", "api_key": API_KEY}

    async def _show(self, request):
        return web.json_response({"capabilities": self.capabilities})

    async def _list(self, request):
        prefix = "models/" if "v1beta" in request.path else ""
        models = [{"id": name, "name": prefix + name} for name in self.models]
        return web.json_response({"data" if request.path == "/v1/models" else "models": models})

    async def _reply(self, protocol, request):
        port = request.transport.get_extra_info("peername")[1] if request.transport else 0
        text = await request.text()
        seen = Seen(
            json.loads(text), text, request.headers, time.monotonic(), path=request.path_qs, port=port
        )
        self.requests.append(seen)
        answer = self._choose(protocol, seen)
        if answer.status != 200:
            return _failure(protocol, answer)
        spelling = getattr(model_wire, protocol)(answer, len(self.requests))
        try:
            if answer.raw is not None or seen.body.get("stream", ":stream" in request.path):
                return await self._stream(request, protocol, answer, spelling)
            await _wait(request, answer.gate or (answer.ending == "silent" and asyncio.Event()))
            whole = json.dumps(spelling.whole)
            return web.json_response(text=whole[: len(whole) // 2] if answer.ending == "cut" else whole)
        except ConnectionError:
            seen.dropped = answer.ending != "held"
            return web.Response()

    def _choose(self, protocol, seen):
        try:
            getattr(model_rules, protocol)(seen.body)
            for key, capability in (
                (("tools", "tools"), ("think", "thinking")) if protocol == "ollama" else ()
            ):
                able = capability in self.capabilities or not seen.body.get(key)
                model_rules.require(able, f"sim does not support {capability}")
        except model_rules.Refusal as refusal:
            seen.refusal = str(refusal)
            return Answer(status=400, error=seen.refusal)
        return self._queued.popleft() if self._queued else self.respond(seen)

    async def _stream(self, request, protocol, answer, spelling):
        kind = "application/x-ndjson" if protocol == "ollama" else "text/event-stream"
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(request)
        frames = [(frame.encode(), word) for frame, word in spelling.frames]
        due = time.monotonic()
        for frame, word in frames if answer.raw is None else [(chunk, "") for chunk in answer.raw]:
            if answer.words_per_sec:
                await asyncio.sleep(due - time.monotonic())
                due += 1 / answer.words_per_sec
            await response.write(frame)
            if word.strip() and self.on_word:
                self.on_word(word.strip())
            if may_go_on := answer.pauses.get(word.strip()):
                await eventually(may_go_on, f"the end of the pause after {word!r}")
        await _wait(request, answer.gate)
        if answer.ending not in ("cut", "silent") and answer.raw is None:
            await response.write((spelling.error if answer.error else spelling.ending).encode())
        if answer.ending in ("held", "silent"):
            await _wait(request, asyncio.Event())
        return response


async def _wait(request, event):
    """Until `event` is set, if there is one. Raises ConnectionError if the client hangs up first."""
    while event and not event.is_set():
        if request.transport is None or request.transport.is_closing():
            raise ConnectionResetError
        try:
            async with asyncio.timeout(0.02):
                await event.wait()
        except TimeoutError:
            continue


def _failure(protocol, answer):
    message = answer.error or "the simulated model failed"
    error = message if protocol == "ollama" else {"message": message, "code": answer.status}
    headers = {} if answer.retry_after is None else {"Retry-After": str(answer.retry_after)}
    return web.json_response({"error": error}, status=answer.status, headers=headers)
