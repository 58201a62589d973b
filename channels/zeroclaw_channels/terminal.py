"""The terminal as a channel. Printed text cannot be taken back, so a changed line is printed again."""

import asyncio
import itertools
import operator
import re
import threading
import uuid
from pathlib import Path
from typing import TextIO

from zeroclaw_config.schema.channels import ChannelConfig

from .channel import Channel
from .inbound import Attachment, Inbound, Listener, Place, Press, Sender
from .markdown.dialect import Dialect, Page, PlainDialect
from .outcomes import Fatal

OPERATOR = Sender("operator", "you")
PAGE_CHARS = 20_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _TerminalDialect(PlainDialect):
    append_only = True


class TerminalChannel(Channel[ChannelConfig]):
    def __init__(
        self, name: str, settings: ChannelConfig, place: Place, keyboard: TextIO, screen: TextIO
    ) -> None:
        super().__init__(name, settings)
        self.place, self._keyboard, self._screen = place, keyboard, screen
        self._ids = itertools.count()
        self._printed: dict[str, str] = {}  # this turn's messages
        self._cursor_in: str | None = None  # the message whose line is unfinished
        self._line: asyncio.Future[str] | None = None
        self._listener: Listener | None = None
        self._question: asyncio.Task[None] | None = None

    async def login(self) -> str:
        return uuid.uuid4().hex  # a new reader each time, who is owed nothing from the last

    async def listen(self, listener: Listener) -> None:
        self._listener = listener

    async def say(self, text: str) -> None:
        """Deliver `text` as the operator's message."""
        self._printed.clear()
        if self._listener:
            await self._listener.receive([Inbound(uuid.uuid4().hex, self.place, OPERATOR, text)])

    async def read_line(self, prompt: str) -> str:
        """The next line typed, or nothing at the end of input. Safe to cancel."""
        self.end_line()
        if self._keyboard.isatty():
            print(prompt, end="", file=self._screen, flush=True)
        if self._line is None:
            loop = asyncio.get_running_loop()
            line = self._line = loop.create_future()
            # A thread of its own, because the loop's executor would keep the process from exiting.
            threading.Thread(
                target=lambda: loop.call_soon_threadsafe(line.set_result, self._keyboard.readline()),
                daemon=True,
            ).start()
        text, self._line = await asyncio.shield(self._line), None
        return text

    def end_line(self) -> None:
        if self._cursor_in is not None:
            self._cursor_in = None
            print(file=self._screen, flush=True)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        raise Fatal("the terminal has no attachments")

    async def aclose(self) -> None:
        self.end_line()

    def dialect(self, place: Place) -> Dialect:
        return _TerminalDialect(PAGE_CHARS)

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        message_id = str(next(self._ids))
        self._print(message_id, page.text)
        if page.buttons:
            self._question = asyncio.create_task(self._ask(message_id, page))
        return message_id

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        if self._question and self._printed.get(message_id) is None:
            self._question.cancel()
            self._print(message_id, page.text.partition("\n")[0])
        else:
            self._print(message_id, page.text)

    async def delete(self, place: Place, message_id: str) -> None:
        self._printed.pop(message_id, None)

    async def send_file(self, place: Place, path: Path) -> None:
        self._print(str(next(self._ids)), f"📎 {path}")

    def _print(self, message_id: str, text: str) -> None:
        before = self._printed.get(message_id, "")
        same = sum(itertools.takewhile(bool, map(operator.eq, before, text)))
        if same < len(before) or self._cursor_in != message_id:
            self.end_line()
            new = text[text.rfind("\n", 0, same) + 1 if same < len(before) else same :].lstrip("\n")
        else:
            new = text[same:]
        self._printed[message_id], self._cursor_in = text, message_id
        print(_CONTROL.sub("\ufffd", new), end="", file=self._screen, flush=True)

    async def _ask(self, message_id: str, page: Page) -> None:
        """Anything but the name of a button, or "y" for the first, presses the last, which denies."""
        del self._printed[message_id]  # when the question closes, only its outcome is printed
        buttons = {button.label.lower(): button for button in page.buttons}
        typed = (await self.read_line(" / ".join(buttons) + "? ")).strip().lower()
        chosen = page.buttons[0] if typed in ("y", "yes") else buttons.get(typed, page.buttons[-1])
        if self._listener:
            self._listener.press(Press(OPERATOR, chosen.value))
