"""Formulas in LaTeX. They are shown as written, since their stars, underscores and signs are no markup."""

import re

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

_INLINE = re.compile(
    r"""
      \$\$ [^$`]{1,500} \$\$
    | \\\( [^`\n]{1,300}? \\\)
    | \\\[ (?=[^`\n\]]{0,300}[\\^=]) [^`\n]{1,300}? \\\]
    # Between two prices or two variables, the second dollar follows a space or comes before a word.
    | (?<![\w\\]) \$ (?![\s*_,.)]) (?:(?!\*\*)[^$`\n]){1,300} (?<![\s\\(]) \$ (?![A-Za-z0-9{(])
    """,
    re.VERBOSE | re.ASCII,
)
_OPENING_ROW = re.compile(r"\$\$(?!.*\$\$)(?:\s*$|\s*\\|[^\s$].*=)|\\\[\s*$")
_CLOSINGS = {"$$": "$$", "\\[": "\\]"}


def inline_formula(state: StateInline, silent: bool) -> bool:
    if not (formula := _INLINE.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += formula.group().replace("\n", " ")
    state.pos = formula.end()
    return True


def display_formula(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula on rows of its own. If it is never closed, it ends with its paragraph."""
    opening = row_text(state, start)
    if state.is_code_block(start) or not _OPENING_ROW.match(opening):
        return False
    if silent:
        return True
    row = start + 1
    is_closed = False
    while row < end and not is_closed and not state.isEmpty(row) and state.sCount[row] >= state.blkIndent:
        is_closed = _CLOSINGS[opening[:2]] in row_text(state, row)
        row += 1
    token = state.push("formula", "", 0)
    token.map = [start, row]
    token.markup = opening[:2]
    token.content = state.getLines(start, row, state.blkIndent, False)
    state.line = row
    return True


def row_text(state: StateBlock, row: int) -> str:
    return state.src[state.bMarks[row] + state.tShift[row] : state.eMarks[row]]
