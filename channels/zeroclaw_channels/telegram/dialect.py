"""Telegram: plain text with entities beside it, so there is no markup to get wrong."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..inbound import Sender
from ..markdown.dialect import Dialect, Entity, Page, PlainDialect, bullet, separator
from ..markdown.lines import Line, Span, Style, blocks

MAX_LENGTH = 4096
MAX_ENTITIES = 100
"""Past this, Telegram drops the formatting without an error."""
MAX_URL_BYTES = 4096
"""In all of a message's links. The real limit is unpublished."""

TAB_COLUMNS = 4
"""Telegram would turn a tab into one space."""

_NOT_DOMAINS = "am|cc|data|id|java|map|md|mk|ml|mov|name|pl|pm|ps|pub|py|rs|run|sh|so|tf|zip"
"""Top-level domains that more often end the name of a file or an attribute."""
_LINKED = re.compile(
    rf"""https?://\S+ | www\.\S+
    | (?P<name> (?<!\w) @[A-Za-z]\w{{2,}}
              | (?<![\w./@-]) [\w./-]*\w \.(?i:{_NOT_DOMAINS}) (?![\w/@-]|\.\w) )""",
    re.ASCII | re.VERBOSE,
)
"""What Telegram makes a link of. A `name` is not meant as one."""
_PART_OF_A_NAME = re.compile(r"[.@][A-Za-z]")
"""Most lines have none, and that is many times quicker to find out."""
_ENTITY_TYPES = {Style.BOLD: "bold", Style.ITALIC: "italic", Style.STRIKE: "strikethrough"}


def utf16_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


class TelegramDialect(Dialect):
    """Telegram's entities, and the size of its messages."""

    capacity = MAX_LENGTH

    @property
    def plain(self) -> Dialect:
        return PlainDialect(MAX_LENGTH, utf16_length, _protected)

    def mention(self, person: Sender) -> Span:
        if person.id.isdecimal():
            return Span(person.name, url=f"tg://user?id={person.id}")
        return Span(f"@{person.username}" if person.username else person.name)

    def measure(self, line: Line, first: bool) -> tuple[float, ...]:
        text, entities = _code([line]) if line.code is not None else _prose(line)
        count = 0 if line.continues and not first else len(entities) + line.quoted
        urls = sum(len(entity.url.encode()) for entity in entities if entity.url)
        return utf16_length(separator(line) + text) / MAX_LENGTH, count / MAX_ENTITIES, urls / MAX_URL_BYTES

    def render(self, lines: Sequence[Line]) -> Page:
        pieces: list[str] = []
        entities: list[Entity] = []
        end = 0
        quote = None  # the index of the entity that the previous line is part of
        for block in blocks(lines):
            line = block[0]
            lead = separator(line) if pieces else ""
            text, inner = _code(block) if line.code is not None else _prose(line if pieces else _flush(line))
            start = end + len(lead)
            end = end + len(lead) + utf16_length(text)
            pieces += [lead, text]
            kind = "expandable_blockquote" if line.aside else "blockquote"
            if not line.quoted or line.code is not None:
                quote = None
            elif quote is not None and entities[quote].type == kind:
                entities[quote] = replace(entities[quote], length=end - entities[quote].offset)
            else:
                quote = len(entities)
                entities.append(Entity(kind, start, end - start))
            entities += (replace(entity, offset=start + entity.offset) for entity in inner)
        return Page("".join(pieces), tuple(entities), lines=tuple(lines))


def _protected(text: str) -> str:
    return _LINKED.sub(_unlinked, text.expandtabs(TAB_COLUMNS))


def _unlinked(match: re.Match[str]) -> str:
    return re.sub("[@.]", "\\g<0>\u2060", match["name"]) if match["name"] else match.group()


def _flush(line: Line) -> Line:
    """Telegram trims the start of a message, which would shift every entity."""
    margin = len(line.text) - len(line.text.lstrip())
    return replace(line.tail(margin), marker=line.marker) if margin or line.indent else line


def _code(lines: Sequence[Line]) -> tuple[str, list[Entity]]:
    text = "\n".join(line.text for line in lines).rstrip().expandtabs(TAB_COLUMNS)
    return text, [Entity("pre", 0, utf16_length(text), language=lines[0].code or None)]


def _prose(line: Line) -> tuple[str, list[Entity]]:
    if (whole := line.text) != whole.rstrip():
        line = line.head(len(whole.rstrip()))
    text = bullet(line)
    entities = []
    offset = len(text)
    for span in line.spans if line.people else _disarmed(line):
        length = utf16_length(span.text)
        style = span.style | Style.BOLD if line.heading else span.style
        if span.url:
            entities.append(Entity("text_link", offset, length, url=span.url))
        if Style.CODE in style and not span.url:  # code cannot overlap another entity
            entities.append(Entity("code", offset, length))
        elif style and span.text.strip():
            entities += (Entity(name, offset, length) for s, name in _ENTITY_TYPES.items() if s in style)
        text += span.text
        offset += length
    return text.rstrip(), entities


def _disarmed(line: Line) -> Iterator[Span]:
    """Telegram links a bare @username or README.md, whatever its style, except in code or a link."""
    text = line.text
    start = 0
    for match in _LINKED.finditer(text) if _PART_OF_A_NAME.search(text) else ():
        spans = list(line.between(*match.span()))
        if match["name"] and not any(span.url or Style.CODE in span.style for span in spans):
            yield from line.between(start, match.start())
            yield Span(match.group(), Style.CODE)
            start = match.end()
    yield from line.between(start, len(text))
