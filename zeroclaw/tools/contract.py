"""What a tool is, and what it is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zeroclaw_channels import Place
from zeroclaw_providers import Image

Arguments = dict[str, Any]


class ToolError(Exception):
    """A call that is refused or has failed. The message goes back to the model as the result."""


@dataclass(frozen=True)
class Caller:
    """The person whose turn it is."""

    id: str = ""
    """`<platform>:<user id>`."""
    named: bool = False
    """Admitted by name. False for those let in by `"*"`."""
    excluded: tuple[str, ...] = ()
    """The bot's `excluded_tools`."""
    owner: bool = False
    """One of the bot's owners."""
    name: str = ""
    bot: str = ""
    """`<platform>.<alias>`."""
    place: Place | None = None
    """Where the turn is answered."""
    trigger: str | None = None
    """What kind of thing started the turn. None for a chat message."""
    allowed_tools: tuple[str, ...] | None = None
    """If set, no other tool is offered."""
    instructions: str = ""
    """What the operator wrote for this chat. It is a section of the prompt."""
    username: str | None = None
    """Only where the platform's usernames may admit a user."""
    parent_chat: str | None = None
    """Where a thread is a chat of its own, the chat that it belongs to."""

    @property
    def is_person(self) -> bool:
        """Whether somebody started the turn just now, by a message or a button."""
        return self.trigger in (None, "button")

    @property
    def scope(self) -> str:
        """Whose files and memories the turn may reach: one group's, or else those of this person."""
        if self.place and self.place.group:
            return f"group:{self.bot.partition('.')[0]}:{self.place.chat}"
        return f"user:{self.id}"


def _ignore(_: str) -> None:
    pass


@dataclass(frozen=True)
class ToolContext:
    """The turn that a call belongs to."""

    workspace: Path
    send_file: Callable[[Path], Awaitable[None]]
    """Posts a file to the chat. Raises `ToolError` if the platform will not take it."""
    caller: Caller = Caller()
    conversation: int | None = None
    """Its id, as `zeroclaw history list` shows it."""
    report_progress: Callable[[str], None] = _ignore
    """Says how far the call has got. Each report replaces the one before."""
    show_image: Callable[[Image], None] | None = None
    """Adds a picture to the call's result. None if the model cannot see."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema. Arguments are checked against it before `run` sees them."""
    run: Callable[[Arguments, ToolContext], Awaitable[str]]
    read_only: bool = False
    """Whether it leaves everything as it was, and so may run under `readonly`."""
