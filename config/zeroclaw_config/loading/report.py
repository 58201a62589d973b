"""A draft's problems and warnings, worded for the operator."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import ConfigError
from .draft import Draft, Key, Origin, Remark, dotted
from .source import line_numbers

MAX_SHOWN = 50


def error(problems: list[Remark], text: str, path: Path) -> ConfigError:
    lines = _described(problems, text)
    if len(lines) > MAX_SHOWN:
        lines[MAX_SHOWN:] = [f"… and {len(lines) - MAX_SHOWN} more."]
    count = "a problem" if len(problems) == 1 else f"{len(problems)} problems"
    subject = path if text else f"The environment (there is nothing in {path})"
    return ConfigError("\n  ".join([f"{subject} has {count}:", *lines]))


def refusal(problems: list[Remark]) -> ConfigError:
    """For text that was never written, and so has no lines."""
    return ConfigError("\n  ".join(["Nothing was changed, because:", *_described(problems, "")]))


def warnings(draft: Draft, text: str) -> tuple[str, ...]:
    """One for each remark, and one for everything that is ignored."""
    names = sorted({_spelled(origin) for origin in draft.ignored})
    ignored = [f"Not supported, so ignored: {', '.join(names)}."] if names else []
    foreign = " ".join([*ignored, *dict.fromkeys(draft.consequences)])
    return tuple(filter(None, [*_described(draft.warnings, text), foreign]))


def warning(draft: Draft, key: Key, words: str, text: str) -> str:
    """A warning that is kept apart from the draft's."""
    return _described([Remark(draft.origin(key), words)], text)[0]


def _described(remarks: Iterable[Remark], text: str) -> list[str]:
    remarks = list(dict.fromkeys(remarks))
    numbers = line_numbers(text) if remarks else {}

    def line(remark: Remark) -> int:
        """A key that is missing is blamed on its table."""
        key = remark.because_of or (() if isinstance(remark.origin, str) else remark.origin)
        return next((numbers[key[:n]] for n in range(len(key), 0, -1) if key[:n] in numbers), 0)

    def sentence(remark: Remark) -> str:
        place = f"line {line(remark)}: " if line(remark) else ""
        cause = f" (from {_spelled(remark.because_of)})" if remark.because_of else ""
        stop = "" if remark.text.endswith("?") else "."
        return f"{place}{_spelled(remark.origin)}{cause} {remark.text}{stop}"

    return [sentence(remark) for remark in sorted(remarks, key=line)]


def _spelled(origin: Origin) -> str:
    # Old layouts name a provider by its address, which may carry a password.
    return re.sub(r"//[^/]*@", "//***@", dotted(origin))
