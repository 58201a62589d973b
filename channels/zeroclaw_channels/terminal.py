"""The terminal as a channel. Printed text cannot be taken back, so a changed line is printed again."""

import asyncio
import itertools
import operator
import re
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from zeroclaw_config.schema.channels import ChannelConfig

from .channel import Channel
from .errors import Fatal
from .inbound import Attachment, Inbound, Listener, Place, Press, Sender, Stop
from .markdown.dialect import Dialect, Page, PlainDialect, separator, unstyled
from .markdown.lines import Line, Span, Style, blocks

if TYPE_CHECKING:
    from .line_editor import LineEditor

OPERATOR = Sender("operator", "you")
PAGE_CHARS = 1_000_000
"""More than any reply, since a terminal has no messages to split one into."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MARKS = {Style.BOLD: "**", Style.STRIKE: "~~", Style.ITALIC: "*", Style.CODE: "`"}
_FENCE = "```"
_BRACKET_PASTES = "\x1b[?2004h"
_PLAIN_PASTES = "\x1b[?2004l"


def harmless(text: str) -> str:
    """Without the characters that steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


class _TerminalDialect(PlainDialect):
    """Markdown as people write it, with nothing escaped.

    Code at the end of a page is left open, since it may grow. The channel closes it with its line.
    """

    append_only = True

    def render(self, lines: Sequence[Line]) -> Page:
        text = ""
        in_code = False
        for block in blocks(lines):
            first = block[0]
            text += (f"\n{_FENCE}" if in_code else "") + separator(first)
            if in_code := first.code is not None:
                text += "\n".join((f"{_FENCE}{first.code}", *(line.text for line in block)))
            else:
                text += _prose(first)
        return Page(text.lstrip("\n").rstrip(), plain=True, lines=tuple(lines))


def _prose(line: Line) -> str:
    openers = (">" * line.quoted, " " * (line.indent - 1), line.marker, "#" * line.heading)
    return "".join(f"{opener} " for opener in openers if opener) + _marked(line.spans, list(_MARKS))


def _marked(spans: Sequence[Span], styles: Sequence[Style]) -> str:
    if not styles:
        return "".join(map(unstyled, spans))
    style, *inner = styles
    return "".join(
        _MARKS[style] * has + _marked(list(run), inner) + _MARKS[style] * has
        for has, run in itertools.groupby(spans, lambda span: style in span.style)
    )


