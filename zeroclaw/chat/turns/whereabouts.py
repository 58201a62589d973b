"""Tells the model where it is. It is the same from turn to turn, and follows what all chats share."""

import asyncio
from typing import Any

from zeroclaw_channels import Channel, ChannelError
from zeroclaw_channels.chats import ChatInfo
from zeroclaw_channels.helpers import shorten

from ...core.caller import Caller
from ...core.framing import frame

MAX_NAME_CHARS = 80
MAX_TOPIC_CHARS = 250
PATIENCE_SECS = 0.3
"""A chat's name is a courtesy. One that comes later serves the next turn."""


async def whereabouts(channel: Channel[Any], caller: Caller) -> str:
    """Names and topics are framed, since people choose them."""
    about = {"platform": caller.bot.platform.title(), "your_name": channel.own_name}
    topic = ""
    if caller.place and caller.in_group:
        chat = await describe_chat(channel, caller.place.chat)
        about["group"] = chat.name
        topic = shorten(chat.topic, MAX_TOPIC_CHARS)
    elif not caller.by_operator:
        about["private_with"] = caller.name
    return frame("this-chat", topic, **{key: shorten(name, MAX_NAME_CHARS) for key, name in about.items()})


async def describe_chat(channel: Channel[Any], chat: str) -> ChatInfo:
    async def ask() -> ChatInfo | None:
        try:
            return await channel.chats.describe(chat) if channel.chats else None
        except ChannelError:
            return None

    asking = channel.tasks.spawn(ask())
    await asyncio.wait([asking], timeout=PATIENCE_SECS)
    return (asking.done() and not asking.cancelled() and asking.result()) or ChatInfo(chat)
