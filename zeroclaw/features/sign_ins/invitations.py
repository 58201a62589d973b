"""Asks people to sign in, and takes their questions up again once they have.

The turn that needs a sign-in ends, so that it holds up nobody. What goes on with it is a stored request.
"""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from zeroclaw_channels.helpers import BoundedDict
from zeroclaw_channels.platforms import command_prefix
from zeroclaw_config.ids import BotId
from zeroclaw_config.schema.agents import McpServer

from ...chat.feature import RunningBot, RunningBots
from ...chat.trace import LiveTurn
from ...core.caller import Caller
from ...core.parts import MessagePart, Source
from ...core.request import Content, Trigger, TurnOptions, TurnRequest
from ...core.text import digest
from ...tools.contract import ToolContext
from .holders import OPERATOR, SignInError, holder_of, may_sign_in
from .keeper import Keeper
from .records import LINK_SECS, Wait, server_key

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge

log = logging.getLogger(__name__)

PASTE = "You will end on a page that may not load. Copy its address, and paste it here."
MAX_REMEMBERED = 1000


class Invitations:
    """The links that go to people's private chats, and the turns that wait for them."""

    def __init__(self, keeper: Keeper, bots: Mapping[BotId, RunningBot]) -> None:
        self.keeper = keeper
        self.invited = asyncio.Event()
        """Set when a question begins to wait."""
        self._bots = bots
        self._sending = BoundedDict[object, asyncio.Task[str]](MAX_REMEMBERED)
        """However many of a turn's calls need the same sign-in, they share one link."""

    async def text(self, server: McpServer, caller: Caller, challenge: "Challenge | None") -> str:
        """A message with a new link, for the caller's eyes only. Raises `SignInError`."""
        is_shared = server.oauth == "shared"
        label = "everybody who uses the bot" if is_shared else f"{caller.name} ({caller.id})"
        address, link = await self.keeper.oauth.begin(server, holder_of(server, caller), label, challenge)
        lines = [
            f"Sign in to {server.name}{' for everybody' if is_shared else ''}: {address}",
            f"The link works once, for {LINK_SECS // 60} minutes. Pass it on to nobody.",
        ]
        return "\n".join([*lines, PASTE] if link.is_pasted else lines)

    async def send(self, server: McpServer, caller: Caller, challenge: "Challenge | None") -> str:
        """Post a link in the caller's private chat. Returns what to say of that, where anybody may read."""
        try:
            text = await self.text(server, caller, challenge)
        except SignInError as error:
            return str(error)
        bot = self._bots.get(caller.bot)
        if bot and await bot.tell(caller.id, text):
            return f"I have sent you a link in private, to sign in to {server.name}."
        return f"I could not send you the link. Write {_command(server, caller)} to me in a private chat."

    async def for_turn(self, server: McpServer, context: ToolContext, challenge: "Challenge | None") -> str:
        """A call was refused for want of a sign-in. Returns what the model is told, which holds no link."""
        advice = await self._invite(server, context, challenge)
        return f"Nothing was run, because {server.name} needs a sign-in. {advice}"

    async def go_on(self, bots: RunningBots) -> None:
        """Submit what waited for a sign-in that is now done. A request that is submitted twice runs once."""
        for id, name, request in await self.keeper.records.due():
            if bot := next((one for one in bots.ready() if one.plan.name == name), None):
                await bot.submit([request])
                await self.keeper.records.end_wait(id, is_due=True)

    async def _invite(self, server: McpServer, context: ToolContext, challenge: "Challenge | None") -> str:
        caller = context.caller
        bot = self._bots.get(caller.bot.host)
        turn = next((one for one in bot.live_turns() if one.id == context.turn), None) if bot else None
        if not may_sign_in(server, caller):
            return f"Tell the user that an owner must send {_command(server, caller)}."
        if caller.by_operator:
            log.warning("A job needs a sign-in. Run `zeroclaw mcp login %s`.", server.name)
            return f"Say that the operator must run `zeroclaw mcp login {server.name}`."
        if not (bot and turn) or caller.id == OPERATOR:  # no daemon would take a terminal's question up
            return f"Tell the user to send {_command(server, caller)}."
        if not caller.is_attended:
            return await self._tell_maker(bot, server, caller, _wait(server, caller, turn.id, None))
        asked_in = turn.request.parent.turn if turn.request.parent else turn.id
        if turn.request.options.is_unattended:  # the program would not get a later answer
            then = "Add that they must ask again after the sign-in."
        else:
            then = "Then end your reply. You will be asked to go on after the sign-in."
            wait = _wait(server, caller, asked_in, _going_on(turn, server))
            await self.keeper.records.add_wait(server_key(server), wait)
            self.invited.set()
        key = (asked_in, server.name, challenge.scopes if challenge else ())
        if key not in self._sending:
            self._sending[key] = bot.spawn(self.send(server, caller, challenge))
        sent = await asyncio.shield(self._sending[key])
        return f'Tell the user: "{sent}" {then}'

    async def _tell_maker(self, bot: RunningBot, server: McpServer, caller: Caller, wait: Wait) -> str:
        """Once, however often their jobs run."""
        if await self.keeper.records.add_wait(server_key(server), wait):
            lapsed = f"A job of yours cannot use {server.name}: your sign-in is missing or has lapsed."
            if not await bot.tell(caller.id, f"{lapsed} Send {_command(server, caller)} to sign in."):
                await self.keeper.records.end_wait(wait.id, is_due=False)
                return f"Say that the person in whose name this runs must send {_command(server, caller)}."
        return "The person in whose name this runs has been told in private."


def _wait(server: McpServer, caller: Caller, turn: str, request: TurnRequest | None) -> Wait:
    """A person has one in each chat, and one for all their jobs."""
    id = digest(f"{caller.id} {server.url} {caller.bot.host} {request and request.place}")
    return Wait(id, caller.id, holder_of(server, caller), caller.bot, turn, request)


def _going_on(turn: LiveTurn, server: McpServer) -> TurnRequest:
    """Its sources are the question's, so that deleting the question erases this answer too.

    A task has ended by then, so the conversation that started it goes on in its place.
    """
    asked = turn.request
    first, *others = (Source(message_id=id) for id in sorted(asked.source_ids) or [""])
    note = (
        f"The user with the id {asked.principal.id} has now signed in to {server.name}. Go on with their "
        "request that needed this, without asking them to repeat it."
    )
    parts = (MessagePart("note", note, first), *(MessagePart("note", source=source) for source in others))
    allowed_tools = None if asked.options.delegate else asked.options.allowed_tools
    return replace(
        asked,
        origin=Trigger(
            "sign_in",
            f"{turn.id}/{server.name}",
            parent_chat=asked.parent_chat,
            is_public_thread=asked.origin.is_public_thread,
        ),
        place=replace(asked.place, lane=asked.parent.lane) if asked.parent else asked.place,
        content=Content(note, parts=parts),
        command=None,
        sent_at=None,
        options=TurnOptions(allowed_tools=allowed_tools, agent=asked.options.agent),
    )


def _command(server: McpServer, caller: Caller) -> str:
    return f"{command_prefix(caller.bot)}connect {server.name}"
