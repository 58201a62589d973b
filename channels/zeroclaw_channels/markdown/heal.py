"""Makes Markdown that breaks off anywhere look finished."""

import re
from typing import Literal

from .inline import SYMBOL

Ending = Literal[
    "whole",  # the text is complete
    "heal",  # close what is open
    "hold",  # leave out what is open, for platforms that cannot take text back
]

_BARE_MARKER = re.compile(r"[\s>*+\-_=#`~\d.)]{0,12}|[\s>]*\|[\s|:\-]*")
_MARK = re.compile(rf"(?P<symbol>{SYMBOL.pattern})|\\.|`+|\*+|_+|~~", re.VERBOSE)
_OPEN_LINK = re.compile(r"(?<![\w\]])!?\[([^\[\]]{0,200})(?:\](?:\((?:[^\s()]|\([^\s()]*+\)?)*+)?)?$")


def without_bare_marker(source: str) -> str:
    """Drops a last line that cannot be told yet from the start of a list, heading, fence or table."""
    start = source.rfind("\n") + 1
    return source[:start] if _BARE_MARKER.fullmatch(source, start) else source


def heal(source: str, ending: Ending) -> str:
    """Mends the last line of a paragraph."""
    if ending == "whole":
        return source
    before, newline, line = source.rpartition("\n")
    if ending == "hold":  # what comes next may change how the last word is spelled
        line = re.sub(r"[!-~]+$", "", line[-200:]).join((line[:-200], ""))
    line = re.sub(r"(?<!~)~$|\\$", "", line.rstrip())
    opened = _open_marks(line)
    if not (opened and opened[-1][1].startswith("`")) and (link := _OPEN_LINK.search(line)):
        label = link[1] if ending == "heal" and len(link[1]) > 3 else ""
        line = (line[: link.start()] + label).rstrip()
        opened = _open_marks(line)
    while opened and (ending == "hold" or not line[opened[-1][0] :].strip("*_~` ")):
        line = line[: opened.pop()[0]].rstrip()
    if opened and opened[-1][1].startswith("`"):
        line = line.rstrip("`")
    return before + newline + line + "".join(mark for _, mark in reversed(opened))


def _open_marks(line: str) -> list[tuple[int, str]]:
    """Where each mark that is still open starts, outermost first."""
    opened: list[tuple[int, str]] = []
    position = 0
    while match := _MARK.search(line, position):
        mark, start, position = match.group(), match.start(), match.end()
        before, after = line[start - 1 : start] or " ", line[position : position + 1]
        if match["symbol"] or mark.startswith("\\"):
            continue
        if mark.startswith("`"):
            if not (closing := re.compile(f"(?<!`){mark}(?!`)").search(line, position)):
                return [*opened, (start, mark)]
            position = closing.end()
        elif mark[0] == "_" and before.isalnum() and after.isalnum():
            continue
        elif opened and opened[-1][1][0] == mark[0] and not before.isspace():
            for _ in mark if mark != "~~" else "~":
                if opened and opened[-1][1][0] == mark[0]:
                    opened.pop()
        elif not after.isspace() and not (before.isascii() and before.isalnum()):
            opened += [(start, mark)] if mark == "~~" else [(start + n, c) for n, c in enumerate(mark)]
    return opened
