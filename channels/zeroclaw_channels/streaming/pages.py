"""From a reply to the pages that the platform should show now.

`Pager.pages` is a pure function of the reply, and of what the pager was told about its pages: that one was
refused, or is to end early. Beyond that it only remembers how far it got, so that each call costs about one
paragraph's work however long the reply has grown.
"""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

from ..markdown.blocks import Source, is_lone_symbol, parse
from ..markdown.cuts import reading_cost, with_short_rows
from ..markdown.dialect import Dialect, Page
from ..markdown.endings import finished_lines
from ..markdown.heal import Ending
from ..markdown.lines import Line, Span
from ..markdown.packing import Format, Packer, Sheet
from ..reply import Activity, Break, Mention, Notice, Part, Prose, Reply
from . import mentions, tool_lines

log = logging.getLogger(__name__)

SHRINK = 0.7
MIN_ROOM = 0.1
MAX_ROW_CHARS = 16_000
"""A row that is longer than this, and than a whole page, gets line breaks."""
STRIDE_CHARS = 1000
"""How much text `Pager.prepare` reads at a time."""
NOTHING_VISIBLE = Notice("(The reply has no visible text.)")
CUT_OFF = "⏹ Stopped. The rest of the reply was not sent."
_UNRENDERED = "A reply could not be rendered, so it is shown as plain text"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class _Progress:
    """One part's settled lines, packed on top of the parts before it."""

    part: Part
    before: Sheet
    after: Sheet
    rest: Source | None = None
    """What is not settled, if the part was still growing."""


@dataclass(frozen=True, slots=True)
class _Withheld:
    """A page that the platform's filter blocked."""

    stand_in: Page
    refused: Page | None
    """The page, if it was complete. One that was still growing gets another try when it is."""


