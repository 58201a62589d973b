"""glob_search and content_search. Both run in a thread, against a deadline."""

import asyncio
import itertools
import math
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from ...core.redact import Redactor
from ...core.text import decode
from ...documents import is_document
from ..contract import Arguments, GuardedTool, ToolContext, ToolError, boolean, integer, schema, string
from ..media import HEAD_BYTES
from ..policy.folders import SHARED
from ..policy.paths import PathPolicy
from . import disk, edits
from .credentials import mask_secrets
from .document_cache import DocumentCache
from .ignored import IgnoreRules
from .walk import Deadline, Walker, split_pattern

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 10.0
MAX_RESULTS = 1000
USUAL_RESULTS = 200
MAX_NAMED = 10
MAX_LINE_CHARS = 500
MAX_PATTERN_CHARS = 1000
MAX_ALTERNATIVES = 64
MAX_UNROLLED_PATTERN_SIZE = 1_000_000
FIRST_READ_BYTES = 64 << 10
"""It holds the whole of most files, which are then opened only once."""
NUL_IN_ANY_ENCODING = bytes(7)
"""So many hold a whole character, even of UTF-32."""
MAX_THREADS = 32
MAX_PER_SCOPE = 2
_threads = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="search")
_shares: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
# Anchors, lookarounds and possessives, and classes that hold a newline, act differently on a whole file.
NEEDS_LINES = re.compile(r"\\[AZzGBWD]|\(\?[^:i]|\[\^|[*+?}]\+")

CONTENT_OPTIONS = {
    "path": string("A file or folder. By default, this chat's folder, shared/ and the other open folders."),
    "include": string("Only files that match this glob, such as *.py.", maxLength=MAX_PATTERN_CHARS),
    "output_mode": string("content by default.", enum=["content", "files_with_matches", "count"]),
    "case_sensitive": boolean("True by default."),
    "context_before": integer("Lines to show before each match.", 0, maximum=100),
    "context_after": integer("Lines to show after each match.", 0, maximum=100),
    "multiline": boolean("Let a match span lines, with . matching a newline."),
    "max_results": integer(f"{USUAL_RESULTS} by default, and at most {MAX_RESULTS}.", 1),
}


