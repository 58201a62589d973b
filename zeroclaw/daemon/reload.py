"""Notices that `config.toml` was saved."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

POLL_SECS = 0.3


def stamp(path: Path) -> tuple[int, int, int] | None:
    """None for a file that is missing or empty, as it is for a moment while an editor saves."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None


async def changes(path: Path, asked: asyncio.Event) -> AsyncIterator[None]:
    """Yields when `asked` is set, and when the file has changed and then held still for one poll."""
    applied = previous = stamp(path)
    while True:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asked.wait(), POLL_SECS)
        current = stamp(path)
        if asked.is_set() or (current and current == previous and current != applied):
            asked.clear()
            applied = current
            yield
        previous = current
