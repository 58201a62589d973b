"""OpenAI's SDK, which sends the requests to OpenAI's own services. Importing it takes most of a second."""

import anyio
import httpx2
import openai

anyio.get_available_backends()  # imports now what the SDK would import during its first request


class OpenAISender:
    def __init__(self, base_url: str, http: httpx2.AsyncClient) -> None:
        # The SDK insists on a key. The transport sends the real one, or none.
        self._sdk = openai.AsyncOpenAI(
            api_key="unused", base_url=base_url, http_client=http, max_retries=0, timeout=None
        )

    async def post(self, url: str, content: bytes) -> httpx2.Response:
        return await self._sdk.post(url, cast_to=httpx2.Response, content=content, stream=True)
