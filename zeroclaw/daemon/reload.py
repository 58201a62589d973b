"""Notices that `config.toml` was saved."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

POLL_SECS = 0.3

Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """None for a file that is missing or empty, as it is for a moment while an editor saves."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None


async def changes(path: Path, applied: Stamp, asked: asyncio.Event) -> AsyncIterator[None]:
    """Yields when `asked` is set, and when the file has changed and then held still for one poll."""
    previous = applied
    while True:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(POLL_SECS):
                await asked.wait()
        current = stamp(path)
        if asked.is_set() or (current and current == previous and current != applied):
            asked.clear()
            applied = current
            yield
        previous = current
