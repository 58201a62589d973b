"""Holds a real model's reply at a point that a test chooses, so that nothing depends on the model's speed."""

import math
import re

import aiohttp
from aiohttp import web

from tests.sims.server import Server, eventually

VARYING = re.compile(rb"<this-chat.*?</this-chat>|<bot-note>.*?</bot-note>")
"""The names and the time in a prompt, with which the model could answer differently in each run."""


class OllamaRelay(Server):
    """Stands before Ollama, and passes on no more than the first `tokens` of each reply."""

    def __init__(self, ollama_url, tokens):
        super().__init__()
        self.ollama_url = ollama_url
        self.tokens = tokens
        self.app.router.add_route("*", "/{path:.*}", self._relay)

    def provider(self):
        return {"uri": self.url, "model": "smol", "context_window": 4096, "max_tokens": 200}

    def release(self):
        self.tokens = math.inf

    async def _relay(self, request):
        url = self.ollama_url + request.path_qs
        body = VARYING.sub(b"", await request.read())
        async with aiohttp.request(request.method, url, data=body) as answer:
            response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
            await response.prepare(request)
            passed = 0
            async for line in answer.content:
                await eventually(lambda passed=passed: passed < self.tokens, "the reply's release", 300)
                await response.write(line)
                passed += 1
        return response
