"""Gets replies onto the screen, and keeps the store's account of them until they are there."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from zeroclaw_channels import Channel, Ledger, Notice, Place, Reply, Writer

from .. import metrics
from ..store.inbox import Inbox, Item
from ..tasks import Tasks


def new_ledger(place: Place) -> Ledger:
    return Ledger(uuid.uuid4().hex[:16], place)


class Outbox:
    def __init__(self, channel: Channel[Any], inbox: Inbox, tasks: Tasks) -> None:
        self.channel = channel
        """Replaced when the bot reconnects with new settings."""
        self.inbox, self.tasks = inbox, tasks

    async def say(self, place: Place, text: str, handles: Sequence[Item] = ()) -> None:
        await self.deliver(new_ledger(place), Reply((Notice(text),), finished=True), handles)

    async def deliver(
        self, ledger: Ledger, final: Reply, handles: Sequence[Item] = (), resumed: bool = False
    ) -> None:
        """Owe a finished reply, which settles the messages in `handles`, and show it."""
        await self.inbox.finish(self.channel.name, ledger, final, handles)
        await Delivery(self, ledger, resumed=resumed).close(final)


class Delivery:
    """One reply on its way. Its ledger must be in the store already."""

    def __init__(
        self,
        outbox: Outbox,
        ledger: Ledger,
        *,
        resumed: bool = False,
        asker: str | None = None,
        observe: Callable[[float], None] | None = None,
    ) -> None:
        self._outbox, self._ledger, self._asker, self._observe = outbox, ledger, asker, observe
        self._reply = Reply()
        self._open(resumed)
        self.writing: asyncio.Task[bool] = outbox.tasks.spawn(self._write())

    @property
    def message_ids(self) -> list[str]:
        return self._writer.message_ids

    def show(self, reply: Reply) -> None:
        self._reply = reply
        self._writer.show(reply)

    async def close(self, final: Reply) -> None:
        """Returns when `final` is on screen, or never can be."""
        self.show(final)
        await asyncio.wait([self.writing])
        if self.writing.exception() or not self.writing.result():
            metrics.UNDELIVERED.labels(self._channel.name).inc()
        await self._outbox.inbox.delivered(self._ledger)

    def _open(self, resumed: bool) -> None:
        self._channel = self._outbox.channel
        self._writer = Writer(
            self._channel,
            self._ledger,
            record=self._record,
            resumed=resumed,
            asker=self._asker,
            observe=self._observe,
        )

    async def _write(self) -> bool:
        while not await self._writer.run():
            if self._channel is self._outbox.channel:
                return False
            self._open(resumed=True)  # the old token may be what failed
            self._writer.show(self._reply)
        return True

    async def _record(self, ledger: Ledger) -> None:
        self._ledger = ledger
        await self._outbox.inbox.record(ledger)
