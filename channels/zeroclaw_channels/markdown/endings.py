"""Where a page that is still growing may end before it is full. Pure."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from .lines import Line, Style

_SENTENCE_END = regex.compile(
    r"""
    (?: (?<=\w{3}) (?<!\b(?:Mrs|Prof|Rev|Sen|Gen))  # three letters rule out "e.g.", "Dr." and "2."
        [.!?]++ ["'”’»)]*+ (?!\S)
      | [。！？؟۔।]++ [」』）》”]*+ )
    (?= \s* (?: \Z | ["'“„«¿¡(「『（]? (?!\p{Ll}+\b) \p{L} ) )  # and no word in lower case follows
    """,
    regex.VERBOSE,
)


def finished_lines(lines: Sequence[Line], spare_chars: float, is_closed: bool = False) -> tuple[Line, ...]:
    """The lines up to the last paragraph's end. If over `spare_chars` follow, up to a sentence or list item.

    `is_closed` says that the last line is known to end a paragraph.
    """
    if lines and (lines[-1].activity or (is_closed and _may_be_last(lines[-1]))):
        return tuple(lines)
    ends = (n for n, pair in enumerate(pairwise(lines), 1) if _ends_paragraph(*pair))
    count = max(ends, default=0)
    whole, rest = tuple(lines[:count]), lines[count:]
    if sum(len(line.text) for line in rest) > spare_chars:
        for n in reversed(list(_outside_tables(rest))):
            if n + 1 < len(rest) and _ends_item(rest[n], rest[n + 1]):
                return (*whole, *rest[: n + 1])
            if length := max(_sentence_ends(rest[n]), default=0):
                return (*whole, *rest[:n], rest[n].head(length))
    return whole


def cut_like(line: Line, last: Line) -> tuple[Line, Line | None] | None:
    """`line`, cut where the `last` of some `finished_lines` ended. None if it no longer reads so."""
    is_same_call = line.activity and last.activity and line.activity.id == last.activity.id
    if is_same_call or line.text.rstrip() == last.text.rstrip():
        return line, None
    length = len(last.text)
    if not (line.text.startswith(last.text) and length in _sentence_ends(line)):
        return None
    following = line.text[length:].lstrip()
    return line.head(length), line.tail(len(line.text) - len(following))


def may_end_after(lines: Sequence[Line], shown: Sequence[Line]) -> bool:
    """Whether `shown`, the `finished_lines` of an earlier draft, still begin `lines` and make an end."""
    count = len(shown)
    if count > len(lines) or not _text_of(lines[:count]).startswith(_text_of(shown)):
        return False
    has_output = bool(shown[-1].activity) and count < len(lines) and _is_output(lines[count])
    return not has_output and cut_like(lines[count - 1], shown[-1]) is not None


def _text_of(lines: Sequence[Line]) -> str:
    return "\n".join(line.text for line in lines)


def _is_output(line: Line) -> bool:
    """Of the tool whose line is above it."""
    return line.code is not None and not line.gap


def _is_bold(line: Line) -> bool:
    """Plain numbers and marks may stand between the bold words."""
    plain = "".join(span.text for span in line.spans if Style.BOLD not in span.style)
    return plain != line.text and not any(map(str.isalpha, plain))


def _may_be_last(line: Line) -> bool:
    text = line.text.rstrip()
    is_title = line.heading or (_is_bold(line) and len(text) not in _sentence_ends(line))
    is_divider = line.code is None and not any(map(str.isalnum, text))
    return not (is_title or is_divider or line.people or line.aside or text.endswith((":", "：")))


def _ends_paragraph(above: Line, below: Line) -> bool:
    is_within_block = below.indent or below.continues or (above.quoted and below.quoted)
    return bool(below.gap or above.activity) and not is_within_block and _may_be_last(above)


def _ends_item(above: Line, below: Line) -> bool:
    is_next_item = (above.marker or above.indent) and below.marker and not (below.indent or below.quoted)
    return bool(is_next_item) and _may_be_last(above)


def _outside_tables(lines: Sequence[Line]) -> Iterator[int]:
    """A table that is not drawn is a list that begins with a bold line."""
    in_table = False
    for n, line in enumerate(lines):
        in_table = _is_bold(line) or (in_table and not line.gap and bool(line.marker or line.indent))
        if not (in_table or line.row):
            yield n


def _sentence_ends(line: Line) -> Iterator[int]:
    """Only a line of running text has any."""
    if line.code is None and not (line.activity or line.heading or line.marker or line.indent or line.quoted):
        text = "".join("X" * len(s.text) if s.url or Style.CODE in s.style else s.text for s in line.spans)
        yield from (found.end() for found in _SENTENCE_END.finditer(text))
