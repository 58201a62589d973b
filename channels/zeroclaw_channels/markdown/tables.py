"""Tables as lists, which wrap well on a phone. The layout depends on the header alone, so rows never jump."""

import re
from itertools import zip_longest

from .heal import Ending, heal
from .inline import parse_inline
from .lines import Line, Span, Style

MOST_COLUMNS_ON_A_LINE = 3
_CELL = re.compile(r"(?:^|\|)((?:\\.|`[^`]*`|[^|])*)")


def split_cells(row: str) -> list[str]:
    """Unlike the table rule, this keeps cells beyond the header's and pipes inside code."""
    row = re.sub(r"^[\s>]*\|?|(?<!\\)\|\s*$", "", row.rstrip())
    return [cell.strip().replace("\\|", "|") for cell in _CELL.findall(row)]


def is_wide(header: list[str]) -> bool:
    return len(header) > MOST_COLUMNS_ON_A_LINE


def header_line(header: list[str]) -> Line:
    return Line(_joined(header, Style.BOLD))


def row_lines(header: list[str], cells: list[str], ending: Ending) -> list[Line]:
    cells = [*cells[:-1], heal(cells[-1], ending)]
    if not is_wide(header):
        return [Line(_joined(cells, Style.PLAIN), marker="-")]
    fields = zip_longest(header if ending == "whole" else header[: len(cells)], cells, fillvalue="")
    lines = []
    for n, (label, cell) in enumerate(fields):
        style = Style.PLAIN if n else Style.BOLD
        name = (*parse_inline(label, style)[0], Span(": ", style)) if label else ()
        spans = (*name, *parse_inline(cell, style)[0])
        lines.append(Line(spans, indent=2) if n else Line(spans, marker="-"))
    return lines


def _joined(cells: list[str], style: Style) -> tuple[Span, ...]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return tuple(span for cell in cells for span in (Span(" · "), *parse_inline(cell, style)[0]))[1:]