class Search:
    """For one call."""

    def __init__(self, paths: PathPolicy, redact: Redactor, documents: DocumentCache) -> None:
        self._paths = paths
        self._redact = redact
        self._documents = documents
        self._deadline = Deadline(SECONDS)
        self._ignore = IgnoreRules(exempt=paths.attachments)
        self._walker = Walker(paths, self._deadline, hidden=True, ignore=self._ignore)
        self._gaps: list[str] = []
        """Files that were not searched, or not to their end, each with the reason."""
        self._binary_files: list[str] = []
        self._asker = ""

    def tools(self) -> list[GuardedTool]:
        def pattern(description: str) -> Arguments:
            return {"pattern": string(description, minLength=1, maxLength=MAX_PATTERN_CHARS)}

        return [
            GuardedTool(
                "glob_search",
                "List the files and folders whose paths match a pattern.",
                schema(pattern("Such as *, src/**/*.py or **/*.{md,txt}.")),
                partial(self._run, self._names, MAX_RESULTS),
                read_only=True,
                judge=lambda arguments: self._paths.readable(split_pattern(arguments["pattern"])[0]),
                question="Look for these files?",
            ),
            GuardedTool(
                "content_search",
                "Search text files, PDFs and Office documents for a regular expression.",
                schema(pattern("A regular expression."), CONTENT_OPTIONS),
                partial(self._run, self._contents, USUAL_RESULTS),
                read_only=True,
                judge=lambda arguments: self._paths.readable(arguments.get("path", ".")),
                question="Search the files for this?",
            ),
        ]

    async def _run(
        self,
        find: Callable[[Arguments], Iterator[str]],
        usual_limit: int,
        arguments: Arguments,
        context: ToolContext,
    ) -> str:
        limit = min(int(arguments.get("max_results", usual_limit)), MAX_RESULTS)
        self._asker = context.caller.id
        try:
            return await run_search(context.caller.scope, partial(self._collect, find(arguments), limit))
        finally:
            self._deadline.expire()

    def _collect(self, results: Iterator[str], limit: int) -> str:
        found: dict[str, None] = {}
        notes = []
        try:
            for result in results:
                if len(found) == limit:
                    notes.append(f"[Only the first {limit} results. Narrow the search to see the rest.]")
                    break
                found[result] = None
        except TimeoutError:
            notes.append(
                f"[Stopped unfinished after {SECONDS:g} s. Use a simpler pattern or a smaller folder. "
                "Documents are slow only the first time, so among those the same search will get further.]"
            )
        listing = list(found) or ([] if notes else ["[No matches.]"])
        return "\n".join([*notes, *self._omissions(has_matches=bool(found)), *listing])

    def _omissions(self, has_matches: bool) -> Iterator[str]:
        """What is left out by rule is worth a word only if it may explain why nothing was found."""
        if gaps := [*self._gaps, *(f"{folder} (no permission)" for folder in self._walker.unlisted)]:
            yield f"[Skipped, wholly or in part: {_some(gaps)}]"
        if self._binary_files and not has_matches:
            yield f"[Skipped, since they are not text: {_some(self._binary_files)}]"
        if self._ignore.has_ignored and not has_matches:
            yield "[Skipped what .gitignore lists. Name such a file or folder to search it.]"

    def _glob(self, pattern: str, base: Path) -> Iterator[tuple[str, Path]]:
        for alternative in _alternatives(pattern):
            yield from self._walker.glob(alternative, base)

    def _names(self, arguments: Arguments) -> Iterator[str]:
        pattern = arguments["pattern"]
        found = [self._glob(pattern, self._paths.start_of(pattern))]
        if self._paths.start_of(pattern) != self._paths.folders.workspace and not split_pattern(pattern)[0]:
            found.append(self._names_in_shared(pattern))
        for shown, path in itertools.chain(*found):
            yield f"{shown.rstrip('/')}/" if path.is_dir() else shown

    def _names_in_shared(self, pattern: str) -> Iterator[tuple[str, Path]]:
        """It counts as part of the caller's folder, though it lies outside."""
        if SHARED not in self._outlying_folders():
            return
        for alternative in _alternatives(pattern):
            first, _, rest = alternative.partition("/")
            if fnmatchcase(SHARED, rest if first == "**" and rest else alternative):
                yield SHARED, self._paths.readable(SHARED)
            if first == "**" or (rest and fnmatchcase(SHARED, first)):
                inner = alternative if first == "**" else rest
                yield from self._walker.glob(f"{SHARED}/{inner}", self._paths.folders.workspace)

    def _contents(self, arguments: Arguments) -> Iterator[str]:
        deadline = self._deadline
        pattern = _compile(arguments)
        screen = not NEEDS_LINES.search(pattern.pattern)  # most files have no match, and one search says so
        for shown, text in self._texts(arguments):
            if screen and not pattern.search(text, concurrent=True, timeout=deadline.remaining()):
                continue
            lines = text.removesuffix("\n").split("\n")
            if arguments.get("multiline"):
                hits = _spanning_hits(pattern, text, deadline)
            else:
                hits = _line_hits(pattern, lines, deadline)
            match arguments.get("output_mode"):
                case "files_with_matches":
                    if next(hits, None):
                        yield shown
                case "count":
                    if count := sum(1 for _ in hits):
                        yield f"{shown}:{count}"
                case _:
                    first_hits = list(itertools.islice(hits, MAX_RESULTS + 1))
                    yield from _passages(shown, lines, first_hits, arguments)

    def _texts(self, arguments: Arguments) -> Iterator[tuple[str, str]]:
        written = arguments.get("path", ".")
        start = self._paths.readable(written)
        if not start.is_dir():
            yield written, self._text(written, start)
            return
        folders = [written]
        if start == self._paths.workspace:
            folders += self._outlying_folders()
        if "path" not in arguments:
            folders += self._other_open_folders()
        pattern = f"**/{arguments.get('include') or '*'}"
        searched: set[Path] = set()  # an open folder may lie around another
        for folder in folders:
            for name, path in self._glob(pattern, self._paths.readable(folder)):
                if path in searched:
                    continue
                searched.add(path)
                shown = str(Path(folder, name))
                try:
                    text = self._text(shown, path) if path.is_file() else ""
                except (ToolError, OSError) as error:
                    self._gaps.append(f"{shown} ({str(error).rstrip('.')})")
                    continue
                if text:
                    yield shown, text

    def _outlying_folders(self) -> Iterator[str]:
        """Those that count as part of the caller's folder, though they lie outside it."""
        paths = self._paths
        if any(path.name == SHARED and not paths.refusal(path.resolve()) for path in paths.common_paths()):
            yield SHARED
        if paths.attachments and not paths.attachments.is_relative_to(paths.workspace):
            yield str(paths.attachments)

    def _other_open_folders(self) -> Iterator[str]:
        """Those of `allowed_roots`."""
        own = (self._paths.workspace, self._paths.attachments)
        for folder in self._paths.open_folders:
            is_apart = folder not in own and not folder.is_relative_to(self._paths.workspace)
            if is_apart and folder.is_dir() and not self._paths.refusal(folder):
                yield str(folder)

    def _text(self, shown: str, path: Path) -> str:
        """Masked before it is searched, so that no pattern can spell out a secret."""
        start = disk.read_start(path, FIRST_READ_BYTES)
        head = start[:HEAD_BYTES]
        if is_document(head, path.name):
            text, gaps = self._documents.read(path, self._asker)
            if gaps:
                self._gaps.append(f"{shown} ({gaps.rstrip('.')})")
        elif _may_be_text(head):
            text = _decode(start if len(start) < FIRST_READ_BYTES else disk.read_bytes(path))
        else:
            text = "\0"
        if "\0" in text:
            self._binary_files.append(shown)
            return ""
        return mask_secrets(path, edits.plain(text), self._redact)