class _Formats:
    """The format of each page, which gets plainer or smaller when the platform refuses one."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.plain: set[int] = set()
        self.shrunk: list[int] = []
        self.is_literal = False

    def of(self, index: int) -> Format:
        dialect = self._dialect.plain if self.is_literal or index in self.plain else self._dialect
        return Format(dialect, SHRINK ** sum(start <= index for start in self.shrunk))


class Pager:
    """Splits a growing reply into pages, and parses only what is new."""

    def __init__(self, dialect: Dialect, by_paragraph: bool = False) -> None:
        """With `by_paragraph`, each finished paragraph is a page and an unfinished one is not shown."""
        self._dialect = dialect
        self._by_paragraph = by_paragraph
        self._formats = _Formats(dialect)
        self._packer = Packer(self._formats.of, by_paragraph)
        self._blank = Sheet()
        self._progress: list[_Progress] = []
        self._rendered: tuple[Reply, tuple[Page, ...]] | None = None  # the last that `_render` gave
        self._is_closed = False  # whether those end with a whole paragraph of prose
        self._ends_in_notice = False
        self.pages_before_break = 0
        """How many of the last pages come before a `Break`."""
        self._withheld: dict[int, _Withheld] = {}
        self.is_withholding = False
        """Whether the last pages had a notice in place of text that was blocked."""

    def work_for(self, reply: Reply) -> int:
        """About how much `pages` has to read, counted in characters of plain text."""
        if self._rendered and self._rendered[0] is reply:
            return 0
        work = 0
        sheet: Sheet | None = self._blank
        for n, part in enumerate(self._parts_of(reply)):
            known = self._known(n, sheet) if sheet else None
            if known and known.rest is None and known.part == part:
                sheet = known.after
                continue
            sheet = None  # every later part is packed again
            if isinstance(part, Prose):
                resumed = _resume(known, part)
                work += reading_cost(resumed[1].text if resumed else part.text)
            elif isinstance(part, Notice):
                work += len(part.text)
        return work

    def prepare(self, reply: Reply) -> Iterator[None]:
        """Does most of the work of `pages` ahead of it, and yields whenever it has done a little."""
        parts = self._parts_of(reply)
        sheet = self._blank
        try:
            for n, part in enumerate(parts):
                if isinstance(part, Prose) and len(part.text) > STRIDE_CHARS and not self._formats.is_literal:
                    read = self._read_of(n, part, sheet)
                    for end in range(read + STRIDE_CHARS, len(part.text), STRIDE_CHARS):
                        settled, unsettled = self._advance(
                            n, replace(part, text=part.text[:end]), sheet, True
                        )
                        yield
                        self._packer.add(settled, unsettled)  # which remembers where it cut a long line
                        yield
                if n < len(parts) - 1:
                    sheet, _ = self._advance(n, part, sheet, growing=False)
        except Exception:
            log.exception(_UNRENDERED)
            self._fall_back_to_plain_text()

    def _read_of(self, n: int, part: Prose, before: Sheet) -> int:
        """How many characters of `part` have been read already."""
        known = self._known(n, before)
        if known and isinstance(known.part, Prose) and (known.part == part or _resume(known, part)):
            return len(known.part.text)
        return 0

    def _known(self, n: int, before: Sheet) -> _Progress | None:
        return self._progress[n] if n < len(self._progress) and self._progress[n].before is before else None

    def _fall_back_to_plain_text(self) -> None:
        self._formats.is_literal = True
        self._forget()

    def _forget(self) -> None:
        self._progress.clear()
        self._rendered = None

    def pages(self, reply: Reply, cut_after: int | None = None) -> tuple[Page, ...]:
        """Past `cut_after` pages, a notice stands for the rest."""
        if not (self._rendered and self._rendered[0] is reply):
            self._rendered = reply, self._render_safely(reply)
            self._packer.drop_stale_ends(self._rendered[1])
        pages = self._rendered[1]
        if cut_after is not None and not _is_closing_notice(pages[cut_after:], reply):
            pages = pages[:cut_after]
            if reply.finished:
                pages += (self._dialect.plain.render([Line((Span(CUT_OFF),))]),)
        if self._withheld:
            pages = self._without_blocked(pages, reply.finished)
        return (*pages[:-1], replace(pages[-1], buttons=reply.buttons)) if pages and reply.buttons else pages

    def _render_safely(self, reply: Reply) -> tuple[Page, ...]:
        try:
            return self._render(reply)
        except Exception:
            log.exception(_UNRENDERED)
            self._fall_back_to_plain_text()
            return self._render(reply)

    def _render(self, reply: Reply) -> tuple[Page, ...]:
        parts = self._parts_of(reply)
        sheet = self._blank
        unsettled = list[Line]()
        self.pages_before_break = 0
        for n, part in enumerate(parts):
            growing = n == len(parts) - 1 and not reply.finished and isinstance(part, Prose)
            sheet, unsettled = self._advance(n, part, sheet, growing)
            if isinstance(part, Break):
                self.pages_before_break = len(sheet.sealed)
        sheet = self._packer.add(sheet, unsettled)
        is_between = not unsettled and self._between_paragraphs(sheet)
        last = parts[-1] if parts else None
        self._is_closed = is_between and isinstance(last, Prose)
        self._ends_in_notice = isinstance(last, Notice)
        if not reply.finished and sheet.lines and sheet.lines[-1].people:
            return sheet.sealed  # the notification should have some words in it
        if self._by_paragraph and not reply.finished and not is_between:
            return sheet.sealed
        pages = self._packer.seal(sheet).sealed
        if reply.finished and parts and not pages:
            return self._render(replace(reply, parts=(NOTHING_VISIBLE,)))
        return pages

    def _parts_of(self, reply: Reply) -> Sequence[Part]:
        parts = sorted(reply.parts, key=lambda part: not isinstance(part, Mention))
        return tool_lines.folded(parts, reply.finished) if self._takes_back else parts

    @property
    def _takes_back(self) -> bool:
        """Whether what has been shown can be replaced by something shorter."""
        return not self._by_paragraph and not self._dialect.append_only

    def withhold(self, index: int, page: Page, complete: bool, shown: Page | None, reason: str) -> bool:
        """`page` was blocked, so a notice goes below what its message showed. False if that is too."""
        earlier = self._withheld.get(index)
        lines = list(shown.lines if shown else ())
        refused = replace(page, buttons=()) if complete else None
        if earlier and earlier.stand_in.text == page.text:
            if len(page.lines) == 1:
                return False
            lines = []
            refused = earlier.refused
        elif earlier:
            lines = list(earlier.stand_in.lines[:-1])
        notice = Line((Span(f"⚠️ A part of the reply is missing here: {reason}."),), gap=True)
        packer = Packer(lambda _: self._formats.of(index), by_paragraph=False)
        while (sheet := packer.add(Sheet(), [*lines, notice])).sealed and lines:
            lines.pop()
        self._withheld[index] = _Withheld(packer.seal(sheet).sealed[0], refused)
        return True

    def _without_blocked(self, pages: tuple[Page, ...], finished: bool) -> tuple[Page, ...]:
        shown = list(pages)
        self.is_withholding = False
        for index, withheld in self._withheld.items():
            is_growing = index == len(pages) - 1 and not finished
            if index < len(pages) and (is_growing or pages[index] == withheld.refused):
                shown[index] = withheld.stand_in
                self.is_withholding = True
        return tuple(shown)

    @property
    def early_ends(self) -> Collection[int]:
        """The pages that end where `end_early` said."""
        return self._packer.early_ends.keys()

    def finished_part(self, index: int, page: Page, spare_chars: float) -> Page | None:
        """A growing page up to the last place where its message may end, if there is one."""
        if self._ends_in_notice:  # it may be a status, which is soon taken back
            spare_chars = inf
        if not (lines := finished_lines(page.lines, spare_chars, self._is_closed)):
            return None
        return replace(self._formats.of(index).dialect.render(lines), may_end=True)

    def end_early(self, index: int, draft: Page) -> None:
        """The page ends where `draft`, a `finished_part` of it, does. All the text is then read again."""
        self._packer.early_ends[index] = draft
        self._forget()

    def simplify(self, index: int) -> bool:
        """Show this page as plain text from now on. False if it already is."""
        changed = index not in self._formats.plain
        self._formats.plain.add(index)
        self._forget()
        return changed

    def shrink(self, index: int) -> bool:
        """Make this page and the later ones smaller. False if they are too small already."""
        self._formats.shrunk.append(index)
        self._forget()
        return self._formats.of(index).room >= MIN_ROOM

    def _between_paragraphs(self, sheet: Sheet) -> bool:
        """Whether the next line is sure to begin a page."""
        rest = self._progress[-1].rest if self._progress else None
        return (rest is None or rest.preamble == "\n") and not (sheet.lines and sheet.lines[-1].heading)

    def _advance(self, n: int, part: Part, before: Sheet, growing: bool) -> tuple[Sheet, list[Line]]:
        """The sheet with the settled lines of `part` added, and its other lines."""
        known = self._known(n, before)
        if known and known.rest is None and known.part == part and not growing:
            return known.after, []
        if isinstance(part, Prose) and part.aside and growing and self._by_paragraph:
            return before, []  # reasoning may yet be taken back
        is_literal = self._formats.is_literal
        if isinstance(part, Prose) and not is_literal and (growing or not is_lone_symbol(part.text)):
            sheet, source = _resume(known, part) or (before, Source(_printable(part.text)))
            longest = max(MAX_ROW_CHARS, self._dialect.capacity)
            source = replace(source, text=with_short_rows(source.text, longest))
            ending: Ending = "whole" if not growing else "hold" if self._dialect.append_only else "heal"
            parsed = parse(source, ending, self._dialect.draws_tables)
            settled, unsettled = (_aside(x) if part.aside else x for x in (parsed.settled, parsed.open))
            sheet = self._packer.add(sheet, settled)
            rest = parsed.rest if growing else None
        else:
            if isinstance(part, Break):
                sheet = self._packer.seal(before)
            else:
                sheet = self._packer.add(before, self._own_lines(part, before))
            rest = None
            unsettled = []
        self._progress[n:] = [_Progress(part, before, sheet, rest)]
        return sheet, unsettled

    def _own_lines(self, part: Prose | Activity | Notice | Mention, before: Sheet) -> list[Line]:
        """The lines of a part that is not read as Markdown."""
        if isinstance(part, Mention):
            return mentions.lines_of(part, self._dialect)
        if isinstance(part, Activity):
            editable = not self._by_paragraph
            joins_another = editable and bool(before.lines and before.lines[-1].activity)
            return tool_lines.lines_of(part, not joins_another, editable, self._takes_back)
        rows = _printable(part.text.strip() if isinstance(part, Prose) else part.text).split("\n")
        if isinstance(part, Notice) and part.verbatim:
            return [Line((Span(row),), gap=n == 0, code="", continues=n > 0) for n, row in enumerate(rows)]
        lines = [Line((Span(row),), gap=not above.strip()) for above, row in pairwise(["", *rows])]
        return _aside(lines) if part.aside else lines


def _is_closing_notice(pages: Sequence[Page], reply: Reply) -> bool:
    """Whether `pages` hold nothing but, at most, the notice that ends the reply."""
    if not pages:
        return True
    last = reply.parts[-1]
    text = "\n".join(line.text for line in pages[0].lines)
    return len(pages) == 1 and reply.finished and isinstance(last, Notice) and text == last.text


def _resume(known: _Progress | None, part: Prose) -> tuple[Sheet, Source] | None:
    """Where to go on, if `part` has only grown."""
    if not (known and known.rest and isinstance(known.part, Prose) and known.part.aside == part.aside):
        return None
    if not part.text.startswith(earlier := known.part.text):
        return None
    added = part.text[len(earlier) :].removeprefix("\n" if earlier.endswith("\r") else "")
    return known.after, replace(known.rest, text=known.rest.text + _printable(added))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", ""))


def _aside(lines: list[Line]) -> list[Line]:
    return [replace(line, quoted=True, aside=True, heading=0, code=None, continues=False) for line in lines]
