"""The ids of people, and of whatever belongs to them. They are put together and taken apart only here.

`BotId` is in `zeroclaw_config.ids`, because the config and the adapters name bots too.
"""

from typing import Self

from zeroclaw_config.ids import Id

from .text import digest

SHORT_ID_CHARS = 8


class PersonId(Id):
    """A person on one platform, as `<platform>:<user id>`."""

    __slots__ = ()

    @classmethod
    def of(cls, platform: str, user: str) -> Self:
        return cls(f"{platform}:{user}")

    @property
    def platform(self) -> str:
        return self.partition(":")[0]

    @property
    def user(self) -> str:
        """The platform's own id for them."""
        return self.partition(":")[2]

    @property
    def digest(self) -> str:
        """It recognises them without spelling out who they are."""
        return digest(self)


class Scope(Id):
    """Whose files, facts and past chats something is among: `user:<person>` or `group:<platform>:<chat>`."""

    __slots__ = ()

    @classmethod
    def of_person(cls, person: PersonId) -> Self:
        return cls(f"user:{person}")

    @classmethod
    def of_group(cls, platform: str, chat: str) -> Self:
        return cls(f"group:{platform}:{chat}")

    @property
    def person(self) -> PersonId | None:
        """None unless it is one person's."""
        kind, _, rest = self.partition(":")
        return PersonId(rest) if kind == "user" else None


FORGOTTEN = PersonId("forgotten")
"""Stands for a person who was forgotten, where a row must stay."""
NOBODY = Scope("")
"""The scope of a private chat in which more than one person has spoken."""


def short_id(turn_id: str) -> str:
    """What people are shown of a turn's id."""
    return turn_id[:SHORT_ID_CHARS]
