"""The types of columns that hold ids. A test finds every table that names a person by these."""

from typing import Any

from sqlalchemy import ColumnElement, Dialect, Text, TypeDecorator, func

from zeroclaw_config.ids import BotId, Id

from ...core.ids import PersonId, Scope


class IdType(TypeDecorator[Id]):
    """Text that is read back as an id."""

    impl = Text
    cache_ok = True

    def __init__(self, kind: type[Id]) -> None:
        super().__init__()
        self.kind = kind

    def process_result_value(self, value: str | None, dialect: Dialect) -> Id | None:
        return None if value is None else self.kind(value)


BOT = IdType(BotId)
PERSON = IdType(PersonId)
SCOPE = IdType(Scope)
USER = Text()
"""A platform's own id of a person. Another column of the row says which platform."""


def unindexed(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """The same value, in a condition that must not choose the index. SQLite has no statistics to go by."""
    return func.coalesce(column, None)


def on_platform(bot: ColumnElement[Any], platform: str) -> ColumnElement[bool]:
    return bot.startswith(BotId.of(platform, ""), autoescape=True)
