"""Block Markdown to styled lines, a piece at a time.

Text that is still growing is parsed from its last *anchor*: a source line where a fresh parse gives
the same result as a parse from the top. Anchors are top-level blocks and list items, and the lines of a
top-level code block or table, for which the opening lines are repeated as a preamble. Whatever lies
before the last anchor is settled, and is never parsed again.
"""

import re
from dataclasses import dataclass, replace

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.token import Token

from . import tables
from .heal import Ending, heal, without_bare_marker
from .inline import parse_inline
from .lines import Line, Span

MAX_DEPTH = 24
_LANGUAGE = re.compile(r"[\w+#.-]{0,30}")
_PENDING_TABLE = re.compile(r"(?:^[ \t]*\|.*\n?){1,2}\Z", re.MULTILINE)


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser drops whatever is nested past its own limit. Before that, read it as text."""
    return state.level >= MAX_DEPTH and paragraph(state, start, end, silent)


# Without setext headings and link references, a later line never changes what an earlier one means.
_PARSER = MarkdownIt("zero", {"maxNesting": 2 * MAX_DEPTH})
_PARSER.enable(["table", "code", "fence", "blockquote", "hr", "list", "heading"]).disable("inline")
_PARSER.block.ruler.before("table", "too_deep", _too_deep)


@dataclass(frozen=True, slots=True)
class Anchor:
    offset: int = 0
    preamble: str = "\n"


@dataclass(frozen=True, slots=True)
class Parsed:
    settled: list[Line]
    open: list[Line]
    anchor: Anchor
    """Where `open` begins."""


def parse(text: str, start: Anchor, ending: Ending) -> Parsed:
    """The lines of `text` from `start` on. Line ends must be `\\n`."""
    source = text[start.offset :]
    reader = _Reader(start.preamble, source if ending == "whole" else without_bare_marker(source), ending)
    if ending == "whole":
        return Parsed(reader.lines, [], Anchor(len(text)))
    if reader.anchor is None:
        return Parsed([], reader.lines, start)
    row, count, preamble = reader.anchor
    offset = start.offset + sum(len(line) + 1 for line in reader.rows[:row]) - len(start.preamble)
    return Parsed(reader.lines[:count], reader.lines[count:], Anchor(offset, preamble))


class _Reader:
    """One pass over the block tokens."""

    def __init__(self, preamble: str, source: str, ending: Ending) -> None:
        self.rows = (preamble + source).split("\n")
        self.lines: list[Line] = []
        self.anchor: tuple[int, int, str] | None = None  # its row, the lines before it, its preamble
        self._first_row = preamble.count("\n")
        self._ending = ending
        self._quotes = 0
        self._items: list[str] = []  # the marker of each open list item
        self._unshown = 0  # how many of those markers no line has carried yet
        self._gap = False
        previous = None
        for token in _PARSER.parse(preamble + source):
            self._read(token, previous)
            previous = token
        if ending != "whole" and source.endswith("\n\n") and previous and previous.type == "paragraph_close":
            self._mark(len(self.rows) - 1, "\n")

    def _read(self, token: Token, previous: Token | None) -> None:
        row, end = token.map or (0, 0)
        if token.map and token.type != "inline" and row >= self._first_row:
            blank_before = not self.rows[row - 1].strip(" \t>")
            self._gap |= blank_before
            starts_over = token.level == 0 or (token.level == 1 and token.type == "list_item_open")
            # An unfinished line may yet turn out to continue the paragraph above it.
            if starts_over and (not self.rows[row - 1].strip() or row < len(self.rows) - 1):
                self._mark(row, "\n" if blank_before else "")
        match token.type:
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "list_item_open":
                self._items.append(token.info + token.markup if token.info else "-")
                self._unshown += 1
            case "list_item_close":
                if self._unshown:
                    self._add(Line(()))
                self._items.pop()
            case "inline" if previous and previous.type in ("paragraph_open", "heading_open"):
                self._prose(token.content, end, int(previous.tag[1]) if previous.tag != "p" else 0)
            case "fence" | "code_block":
                self._code(token, row)
            case "table_open":
                self._table(row, end, token.level == 0)
            case "hr":
                self._add(Line((Span("———"),)))

    def _mark(self, row: int, preamble: str) -> None:
        self.anchor = row, len(self.lines), preamble

    def _ending_at(self, end: int) -> Ending:
        """How to treat a block whose last row is `end - 1`."""
        return self._ending if end == len(self.rows) else "whole"

    def _add(self, line: Line) -> None:
        outer = self._items[: len(self._items) - self._unshown]
        indent = line.indent + sum(len(marker) + 1 for marker in outer)
        markers = [*self._items[len(outer) :], line.marker]
        if line.code is not None and self._unshown:
            self._add(Line(()))
            markers = []
        marker, quoted = " ".join(filter(None, markers)), self._quotes > 0
        self.lines.append(replace(line, gap=self._gap, indent=indent, marker=marker, quoted=quoted))
        self._gap, self._unshown = False, 0

    def _prose(self, source: str, end: int, heading: int) -> None:
        ending = self._ending_at(end)
        may_grow = self._ending != "whole" and self.rows[end:] in ([], [""])
        if may_grow and not heading and (table := _PENDING_TABLE.search(source)):
            source, ending = source[: table.start()], "whole"
        elif ending == "hold" and self.rows[-1].endswith(" "):
            source += " "
        elif may_grow and self._ending == "heal":
            ending = "heal"
        for spans in parse_inline(heal(source, ending).strip()):
            if any(span.text for span in spans):
                self._add(Line(spans, heading=heading))

    def _code(self, token: Token, row: int) -> None:
        info, resumed = token.info.strip(), row < self._first_row
        language = info if _LANGUAGE.fullmatch(info) else ""
        body = token.content.removesuffix("\n").split("\n") if token.content else []
        # What follows the fence is a language only if it is one word and there is code below.
        still_open = self._ending != "whole" and len(self.rows) <= row + 2
        label = [info] if info and not (language and body) and not resumed and not still_open else []
        if body and not language and info and not resumed:
            label = [info]
        for n, text in enumerate([*label, *body]):
            if n > len(label) and token.level == 0 and token.type == "fence":
                self._mark(row + 1 + n - len(label), self.rows[row] + "\n")
            self._add(Line((Span(text),), code=language, continues=resumed or n > 0))

    def _table(self, row: int, end: int, top_level: bool) -> None:
        header = tables.split_cells(self.rows[row])
        rowless = end == row + 2 and (self._ending == "whole" or any(self.rows[end:]))
        if row >= self._first_row and (rowless or not tables.is_wide(header)):
            self._add(tables.header_line(header))
        for n in range(row + 2, end):
            if top_level and n > row + 2 and n < len(self.rows) - 1:
                self._mark(n, f"{self.rows[row]}\n{self.rows[row + 1]}\n")
            for line in tables.row_lines(header, tables.split_cells(self.rows[n]), self._ending_at(n + 1)):
                self._add(line)
