"""From a reply to the pages that the platform should show now.

`Pager.pages` is a pure function of the reply. The pager only remembers how far it got, so that each call
costs about one paragraph's work however long the reply has grown.
"""

import re
from dataclasses import dataclass, replace

from .markdown.blocks import Anchor, parse
from .markdown.dialect import Dialect, Page
from .markdown.heal import Ending
from .markdown.lines import Line, Span, Style
from .markdown.packing import Format, Packer, Sheet
from .reply import Activity, Notice, Part, Prose, Reply

SHRINK, LEAST_ROOM = 0.7, 0.1
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class _Progress:
    """One part's settled lines, packed on top of the parts before it."""

    part: Part
    before: Sheet
    after: Sheet
    anchor: Anchor | None = None
    """Where to go on, if the part was still growing."""


class Pager:
    def __init__(self, dialect: Dialect, by_paragraph: bool = False) -> None:
        """With `by_paragraph`, each finished paragraph is a page and an unfinished one is not shown."""
        self._dialect, self._by_paragraph = dialect, by_paragraph
        self._plain: set[int] = set()
        self._shrunk: list[int] = []
        self._packer = Packer(self._format_of, by_paragraph)
        self._blank = Sheet()
        self._progress: list[_Progress] = []

    def pages(self, reply: Reply) -> tuple[Page, ...]:
        sheet, unsettled = self._blank, list[Line]()
        for n, part in enumerate(reply.parts):
            growing = n == len(reply.parts) - 1 and not reply.finished
            sheet, unsettled = self._advance(n, part, sheet, growing)
        sheet = self._packer.add(sheet, unsettled)
        last = reply.parts[-1] if reply.parts else None
        mid_paragraph = isinstance(last, Prose) and (bool(unsettled) or not last.text.endswith("\n\n"))
        if self._by_paragraph and not reply.finished and mid_paragraph:
            return sheet.sealed
        pages = self._packer.seal(sheet).sealed
        return (*pages[:-1], replace(pages[-1], buttons=reply.buttons)) if pages and reply.buttons else pages

    def simplify(self, index: int) -> bool:
        """Show this page as plain text from now on. False if it already is."""
        changed = index not in self._plain
        self._plain.add(index)
        self._progress.clear()
        return changed

    def shrink(self, index: int) -> bool:
        """Make this page and the later ones smaller. False if they are too small already."""
        self._shrunk.append(index)
        self._progress.clear()
        return self._format_of(index).room >= LEAST_ROOM

    def _format_of(self, index: int) -> Format:
        dialect = self._dialect.plain if index in self._plain else self._dialect
        return Format(dialect, SHRINK ** sum(start <= index for start in self._shrunk))

    def _advance(self, n: int, part: Part, before: Sheet, growing: bool) -> tuple[Sheet, list[Line]]:
        known = self._progress[n] if n < len(self._progress) and self._progress[n].before is before else None
        if (
            known
            and known.anchor is None
            and known.part == part
            and not (growing and isinstance(part, Prose))
        ):
            return known.after, []
        if isinstance(part, Prose):
            start, sheet = Anchor(), before
            if known and known.anchor and _extends(part, known.part):
                start, sheet = known.anchor, known.after
            ending: Ending = "whole" if not growing else "hold" if self._dialect.append_only else "heal"
            parsed = parse(_printable(part.text), start, ending)
            settled, unsettled = (_aside(x) if part.aside else x for x in (parsed.settled, parsed.open))
            sheet, anchor = self._packer.add(sheet, settled), parsed.anchor if growing else None
        else:
            sheet, anchor, unsettled = self._packer.add(before, _own_lines(part, before)), None, []
        self._progress[n:] = [_Progress(part, before, sheet, anchor)]
        return sheet, unsettled


def _extends(part: Prose, earlier: Part) -> bool:
    return isinstance(earlier, Prose) and earlier.aside == part.aside and part.text.startswith(earlier.text)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))


def _aside(lines: list[Line]) -> list[Line]:
    return [replace(line, quoted=True, aside=True, heading=0, code=None, continues=False) for line in lines]


def _own_lines(part: Activity | Notice, before: Sheet) -> list[Line]:
    if isinstance(part, Activity):
        name, detail = (" ".join(_printable(text).split()) for text in (part.name, part.detail))
        spans = [Span("⚠️ " if part.state == "failed" else "🔧 "), Span(name or "tool", Style.CODE)]
        spans += [Span(" "), Span(detail, Style.CODE)] if detail else []
        follows_another = bool(before.lines and before.lines[-1].activity)
        return [Line(tuple(spans), gap=not follows_another, activity=part)]
    rows = enumerate(_printable(part.text).split("\n"))
    if part.verbatim:
        return [Line((Span(row),), gap=n == 0, code="", continues=n > 0) for n, row in rows]
    return [Line((Span(row),), gap=n == 0) for n, row in rows]
