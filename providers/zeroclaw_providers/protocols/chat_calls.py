"""Sorts Chat Completions' fragments into the calls that the model meant.

Servers leave out ids and indexes, give all calls the same one, mint an id for every fragment, or
repeat the name or the whole call. So besides the labels, this goes by the arguments themselves:
they open with `{`, and nothing follows once they are whole.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import pydantic_core

from ..decoder import Json, spelled
from ..events import ToolCallDelta
from ..messages import ToolCall


@dataclass(slots=True)
class _Fragment:
    """One fragment, or a call's fragments so far."""

    id: object
    index: object
    name: str
    arguments: str
    extra: Json = field(default_factory=dict)

    @property
    def whole(self) -> bool:
        try:
            pydantic_core.from_json(self.arguments.encode(errors="replace"))
        except ValueError:
            return False
        return True

    @property
    def may_open(self) -> bool:
        return self.arguments.lstrip()[:1] == "{" or not self.arguments


class Calls:
    def __init__(self, tools: Collection[str], call_id: Callable[[object], str]) -> None:
        self._tools, self._call_id = tools, call_id
        self._calls: dict[str, _Fragment] = {}

    def add(self, delta: Json) -> ToolCallDelta | None:
        function = delta.get("function") or {}
        name, arguments = str(function.get("name") or ""), spelled(function.get("arguments"))
        new = _Fragment(delta.get("id") or None, delta.get("index"), name, arguments)
        id = self._owner(new)
        if id is None:
            if not (new.id or name or arguments):
                return None
            id = self._call_id(new.id)
            self._calls[id] = _Fragment(new.id, new.index, "", "")
        call = self._calls[id]
        call.id = call.id or new.id
        call.name = name if name.startswith(call.name) else call.name + name
        if delta.get("extra_content"):  # Gemini's signature
            call.extra["extra_content"] = delta["extra_content"]
        if arguments and new.may_open and call.whole:  # sent again, or `{}` was only a placeholder
            call.arguments = call.arguments if arguments == "{}" else arguments
            return None
        if len(call.arguments) < len(arguments) and arguments.startswith(call.arguments) and new.whole:
            arguments = arguments[len(call.arguments) :]  # everything so far, and then the rest
        call.arguments += arguments
        return ToolCallDelta(id, call.name, arguments)

    def finish(self) -> Iterator[ToolCall]:
        for id, call in self._calls.items():
            yield ToolCall(id, call.name, call.arguments, call.extra or None)

    def _owner(self, new: _Fragment) -> str | None:
        """The call that `new` belongs to, or None if it opens one."""
        if not self._calls:
            return None
        # The closest match, and of those the latest.
        id, call = max(
            reversed(self._calls.items()),
            key=lambda item: (new.id is not None and item[1].id == new.id, item[1].index == new.index),
        )
        other_id = None not in (new.id, call.id) and new.id != call.id
        other_index = None not in (new.index, call.index) and new.index != call.index
        if not new.name:
            opens = new.may_open and (
                (other_id and (other_index or call.whole)) or (other_index and not new.id and call.whole)
            )
        elif new.name != call.name and call.name:
            rest_of_name = not call.arguments and call.name not in self._tools and new.name not in self._tools
            opens = other_id or other_index or not rest_of_name
        elif not new.may_open:
            opens = (other_id or other_index) and call.whole
        elif other_id or other_index:
            opens = True
        elif new.id:  # the same call again, unless it says something else
            opens = call.whole and call.arguments != "{}" and new.arguments not in ("", "{}", call.arguments)
        else:
            opens = call.whole and bool(new.arguments) and not (call.id and new.arguments == call.arguments)
        return None if opens else id
