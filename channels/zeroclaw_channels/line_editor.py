"""Typing a line at a terminal. Its library is slow to import, so only a prompt loads this."""

import signal
import termios
from collections.abc import Iterable
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import create_output
from prompt_toolkit.utils import is_dumb_terminal


class LineEditor:
    """A prompt with the usual keys, and a history."""

    def __init__(self, keyboard: TextIO, screen: TextIO, earlier: Iterable[str]) -> None:
        """`earlier` is what the up arrow reaches, oldest first."""
        keys = KeyBindings()
        # The editor reads Ctrl-C as a key. As a signal, it does the same at a prompt as during a reply.
        keys.add("c-c")(lambda _: signal.raise_signal(signal.SIGINT))
        keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
        self.can_bracket_pastes = screen.isatty() and not is_dumb_terminal()
        self._keyboard = keyboard
        self._session: PromptSession[str] = PromptSession(
            history=InMemoryHistory(list(earlier)),
            key_bindings=keys,
            input=create_input(keyboard),
            output=create_output(screen),
        )

    async def read(self, prompt: str) -> str:
        return await self._session.prompt_async(prompt, handle_sigint=False)

    def discard_typed(self) -> None:
        """Drop what was typed before a prompt asked for it."""
        termios.tcflush(self._keyboard, termios.TCIFLUSH)
        clear_typeahead(self._session.input)
