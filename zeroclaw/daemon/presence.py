"""How `zeroclaw status` finds the daemons of a config folder.

Each daemon keeps a note there with its gateway's address, and holds a lock on it. The kernel drops
the lock however the daemon dies, so a note without one is stale.
"""

import fcntl
import uuid
from pathlib import Path

FOLDER = "zeroclaw-py.run"


class Presence:
    def __init__(self, directory: Path, url: str) -> None:
        self.id = uuid.uuid4().hex
        self._path = directory / FOLDER / f"{self.id}.url"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        for note in self._path.parent.glob("*.url"):
            if _read_if_held(note) is None:
                note.unlink(missing_ok=True)
        # Under another name until it is locked, or a daemon that starts now would take it for stale.
        unfinished = self._path.with_suffix(".new")
        unfinished.write_text(url)
        self._held = unfinished.open()
        fcntl.flock(self._held, fcntl.LOCK_EX)
        unfinished.rename(self._path)

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._held.close()


def running(directory: Path) -> dict[str, str]:
    """The gateway's address of each live daemon, by the daemon's id."""
    notes = sorted((directory / FOLDER).glob("*.url"))
    return {note.stem: url for note in notes if (url := _read_if_held(note))}


def _read_if_held(note: Path) -> str | None:
    try:
        with note.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read()
    except FileNotFoundError:
        pass
    return None
