"""Cuts a document's text into passages that know where they stand. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...search.terms import passages_of

PASSAGE_CHARS = 600
MAX_SENTENCE_CHARS = 900
MAX_HEADING_CHARS = 100
MAX_TABLE_HEAD_CHARS = 300
MAX_TITLE_ROWS = 10

_HEADING = re.compile(r"(#{1,6})\s+(\S.*)")
_PAGE = re.compile(r"\[((?:Page|Slide) \d+|(?:Sheet|Hidden sheet): .*)\]")
_INNER_FILE = re.compile(r"\[File: (.*)\]")
_UNDERLINE = re.compile(r"^(\w.{0,99})\n(?:(=)={2,}|-{3,})[ \t]*$", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?:(?<=[^\s.]{4}[.!?])|(?<=[.!?][\"”»)\]])|(?<=[।؟]))\s+(?![a-z])|(?<=[。！？])")
"""Not after a short word, which may be an abbreviation or an ordinal number."""
_TABLE_ROW = re.compile(r"(\d+ )?\|")
_QUOTED = re.compile(r'"[^"]*"')
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,4000}?)\n---[ \t]*\n", re.DOTALL)
_LINK_FIELD = re.compile(
    r"""^(?:url|link|source|canonical_url|permalink):\s*["']?(https?://[^\s"']+)""", re.M
)
_SOURCE = re.compile(r"\[Source: (https?://\S{1,2000})\]")


@dataclass(frozen=True, slots=True)
class Passage:
    place: str
    """Its page, slide or sheet, and the headings above it."""
    text: str


def link_of(text: str) -> str:
    """Where the document is on the web, as its front matter or a saved page says."""
    front = _FRONT_MATTER.match(text)
    found = _LINK_FIELD.search(front[1]) if front else _SOURCE.match(text)
    return found[1] if found else ""


def passages_in(text: str, name: str = "") -> Iterator[Passage]:
    """`name` is that of the file."""
    is_table = name.lower().endswith((".csv", ".tsv"))
    for place, lines in _sections(text):
        yield from (Passage(place, packed) for packed in _packed(lines, is_table))


def _sections(text: str) -> Iterator[tuple[str, list[str]]]:
    """A heading with nothing under it is a section's only line, so that it can still be found."""
    inner_file = page = ""
    headings: dict[int, str] = {}
    lines: list[str] = []
    is_code = False

    def place() -> str:
        names = (inner_file, page, *headings.values())
        return " > ".join(name[:MAX_HEADING_CHARS] for name in names if name)

    for line in _with_marked_headings(text).split("\n"):
        is_code ^= line.lstrip().startswith(("```", "~~~"))
        mark = _PAGE.fullmatch(line) or _INNER_FILE.fullmatch(line) or (not is_code and _HEADING.match(line))
        if not mark:
            lines += [line.strip()] if line.strip() else []
            continue
        is_deeper = mark.re is _HEADING and len(mark[1]) > max(headings, default=0)
        yield place(), lines or ([] if is_deeper else list(headings.values())[-1:])
        lines = []
        is_code = False
        if mark.re is _HEADING:
            headings = {level: name for level, name in headings.items() if level < len(mark[1])}
            headings[len(mark[1])] = heading = mark[2].strip()
            if len(heading) > MAX_HEADING_CHARS:  # the place holds only its start
                lines.append(heading)
        elif mark.re is _PAGE:
            page, headings = mark[1], {}
        else:
            inner_file, page, headings = mark[1], "", {}
    yield place(), lines or list(headings.values())[-1:]


def _with_marked_headings(text: str) -> str:
    """Underlined headings become those with `#`. The end of front matter is no underline."""
    front = _FRONT_MATTER.match(text)
    start, body = (f"{front[1]}\n", text[front.end() :]) if front else ("", text)
    return start + _UNDERLINE.sub(lambda found: f"{'#' if found[2] else '##'} {found[1]}", body)


def _packed(lines: list[str], is_table: bool) -> Iterator[str]:
    """Whole lines where they fit. A passage that starts within a table repeats the table's headings."""
    packed = ""
    table_head = ""
    rows = head_cells = 0
    for line in lines:
        is_row = is_table or bool(_TABLE_ROW.match(line))
        separator = "\n"
        for piece in _pieces(line):
            if packed and len(packed) + len(piece) > PASSAGE_CHARS:
                yield packed
                packed, separator = table_head if is_row else "", "\n"
            packed = f"{packed}{separator}{piece}" if packed else piece
            separator = " "
        rows = rows + 1 if is_row else 0
        if not rows:
            table_head = ""
        elif rows == 1 or (rows <= MAX_TITLE_ROWS and _filled_cells(line) > 2 * head_cells):  # under a title
            table_head, head_cells = line[:MAX_TABLE_HEAD_CHARS], _filled_cells(line)
    if packed:
        yield packed


def _filled_cells(row: str) -> int:
    if start := _TABLE_ROW.match(row):
        cells = row[start.end() :].split("|")
    else:
        row = _QUOTED.sub("x", row)
        cells = row.split(next((mark for mark in "\t;" if mark in row), ","))
    return sum(any(map(str.isalnum, cell)) for cell in cells)


def _pieces(line: str) -> Iterator[str]:
    """The line if it fits into a passage, else its sentences.

    Where none ends, as in Thai, the pieces overlap, so that what one cuts in two is whole in the next.
    """
    for sentence in _SENTENCE_END.split(line) if len(line) > PASSAGE_CHARS else [line]:
        if len(sentence) <= MAX_SENTENCE_CHARS:
            yield sentence
        else:
            parts = list(passages_of(sentence, PASSAGE_CHARS // 3))
            starts = range(0, max(len(parts) - 1, 1), 3)
            yield from (" ".join(parts[start : start + 4]) for start in starts)
