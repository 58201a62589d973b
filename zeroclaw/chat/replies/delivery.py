"""Gets replies and files onto the screen, and keeps them in the store until they are there."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from zeroclaw_channels import Button, Channel, ChannelError, Ledger, Notice, Place, Reply, Writer
from zeroclaw_channels.errors import Fatal, Unavailable, Uncertain
from zeroclaw_channels.helpers import Tasks
from zeroclaw_channels.reply import ReplyBuilder

from ...core import metrics
from ...core.abort import first_of
from ...store.inbox import InboxMessage
from ...store.replies import Replies, Upload
from ...tools.contract import ToolError
from .uploads import Sending, Uploads, describe

log = logging.getLogger(__name__)

MAX_HELD = 10_000
"""Any more are delivered at the next start."""
OUTAGE_PAUSE_SECS = 5
REPORT_SECS = 30
"""How long it may take to tell a reader that something could not be delivered."""
UPLOAD_PATIENCE_SECS = 45
"""How long a tool waits for its file to arrive. The upload then goes on without it."""
CRASHED = "⚠️ Something went wrong in the bot. Its log has the details."


def new_ledger(place: Place, reply_to: str | None = None) -> Ledger:
    """`reply_to` is the id of the question that the reply's first message refers to."""
    return Ledger(uuid.uuid4().hex[:16], place, reply_to=reply_to)


def notice_reply(text: str, buttons: tuple[Button, ...] = ()) -> Reply:
    """A finished reply in the bot's own words."""
    return Reply((Notice(text),), finished=True, buttons=buttons)


