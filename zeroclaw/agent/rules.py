"""Stream rules: patterns that make the model start its reply again."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from zeroclaw_config.schema.agents import StreamRule
from zeroclaw_providers import AssistantMessage, Text, ToolCall

log = logging.getLogger(__name__)

LOOK_BACK = 4096
"""A longer match is found when the message ends, not while it streams."""
TIMEOUT_SECS = 0.1


@dataclass(frozen=True, slots=True)
class Sighting:
    rule: StreamRule
    certain: bool
    """False while more text could undo the match, as `cat\\b` is undone by "category"."""


class Watch:
    """Reads one message as it grows."""

    def __init__(self, rules: Sequence[StreamRule]) -> None:
        self._rules = [(rule, regex.compile(rule.pattern, regex.MULTILINE)) for rule in rules]
        self._cleared: dict[int, int] = {}  # how much of each block holds no match

    def inspect(self, message: AssistantMessage) -> Sighting | None:
        ended = message.stop_reason is not None
        for index, block in enumerate(message.content if self._rules else ()):
            if not isinstance(block, Text | ToolCall):
                continue
            source, cleared = (
                block.text if isinstance(block, Text) else block.arguments,
                self._cleared.get(index),
            )
            if len(source) == cleared and not ended:
                continue
            growth = len(source) - (cleared or 0)
            decoded = _strings(block.parse_partial()) if isinstance(block, ToolCall) else ()
            for text in (source, *decoded):
                start = 0 if ended else max(0, len(text) - growth - LOOK_BACK)
                if sighting := self._search(text, start, ended):
                    return sighting
            self._cleared[index] = len(source)
        return None

    def _search(self, text: str, start: int, ended: bool) -> Sighting | None:
        for rule, pattern in self._rules:
            try:
                match = pattern.search(text, start, timeout=TIMEOUT_SECS)
                if match and match.group():
                    # A match that survives both a letter and a space after it depends on neither.
                    lasting = (
                        pattern.match(text + more, match.start(), timeout=TIMEOUT_SECS) for more in "a "
                    )
                    return Sighting(rule, ended or match.end() < len(text) or all(lasting))
            except TimeoutError:
                log.warning(
                    "Stream rule %r is too slow on this text, and was skipped", rule.name or rule.pattern
                )
                self._rules = [pair for pair in self._rules if pair[0] is not rule]
        return None


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
