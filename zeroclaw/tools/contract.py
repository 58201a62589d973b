"""What a tool is, and what it is given."""

import hashlib
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any

from zeroclaw_providers import Image

from ..core.caller import Caller
from ..core.redact import Redactor

Arguments = dict[str, Any]
DEFAULT_TIMEOUT = 180.0
MAX_NAME_CHARS = 64
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class ToolError(Exception):
    """A call that is refused or has failed. The message goes back to the model as the result."""


def _ignore(_: object) -> None:
    pass


async def _hold_nothing() -> None:
    pass


async def _ask_nobody(question: str, choices: Sequence[str]) -> str:
    raise ToolError("Nobody is there to ask.")


@dataclass(frozen=True)
class ToolContext:
    """The turn that a call belongs to."""

    workspace: Path
    send_file: Callable[[Path], Awaitable[None]]
    """Posts a file to the chat. Raises `ToolError` if the platform will not take it."""
    caller: Caller = field(default_factory=Caller)
    conversation: int | None = None
    """Its id, as `zeroclaw history list` shows it."""
    report_progress: Callable[[str], None] = _ignore
    """Says how far the call has got. Each report replaces the one before."""
    show_image: Callable[[Image], None] | None = None
    """Adds a picture to the call's result. None if the model cannot see."""
    offer_tools: Callable[[list[str]], None] = _ignore
    """Puts these deferred tools before the model, from this call's result on."""
    ask: Callable[[str, Sequence[str]], Awaitable[str]] = _ask_nobody
    """Puts a question and its choices to the asker. Raises `ToolError` if no answer comes."""
    stand_aside: Callable[[], Awaitable[None]] = _hold_nothing
    """The call only waits from here on, so the message's next call and other turns may run meanwhile."""
    turn: str = ""
    key: str = ""
    """Unique to this call, and the same after a restart."""


@dataclass(frozen=True)
class Tool:
    """Something that the model can call."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema. Arguments are checked against it before `run` sees them."""
    run: Callable[[Arguments, ToolContext], Awaitable[str]]
    read_only: bool = False
    """Whether it leaves everything as it was, and so may run under `readonly`."""


class Risk(IntEnum):
    LOW = 0
    MEDIUM = 1
    """Changes files."""
    HIGH = 2
    """Destroys, gains privileges or reaches other machines."""


@dataclass(frozen=True, kw_only=True)
class CallRisk:
    """What a tool says of one call, before it runs."""

    risk: Risk = Risk.LOW
    """A high enough one asks even if the tool is in `auto_approve`."""
    ask: bool = False
    """This call of a `routine` tool needs approval, unless `auto_approve` or `full` waives that."""
    once: bool = False
    """No "Always" covers it."""
    by_asker: bool = False
    """It acts in the asker's name, so no colleague approves it for them."""
    owner_only: bool = False
    """It changes what steers other people's turns. Only an owner approves it, and only once."""


@dataclass(frozen=True, kw_only=True)
class GuardedTool(Tool):
    """A tool that brings its own part of the security check, and its own limit on time."""

    judge: Callable[[Arguments], object] = lambda _: None
    """Raises `ToolError` for a call that would be refused. It may return a `Risk` or a `CallRisk`."""
    grant: Callable[[Arguments], str] | None = None
    """What "Always" covers besides the tool's name, such as one command. By default, every call."""
    preview: Callable[[Arguments], Awaitable[str | None]] | None = None
    """What an approver is shown in place of the arguments. Raises `ToolError` if the call would fail."""
    notice: Callable[[Arguments], str] | None = None
    """What the chat is always told of a call that has succeeded, in place of the tool's usual line."""
    could_write: Callable[[Path], bool] | None = None
    """For a tool that changes files, whether it could overwrite this one."""
    judges_slowly: bool = False
    """Its `judge` may look through whole folders, so it runs in a thread."""
    routine: bool = False
    """It runs unasked without being in `auto_approve`, except where its `CallRisk` says to ask."""
    brings_outside_text: bool = True
    """Whether its result may hold what neither the user nor the operator wrote."""
    repeatable: bool = False
    """A call that a crash cut off is run again, since its `key` keeps it from acting twice."""
    question: str = ""
    """What an approver is asked, in plain words."""
    timeout: float | None = DEFAULT_TIMEOUT
    server: str | None = None
    """The MCP server that it comes from."""
    deferrable: bool = False
    """While `tool_search` is on offer, the model is shown it only once that has found it."""


def schema(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def string(description: str, **more: object) -> dict[str, Any]:
    return {"type": "string", "description": description, **more}


def integer(description: str, minimum: int, **more: object) -> dict[str, Any]:
    return {"type": "integer", "description": description, "minimum": minimum, **more}


def boolean(description: str) -> dict[str, Any]:
    return {"type": "boolean", "description": description}


def sanitized(name: str) -> str:
    return re.sub(r"^(?![A-Za-z_])|[^A-Za-z0-9_-]", "_", name)


def valid_name(name: str) -> str:
    """`name` if it will do. Else its sanitized form, with a digest that keeps it apart from any other."""
    if sanitized(name) == name and len(name) <= MAX_NAME_CHARS:
        return name
    return f"{sanitized(name)[: MAX_NAME_CHARS - 7]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def presentable(text: str, redact: Redactor, limit: int) -> str:
    """Masking comes before the cut, which could otherwise leave half of a secret.

    A tool that stopped reading may have made such a cut itself, so it puts its notes first and its cut last.
    """
    return LONE_SURROGATE.sub("\ufffd", _cut(redact.growing(text.replace("\0", "")), limit))


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    note = f"\n[Cut here: the result has {len(text):,} characters. Ask for a smaller part.]\n"
    room = limit - len(note) if limit > 2 * len(note) else limit
    tail = room // 5  # a command's verdict comes last
    return text[: room - tail] + note + text[len(text) - tail :]
