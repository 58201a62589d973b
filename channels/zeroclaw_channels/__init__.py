"""Chat platforms behind one contract, and the writer that streams a reply into them."""

from importlib import import_module
from typing import Any, cast

from zeroclaw_config.schema.channels import ChannelConfig

from .channel import Channel
from .inbound import Inbound, Listener, Place, Press, Sender, Stop
from .ledger import Ledger
from .outcomes import ChannelError
from .reply import Activity, Notice, Prose, Reply
from .writer import Writer

__all__ = [
    "Activity",
    "Channel",
    "ChannelError",
    "Inbound",
    "Ledger",
    "Listener",
    "Notice",
    "Place",
    "Press",
    "Prose",
    "Reply",
    "Sender",
    "Stop",
    "Writer",
    "create_channel",
]


def create_channel(name: str, settings: ChannelConfig) -> Channel[Any]:
    """The adapter for `name`, which is `<platform>.<alias>`."""
    return adapter_for(name.partition(".")[0])(name, settings)


def adapter_for(platform: str) -> type[Channel[Any]]:
    """Imports the platform's SDK, which can take seconds."""
    module = import_module(f".{platform}.channel", __name__)
    return cast(type[Channel[Any]], getattr(module, f"{platform.title()}Channel"))