class TerminalChannel(Channel[ChannelConfig]):
    """A chat in a terminal."""

    def __init__(
        self, name: str, settings: ChannelConfig, place: Place, keyboard: TextIO, screen: TextIO
    ) -> None:
        super().__init__(name, settings)
        self.place = place
        self._keyboard = keyboard
        self._screen = screen
        self.closed = False
        """Nobody reads the output any more, as after `| head`."""
        self.is_quiet = False
        """Only questions are printed."""
        self._recalled: list[str] = []
        self._brackets_pastes = False
        self._ids = itertools.count()
        self._printed: dict[str, str] = {}  # this turn's messages
        self._cursor_in: str | None = None  # the message whose line is unfinished
        self._line_end = ""  # what finishes that line
        self._listener: Listener | None = None
        self._questions: dict[str, asyncio.Task[None]] = {}

    async def login(self) -> str:
        return OPERATOR.id

    async def listen(self, listener: Listener) -> None:
        self._listener = listener

    @property
    def withheld(self) -> str:
        """All that a quiet terminal has not printed since the operator last spoke."""
        return "\n".join(self._printed.values())

    def recall(self, lines: Iterable[str]) -> None:
        """Put earlier input, oldest first, within reach of the up arrow. Call it before any prompt."""
        self._recalled += lines

    async def say(self, text: str) -> None:
        """Deliver `text` as the operator's message."""
        self._printed.clear()
        text = text.encode(errors="replace").decode()
        if self._listener:
            await self._listener.receive([Inbound(uuid.uuid4().hex, self.place, OPERATOR, text)])

    async def read_line(self, prompt: str) -> str:
        """The next line of input with its newline, or nothing at the end of input."""
        import anyio.to_thread

        self._end_line()
        try:
            if self._keyboard.isatty():
                return await self._prompt(prompt) + "\n"
            return await anyio.to_thread.run_sync(self._keyboard.readline, abandon_on_cancel=True)
        except (EOFError, OSError):
            return ""

    async def _prompt(self, prompt: str) -> str:
        self._brackets_pastes = self._editor.can_bracket_pastes
        try:
            return await self._editor.read(prompt)
        finally:
            # The editor turns this off as it ends, which would split a paste during the reply into lines.
            if self._brackets_pastes:
                self._write(_BRACKET_PASTES)

    @cached_property
    def _editor(self) -> "LineEditor":
        from .line_editor import LineEditor

        return LineEditor(self._keyboard, self._screen, self._recalled)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        raise Fatal("the terminal has no attachments")

    async def aclose(self) -> None:
        self._end_line()
        if self._brackets_pastes:
            self._brackets_pastes = False
            self._write(_PLAIN_PASTES)

    def dialect(self, place: Place) -> Dialect:
        return _TerminalDialect(PAGE_CHARS)

    async def send(self, place: Place, page: Page, nonce: str) -> str:
        message_id = str(next(self._ids))
        self._print(message_id, page)
        if page.buttons:
            self._questions[message_id] = asyncio.create_task(self._ask(page))
        return message_id

    async def edit(self, place: Place, message_id: str, page: Page) -> None:
        if question := self._questions.pop(message_id, None):  # of a closed one, only the outcome is news
            question.cancel()
            await asyncio.wait([question])  # for its prompt to leave the screen
            self._printed.pop(message_id, None)
            self._end_line()
            page = Page(page.text.partition("\n")[0])
        self._print(message_id, page)

    async def delete(self, place: Place, message_id: str) -> None:
        self._printed.pop(message_id, None)

    async def send_file(self, place: Place, path: Path) -> None:
        self._print(str(next(self._ids)), Page(f"📎 {path}"))

    def _print(self, message_id: str, page: Page) -> None:
        before = self._printed.get(message_id, "")
        text = page.text
        self._printed[message_id] = text
        if self.is_quiet and not (page.buttons and self._keyboard.isatty()):
            return
        if before.startswith(f"{text}\n"):  # whole lines were withdrawn, and there is nothing to add
            self._end_line()
        elif text.startswith(before) and self._cursor_in == message_id:
            self._continue(message_id, page, text[len(before) :])
        elif text != before:
            same = sum(itertools.takewhile(bool, map(operator.eq, f"{before}\n", text)))
            self._end_line()
            self._continue(message_id, page, text[text.rfind("\n", 0, same) + 1 :].lstrip("\n"))

    def _continue(self, message_id: str, page: Page, new: str) -> None:
        shown = list(blocks(page.lines))
        self._line_end = f"\n{_FENCE}\n" if shown and shown[-1][0].code is not None else "\n"
        self._cursor_in = message_id
        self._write(harmless(new))

    def _end_line(self) -> None:
        self._write(self._line_end)
        self._cursor_in = None
        self._line_end = ""

    def _write(self, text: str) -> None:
        if self.closed:
            return
        try:
            print(text, end="", file=self._screen, flush=True)
        except OSError:
            self.closed = True
            with suppress(OSError):  # or Python would try to flush it again at exit
                self._screen.close()
            if self._listener:
                self._listener.stop(Stop(self.place.chat, OPERATOR))

    async def _ask(self, page: Page) -> None:
        """Anything but the name of a button, or "y" for the first, presses the last, which denies."""
        buttons = {button.label.lower(): button for button in page.buttons}
        typed = ""
        if self._keyboard.isatty():  # piped lines are messages, and were written before the question was
            self._editor.discard_typed()
            typed = (await self.read_line(" / ".join(buttons) + "? ")).strip().lower()
        chosen = page.buttons[0] if typed in ("y", "yes") else buttons.get(typed, page.buttons[-1])
        if self._listener:
            self._listener.press(Press(OPERATOR, chosen.value))
