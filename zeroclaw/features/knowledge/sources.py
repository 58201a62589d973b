"""Which files an agent's index covers, and their text. All of it blocks, so it runs in threads."""

import os
import stat
import threading
from dataclasses import dataclass, field, replace
from pathlib import Path

from zeroclaw_config import Settings
from zeroclaw_config.plan import AgentPlan

from ...core.caller import Caller
from ...core.images import is_image
from ...core.redact import Redactor
from ...core.text import printable
from ...documents import Unreadable, read_document_blocking
from ...tools.contract import ToolError
from ...tools.files import disk
from ...tools.files.credentials import mask_secrets
from ...tools.files.walk import PACKAGE_FOLDERS
from ...tools.media import MAX_DOCUMENT_CHARS, MAX_MEDIA_BYTES
from ...tools.policy.folders import SHARED
from ...tools.policy.links import links_and_end
from ...tools.policy.paths import PathPolicy

MAX_FILES = 100_000
MAX_PATH_BYTES = 2000
"""PostgreSQL indexes no longer key."""
PICTURE = "it is a picture"
_ASKER = "knowledge"
_CLOSED_LINK = "it is a link to {}, which is closed to tools. To index it, add that to allowed_roots"


@dataclass(frozen=True, slots=True)
class File:
    path: str
    """It has no links in it."""
    name: str
    """As answers cite it: from its source's own name down."""
    version: str
    """It changes whenever the content may have."""


@dataclass
class Listing:
    files: dict[str, File] = field(default_factory=dict)
    """By their paths."""
    skipped: dict[str, str] = field(default_factory=dict)
    """What the operator would expect among the files, each with the reason why it is not."""
    has_gaps: bool = False
    """Whether something is missing for another reason than the path rules."""

    def miss(self, name: str, why: str) -> None:
        self.skipped[printable(name)] = why
        self.has_gaps = True


class Sources:
    """An agent's `shared/` and bundles, under the path rules for somebody who owns no file."""

    def __init__(self, settings: Settings, agent: AgentPlan, redact: Redactor) -> None:
        self._redact = redact
        self._shared = agent.workspace / SHARED
        self._bundled = agent.knowledge_sources
        of_tools = _confined(settings, agent)
        opened = [source for source in self._bundled if _is_operators(source, of_tools)]
        self._paths = _confined(settings, agent, *opened).for_caller(Caller())
        self._last = Listing()
        self.cancelled = threading.Event()
        """Setting it ends the reading of a document."""

    def list(self) -> Listing:
        listing = Listing()
        entered: set[str] = set()
        shared = [self._shared] if os.path.lexists(self._shared) else []
        ahead = [(str(source), source.name, True) for source in reversed((*shared, *self._bundled))]
        while ahead:
            path, name, may_be_link = ahead.pop()
            try:
                real = os.path.realpath(path) if may_be_link else path
                status = os.lstat(real)
                if stat.S_ISREG(status.st_mode):
                    file = File(real, name, _version(status))
                    if self._last.files.get(real) == file or self._admits(path, file, listing):
                        listing.files.setdefault(real, file)
                elif stat.S_ISDIR(status.st_mode) and self._is_open(path, real, name, listing):
                    entries = [] if real in entered else _entries(real)
                    entered.add(real)
                    ahead += [(entry.path, f"{name}/{entry.name}", entry.is_symlink()) for entry in entries]
            except OSError as error:
                listing.miss(path, error.strerror or "it cannot be listed")
            if ahead and len(listing.files) >= MAX_FILES:
                listing.miss(ahead[-1][1], f"only the first {MAX_FILES:,} files are indexed")
                break
        self._last = listing
        return listing

    def is_current(self, file: File) -> bool:
        try:
            return _version(os.lstat(file.path)) == file.version
        except OSError:
            return False

    def read(self, file: File) -> tuple[str, str]:
        """Its masked text, and what of it could not be read."""
        path = Path(file.path)
        try:
            content = disk.read_bytes(path, MAX_MEDIA_BYTES)
            if is_image(content):
                return "", PICTURE
            document = read_document_blocking(
                content, path.name, asker=_ASKER, max_chars=MAX_DOCUMENT_CHARS, cancelled=self.cancelled
            )
        except (Unreadable, ToolError, OSError) as error:
            return "", str(error)
        return mask_secrets(path, document.text, self._redact), " ".join(document.notes)

    def _admits(self, written: str, file: File, listing: Listing) -> bool:
        if not self._is_open(written, file.path, file.name, listing):
            return False
        if _is_storable(file.path) and _is_storable(file.name):
            return True
        listing.miss(file.name, "its path is too long, or is not in UTF-8")
        return False

    def _is_open(self, written: str, real: str, name: str, listing: Listing) -> bool:
        if not self._paths.refusal(Path(real)):
            return True
        why = "the path rules close it" if real == written else _CLOSED_LINK.format(printable(real))
        listing.skipped[printable(name)] = why
        return False


def _confined(settings: Settings, agent: AgentPlan, *more_roots: Path) -> PathPolicy:
    update = {"allowed_roots": (*agent.risk.allowed_roots, *more_roots), "workspace_only": True}
    return PathPolicy(settings, replace(agent, risk=agent.risk.model_copy(update=update)))


def _is_operators(source: Path, of_tools: PathPolicy) -> bool:
    """Whether the operator chose where it leads: a link within the reach of tools may be a tool's."""
    try:
        *links, _ = links_and_end(source.absolute())
    except ToolError:
        return False
    return all(map(of_tools.refusal, links))


def _entries(folder: str) -> list[os.DirEntry[str]]:
    """The last first. `~$` starts the name of the lock on a document that is open in Office."""
    with os.scandir(folder) as entries:
        wanted = [e for e in entries if not e.name.startswith((".", "~$")) and e.name not in PACKAGE_FOLDERS]
    return sorted(wanted, key=lambda entry: entry.name, reverse=True)


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _is_storable(path: str) -> bool:
    encoded = path.encode(errors="replace")
    return len(encoded) <= MAX_PATH_BYTES and encoded.decode() == path
