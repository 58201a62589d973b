"""Typing indicators and reactions: made with spare capacity, and never worth a retry."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from .channel import Channel, Mark
from .inbound import Place
from .limits import Op, Rank
from .outcomes import ChannelError, Wait

log = logging.getLogger(__name__)

PATIENCE_SECS = 30.0
SETTLE_SECS = 0.25
"""How long a message waits for an indicator in flight, which would otherwise land after it and stay."""


async def react(channel: Channel[Any], place: Place, message_id: str, mark: Mark) -> bool:
    """Returns whether the mark was made."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_SECS):
            await channel.budget.request(Op.REACT, place, Rank.SPARE).granted
        return await _try(channel, Op.REACT, place, lambda: channel.react(place, message_id, mark))
    return False


class Typing:
    """The indicator of one reply."""

    def __init__(self, channel: Channel[Any], place: Place, left_on: bool) -> None:
        self._channel, self._place, self._shown = channel, place, left_on
        self._renewing: asyncio.Task[None] | None = None
        self._call: asyncio.Task[bool] | None = None

    def start(self) -> None:
        self._renewing = self._renewing or asyncio.create_task(self._renew())

    async def pause(self) -> None:
        """Stop renewing. The message that follows clears the indicator, on most platforms."""
        if self._renewing:
            self._renewing.cancel()
            self._renewing = None
        if self._call and not self._call.done():
            await asyncio.wait([self._call], timeout=SETTLE_SECS)

    async def end(self) -> None:
        await self.pause()
        if self._call:
            self._call.cancel()
        task = asyncio.current_task()
        if self._shown and not (task and task.cancelling()):
            await _try(self._channel, Op.TYPING, self._place, lambda: self._channel.stop_typing(self._place))

    async def _renew(self) -> None:
        channel, place = self._channel, self._place
        while True:
            await channel.budget.request(Op.TYPING, place, Rank.SPARE).granted
            self._shown = True
            self._call = asyncio.create_task(
                _try(channel, Op.TYPING, place, lambda: channel.start_typing(place))
            )
            await asyncio.shield(self._call)
            await asyncio.sleep(channel.TYPING_SECS)


async def _try(channel: Channel[Any], op: Op, place: Place, call: Callable[[], Awaitable[None]]) -> bool:
    try:
        await call()
    except Wait as wait:
        channel.budget.refused(op, place, wait)
    except ChannelError as error:
        log.debug("%s: %s failed: %s", channel.name, op.name, error)
    else:
        return True
    return False
