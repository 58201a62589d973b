"""Calls that read a workspace, each within its method's limit."""

from collections.abc import AsyncIterator, Callable, Container
from typing import Any

from zeroclaw_config.schema.channels import RateLimit

from ..chats import ask
from ..errors import Fatal, RateLimited
from ..ratelimit.budget import Budget
from ..ratelimit.rules import Rank
from .api import Api, Json
from .limits import Pace

MAX_PAGES = 100
MAX_TURN_SECS = 10.0
"""The longest wait for a call's turn."""
_BURST = 15
_PER_MINUTE = {
    "conversations.info": 50,
    "conversations.list": 20,
    "conversations.members": 100,
    "usergroups.users.list": 20,
    "users.conversations": 50,
    "users.list": 20,
}


class Lookups:
    """Slack's reading methods. One that was told to wait long raises `RateLimited` until then."""

    def __init__(self, api: Api, budget: Budget, shared: dict[str, Pace]) -> None:
        """`shared` has the paces of the methods that a reply needs too."""
        self._api = api
        self._budget = budget
        own = {method: Pace(_rate(calls)) for method, calls in _PER_MINUTE.items()}
        self._paces = own | shared

    async def call(
        self, method: str, expect: Container[str] = (), rank: Rank = Rank.URGENT, **args: Any
    ) -> Json:
        return await ask(self._budget, lambda: self.attempt(method, expect, rank, MAX_TURN_SECS, **args))

    async def attempt(
        self, method: str, expect: Container[str], rank: Rank, max_wait_secs: float, **args: Any
    ) -> Json:
        pace = self._paces[method]
        if (delay := pace.delay(rank)) > max_wait_secs:
            raise RateLimited(delay)
        await pace.take(rank)
        try:
            return await self._api.call(method, None, expect, **args)
        except RateLimited as wait:
            pace.pause(wait.seconds)
            raise

    async def pages(
        self, method: str, expect: Container[str] = (), rank: Rank = Rank.URGENT, **args: Any
    ) -> AsyncIterator[Json]:
        cursor = None
        for _ in range(MAX_PAGES):
            answer = await self.call(method, expect, rank, cursor=cursor, **args)
            yield answer
            if not (cursor := next_cursor(answer)):
                return
        raise Fatal(
            f"Slack's answer to {method} has over {MAX_PAGES} pages, which is more than the bot reads"
        )

    async def whole_list(self, method: str, key: str, expect: Container[str] = (), **args: Any) -> list[Any]:
        return [item async for page in self.pages(method, expect, **args) for item in page.get(key) or ()]


def next_cursor(answer: Json) -> str | None:
    return (answer.get("response_metadata") or {}).get("next_cursor")


def _rate(per_minute: int) -> Callable[[], RateLimit]:
    rate = RateLimit(calls=per_minute, seconds=60, burst=_BURST)
    return lambda: rate
