"""How one platform measures and spells styled lines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..inbound import Sender
from ..reply import Button
from .lines import Line, Span, blocks


@dataclass(frozen=True, slots=True)
class Entity:
    """Formatting that travels beside the text. Positions are in the platform's own unit."""

    type: str
    offset: int
    length: int
    url: str | None = None
    language: str | None = None


@dataclass(frozen=True, slots=True)
class Page:
    """One message, ready to send. Equal pages look the same on screen."""

    text: str
    entities: tuple[Entity, ...] = ()
    plain: bool = False
    """The text is not markup."""
    buttons: tuple[Button, ...] = ()
    lines: tuple[Line, ...] = field(default=(), compare=False, repr=False)
    reply_to: str | None = field(default=None, compare=False)
    """For a send, the id of the message that this one refers to, without a ping."""
    may_end: bool = field(default=False, compare=False)
    """It is a draft that stops where a message may end, so the reply can go on in a new one."""

    @property
    def mentions(self) -> list[Line]:
        """The lines that notify people. They are its first."""
        return [line for line in self.lines if line.people]

    @property
    def notified(self) -> list[str]:
        return [person.id for line in self.mentions for person in line.people]


class Dialect(ABC):
    """How one platform measures lines, and renders them as a page."""

    capacity: int
    """No page holds more characters than this."""
    append_only = False
    """Text cannot be taken back, so what is unfinished is held back rather than healed."""
    draws_tables = False
    """A table's rows come as lines with a `row`, and not as a list."""

    @property
    @abstractmethod
    def plain(self) -> "Dialect":
        """The fallback for when the platform refuses this one's markup."""

    @abstractmethod
    def measure(self, line: Line, first: bool) -> tuple[float, ...]:
        """The share of each of a page's limits that `line` takes at most. `first` means on its page."""

    @abstractmethod
    def render(self, lines: Sequence[Line]) -> Page:
        """The page that shows `lines`."""

    def mention(self, person: Sender) -> Span:
        """What notifies this person and no other. Their name is one line, with no @ in it."""
        return Span(f"@{person.name}")


def separator(line: Line) -> str:
    return "\n\n" if line.gap else "\n"


def bullet(line: Line) -> str:
    """The indent and list marker, for platforms that have no lists of their own."""
    marker = line.marker.replace("-", "◦" if line.indent else "•")
    return "  " * line.indent + (f"{marker} " if marker else "")


def unstyled(span: Span) -> str:
    return f"{span.text} ({span.url})" if span.url else span.text


class PlainDialect(Dialect):
    """No markup at all. `protect` keeps the text from being read as anything else."""

    def __init__(
        self, capacity: int, measure: Callable[[str], int] = len, protect: Callable[[str], str] = str
    ) -> None:
        self.capacity = capacity
        self._measure = measure
        self._protect = protect

    @property
    def plain(self) -> Dialect:
        return self

    def measure(self, line: Line, first: bool) -> tuple[float, ...]:
        return (self._measure(self._render(line)) / self.capacity,)

    def render(self, lines: Sequence[Line]) -> Page:
        text = "".join(self._render(line) for block in blocks(lines) for line in block)
        return Page(text.lstrip("\n").rstrip(), plain=True, lines=tuple(lines))

    def _render(self, line: Line) -> str:
        if line.people:
            return separator(line) + line.text
        prefix = "" if line.code is not None else ("│ " if line.quoted else "") + bullet(line)
        return separator(line) + self._protect(prefix + "".join(map(unstyled, line.spans)))
