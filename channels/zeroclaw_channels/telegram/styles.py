"""Telegram sends styles, links and mentions beside the text, as entities. Here they go into it. Pure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .methods import Me
from .sdk import types

_MARKS = {"bold": "**", "italic": "*", "strikethrough": "~~", "spoiler": "||", "code": "`"}
_QUOTES = ("blockquote", "expandable_blockquote")


@dataclass(frozen=True, slots=True, order=True)
class _Change:
    """Puts `text` in place of the units from `start` to `end`."""

    start: int
    end: int
    order: tuple[int, int]
    """Among insertions at one spot: closing marks go first, and the entity that opens first closes last."""
    text: str = ""


class _Units:
    """A text that is indexed in UTF-16 units, as entities are."""

    def __init__(self, text: str) -> None:
        self._encoded = text.encode("utf-16-le")

    def between(self, start: int, end: int | None = None) -> str:
        return self._encoded[2 * start : None if end is None else 2 * end].decode("utf-16-le", "replace")


def as_markdown(text: str, entities: Sequence[types.MessageEntity], me: Me, styled: bool) -> tuple[str, bool]:
    """The text with its links, and its styles if `styled`, and whether it had a mention of the bot."""
    if not entities:
        return text, False
    units = _Units(text)
    mentions = [change for entity in entities if (change := _mention(entity, units, me))]
    changes = list(mentions)
    outer_first = sorted(entities, key=lambda entity: (entity.offset, -entity.length))
    for rank, entity in enumerate(outer_first):
        if styled or entity.type == "text_link":
            changes += _marks(entity, rank, units, mentions)
    pieces = []
    done = 0
    for change in sorted(changes):
        pieces += [units.between(done, change.start), change.text]
        done = max(done, change.end)
    return "".join([*pieces, units.between(done)]), bool(mentions)


def _mention(entity: types.MessageEntity, units: _Units, me: Me) -> _Change | None:
    """The removal of the bot's name, if the entity is that."""
    handle = f"@{me.username}".lower()
    start = entity.offset
    end = start + entity.length
    covered = units.between(start, end).lower()
    if entity.type == "bot_command" and covered.endswith(handle):
        return _Change(end - len(handle), end, (0, 0))
    by_handle = entity.type == "mention" and covered == handle
    by_name = entity.type == "text_mention" and entity.user is not None and entity.user.id == me.id
    if not (by_handle or by_name):
        return None
    if start == 0 and units.between(end, end + 2) in (", ", ": "):
        end += 1
    return _Change(start, end + (units.between(end, end + 1) == " "), (0, 0))


def _marks(
    entity: types.MessageEntity, rank: int, units: _Units, removed: Sequence[_Change]
) -> Iterator[_Change]:
    start = entity.offset
    end = start + entity.length
    covered = units.between(start, end)
    if not covered.strip() or any(change.start <= start and end <= change.end for change in removed):
        return
    opening = closing = _MARKS.get(entity.type, "")
    if entity.type == "pre":
        opening = f"```{entity.language or ''}\n"
        closing = "\n```"
        if start and units.between(start - 1, start) != "\n":
            opening = f"\n{opening}"
        if units.between(end, end + 1) not in ("", "\n"):
            closing += "\n"
    elif entity.type in _QUOTES:
        for line in covered.split("\n"):
            yield _Change(start, start, (1, -1), "> ")
            start += len(line.encode("utf-16-le")) // 2 + 1
        return
    else:  # a mark must touch its word
        start += len(covered) - len(covered.lstrip())
        end -= len(covered) - len(covered.rstrip())
    if entity.type == "text_link" and entity.url and entity.url != covered:
        closing = f" ({entity.url})"
    yield _Change(start, start, (1, rank), opening)
    yield _Change(end, end, (0, -rank), closing)
