"""One turn: from stored messages to a reply on screen. After a crash, the same code takes it up again."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Sequence
from pathlib import Path

from zeroclaw_channels import ChannelError, Ledger
from zeroclaw_channels.gestures import react
from zeroclaw_channels.limits import Op, Rank
from zeroclaw_channels.outcomes import Wait

from .. import logs, metrics
from ..agent import compaction
from ..agent.calls import Chat
from ..agent.events import AgentEvent, MessageEnd, ToolEnd
from ..agent.history import History
from ..agent.loop import TurnEnded
from ..agent.retry import explain
from ..agent.session import Session
from ..store.inbox import Item
from ..tasks import first_of
from ..tools.contract import ToolContext, ToolError
from ..tools.toolbox import Caller
from . import commands
from .intake import Intake
from .outbox import Delivery, new_ledger
from .presenter import Presenter
from .services import Services

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 4
TIMEOUT_ROUNDS = 4
UPLOAD_ATTEMPTS = 3


class Turn:
    def __init__(self, services: Services, items: Sequence[Item], draft: Ledger | None = None) -> None:
        """`draft` is the ledger that an earlier attempt at this turn left behind."""
        self._services, self._agent = services, services.agent
        self.items = list(items)
        self.question = items[0].message
        self.ledger, self._resumed = draft or new_ledger(self.question.place), draft is not None
        self._presenter = Presenter(services.channel.settings, self._agent.redact)
        self._intake = Intake(services.channel, False, self._agent.plan.transcription)
        self._delivery: Delivery | None = None
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._steered = asyncio.Event()
        self._began_at: float | None = None
        self.steering: list[Item] = []
        """Messages that wait to join. Those still here at the end did not, and need a turn of their own."""
        self.over = False
        """Nothing is left but to deliver the reply."""

    @property
    def stopping(self) -> bool:
        return self._stopped.done()

    def stop(self) -> None:
        if not self.stopping:
            self._stopped.set_result(None)

    def steer(self, item: Item) -> None:
        self.steering.append(item)
        self._steered.set()

    def involves(self, message_id: str) -> bool:
        own = self._delivery.message_ids if self._delivery else []
        return message_id in own or any(item.message.id == message_id for item in self.items)

    async def run(self) -> None:
        services, bot = self._services, self._services.channel.name
        logs.turn_id.set(self.ledger.id)
        attempt = max(item.attempts for item in self.items) + 1
        async with services.slot():
            if not services.accepting:
                return
            self._began_at = time.monotonic()
            await services.store.inbox.begin(bot, self.items, self.ledger, attempt)
            self._delivery = delivery = Delivery(
                services.outbox,
                self.ledger,
                resumed=self._resumed,
                asker=self.question.sender.id,
                observe=self._shown,
            )
            outcome, notices = await self._conclude(attempt)
        self.over = True
        final = self._presenter.final([*(f"⚠️ {note}" for note in self._intake.notes), *notices])
        delivery.show(final)
        await services.store.inbox.finish(bot, self.ledger, final, self.items)
        services.outcomes[outcome] += 1
        metrics.TURNS.labels(bot, outcome).inc()
        log.info("%s: turn %s in chat %s", bot, outcome, self.question.place.chat)
        await delivery.close(final)

    async def _conclude(self, attempt: int) -> tuple[str, list[str]]:
        """How the turn ended, and what to tell the reader besides the model's words."""
        services, channel, question = self._services, self._services.channel, self.question
        marks = channel.settings.ack_reactions
        seen = services.tasks.spawn(react(channel, question.place, question.id, "seen")) if marks else None
        try:
            outcome, notices = await self._converse(attempt)
        except TurnEnded as ending:
            outcome, notices = "failed", [f"⚠️ {ending}"]
        except Exception:
            log.exception("The turn failed unexpectedly")
            outcome, notices = (
                "failed",
                [f"⚠️ Something went wrong in the bot. Its log has turn {self.ledger.id}."],
            )
        if seen:
            services.tasks.spawn(self._mark_end(seen, outcome != "failed"))
        return outcome, notices

    async def _converse(self, attempt: int) -> tuple[str, list[str]]:
        agent, store, bot = self._agent, self._services.store.conversations, self._services.channel.name
        snapshot = await store.load(bot, self.question.place, agent.plan.name, self.ledger.id)
        history = History(store, snapshot, agent.plan.name, self.ledger.id)
        if attempt > MOST_ATTEMPTS:
            log.error("%s: set aside a message after %d attempts that never ended", bot, MOST_ATTEMPTS)
            await history.withdraw_turn()
            raise TurnEnded("The bot crashed each time it worked on this message, so it has set it aside.")
        self._presenter.messages = lambda: history.turn
        self._intake.sees_images = agent.models(snapshot.model)[0].provider.supports_images
        await asyncio.shield(agent.start())
        session = Session(agent, history, self._chat(history), self._on_event)
        command = commands.parse(self.question.text)
        if command and command.name == "compact":
            work = self._compact(session, history)
        elif history.turn or await self._open(history, retry=command is not None):
            work = self._answer(session)
        else:
            return "failed", []
        task = asyncio.ensure_future(work)
        if why := await self._until_stopped(task):
            await session.keep_partial()
            return "stopped", [f"⏹ {why}"]
        return "answered", task.result()

    async def _open(self, history: History, retry: bool) -> bool:
        """Store the message that opens the turn. False if nothing that was sent can be used."""
        if retry:
            if not await history.ask_again():
                raise TurnEnded("There is nothing to retry yet.")
            return True
        joins_thread = history.next_seq == 0 and not history.memory.started_over
        message = await self._intake.read([item.message for item in self.items], joins_thread)
        if message:
            await history.add(message)
            logs.transcript.info("%s wrote: %s", self.question.sender.id, self.question.text)
        return message is not None

    async def _answer(self, session: Session) -> list[str]:
        await session.run()
        return [f"⚠️ {note}" for note in session.notes]

    async def _compact(self, session: Session, history: History) -> list[str]:
        before = compaction.context_tokens(history)
        if not history.kept:
            return ["There is nothing to summarise yet."]
        if failure := await session.compact(history.next_seq):
            raise TurnEnded(f"Nothing was summarised. {explain(failure)}")
        after = compaction.context_tokens(history)
        return [f"Summarised the conversation: about {before:,} tokens are now {after:,}."]

    async def _until_stopped(self, work: asyncio.Future[list[str]]) -> str | None:
        """Wait for `work`. If it had to be cancelled instead, returns why."""
        limit = self._agent.settings.config.channels.message_timeout_secs
        timeout = limit and limit * min(self._agent.most_rounds, TIMEOUT_ROUNDS)
        try:
            if not self.stopping:
                await first_of(work, self._stopped, seconds=timeout)
        finally:
            if work.cancel():
                await asyncio.wait([work])
        if not work.cancelled():
            return None
        return "Stopped." if self.stopping else f"Stopped after {timeout:g} seconds."

    def _chat(self, history: History) -> Chat:
        services, sender, place = self._services, self.question.sender, self.question.place

        async def take_steering() -> None:
            while self.steering:
                item = self.steering[0]
                message = await self._intake.read([item.message])
                self.items.append(self.steering.pop(0))
                if message:
                    await history.add(message, joined=[item.id])
            self._steered.clear()

        platform = services.channel.name.partition(".")[0]
        return Chat(
            Caller(
                f"{platform}:{sender.id}",
                services.gate.knows(sender),
                services.channel.settings.excluded_tools,
            ),
            place.group,
            ToolContext(self._agent.plan.workspace, self._send_file),
            lambda clearance: services.approvals.ask(place, clearance),
            self._steered,
            take_steering,
        )

    def _on_event(self, event: AgentEvent) -> None:
        if self._delivery:
            self._delivery.show(self._presenter.apply(event))
        if isinstance(event, ToolEnd):
            outcome = "failed" if event.result.is_error else "done"
            metrics.TOOL_CALLS.labels(self._services.channel.name, outcome).inc()
            log.info("Tool %.64s %s", event.call.name, outcome)
        elif isinstance(event, MessageEnd):
            logs.transcript.info("The model wrote: %s", event.message.text)

    def _shown(self, lag: float) -> None:
        bot = self._services.channel.name
        metrics.WORD_LAG.labels(bot).observe(lag)
        if self._began_at is not None:
            metrics.FIRST_WORD.labels(bot).observe(time.monotonic() - self._began_at)
            self._began_at = None

    async def _mark_end(self, seen: Awaitable[bool], well: bool) -> None:
        if await seen:
            await react(
                self._services.channel, self.question.place, self.question.id, "done" if well else "failed"
            )

    async def _send_file(self, path: Path) -> None:
        channel, place = self._services.channel, self.question.place
        for _ in range(UPLOAD_ATTEMPTS):
            await channel.budget.request(Op.SEND, place, Rank.URGENT).granted
            try:
                return await channel.send_file(place, path)
            except Wait as wait:
                channel.budget.refused(Op.SEND, place, wait)
            except ChannelError as error:
                raise ToolError(f"The chat did not take the file: {error}") from error
        raise ToolError("The chat did not take the file: the platform is rate limiting this bot.")