class Outbox:
    """All that one bot sends. It outlasts the bot's connections, so it knows which channel is in use."""

    def __init__(
        self,
        channel: Channel[Any],
        replies: Replies,
        tasks: Tasks,
        on_redelivered: Callable[[Ledger, bool], Awaitable[None]],
        on_rejected: Callable[[Fatal], object],
    ) -> None:
        """`on_redelivered` is told whether each reply that a restart or a new token finishes arrived."""
        self.channel = channel
        self.replies = replies
        self.tasks = tasks
        self.uploads = Uploads(replies, tasks)
        self.on_rejected = on_rejected
        """Told when a failed write turns out to mean that the token is no longer accepted."""
        self._on_redelivered = on_redelivered
        self._held: list[tuple[Ledger, Reply]] = []
        self._redelivering: set[Delivery] = set()

    def switch_to(self, channel: Channel[Any]) -> None:
        """The bot has reconnected with new settings. Live replies stay on the old channel while it works."""
        self.channel = channel
        for ledger, final in self._held:
            self.tasks.spawn(self.redeliver(ledger, final))
        self._held.clear()

    def hold(self, ledger: Ledger, final: Reply) -> None:
        """Keep a finished reply until there is a new token. It stays in the store meanwhile."""
        if len(self._held) < MAX_HELD:
            self._held.append((ledger, final))

    async def keep(self, ledger: Ledger, final: Reply) -> None:
        """Store what a restart is to show in the ledger's messages."""
        await self.replies.finish(self.channel.name, ledger, final)

    async def answer(self, message: InboxMessage, text: str, buttons: tuple[Button, ...] = ()) -> None:
        """Answer a request in the bot's own words. The answer is stored before it is shown."""
        ledger = new_ledger(message.request.place)
        final = notice_reply(text, buttons)
        await self.replies.finish(self.channel.name, ledger, final, [message])
        await Delivery(self, ledger).close(final)

    async def tell(self, user_id: str, text: str, buttons: tuple[Button, ...] = ()) -> Ledger | None:
        """Post the bot's own words in somebody's private chat. Returns where they are, if they arrived."""
        with contextlib.suppress(ChannelError):
            if shown := await self._say(new_ledger(await self.channel.private_place(user_id)), text, buttons):
                return shown
        log.warning(
            "%s: a message did not reach %s, who may have to write to the bot first",
            self.channel.name,
            user_id,
        )
        return None

    async def retell(self, told: Ledger, text: str, buttons: tuple[Button, ...]) -> Ledger | None:
        """Like `tell`, in the messages that hold earlier words."""
        return await self._say(told.handed_to(new_ledger(told.place).id), text, buttons)

    async def _say(self, ledger: Ledger, text: str, buttons: tuple[Button, ...]) -> Ledger | None:
        final = notice_reply(text, buttons)
        await self.keep(ledger, final)
        delivery = Delivery(self, ledger)
        return delivery.ledger if await delivery.close(final) else None

    async def redeliver(self, ledger: Ledger, final: Reply | Upload) -> None:
        """Show a stored reply, part of which may be on screen already, or send a stored file."""
        if isinstance(final, Upload):
            sending = self.uploads.start(self.channel, ledger, final, asked_in=ledger.place)
            await self._report_upload(ledger.place, final, sending)
            return
        delivery = Delivery(self, ledger, resumed=True)
        self._redelivering.add(delivery)
        try:
            arrived = await delivery.close(final)
        finally:
            self._redelivering.discard(delivery)
        await self._on_redelivered(delivery.ledger, arrived)

    @property
    def redeliveries(self) -> list["Delivery"]:
        return list(self._redelivering)

    def cut_off_redeliveries(self, place: Place) -> bool:
        """Cut off the replies in `place` whose turns ended before a restart. False if there is none."""
        cut = [delivery.cut_off() for delivery in self._redelivering if delivery.ledger.place == place]
        return self.uploads.cancel(place) or any(cut)

    async def send_file(self, place: Place, path: Path, asked_in: Place) -> None:
        """Raises `ToolError` unless the file is known to have arrived. A stop in `asked_in` gives it up."""
        try:
            file = await describe(path)
        except Fatal as error:
            raise ToolError(f"The file was not sent: {error}") from error
        sending = self.uploads.start(self.channel, new_ledger(place), file, asked_in)
        try:
            await asyncio.wait([sending], timeout=UPLOAD_PATIENCE_SECS)
        finally:
            if not sending.done() and not sending.cancelling():
                self.tasks.spawn(self._report_upload(place, file, sending))
        if not sending.done():
            raise ToolError("The file has not arrived yet. It is still being sent, so do not send it again.")
        if sending.cancelled():
            raise ToolError("The file was not sent: the user stopped the reply.")
        if isinstance(failure := sending.result(), Uncertain):
            raise ToolError("The file may have arrived or not. Ask before sending it again.")
        if failure:
            raise ToolError(f"The chat did not take the file: {failure}")

    async def _report_upload(self, place: Place, file: Upload, sending: Sending) -> None:
        """Tell the reader if an upload that no tool waits for fails."""
        await asyncio.wait([sending])
        if not sending.cancelled() and (failure := sending.result()):
            await self.report(place, f"⚠️ The file {Path(file.path).name} may not have arrived: {failure}")

    async def report(self, place: Place, text: str, asker: str | None = None) -> None:
        """Say that something was not delivered. If a group takes no message, tell `asker` privately."""
        channel = self.channel
        with contextlib.suppress(TimeoutError, ChannelError):
            async with asyncio.timeout(REPORT_SECS):
                if not await _post(channel, place, text) and place.group and asker:
                    await _post(channel, await channel.private_place(asker), text)


