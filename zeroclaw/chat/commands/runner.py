"""Decides who may use a command, and answers those that need no turn."""

import logging

from zeroclaw_channels import Sender

from ...agent.agent import Agent
from ...core.caller import Role
from ...core.request import TurnRequest
from ...store import Store
from ...store.inbox import InboxMessage
from ..admission.access import AccessList
from ..replies.delivery import CRASHED, Outbox
from .buttons import CommandButtons
from .spec import CommandContext, CommandHandler, Menu
from .table import Commands

log = logging.getLogger(__name__)

ONLY_NAMED = "Only users who are admitted by name can change this."
ONLY_OWNERS = "Only an owner can do this."
NOT_YOURS = "Users who are admitted by name have spoken in this conversation, so only they can do that here."
THIS_THREAD_ONLY = "That holds in this thread only. Reply here to use it."


class CommandRunner:
    """Answers the commands of one bot."""

    def __init__(self, table: Commands, store: Store, access: AccessList, outbox: Outbox) -> None:
        self.table = table
        self.buttons = CommandButtons()
        self._store = store
        self._access = access
        self._outbox = outbox

    async def refusal(self, request: TurnRequest) -> str | None:
        """Why the principal may not use the request's command, if it has one and they may not."""
        spec = self.table.spec_of(request)
        if request.command is None or spec is None:
            return None
        role = self._access.role_for(request)
        if not spec.allows(role, request.command):
            return ONLY_OWNERS if spec.role is Role.OWNER else ONLY_NAMED
        is_guest_in_group = role < Role.MEMBER and request.place.group
        if spec.changes_context and is_guest_in_group and await self._named_users_have_spoken(request):
            return NOT_YOURS
        return None

    async def answer(self, message: InboxMessage, handler: CommandHandler, agent: Agent) -> None:
        request = message.request
        try:
            answer = await self.refusal(request) or await self._handle(request, handler, agent)
        except Exception:  # left in the inbox, it would take effect at some later start
            log.exception("A command failed unexpectedly")
            answer = CRASHED
        if isinstance(answer, Menu):
            await self._outbox.answer(message, answer.text, self.buttons.offer(request, answer.commands))
        else:
            await self._outbox.answer(message, answer)

    async def _handle(self, request: TurnRequest, handler: CommandHandler, agent: Agent) -> str | Menu:
        command = request.command
        spec = self.table.spec_of(request)
        assert command and spec
        caller = await self._store.people.identify(self._access.caller(request))
        answer = await handler(
            CommandContext(self._store, agent, request.place, caller, command.argument, request)
        )
        if not (request.opens_thread and spec.is_per_conversation):
            return answer
        if isinstance(answer, Menu):
            return Menu(f"{answer.text}\n{THIS_THREAD_ONLY}", answer.commands)
        return f"{answer}\n{THIS_THREAD_ONLY}"

    async def _named_users_have_spoken(self, request: TurnRequest) -> bool:
        speakers = await self._store.conversations.speakers(self._access.plan.name, request.place)
        return any(one is None or self._access.is_named_user(Sender(one.user)) for one in speakers)
