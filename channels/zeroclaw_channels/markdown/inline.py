"""Inline Markdown to styled spans.

CommonMark would swallow characters that models write as plain symbols: the stars of `2*3*4`, the
underscores of `__init__`, the backslashes of LaTeX and Windows paths, `<T>` and `&amp;`. Here they stay.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from .lines import Span, Style

SYMBOL = re.compile(
    r"""
      (?<=[A-Za-z0-9)\]])\*+(?=[A-Za-z0-9(])    # arithmetic
    | (?<=[/=])_+ | (?<=/)\*(?!\*) | \*\*?(?=/) | \*(?=\.\w)    # paths, globs and addresses
    | __[A-Za-z]\w*?__(?!\w)                    # dunder names
    | \\(?:\\+|(?![*_`~|#>\n]))                 # a backslash that escapes no markup
    """,
    re.VERBOSE,
)
_MARKUP = re.compile(r"[*_`~\[\\<\n]")
_WEB_ADDRESS = re.compile(r"https?://[\w-]+(\.[\w-]+)+(:\d+)?([/?#]\S*)?|mailto:\S+@\S+", re.IGNORECASE)
_LONGEST_ADDRESS = 600
_STYLES = {"strong": Style.BOLD, "em": Style.ITALIC, "s": Style.STRIKE}


class _Parser(MarkdownIt):
    """Takes every link as written. `_link` decides which ones become clickable."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _symbol(state: StateInline, silent: bool) -> bool:
    if not (match := SYMBOL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += match.group()
    state.pos = match.end()
    return True


_PARSER = _Parser("zero").enable(
    ["newline", "escape", "backticks", "strikethrough", "emphasis", "link", "image", "autolink"]
)
_PARSER.inline.ruler.before("escape", "symbol", _symbol)


def parse_inline(source: str, style: Style = Style.PLAIN) -> list[tuple[Span, ...]]:
    """The spans of each line of a paragraph."""
    if not _MARKUP.search(source):
        return [(Span(source, style),)]
    lines: list[list[Span]] = [[]]
    for span in _spans(iter(_PARSER.parseInline(source)[0].children or ()), style):
        line = lines[-1]
        if span.text == "\n":
            lines.append([])
        elif line and (line[-1].style, line[-1].url) == (span.style, span.url):
            line[-1] = replace(span, text=line[-1].text + span.text)
        elif span.text:
            line.append(span)
    return [tuple(line) for line in lines]


def _spans(tokens: Iterator[Token], style: Style) -> Iterator[Span]:
    """Reads up to the token that closes the current one."""
    for token in tokens:
        if token.nesting < 0:
            return
        if token.type == "link_open":
            yield from _link(list(_spans(tokens, style)), token, style)
        elif token.type == "image":
            yield from _link(list(_spans(iter(token.children or ()), style)), token, style)
        elif token.nesting > 0:
            inner = _STYLES[token.tag]
            # Nesting a style in itself adds nothing, and would let input decide how deep this recurses.
            yield from _flat(tokens, style) if inner in style else _spans(tokens, style | inner)
        elif token.type in ("softbreak", "hardbreak"):
            yield Span("\n")
        else:
            yield Span(token.content, style | Style.CODE if token.type == "code_inline" else style)


def _flat(tokens: Iterator[Token], style: Style) -> Iterator[Span]:
    inside, depth = [], 1
    for token in tokens:
        if (depth := depth + token.nesting) == 0:
            break
        if token.tag not in _STYLES or _STYLES[token.tag] not in style:
            inside.append(token)
    return _spans(iter(inside), style)


def _link(label: list[Span], token: Token, style: Style) -> Iterator[Span]:
    target = str(token.attrs.get("href") or token.attrs.get("src") or "")
    words = "".join(span.text for span in label).strip()
    if not words or target.removeprefix("mailto:") == words:
        yield Span(words or target, style)
    elif _WEB_ADDRESS.fullmatch(target) and len(target) <= _LONGEST_ADDRESS:
        yield from (replace(span, url=target) for span in label)
    else:
        yield from label
        yield Span(f" ({target})" if target else "", style)
    if title := token.attrs.get("title"):
        yield Span(f" ({title})", style)