async def _post(channel: Channel[Any], place: Place, text: str) -> bool:
    writer = Writer(channel, new_ledger(place))
    writer.show(notice_reply(text))
    return await writer.run()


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
        stop_button: Button | None = None,
        release_text: Callable[[], bool] | None = None,
        on_refused: Callable[[], object] = lambda: None,
        in_background: bool = False,
    ) -> None:
        """`on_refused` is told if the chat takes no more of the reply. The rest is for the `Writer`."""
        self._release_text = release_text
        self._in_background = in_background
        self._outbox = outbox
        self._asker = asker
        self._observe = observe
        self._on_refused = on_refused
        self._stop_button = stop_button
        self._reply: Reply | ReplyBuilder = Reply()
        self._token_rejected = False
        self._first_write: asyncio.Future[None] = asyncio.Future()
        self.is_settled = False
        """After `deliver`, false if the reply must stay in the store for a restart or a new token."""
        self._open(ledger, resumed)
        self.writing: asyncio.Task[bool] = outbox.tasks.spawn(self._write())

    @property
    def ledger(self) -> Ledger:
        """The messages that the reply occupies now."""
        return self._writer.ledger

    @property
    def message_ids(self) -> list[str]:
        return self._writer.message_ids

    @property
    def failure(self) -> str:
        """Why the reply has not arrived, once `deliver` has said that it has not."""
        return str(self._writer.failure or "the platform refused a part of it, or the bot stopped")

    def show(self, reply: Reply | ReplyBuilder) -> None:
        self._reply = reply
        self._writer.show(reply)

    async def until_begun(self, seconds: float) -> None:
        """Wait at most so long for the first of it to be on screen."""
        if not self._first_write.done():
            await first_of(self._first_write, self.writing, seconds=seconds)

    def cut_off(self) -> bool:
        """Send no further page or file, not even after a restart. Returns whether any was still to come."""
        had_uploads = self._outbox.uploads.cancel(self.ledger.place)
        if self.writing.done() or not self._writer.cut_off():
            return had_uploads
        self._outbox.tasks.spawn(self._writer.save())
        return True

    async def close(self, final: Reply) -> bool:
        """Deliver `final`, and take it out of the store. Returns whether it arrived."""
        arrived = await self.deliver(final)
        if self.is_settled:
            await self._outbox.replies.delivered(self.ledger)
        return arrived

    async def deliver(self, final: Reply) -> bool:
        """Returns whether `final` arrived. If it never can, the reader is told."""
        self.show(final)
        await asyncio.wait([self.writing])
        outbox = self._outbox
        ledger = self.ledger
        if self.writing.cancelled() or self.writing.exception():
            return False  # still in the store, for the next start
        if self._token_rejected and self._channel is outbox.channel:
            outbox.hold(ledger, final)
            return False
        if self._token_rejected:
            return await Delivery(outbox, ledger, resumed=True).close(final)
        if failure := self._writer.failure:
            what = "The rest of the reply" if self.message_ids else "A reply"
            await outbox.report(ledger.place, f"⚠️ {what} could not be delivered: {failure}", self._asker)
        if not self.writing.result():
            metrics.UNDELIVERED.labels(outbox.channel.name).inc()
        self.is_settled = True
        return self.writing.result()

    def _open(self, ledger: Ledger, resumed: bool) -> None:
        self._channel = self._outbox.channel
        self._writer = Writer(
            self._channel,
            ledger,
            record=self._outbox.replies.record,
            resumed=resumed,
            asker=self._asker,
            observe=self._note_write,
            stop_button=self._stop_button,
            release_text=self._release_text,
            in_background=self._in_background,
        )

    def _note_write(self, waited: float) -> None:
        if not self._first_write.done():
            self._first_write.set_result(None)
        if self._observe:
            self._observe(waited)

    async def _write(self) -> bool:
        while not await self._writer.run():
            if self._writer.failure is None:
                return False  # a part was blocked, and the reply says so itself
            if self._channel is self._outbox.channel and not await self._worth_another_try():
                if not self._token_rejected:
                    self._on_refused()
                return False
            await self._writer.save()
            self._open(self.ledger, resumed=True)
            self._writer.show(self._reply)
        return True

    async def _worth_another_try(self) -> bool:
        """The writer gave up. A login tells whether the cause is this chat, the token or an outage."""
        try:
            await self._channel.login()
        except Fatal as error:
            self._token_rejected = True
            if self._channel is self._outbox.channel:
                self._outbox.on_rejected(error)
        except Unavailable:
            await asyncio.sleep(OUTAGE_PAUSE_SECS)
            return True
        except ChannelError:
            pass
        return False
