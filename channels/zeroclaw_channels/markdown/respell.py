"""Styled lines back to Markdown, for platforms that read some of it themselves.

Each line is whole in itself, and a symbol is escaped only where the platform could misread it.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence

from .dialect import Dialect, Page, separator
from .lines import Line, Span, Style, blocks

_MARKS = {Style.BOLD: "**", Style.STRIKE: "~~", Style.ITALIC: "*"}
_MISREAD = re.compile(
    r"""
      (?P<address>https?://[^\s<>`*|\[\]]+)
    | \\(?![\w ]) | \\(?=_) | `
    | (?<!\ )\* | \*(?!\ )
    | (?<![^\W_])_ | _(?![^\W_])
    | ~(?=~) | (?<=~)~ | \|(?=\|) | (?<=\|)\| | (?<=\])\(
    | ^[>] | ^\#(?=\#*\ ) | ^[-+](?=\#?\ ) | ^[-=](?=[-=]*$)
    """,
    re.VERBOSE,
)


def escape(text: str) -> str:
    return _MISREAD.sub(lambda match: match["address"] or "\\" + match.group(), text)


class MarkdownDialect(Dialect):
    @abstractmethod
    def measure(self, text: str) -> int:
        """The length of `text` in the unit of `capacity`."""

    @abstractmethod
    def prose(self, text: str) -> str:
        """`text`, spelled so that it is shown as it is and pings nobody."""

    @abstractmethod
    def code(self, text: str) -> str:
        """The same inside code, where nothing can be escaped."""

    @abstractmethod
    def link(self, label: str, url: str) -> str:
        """A link with a label that is already spelled."""

    def aside(self, body: str) -> str:
        """A line of reasoning."""
        return body

    def weigh(self, line: Line, first: bool) -> tuple[float, ...]:
        if line.code is None:
            spelled = self._line(line, first)
        elif first or not line.continues:
            spelled = self._fence([line])
        else:
            spelled = self._code_line(line)
        return (self.measure(separator(line) + spelled) / self.capacity,)

    def spell(self, lines: Sequence[Line]) -> Page:
        pieces: list[str] = []
        previous = None
        for block in blocks(lines):
            line = block[0]
            if previous:
                pieces.append(separator(line))
            pieces.append(self._line(line, not previous) if line.code is None else self._fence(block))
            previous = line
        return Page("".join(pieces), lines=tuple(lines))

    def _fence(self, lines: Sequence[Line]) -> str:
        return "\n".join((f"```{lines[0].code}", *map(self._code_line, lines), "```"))

    def _code_line(self, line: Line) -> str:
        # Nothing longer than three backticks makes a fence everywhere, so an inner fence is broken up.
        return self.code(re.sub("``(?=`)", "``\u200b", line.text))

    def _line(self, line: Line, first: bool) -> str:
        body = self._spans(line.spans)
        if line.heading:
            body = f"{'#' * min(line.heading, 3)} {body}"
        body = " " * (0 if first else line.indent) + f"{line.marker} {body}".strip()
        if line.aside:
            body = self.aside(body)
        return f"> {body}" if line.quoted else body

    def _spans(self, spans: Sequence[Span]) -> str:
        """Marks open and close against the words, never against a space."""
        out: list[str] = []
        opened: list[Style] = []
        space = ""
        for span in spans:
            core = span.text if Style.CODE in span.style else span.text.strip()
            if not core:
                space += span.text
                continue
            lead, _, trail = span.text.partition(core)
            while any(style not in span.style for style in opened):
                out.append(_MARKS[opened.pop()])
            out.append(space + lead)
            for style, mark in _MARKS.items():
                if style in span.style and style not in opened:
                    opened.append(style)
                    out.append(mark)
            core = self._inline_code(core) if Style.CODE in span.style else self.prose(core)
            out.append(self.link(core, span.url) if span.url else core)
            space = trail
        return "".join((*out, *(_MARKS[style] for style in reversed(opened))))

    def _inline_code(self, text: str) -> str:
        text = self.code(re.sub("`(?=`)", "`\u200b", text))
        return f"`` {text} ``" if "`" in text else f"`{text}`"
