"""Where a page that is still growing may end before it is full. Pure."""

import re
from collections.abc import Sequence
from itertools import pairwise

from .lines import Line, Style

# Three letters before the stop rule out "e.g.", "Dr." and "2.".
_SENTENCE_END = re.compile(r"""(?:(?<=\w{3})[.!?]+["'”’)]*\s+|[。！？]+[」』）”]*+)(?=\S)""")


def finished_lines(lines: Sequence[Line], spare_chars: int, is_closed: bool = False) -> tuple[Line, ...]:
    """The lines up to the last paragraph's end. If over `spare_chars` follow that, up to a sentence's.

    `is_closed` says that the last line is known to end a paragraph.
    """
    if lines and (lines[-1].activity or (is_closed and _may_be_last(lines[-1]))):
        return tuple(lines)
    ends = (n for n, pair in enumerate(pairwise(lines), 1) if _may_part(*pair))
    count = max(ends, default=0)
    if sum(len(line.text) for line in lines[count:]) > spare_chars:
        for n in reversed(range(count, len(lines))):
            if length := _last_sentence_end(lines[n]):
                return (*lines[:n], lines[n].head(length))
    return tuple(lines[:count])


def _may_be_last(line: Line) -> bool:
    leads_in = line.heading or line.people or line.text.rstrip().endswith((":", "："))
    return not (leads_in or line.aside)


def _may_part(above: Line, below: Line) -> bool:
    begins_block = below.gap or below.marker or above.activity
    return bool(begins_block) and not (below.indent or below.continues) and _may_be_last(above)


def _last_sentence_end(line: Line) -> int:
    """Where the last sentence of a line of running text begins, or 0."""
    if line.code is not None or line.row or line.heading or line.marker or line.indent or line.aside:
        return 0
    text = "".join("x" * len(s.text) if s.url or Style.CODE in s.style else s.text for s in line.spans)
    return max((found.end() for found in _SENTENCE_END.finditer(text)), default=0)
