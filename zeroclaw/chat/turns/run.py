"""One turn, from its slot to its reply on screen. One that is resumed after a crash takes the same path."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Connection

from zeroclaw_channels import Ledger, Sender
from zeroclaw_channels.helpers import shorten
from zeroclaw_providers import Message, MessageStream

from ...agent.agent import Agent
from ...agent.events import AgentEvent, Decision, MessageEnd, Retry, ToolEnd, ToolStart
from ...agent.history import History
from ...agent.loop import rounds
from ...agent.meter import Refusal
from ...agent.models import BadChoice
from ...agent.redo import replace_question
from ...agent.retry import Model
from ...agent.run import Ending, run_agent
from ...agent.turn_io import Steering
from ...agent.turn_settings import TurnSettings
from ...core import logs, metrics
from ...core.caller import Caller, Role
from ...core.conversation import Snapshot
from ...core.erasure import without_cited
from ...core.ids import PersonId
from ...core.parts import Citation
from ...core.redact import without_echoes
from ...core.request import TurnRequest
from ...core.text import printable
from ...core.zones import agent_zone
from ...store.conversations import latest_texts
from ...store.inbox import InboxMessage
from ...store.retractions import drop_answer
from ...store.turns import Opening
from ...tools.contract import ToolError
from ...tools.toolbox import CheckedCall
from ..admission.access import AccessList
from ..replies.delivery import CRASHED
from ..replies.presenter import chose_silence
from ..services import Services
from ..trace import TurnTrace
from .attachments.files import AttachmentReader
from .choices import chosen
from .reader import RequestReader, posted_text, trigger_text
from .retractions import DELETED, apply_retraction
from .screen import Chat, TurnScreen
from .turn import MAX_ATTEMPTS, Turn, TurnState
from .whereabouts import whereabouts

log = logging.getLogger(__name__)

MAX_REASON_CHARS = 1000
CHOICE_GONE = "⚠️ The chosen model can no longer be used. Send /model reset for the bot's own, and ask again."
UNATTENDED = "Not run: it needs an approval, which a request from a program cannot give. Tell the user so."
SET_ASIDE = "⚠️ The bot crashed each time it worked on this message, so it has set it aside."


class TurnRun:
    """Runs one turn: `work`, and then `finish`. To the agent, it is the turn's `TurnIO`.

    Without a `chat`, nothing is shown, no call is approved and no file is sent. The rest is the same.
    """

    def __init__(
        self,
        turn: Turn,
        trace: TurnTrace,
        services: Services,
        access: AccessList,
        chat: Chat | None,
        delegate: Agent | None = None,
    ) -> None:
        self.stop_signal = turn.stop_signal
        self.restart_signal = turn.restart_signal
        self.has_steering = turn.has_steering
        self._turn = turn
        self._trace = trace
        self._agent = trace.agent
        self._delegate = delegate
        self._services = services
        self._store = services.store
        self._access = access
        self._chat = chat
        self._watchers = [found for feature in services.features if (found := feature.watch_turn(trace))]
        self._screen = TurnScreen(turn, trace, services, access, chat) if chat else None
        self._follow_ups: list[InboxMessage] = []
        self._reader: RequestReader | None = None
        self._history: History | None = None

    @property
    def _request(self) -> TurnRequest:
        return self._turn.request

    @property
    def _messages(self) -> Sequence[Message]:
        """The turn's part of the history."""
        return self._history.turn if self._history else ()

    async def work(self) -> None:
        """Put the question into the history, and have the agent answer it."""
        self._turn.advance(TurnState.WORKING)
        try:
            await self._check_citations()
            refusal = await self._screen.refusal() if self._screen else None
            self._trace.ending = Ending("failed", (refusal,)) if refusal else await self._answer()
        except Exception:
            log.exception("The turn failed unexpectedly")
            self._trace.has_crashed = True
            self._trace.ending = Ending("failed", (CRASHED,))
        await self._apply_retractions()
        if self._history and self._turn.is_retracted:
            await self._store.database.run(
                partial(drop_answer, conversation=self._history.id, turn=self._turn.id)
            )

    async def finish(self, queue: Callable[[InboxMessage], None]) -> None:
        """Store the reply in place of the request, deliver it, let the features know, and `queue` theirs."""
        turn = self._turn
        trace = self._trace
        turn.advance(TurnState.DELIVERING)
        trace.secs = trace.elapsed()
        final = self._screen.show_final() if self._screen else None
        await self._store.turns.finish(trace.bot, turn.messages, turn.ledger, final, self._record_end)
        self._report_end()
        for message in () if turn.is_retracted else self._follow_ups:
            queue(message)
        failure = await self._screen.deliver(final) if self._screen and final else None
        trace.delivered = failure is None
        trace.delivery_failure = self._for_record(failure or "")
        for watcher in self._watchers:
            watcher.done()
        if self._screen:
            self._screen.mark_end()
        ledger = turn.delivery.ledger if turn.delivery else turn.ledger
        is_settled = turn.delivery is not None and turn.delivery.is_settled
        record = partial(self._record_delivery, ledger)
        await self._store.turns.close(trace.bot, turn.messages, ledger, is_settled, record)

    # Working

    async def _answer(self) -> Ending:
        turn = self._turn
        options = self._request.options
        caller = replace(self._access.caller(self._request), bot=self._trace.bot)
        opening = await self._begin(caller)
        history = History(
            self._store.conversations, opening.conversation, turn.id, options.isolated, caller.id
        )
        self._trace.linked = opening.caller.linked
        self._history = history
        if turn.is_retracted:
            return Ending("stopped", (DELETED,))
        if options.verbatim:  # it runs nothing that could have caused a crash
            return await self._post(history, caller.id)
        if turn.attempt > MAX_ATTEMPTS:
            log.error("%s: set aside a message after %d attempts that never ended", caller.bot, MAX_ATTEMPTS)
            await history.withdraw_turn()
            return Ending("failed", (SET_ASIDE,))
        return await self._run_agent(history, opening)

    async def _post(self, history: History, asker: PersonId) -> Ending:
        """A text that is posted as it is. The history only notes it."""
        if self._turn.note_later:
            self._turn.note_later(partial(self._note_posted, asker))
        elif not history.turn:
            await history.add(posted_text(self._request, asker))
        failure = self._request.options.failure
        return Ending("failed", (failure,)) if failure else Ending("answered")

    async def _run_agent(self, history: History, opening: Opening) -> Ending:
        turn = self._turn
        options = self._request.options
        caller = self._with_folder(opening)
        try:
            settings = await self._settings(opening.conversation, caller)
        except BadChoice as error:
            log.warning("The chosen model no longer works: %s", error)
            return Ending("failed", (CHOICE_GONE,))
        zone = caller.zone or agent_zone(self._agent.settings, self._agent.plan.name)
        self._reader = self._make_reader(settings, zone)
        spec = self._chat.commands.table.spec_of(self._request) if self._chat else None
        task = spec.task if spec else None
        if task is None and not history.turn:
            await self._add_question(history, opening, zone)
        if task:  # it may ask a model before it takes any steering
            await self._apply_retractions()
        if task or history.turn or turn.stop_signal.aborted:
            ending = await (task or run_agent)(settings, history, self)
        else:
            ending = Ending("failed")  # the reader's notes say why
        is_silent = options.may_be_silent and chose_silence(history.turn)
        if options.isolated and ending.outcome == "answered" and is_silent:
            await history.withdraw_turn()  # a frequent job would fill the conversation with nothing
        if self._screen:
            self._screen.catch_up(history.turn)
            self._screen.is_mute = await self._has_been_told(ending.refusal, history)
        warnings = [f"⚠️ {note}" for note in self._reader.files.notes] if self._reader else []
        return replace(ending, notices=(*warnings, *ending.notices))

    async def _has_been_told(self, refusal: Refusal | None, history: History) -> bool:
        """Whether a limit has kept a person from any answer, and not for the first time in its period."""
        if not (refusal and refusal.lifts_at and self._request.is_interactive) or rounds(history.turn):
            return False
        user_id = self._request.principal.id
        return not await self._store.people.note_told(
            self._trace.bot, user_id, refusal.limit, time.time(), refusal.lifts_at
        )

    async def _begin(self, caller: Caller) -> Opening:
        turn = self._turn
        starts_over = self._chat is not None and self._chat.commands.table.asks_question(self._request)
        opening = await self._store.turns.begin(
            caller,
            turn.messages,
            turn.ledger,
            attempt=turn.attempt,
            is_resumed=turn.is_resumed,
            starts_over=starts_over,
        )
        turn.ledger = opening.ledger
        if self._screen:
            self._screen.open()
        return opening

    async def _settings(self, conversation: Snapshot, caller: Caller) -> TurnSettings:
        features = self._services.features
        self._trace.conversation = conversation.id
        sections = [await feature.prompt_section(conversation, caller) for feature in features]
        if self._chat:
            sections.insert(0, await whereabouts(self._chat.outbox.channel, caller))
        meters = [meter for feature in features if (meter := feature.meter(self._trace))]
        with_model = replace(conversation, model=self._request.options.model or conversation.model)
        return await self._agent.turn_settings(with_model, caller, sections, meters, self._delegate)

    def _with_folder(self, opening: Opening) -> Caller:
        """A trigger can answer in somebody else's private chat, which its own folder must not reach."""
        caller = opening.caller
        scope = opening.conversation.scope
        person = scope.person if scope else None
        holds_workspace = self._agent.plan.name in opening.workspaces
        is_terminal = self._access.plan.name not in self._agent.settings.bots
        if is_terminal or (caller.by_operator and person is None):
            return caller
        if caller.trigger and person and person != caller.holder:
            holds_workspace = holds_workspace and caller.by_operator
            if self._access.role(Sender(person.user)) < Role.OWNER:
                caller = replace(caller, role=min(caller.role, Role.MEMBER))
        return replace(caller, holds_workspace=holds_workspace)

    async def _note_posted(self, asker: PersonId) -> None:
        conversations = self._store.conversations
        snapshot = await conversations.load(self._trace.bot, self._request.place, self._turn.id)
        history = History(conversations, snapshot, self._turn.id, self._request.options.isolated)
        if not history.turn:
            await history.add(posted_text(self._request, asker))

    async def _apply_retractions(self) -> None:
        """Take out of the store, and then of this turn's view, what was deleted or edited while it ran."""
        turn = self._turn
        while self._history and turn.retractions:
            pending = list(turn.retractions)
            for retraction in pending:
                await apply_retraction(self._store, self._services.features, self._trace.bot, retraction)
            await self._history.save()
            del turn.retractions[: len(pending)]
        await self._check_citations()

    async def _check_citations(self) -> None:
        """A task's result may repeat a message whose deletion only another bot has heard of."""
        turn = self._turn
        message = turn.messages[0]
        if not message.request.content.citations:
            return
        conversation = self._history.id if self._history else None
        if await self._store.citations.erase_if_lost(message, conversation, turn.id):
            turn.request = without_cited(turn.request, lambda _: True)
            if self._history:
                await self._history.save()
        self._trace.request = turn.request

    def _make_reader(self, settings: TurnSettings, zone: str | None) -> RequestReader | None:
        """None for a trigger, which has no attachments and which no message can join."""
        if self._chat is None or self._request.message_id is None:
            return None
        caller = settings.caller
        folders = self._agent.toolbox.folders
        files = AttachmentReader(
            self._chat.outbox.channel,
            settings.models[0].provider.supports_images,
            self._agent.plan.transcription,
            self._turn.reading_signal,
            self._services.limits.downloads,
            make_folder=partial(folders.make_attachments, caller) if caller.named else None,
            asker=caller.id,
            is_guests=not caller.named,
        )
        return RequestReader(
            files, self._chat.commands.table.pasted_in, zone, self._request.options.may_be_silent
        )

    async def _add_question(self, history: History, opening: Opening, zone: str | None) -> None:
        """Open the turn with what was sent, unless none of it can be used."""
        first = self._request
        replaced = opening.replaced
        if self._chat and self._reader:
            opens_conversation = history.next_seq == 0 or (replaced is not None and _has_one_turn(history))
            question = await self._reader.read(
                [_without_command(message.request) for message in self._turn.messages],
                with_thread=opens_conversation and not history.state.started_over,
                is_correction=first.is_correction and not replaced,
            )
        else:
            question = trigger_text(first, opening.caller.id, zone)
        if question is None:
            return
        for feature in self._services.features:
            if parts := await feature.question_parts(opening.conversation, opening.caller, question):
                question = replace(question, parts=(*parts, *question.parts))
        if self._screen:
            self._screen.show_transcripts(question)
        await (replace_question(history, question, replaced.end) if replaced else history.add(question))
        logs.transcript.info("%s wrote: %s", first.principal.id, first.content.text)

    # What the agent asks for

    async def next_steering(self) -> Steering | None:
        turn = self._turn
        await turn.take_slots()
        await self._apply_retractions()
        while self._screen and self._reader and turn.steering:
            # It leaves the list only once it is read, so that a stop meanwhile gives it a turn of its own.
            first = turn.steering[0]
            message = await self._reader.read([first.request])
            if turn.steering[:1] == [first]:  # it was neither edited nor deleted meanwhile
                turn.join_next()
                if message:
                    self._screen.show_transcripts(message)
                    return Steering(message, first.id)
            await self._apply_retractions()
        turn.all_joined()
        return None

    def model_asked(self, model: Model, stream: MessageStream) -> None:
        self._trace.asked = model
        self._turn.waiting_for = "the model"
        if self._screen:
            self._screen.stream = stream

    def emit(self, event: AgentEvent) -> None:
        messages = self._messages
        if self._screen:
            self._screen.show_event(event, messages)
        if isinstance(event, ToolStart):
            self._turn.waiting_for = f"the tool {event.call.name}"
        elif isinstance(event, Retry):
            self._turn.waiting_for = "another attempt at the model"
        elif isinstance(event, ToolEnd):
            outcome = "failed" if event.result.is_error else "done"
            metrics.TOOL_CALLS.labels(self._trace.bot, outcome).inc()
            log.info("Tool %.64s %s", event.call.name, outcome)
        elif isinstance(event, MessageEnd):
            logs.transcript.info("The model wrote: %s", event.message.text)
            self._trace.note_message(event.message)
        for watcher in self._watchers:
            watcher.see(event, messages)

    async def approve(self, checked: CheckedCall) -> Decision:
        if self._screen is None:
            return Decision("silence")
        if self._request.options.is_unattended:
            raise ToolError(UNATTENDED)
        for watcher in self._watchers:
            watcher.see_approval(checked.tool.name)
        async with self._turn.paused(f"an approval of {checked.tool.name}"):
            return await self._screen.approve(checked)

    async def ask(self, tool: str, key: str, question: str, choices: Sequence[str]) -> str:
        if not (self._screen and self._history) or self._request.options.is_unattended:
            raise ToolError("Nobody is there to ask.")
        async with self._turn.paused("an answer to a question"):
            answer = await self._screen.ask(key, question, choices)
        if answer is None:
            raise ToolError("The user did not answer in time. End your turn, and say what you need to know.")
        if message := answer.message:
            cited = Citation(message.place.chat, message.message_id or "", self._trace.person)
            await self._store.citations.add(self._history.id, self._turn.id, tool, [cited])
        return chosen(answer, choices)

    async def stand_aside(self) -> None:
        await self._turn.stand_aside()

    async def send_file(self, path: Path) -> None:
        if self._screen is None:
            raise ToolError("The file was not sent: this job has no chat.")
        await self._screen.send_file(path)

    # Keeping the record

    def _record_end(self, db: Connection) -> None:
        trace = self._trace
        if trace.ending.outcome != "answered":
            said = " ".join([*trace.ending.notices, trace.ending.vendor_text])
            trace.reason = self._for_record(said.replace("⚠️", "").replace("⏹", ""))
            if trace.asked and trace.conversation is not None:
                trace.reason = without_echoes(trace.reason, latest_texts(db, trace.conversation))
        for watcher in self._watchers:
            watcher.record_end(db)
        if not self._turn.is_retracted:
            requests = [request for watcher in self._watchers if (request := watcher.follow_up(db))]
            self._follow_ups = self._store.inbox.put(db, trace.bot, requests, receipt=trace.id)

    def _for_record(self, text: str) -> str:
        return printable(shorten(self._services.redact(text), MAX_REASON_CHARS))

    def _record_delivery(self, ledger: Ledger, db: Connection) -> None:
        for watcher in self._watchers:
            watcher.record_delivery(db)
        for feature in self._services.features if self._screen else ():
            feature.record_answer(db, self._trace.bot, ledger)

    def _report_end(self) -> None:
        trace = self._trace
        outcome = trace.ending.outcome
        metrics.TURNS.labels(trace.bot, outcome).inc()
        level = logging.WARNING if outcome == "failed" else logging.INFO
        why = f": {trace.reason}" if trace.reason else ""
        chat = self._request.place.chat
        log.log(level, "%s: turn %s in chat %s for %s%s", trace.bot, outcome, chat, trace.person, why)


def _has_one_turn(history: History) -> bool:
    return not history.state.summary and len({entry.turn for entry in history.kept}) <= 1


def _without_command(request: TurnRequest) -> TurnRequest:
    """What came with a command, as a question of its own."""
    if request.command is None:
        return request
    return replace(request, content=replace(request.content, text=request.command.argument))