def _may_be_text(head: bytes) -> bool:
    """It spares reading the whole of a video or an archive. UTF-16 has NUL bytes, but no NUL characters."""
    return b"\0" not in head or (NUL_IN_ANY_ENCODING not in head and "\0" not in decode(head))


def _decode(data: bytes) -> str:
    """Guessing each file's encoding would cost more than the rest of the search.

    Only UTF-16 and UTF-32, which have NULs, and ISO-2022, which has escapes, can pass for UTF-8.
    """
    if b"\0" not in data and b"\x1b" not in data:
        with suppress(UnicodeDecodeError):
            return data.decode()
    return decode(data)


def _some(names: list[str]) -> str:
    more = f", and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more


def _alternatives(pattern: str) -> list[str]:
    """`*.{md,txt}` is `*.md` and `*.txt`."""
    pieces = re.split(r"\{([^{},]*,[^{}]*)\}", pattern)
    choices = [piece.split(",") if index % 2 else [piece] for index, piece in enumerate(pieces)]
    if math.prod(map(len, choices)) > MAX_ALTERNATIVES:
        raise ToolError(f"The pattern has more than {MAX_ALTERNATIVES} alternatives.")
    return ["".join(choice) for choice in itertools.product(*choices)]


def _compile(arguments: Arguments) -> "Pattern[str]":
    import regex  # unlike `re`, it takes a timeout and lets other threads run

    source = arguments["pattern"]
    # The timeout does not cover compiling, which unrolls counted repeats. Verbose mode could disguise one.
    repeats = math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)[,}]", source))
    if repeats * len(source) > MAX_UNROLLED_PATTERN_SIZE or re.search(r"\(\?\w*x", source):
        raise ToolError("The pattern is too costly. Use + or * for large counts, and no (?x).")
    flags = regex.MULTILINE | (regex.DOTALL if arguments.get("multiline") else 0)
    flags |= 0 if arguments.get("case_sensitive", True) else regex.IGNORECASE
    try:
        return regex.compile(source, flags, cache_pattern=False)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"The pattern is not a valid regular expression: {error}.") from error


def _line_hits(pattern: "Pattern[str]", lines: list[str], deadline: Deadline) -> Iterator[range]:
    for number, line in enumerate(lines):
        if pattern.search(line, concurrent=True, timeout=deadline.remaining()):
            yield range(number, number + 1)


def _spanning_hits(pattern: "Pattern[str]", text: str, deadline: Deadline) -> Iterator[range]:
    number = 0
    position = 0
    for match in pattern.finditer(text, concurrent=True, timeout=deadline.remaining()):
        deadline.remaining()
        number += text.count("\n", position, match.start())
        position = match.start()
        yield range(number, number + match[0].removesuffix("\n").count("\n") + 1)


def _passages(shown: str, lines: list[str], hits: list[range], arguments: Arguments) -> Iterator[str]:
    """In grep's form: `file:7:a match` and `file-8-its context`. No line is shown twice."""
    before = int(arguments.get("context_before", 0))
    after = int(arguments.get("context_after", 0))
    matching = {number for hit in hits for number in hit}
    done = 0
    for hit in hits:
        numbers = range(max(done, hit.start - before), min(hit.stop + after, len(lines)))
        if numbers:
            done = numbers.stop
            yield "\n".join(
                (":" if n in matching else "-").join((shown, str(n + 1), _clipped(lines[n]))) for n in numbers
            )


def _clipped(line: str) -> str:
    return line if len(line) <= MAX_LINE_CHARS else f"{line[:MAX_LINE_CHARS]} [line cut]"


async def run_search(scope: str, search: Callable[[], str]) -> str:
    """Searches have threads of their own, and a share of those for each person or group."""
    async with _shares.setdefault(scope, asyncio.Semaphore(MAX_PER_SCOPE)):
        return await asyncio.get_running_loop().run_in_executor(_threads, search)
