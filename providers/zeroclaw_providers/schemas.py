"""Rewrites a tool's JSON Schema into one that every vendor takes. Pure.

A vendor refuses the whole request over one schema that it dislikes. The rewritten schema only guides the
model, and may allow more than the original, which is the one that a call's arguments are checked against.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, count
from typing import Any
from urllib.parse import unquote

from .drafts import Schema, upgraded
from .messages import AssistantMessage, Message, Request, ToolCall, ToolSpec

MAX_BRANCHES = 256
"""The branches of a schema's root that come later are left out."""
MAX_NAME_CHARS = 64
MAX_REMEMBERED_SCHEMAS = 1024

_ALTERNATIVES = ("oneOf", "anyOf")
_NOT_AT_ROOT = (*_ALTERNATIVES, "allOf", "$ref", "not", "enum", "const", "if", "then", "else")
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_.-]+")


@dataclass(frozen=True, slots=True)
class _Rewritten:
    """A portable schema. Requests share it, so nobody may change it."""

    parameters: Schema
    remarks: tuple[str, ...]
    """What the original says, and this cannot."""
    renames: Mapping[str, str]

    def put_on(self, tool: ToolSpec) -> ToolSpec:
        description = " ".join((tool.description, *self.remarks))
        return replace(tool, description=description, parameters=self.parameters)


def with_portable_tools(request: Request) -> Request:
    """The request with portable tools, and with its past calls as those tools would have been called."""
    rewritten = [(tool, _rewritten(tool)) for tool in request.tools]
    renames = {tool.name: schema.renames for tool, schema in rewritten if schema.renames}
    messages = (_with_renamed_calls(message, renames) for message in request.messages)
    tools = (schema.put_on(tool) for tool, schema in rewritten)
    return replace(request, tools=tuple(tools), messages=tuple(messages))


def with_own_names(call: ToolCall, tool: ToolSpec) -> ToolCall:
    """A call of the portable tool, as one of the original."""
    return _renamed(call, {new: old for old, new in _rewritten(tool).renames.items()})


def _rewritten(tool: ToolSpec) -> _Rewritten:
    return _rewrite(json.dumps(tool.parameters, default=str))


@lru_cache(MAX_REMEMBERED_SCHEMAS)
def _rewrite(schema_json: str) -> _Rewritten:
    """The schema as a plain object."""
    original = json.loads(schema_json)
    flattener = _Flattener(original)
    required = flattener.collect(original)
    root = {keyword: value for keyword, value in original.items() if keyword not in _NOT_AT_ROOT}
    root["type"] = "object"
    renames = _renames(flattener.forms)
    root["properties"] = {
        renames.get(name, name): forms[0] if len(forms) == 1 else {"anyOf": forms}
        for name, forms in flattener.forms.items()
    }
    root.pop("required", None)
    if required:
        root["required"] = [renames.get(name, name) for name in required]
    meanings = (f"`{new}` stands for `{old}`." for old, new in renames.items())
    return _Rewritten(_mended(root, renames), (*flattener.hints, *meanings), renames)


def _renames(names: Collection[str]) -> dict[str, str]:
    """A plain name for each argument whose own Anthropic refuses, such as `filter[name]`."""
    taken = set(names)
    renames = {}
    for name in names:
        if 0 < len(name) <= MAX_NAME_CHARS and not _NOT_IN_NAMES.search(name):
            continue
        stem = _NOT_IN_NAMES.sub("_", name).strip("_")[: MAX_NAME_CHARS - 8] or "argument"
        numbered = (f"{stem}_{number}" for number in count(2))
        renames[name] = next(new for new in chain([stem], numbered) if new not in taken)
        taken.add(renames[name])
    return renames


def _with_renamed_calls(message: Message, renames: Mapping[str, Mapping[str, str]]) -> Message:
    if not renames or not isinstance(message, AssistantMessage):
        return message
    blocks = (_renamed(b, renames.get(b.name, {})) if isinstance(b, ToolCall) else b for b in message.content)
    return replace(message, content=tuple(blocks))


def _renamed(call: ToolCall, names: Mapping[str, str]) -> ToolCall:
    if not names:
        return call
    try:
        arguments = {names.get(name, name): value for name, value in call.parse().items()}
    except (ValueError, TypeError):  # whoever runs the call says what is wrong with it
        return call
    return replace(call, arguments=json.dumps(arguments, ensure_ascii=False))


class _Flattener:
    """Gathers the properties of a schema and of its branches: its `$ref`, `allOf`, `oneOf` and `anyOf`."""

    def __init__(self, root: Schema) -> None:
        self.forms: dict[str, list[Any]] = {}
        """The different schemas that the branches give each property."""
        self.hints: list[str] = []
        self._root = root
        self._visits = 0

    def collect(self, schema: Any) -> list[str]:
        """Returns the properties that `schema` requires, whichever of its alternatives is taken."""
        self._visits += 1
        if not isinstance(schema, dict) or self._visits > MAX_BRANCHES:
            return []
        properties = schema.get("properties")
        for name, form in properties.items() if isinstance(properties, dict) else ():
            forms = self.forms.setdefault(name, [])
            if form not in forms:
                forms.append(form)
        required = [name for name in _listed(schema, "required") if isinstance(name, str)]
        for branch in (_target(self._root, schema.get("$ref")), *_listed(schema, "allOf")):
            required += self.collect(branch)
        for keyword in _ALTERNATIVES:
            if alternatives := [self.collect(branch) for branch in _listed(schema, keyword)]:
                required += self._common(alternatives)
        return list(dict.fromkeys(required))

    def _common(self, alternatives: list[list[str]]) -> list[str]:
        common = [name for name in alternatives[0] if all(name in other for other in alternatives)]
        own = [" and ".join(name for name in names if name not in common) for names in alternatives]
        if all(own):
            self.hints.append(f"Give {', or '.join(dict.fromkeys(own))}.")
        return common


def _listed(schema: Schema, keyword: str) -> list[Any]:
    value = schema.get(keyword)
    return value if isinstance(value, list) else []


def _unescaped(step: str) -> str:
    return unquote(step).replace("~1", "/").replace("~0", "~")


def _target(root: Schema, reference: Any) -> Any:
    """What a `$ref` points at inside the schema, or None."""
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    found: Any = root
    try:
        for step in reference.split("/")[1:]:
            name = _unescaped(step)
            found = found[int(name) if isinstance(found, list) else name]
    except (LookupError, TypeError, ValueError):
        return None
    return found


def _mended(root: Schema, renames: Mapping[str, str]) -> Schema:
    """A valid copy. Its references follow what has moved, and those to nothing are dropped."""
    referrers: list[Schema] = []
    mended: Schema = upgraded(root, referrers)
    for referrer in referrers:
        steps = re.sub(r"/items(?=/\d+(/|$))", "/prefixItems", referrer["$ref"]).split("/")
        if steps[1:2] == ["properties"] and steps[2:]:
            steps[2] = renames.get(_unescaped(steps[2]), steps[2])
        referrer["$ref"] = "/".join(steps)
        if _target(mended, referrer["$ref"]) is None:
            del referrer["$ref"]
    return mended
