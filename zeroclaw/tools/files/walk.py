"""Finds files by pattern. What is out of reach is neither entered nor named."""

import os
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ..contract import ToolError
from ..policy.forbidden import WILDCARD
from ..policy.paths import PathPolicy
from .ignored import IgnoreRules

PACKAGE_FOLDERS = ("node_modules", ".venv", "__pycache__")
"""Large, and not the user's own, so the searches that run with each command pass over them."""


class Deadline:
    """Bounds work in a thread, which cannot be cancelled from outside."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end: float | None = None

    def remaining(self) -> float:
        """Raises `TimeoutError` once there is none. The time runs from the first call."""
        if self._end is None:
            self._end = time.monotonic() + self._seconds
        if (seconds := self._end - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    def expire(self) -> None:
        self._end = 0


class Walker:
    """Lists the files under a folder that a caller may read."""

    def __init__(
        self, paths: PathPolicy, deadline: Deadline, *, hidden: bool, ignore: IgnoreRules | None = None
    ) -> None:
        """`hidden` lets wildcards match names that start with a dot, which a shell's do not.

        `ignore` applies to what `**` comes across, so a pattern can still name an ignored folder.
        """
        self._paths = paths
        self._deadline = deadline
        self._hidden = hidden
        self._ignore = ignore
        self.unlisted: dict[Path, None] = {}
        """The folders that the system would not list."""

    def glob(self, pattern: str, base: Path) -> Iterator[tuple[str, Path]]:
        """Each match, as the pattern would spell it and where it leads. `**` follows no links."""
        start, rest = split_pattern(pattern)
        return self._match(start, self._paths.readable(start, base), rest.split("/"))

    def _match(
        self, shown: str, folder: Path, parts: Sequence[str], deep: bool = False
    ) -> Iterator[tuple[str, Path]]:
        """`deep` says that `parts` follow a `**`."""
        part, *rest = parts
        if not part:  # after a slash, which only a folder matches
            yield from self._match(shown, folder, rest) if rest else [(shown, folder)]
            return
        if part == "**":
            yield from self._match(shown, folder, rest or ["*"], deep=True)
        for entry, path in self._entries(folder, part):
            is_come_across = part == "**" or (deep and WILDCARD.search(part))
            if is_come_across and self._ignore and self._ignore.ignores(folder / entry.name, entry.is_dir()):
                continue
            if part == "**":
                yield from self._match(f"{shown}{entry.name}/", path, parts)
            elif not rest:
                yield shown + entry.name, path
            elif path.is_dir():
                yield from self._match(f"{shown}{entry.name}/", path, rest)

    def _entries(self, folder: Path, part: str) -> Iterator[tuple[os.DirEntry[str], Path]]:
        self._deadline.remaining()
        try:
            with os.scandir(folder) as listing:
                entries = sorted((e for e in listing if self._fits(e, part)), key=lambda e: e.name)
        except PermissionError:
            self.unlisted[folder] = None
            return
        except OSError:
            return
        for entry in entries:
            self._deadline.remaining()
            if path := self._reach(folder, entry):
                yield entry, path

    def _fits(self, entry: os.DirEntry[str], part: str) -> bool:
        if entry.name[0] == "." and not (self._hidden or part[0] == "."):
            return False
        if part == "**":
            return entry.is_dir(follow_symlinks=False) and entry.name != ".git"
        return fnmatchcase(entry.name, part)

    def _reach(self, folder: Path, entry: os.DirEntry[str]) -> Path | None:
        if not entry.is_symlink():
            return None if self._paths.refusal(path := folder / entry.name) else path
        try:
            return self._paths.readable(entry.path)
        except ToolError:
            return None


def split_pattern(pattern: str) -> tuple[str, str]:
    """The folder that a pattern starts in, with its slash, and the rest."""
    wildcard = WILDCARD.search(pattern)
    cut = pattern.rfind("/", 0, wildcard.start() if wildcard else None) + 1
    return pattern[:cut], pattern[cut:]
