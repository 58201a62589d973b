"""A private message to one of a bot's owners."""

import logging

from zeroclaw_channels import Button, ChannelError

from .delivery import Outbox

log = logging.getLogger(__name__)


async def tell(outbox: Outbox, owner: str, text: str, buttons: tuple[Button, ...] = ()) -> bool:
    """Returns whether it arrived."""
    try:
        arrived = await outbox.say(await outbox.channel.private_place(owner), text, buttons)
    except ChannelError:
        arrived = False
    if not arrived:
        log.warning(
            "%s: a message did not reach the owner %s, who may have to write to the bot first",
            outbox.channel.name,
            owner,
        )
    return arrived
