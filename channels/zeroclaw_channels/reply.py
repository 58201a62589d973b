"""A reply as a value: what the reader should see now. The daemon stores these until they are delivered."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Prose:
    """Markdown. The last part of an unfinished reply may break off anywhere."""

    text: str
    aside: bool = False
    """Reasoning: set apart from the answer, and collapsed where the platform can."""
    type: Literal["prose"] = "prose"


@dataclass(frozen=True, slots=True)
class Activity:
    """A line that says which tool ran."""

    id: str
    name: str
    detail: str = ""
    state: Literal["running", "done", "failed"] = "running"
    type: Literal["activity"] = "activity"


@dataclass(frozen=True, slots=True)
class Notice:
    """The bot's own words, never read as Markdown."""

    text: str
    verbatim: bool = False
    """Show it as a code block."""
    type: Literal["notice"] = "notice"


Part = Prose | Activity | Notice


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    value: str
    """At most 64 bytes. It comes back in a `Press`."""


@dataclass(frozen=True, slots=True)
class Reply:
    parts: tuple[Part, ...] = ()
    finished: bool = False
    buttons: tuple[Button, ...] = ()
