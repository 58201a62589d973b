"""The chat that an operator names on the command line, by its id or its name."""

import re
from dataclasses import dataclass
from typing import Any, Self

import click

from zeroclaw_channels import Channel, Place
from zeroclaw_channels.platforms import PLATFORMS

_CHAT = r"[-@]?\w{1,64}|![\w.:=-]{1,254}"  # an id that starts with ! may hold colons of its own
_NAME = r"#[^\n]{1,255}?|[a-z][\w-]{0,99}"  # no platform's ids begin with a small letter
_RECIPIENT = re.compile(rf"(?:(?P<name>{_NAME})|(?P<id>{_CHAT}))(?::(?P<thread>\d[\d.]{{0,31}}))?", re.ASCII)


@dataclass(frozen=True, slots=True)
class Recipient:
    """A chat as it was typed. It has either an id or a name."""

    id: str | None
    name: str | None
    thread: str | None

    @classmethod
    def parse(cls, typed: str) -> Self:
        if not (found := _RECIPIENT.fullmatch(typed.strip())):
            raise click.BadParameter("it must be a chat's id, such as 123456 or C0123ABC, or its #name.")
        return cls(found["id"], found["name"], found["thread"])

    async def place(self, channel: Channel[Any]) -> Place:
        chat = self.id or await _chat_named(channel, self.name or "")
        return Place(chat, self.thread, PLATFORMS[channel.name.platform].may_be_group(chat))


async def chat_names(channel: Channel[Any]) -> dict[str, str]:
    """The name of each group chat that the bot is in, by id."""
    chats = await channel.chats.of_bot() if channel.chats else ()
    return {chat.id: chat.name for chat in chats if chat.name}


async def _chat_named(channel: Channel[Any], name: str) -> str:
    names = await chat_names(channel)
    found = [chat for chat, other in names.items() if _folded(other) == _folded(name)]
    if len(found) > 1:
        raise click.ClickException(f"Several chats are named {name}. Give one of the ids {', '.join(found)}.")
    if not found:
        raise click.ClickException(
            f"{channel.name} lists no chat named {name}. Give the chat's id, or see `zeroclaw channel chats`."
        )
    return found[0]


def _folded(name: str) -> str:
    return name.removeprefix("#").casefold()
