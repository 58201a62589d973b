"""Packs lines into pages.

Where a page ends depends only on the text before that point, so text that a reader has seen stays in
its message. That is why a nearly full page ends at the next paragraph, rather than looking back for one.
"""

import bisect
import operator
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import regex

from .dialect import Dialect, Page
from .endings import cut_like
from .lines import Line

FULL_AT_PARAGRAPH = 0.9
FULL_AT_LINE = 0.95
_MAX_WORD_CHARS = 400
_FIRST_TRY = 256
_LAST_WORD = regex.compile(
    r"(?r)[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Extended_Pictographic}\u3000-\u303f\uff00-\uffef]*"
)
_CHARACTER = regex.compile(r"\X")


@dataclass(frozen=True, slots=True)
class Format:
    dialect: Dialect
    room: float = 1.0
    """The share of the dialect's limits that may be used."""


@dataclass(frozen=True, slots=True)
class Sheet:
    """Sealed pages, and the lines of the page after them."""

    sealed: tuple[Page, ...] = ()
    lines: tuple[Line, ...] = ()
    load: tuple[float, ...] = ()


@dataclass(frozen=True, slots=True)
class _Cut:
    """Remembered, as a growing line is cut again for each draft."""

    form: Format
    above: tuple[Line, ...]
    start: Line
    """Enough of the line to overflow the page."""
    length: int


@dataclass(frozen=True, slots=True)
class _Spelled:
    """Remembered, as the pages that a growing line fills are sealed again for each draft."""

    dialect: Dialect
    lines: tuple[Line, ...]
    page: Page


class Packer:
    """Fills pages with lines."""

    def __init__(self, format_of: Callable[[int], Format], by_paragraph: bool) -> None:
        self._format_of = format_of
        self._by_paragraph = by_paragraph
        self._cuts: dict[int, _Cut] = {}  # by page
        self._spelled: dict[int, _Spelled] = {}  # by page
        self.early_ends: dict[int, Page] = {}
        """By page, a draft at whose end it is sealed, as long as the text still reads so there."""

    def add(self, sheet: Sheet, lines: Iterable[Line]) -> Sheet:
        queue = deque(lines)
        while queue:
            line = queue.popleft()
            if not sheet.lines and line.blank:
                continue
            if sheet.lines and self._ends_before(sheet, line):
                sheet = self.seal(sheet)
            if ended := self._ended_within(sheet, line):
                full, rest = ended
                sheet = self.seal(full)
                if rest:
                    queue.appendleft(rest)
                continue
            known_cut = self._known_cut(sheet, line)
            fuller = self._with(sheet, line) if known_cut is None else None
            if fuller is None:
                # A line of code or a table's row is cut only if no page could hold it.
                stays_whole = line.code is not None or line.row is not None
                if sheet.lines and stays_whole:
                    length = 0
                else:
                    length = self._cut(sheet, line) if known_cut is None else known_cut
                if length:
                    sheet = Sheet(sheet.sealed, (*sheet.lines, line.head(length)))
                fuller = self.seal(sheet)
                queue.appendleft(line.tail(length) if length else line)
            sheet = fuller
        return sheet

    def seal(self, sheet: Sheet) -> Sheet:
        index = len(sheet.sealed)
        dialect = self._format_of(index).dialect
        last = self._spelled.get(index)
        if last and last.dialect is dialect and last.lines == sheet.lines:
            page = last.page
        else:
            page = dialect.render(sheet.lines)
            self._spelled[index] = _Spelled(dialect, sheet.lines, page)
        return Sheet((*sheet.sealed, page) if page.text else sheet.sealed)

    def drop_stale_ends(self, pages: Sequence[Page]) -> None:
        """Forget each early end that the newest `pages` do not have, because the text has changed."""
        for index, draft in list(self.early_ends.items()):
            lines = pages[index].lines if index < len(pages) else ()
            if len(lines) != len(draft.lines) or not cut_like(lines[-1], draft.lines[-1]):
                del self.early_ends[index]

    def _ends_before(self, sheet: Sheet, line: Line) -> bool:
        if sheet.lines[-1].heading or sheet.lines[-1].people:
            return False
        if self._by_paragraph and line.code is not None:
            return not line.continues  # with a page to itself, code is split only if no page could hold it
        if self._by_paragraph and line.gap and not line.indent:
            return True
        fill = max(sheet.load) / self._format_of(len(sheet.sealed)).room
        return fill >= (FULL_AT_PARAGRAPH if line.gap else FULL_AT_LINE)

    def _ended_within(self, sheet: Sheet, line: Line) -> tuple[Sheet, Line | None] | None:
        """If the page's early end lies in `line`: the sheet up to that end, and the rest of the line."""
        draft = self.early_ends.get(len(sheet.sealed))
        if draft is None or len(draft.lines) != len(sheet.lines) + 1:
            return None
        if not (pieces := cut_like(line, draft.lines[-1])):
            return None
        head, rest = pieces
        full = self._with(sheet, head)
        return (full, rest) if full else None

    def _with(self, sheet: Sheet, line: Line) -> Sheet | None:
        """The sheet with `line` added, if it fits."""
        form = self._format_of(len(sheet.sealed))
        if sum(len(span.text) for span in line.spans) > form.dialect.capacity:
            return None
        weight = form.dialect.measure(line, not sheet.lines)
        load = tuple(map(operator.add, sheet.load, weight)) if sheet.lines else weight
        return Sheet(sheet.sealed, (*sheet.lines, line), load) if max(load) <= form.room else None

    def _known_cut(self, sheet: Sheet, line: Line) -> int | None:
        index = len(sheet.sealed)
        cut = self._cuts.get(index)
        if not cut or cut.above != sheet.lines or cut.form != self._format_of(index):
            return None
        return cut.length if line.head(len(cut.start.text)) == cut.start else None

    def _cut(self, sheet: Sheet, line: Line) -> int:
        """How much of `line` ends this page. The work grows with what the page holds, not with the line."""
        index = len(sheet.sealed)
        whole = len(line.text)
        size = _FIRST_TRY
        while size < whole and self._with(sheet, line.head(size)):
            size *= 2
        start = line.head(size + 1)
        length = self._find_cut(sheet, start)
        if size < whole:
            self._cuts[index] = _Cut(self._format_of(index), sheet.lines, start, length)
        return length

    def _find_cut(self, sheet: Sheet, line: Line) -> int:
        """Up to a word, else up to a character, and something if the line is alone."""
        text = line.text

        def overflows(length: int) -> bool:
            return self._with(sheet, line.head(length)) is None

        length = bisect.bisect_left(range(1, len(text)), True, key=overflows)
        word = _LAST_WORD.match(text, max(0, length - _MAX_WORD_CHARS), length + 1)
        if word and len(word.group()) <= _MAX_WORD_CHARS and (word.start() or sheet.lines):
            length = min(length, word.start())
        whole = [match.start() for match in _CHARACTER.finditer(text, 0, length + 1)]
        # A shorter piece can need more escaping than a longer one, so each candidate is weighed.
        fitting = next((n for n in reversed(whole) if n and not overflows(n)), 0)
        return fitting if sheet.lines else fitting or max(length, 1)
