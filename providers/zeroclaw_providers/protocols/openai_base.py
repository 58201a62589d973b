"""What OpenAI's two protocols share."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import httpx2

from zeroclaw_config.schema.providers import ProviderConfig

from ..caching import is_cached, system_parts
from ..decoder import Json
from ..endpoint import GPT_5_6_OR_LATER, Endpoint
from ..messages import Image, Request
from ..remote import TEMPERATURE, RemoteProvider
from .levels import accepted_level, level_refusals

if TYPE_CHECKING:
    from .openai_sdk import OpenAISender

_LEVEL = r"""['"`](none|minimal|low|medium|high|xhigh|max)['"`]"""
SDK_FAMILIES = ("openai", "azure")
"""OpenAI's SDK is made for these. Servers that only imitate its protocols are spared the import."""
BREAKPOINTS = "cache breakpoints"
REFUSALS = {
    **TEMPERATURE,
    "prompt_cache_key": r"prompt_cache_key",
    "prompt_cache_options": r"prompt_cache_options",
    BREAKPOINTS: r"""prompt_cache_breakpoint|['"`]developer['"`]""",
    "effort": (
        r"(unrecognized|unknown|unsupported) (request )?(argument|parameter|field)\W+reasoning"
        r"|reasoning[._]effort\W+extra inputs|does not support thinking"
    ),
    # "Unsupported value: 'none' is not supported with the 'gpt-6.1-sol' model."
    **level_refusals(rf"reasoning[._ ]?effort|{_LEVEL}.*(support|valid)|(support|valid).*{_LEVEL}"),
}


def effort(request: Request, refused: Collection[str]) -> str | None:
    if request.thinking is None or "effort" in refused:
        return None
    return accepted_level("none" if request.thinking == "off" else request.thinking, refused)


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


class OpenAIProvider(RemoteProvider):
    """A provider that speaks one of OpenAI's protocols."""

    def __init__(self, endpoint: Endpoint, config: ProviderConfig) -> None:
        super().__init__(endpoint, config)
        self._sdk: OpenAISender | None = None
        if endpoint.family in SDK_FAMILIES:
            from . import openai_sdk

            self._sdk = openai_sdk.OpenAISender(endpoint.base, self.http)

    def is_recent_gpt(self, request: Request) -> bool:
        """At Azure, either the model or its deployment may have the telling name."""
        return bool(GPT_5_6_OR_LATER.search(f"{request.model or self.endpoint.model} {self.model(request)}"))

    def marked_system(self, request: Request, refused: Collection[str], kind: str) -> list[Json]:
        """The system prompt as parts of this kind, each with a breakpoint. Empty where those are of no use.

        The server puts one more after the newest message.
        """
        is_wanted = is_cached(request, self.config.cache_ttl) and BREAKPOINTS not in refused
        parts = system_parts(request) if is_wanted and self.is_recent_gpt(request) else []
        return [
            {"type": kind, "text": part, "prompt_cache_breakpoint": {"mode": "explicit"}} for part in parts
        ]

    def cache_options(self, request: Request) -> Json | None:
        """With only explicit breakpoints, and none of those, nothing is written."""
        is_unwanted = self.is_recent_gpt(request) and not is_cached(request, self.config.cache_ttl)
        return {"mode": "explicit"} if is_unwanted else None

    async def post(self, url: str, content: bytes) -> httpx2.Response:
        if self._sdk:
            return await self._sdk.post(url, content)
        return await super().post(url, content)
