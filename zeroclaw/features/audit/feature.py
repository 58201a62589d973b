"""Writes the audit trail: a record of each turn as it ends, and of each tool call as it starts and ends."""

import json
import time
from collections.abc import Collection, Mapping, Sequence

from sqlalchemy import Connection, bindparam, select

from zeroclaw_channels import Ledger
from zeroclaw_channels.helpers import shorten
from zeroclaw_channels.inbound import Rating
from zeroclaw_config.ids import BotId
from zeroclaw_providers import Message, ToolCall

from ...agent.events import AgentEvent, Decision, ToolEnd, ToolStart, Verdict
from ...chat.feature import Feature
from ...chat.trace import TurnTrace, TurnWatcher
from ...core import metrics
from ...core.ids import FORGOTTEN, PersonId
from ...core.redact import masked
from ...core.text import clipped, printable
from ...store import Database
from ...store.database import count_rows
from ...store.schema.audit import call_records, ratings, turn_records
from .feedback import Feedback, drop_feedback
from .records import AuditRecords, drop_words_of_deleted
from .values import Approval, CallRecord, TurnRecord

MAX_ARGUMENT_CHARS = 2000
MAX_NAME_CHARS = 100
MAX_MODEL_CHARS = 1000

_APPROVALS: dict[Verdict, Approval] = {
    "approve": "approved",
    "always": "always",
    "deny": "denied",
    "silence": "unanswered",
}


class AuditFeature(Feature):
    """The audit trail."""

    def __init__(self, database: Database) -> None:
        self._records = AuditRecords(database)
        self._feedback = Feedback(database)

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher:
        return _Recorder(self._records, trace)

    def record_answer(self, db: Connection, bot: BotId, ledger: Ledger) -> None:
        self._feedback.note_answer(db, bot, ledger)

    async def rated(self, bot: BotId, rating: Rating, live_turn: str | None) -> None:
        if await self._feedback.rate(bot, rating, live_turn):
            metrics.FEEDBACK.labels(bot, rating.thumb).inc()

    async def prune(self, now: float) -> None:
        await self._records.prune(now)

    def count_personal_data(self, db: Connection, person: PersonId) -> Mapping[str, int]:
        return {
            "records of turns": count_rows(db, turn_records, turn_records.c.person == person),
            "ratings": count_rows(db, ratings, ratings.c.person == person),
        }

    def forget(self, db: Connection, person: PersonId) -> None:
        db.execute(call_records.delete().filter_by(person=person))
        db.execute(call_records.update().filter_by(approver=person).values(approver=FORGOTTEN))
        db.execute(ratings.delete().filter_by(person=person))
        drop_feedback(db, turn_records.c.person == person)
        db.execute(turn_records.delete().filter_by(person=person))
        drop_words_of_deleted(db)

    def forget_turns(self, db: Connection, erased: Collection[str], reworded: Collection[str]) -> None:
        """A call's arguments can repeat an erased message, and a reason can name an erased file."""
        if erased:
            tasks = select(turn_records.c.id).where(turn_records.c.parent.in_(erased))
            erased = [*erased, *db.scalars(tasks)]
            calls = call_records.update().where(call_records.c.turn == bindparam("which"))
            db.execute(calls.values(arguments=""), [{"which": turn} for turn in erased])
        if changed := {*erased, *reworded}:
            turns = turn_records.update().where(turn_records.c.id == bindparam("which"))
            db.execute(turns.values(reason=""), [{"which": turn} for turn in changed])


class _Recorder(TurnWatcher):
    """Writes one turn's records. Nothing is written before the model is asked."""

    def __init__(self, records: AuditRecords, trace: TurnTrace) -> None:
        self._records = records
        self._trace = trace
        self._redact = trace.agent.redact
        self._began_at = time.time() - trace.elapsed()

    def see(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        if isinstance(event, ToolStart | ToolEnd):
            rounds = sum(message.role == "assistant" for message in messages)  # call ids may repeat in each
            self._trace.spawn(self._records.put_call(self._call_record(event, rounds)))

    def record_end(self, db: Connection) -> None:
        trace = self._trace
        request = trace.request
        record = TurnRecord(
            id=trace.id,
            at=self._began_at,
            bot=trace.bot,
            place=request.place,
            person=trace.person,
            name=self._line(request.principal.name, MAX_NAME_CHARS),
            trigger=request.trigger,
            agent="" if trace.conversation is None else trace.agent.plan.name,
            conversation=request.parent.conversation if request.parent else trace.conversation,
            model=self._line(f"{trace.asked.entry}/{trace.asked.id}", MAX_MODEL_CHARS) if trace.asked else "",
            outcome=trace.ending.outcome,
            reason=trace.reason,
            secs=trace.secs,
            parent=request.parent.turn if request.parent else None,
        )
        self._records.write_turn(db, record)

    def record_delivery(self, db: Connection) -> None:
        """It changes no other column, because the person may have been forgotten meanwhile."""
        trace = self._trace
        learned = {
            "first_word_secs": trace.first_word_secs,
            "word_lag_secs": trace.word_lag_secs,
            "delivered": trace.delivered,
        }
        self._records.update_turn(db, trace.id, learned)
        if trace.delivery_failure:
            self._records.update_turn(
                db, trace.id, {"reason": f"{trace.reason} Not delivered: {trace.delivery_failure}".strip()}
            )

    def _call_record(self, event: ToolStart | ToolEnd, rounds: int) -> CallRecord:
        return CallRecord(
            turn=self._trace.id,
            key=f"{rounds}/{self._line(event.call.id, MAX_NAME_CHARS)}",
            at=time.time(),
            tool=self._line(event.call.name, MAX_NAME_CHARS),
            arguments=self._arguments(event.call),
            outcome=event.result.outcome if isinstance(event, ToolEnd) else "started",
            approval=_approval(event.decision),
            approver=event.decision.approver if event.decision else PersonId(""),
            person=self._trace.person,
        )

    def _arguments(self, call: ToolCall) -> str:
        """Each value is cut by itself, so that a file's content cannot crowd out its path."""
        try:
            arguments = masked(call.parse(), self._redact)
        except (ValueError, RecursionError):
            return self._line(call.arguments, MAX_ARGUMENT_CHARS)
        short = {
            name: clipped(v, MAX_ARGUMENT_CHARS) if isinstance(v, str) else v for name, v in arguments.items()
        }
        text = shorten(json.dumps(short, ensure_ascii=False), 4 * MAX_ARGUMENT_CHARS)
        return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)

    def _line(self, text: str, most: int) -> str:
        return printable(shorten(self._redact(text), most))


def _approval(decision: Decision | None) -> Approval:
    if decision is None:
        return "not needed"
    if not decision.was_asked:
        return "granted earlier"
    return _APPROVALS[decision.verdict]
