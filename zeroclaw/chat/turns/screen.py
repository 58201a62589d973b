"""A turn as its chat sees it: the reply as it grows, the questions on the way, and what stays at the end."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from zeroclaw_channels import Button, ChannelError, Reply
from zeroclaw_channels.channel import NO_LONGER_PRIVATE
from zeroclaw_channels.errors import RateLimited, Unavailable
from zeroclaw_channels.helpers import Tasks
from zeroclaw_providers import Message, MessageStream

from ...agent.events import AgentEvent, Decision
from ...core.caller import Role
from ...core.parts import UserInput
from ...core.request import TurnRequest
from ...tools.contract import ToolError
from ...tools.toolbox import CheckedCall
from ..admission.access import AccessList
from ..admission.former_private import is_exposed
from ..commands.buttons import stop_button
from ..commands.runner import CommandRunner
from ..other_chats import OtherChats
from ..replies.delivery import OUTAGE_PAUSE_SECS, Delivery, Outbox, notice_reply
from ..replies.marks import Marks
from ..replies.presenter import Presenter
from ..replies.task_status import TaskStatus
from ..services import Services
from ..trace import TurnTrace
from .approvals import Approvals
from .choices import choice_question
from .questions import Answer, Questions, Undeliverable
from .retractions import DELETED
from .turn import Turn

MAY_NOT_POST = "Whoever asked for this may no longer post in that chat."
LEAD_PATIENCE_SECS = 3
"""How long a question waits for the words that lead up to it to be on screen."""


@dataclass(frozen=True)
class Chat:
    """The parts of a bot through which it deals with people."""

    outbox: Outbox
    questions: Questions
    approvals: Approvals
    commands: CommandRunner
    marks: Marks
    tasks: Tasks


class TurnScreen:
    """All that one turn shows in its chat, or asks there."""

    def __init__(
        self, turn: Turn, trace: TurnTrace, services: Services, access: AccessList, chat: Chat
    ) -> None:
        self._turn = turn
        self._trace = trace
        self._services = services
        self._access = access
        self._chat = chat
        self._presenter = self._make_presenter()
        self.stream: MessageStream | None = None
        """The model's latest. It gives up the text that it holds back just before each write."""
        self.is_mute = False
        """The turn failed in a way that the chat is not to be told of."""

    # Before the turn

    @property
    def _request(self) -> TurnRequest:
        return self._turn.request

    async def refusal(self) -> str | None:
        """Why the request may not be answered in its chat."""
        if refusal := await self._chat.commands.refusal(self._request):
            return refusal
        if self._request.options.is_posted_elsewhere and not await self._may_still_post():
            self.is_mute = True
            return MAY_NOT_POST
        return NO_LONGER_PRIVATE if await is_exposed(self._chat.outbox.channel, self._request) else None

    async def _may_still_post(self) -> bool:
        """An outage is waited out, as the post itself would have to."""
        place = self._request.place
        caller = self._access.caller(self._request)
        others = OtherChats(self._chat.outbox.channel, self._access, caller)
        while place.group and not self._turn.stop_signal.aborted:
            try:
                return await others.may_post_in(place.chat)
            except (RateLimited, Unavailable):
                await asyncio.sleep(OUTAGE_PAUSE_SECS)
            except ChannelError:
                return False
        return not place.group

    # The draft

    def open(self) -> None:
        """The turn's ledger must be in the store."""
        delivery = self._delivery()
        if self._request.parent:
            delivery.show(self._presenter.draft)
        self._chat.marks.show(self._request, "seen")

    def show_event(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        if not self._turn.is_retracted:
            self._delivery().show(self._presenter.apply(event, messages))

    def show_transcripts(self, question: UserInput) -> None:
        for part in question.parts:
            if part.kind == "voice" and not self._turn.is_retracted:
                self._delivery().show(self._presenter.lead_with(f"🎤 {part.text}"))

    async def send_file(self, path: Path) -> None:
        place = self._delivery().ledger.place
        await self._chat.outbox.send_file(place, path, asked_in=place)

    # Questions. The reply goes on below each.

    async def approve(self, checked: CheckedCall) -> Decision:
        owners_only = self._trace.agent.plan.risk.approvers == "owners"
        async with self._asking():
            return await self._chat.approvals.ask(self._request, checked, owners_only)

    async def ask(self, key: str, question: str, choices: Sequence[str]) -> Answer | None:
        """None if the asker does not answer in time. After a restart, the same `key` finds the question."""
        redact = self._services.redact
        shown = choice_question(self._request, redact(question), [redact(choice) for choice in choices])
        try:
            async with self._asking():
                return await self._chat.questions.ask(shown, self._turn.id, f"{key} {question} {choices}")
        except Undeliverable:
            raise ToolError("The question could not be shown in the chat.") from None

    @contextlib.asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        """What the reply has said so far goes above the question, even where the writer would save calls."""
        presenter = self._presenter
        with presenter.asking():
            has_draft = self._chat.outbox.channel.supports_draft_updates and presenter.draft().parts
            if has_draft and not self._turn.is_retracted:
                self._delivery().show(presenter.draft)
                await self._delivery().until_begun(LEAD_PATIENCE_SECS)
            yield
        presenter.continue_below()

    # The end

    def catch_up(self, messages: Sequence[Message]) -> None:
        """The agent has ended with these, the last of which may have come without an event."""
        self._presenter.catch_up(messages)

    def show_final(self) -> Reply:
        """The reply as it stays. It need not wait for the store, if the draft is on its way already."""
        final = self._final_reply()
        if self._turn.delivery:
            self._turn.delivery.show(final)
        return final

    async def deliver(self, final: Reply) -> str | None:
        """`final` must be in the store. Returns why it has not arrived, if it has not."""
        self._chat.questions.withdraw_restored(self._turn.id)
        delivery = self._delivery()
        return None if await delivery.deliver(final) else delivery.failure

    def mark_end(self) -> None:
        for message in self._turn.messages:
            self._chat.marks.finish(message.request, "failed" if self._trace.has_failed else "done")

    def _final_reply(self) -> Reply:
        if self._request.holds_up_parent:  # whose reply says how it went
            return Reply(finished=True)
        if self._turn.is_retracted:  # the draft may repeat what was deleted
            return notice_reply(DELETED)
        if self._trace.will_be_retried or self.is_mute:
            return Reply(finished=True)
        is_silent = self._trace.ending.outcome == "answered" and self._presenter.is_silent
        return self._presenter.final([] if is_silent else self._closing_notices())

    def _closing_notices(self) -> list[str]:
        options = self._request.options
        outcome = self._trace.ending.outcome
        table = self._chat.commands.table
        notices = [table.with_prefix(notice, self._trace.bot) for notice in self._trace.notices]
        if outcome == "answered" and options.verbatim:
            notices = [self._request.content.text]
        if outcome == "failed" and options.failure_notice:
            notices.insert(0, options.failure_notice)
        if outcome != "answered" and options.fallback and self._access.admits(self._request.principal):
            notices.insert(0, options.fallback)
        if options.notice:
            notices.append(options.notice)
        return notices

    # Its parts

    def _make_presenter(self) -> Presenter:
        request = self._request
        channel = self._chat.outbox.channel
        redact = self._services.redact
        if request.parent:
            return TaskStatus(channel, redact, request)
        is_guests = self._access.role_for(request) < Role.MEMBER
        return Presenter(channel, redact, request.options.may_be_silent, request.options.notify, is_guests)

    def _delivery(self) -> Delivery:
        """The first call starts the writer."""
        turn = self._turn
        if turn.delivery is None:
            turn.delivery = Delivery(
                self._chat.outbox,
                turn.ledger,
                resumed=turn.is_resumed,
                asker=self._request.principal.id,
                observe=self._trace.note_write,
                stop_button=self._stop_button(),
                release_text=lambda: self.stream is not None and self.stream.flush(),
                on_refused=lambda: self._chat.tasks.spawn(self._stop_if_exposed()),
                in_background=self._request.parent is not None,
            )
        return turn.delivery

    def _stop_button(self) -> Button | None:
        parent = self._request.parent
        has_one = not parent.waits if parent else self._chat.outbox.channel.settings.stop_button
        return stop_button(self._turn.id) if has_one else None

    async def _stop_if_exposed(self) -> None:
        """A turn whose chat is no longer private shows nothing, and its tools must not run on unseen."""
        if await is_exposed(self._chat.outbox.channel, self._request) and not self._turn.is_over:
            self._turn.stop()
