"""Runs of jobs, and payloads of webhooks, from when they are due until their outcome is known.

One transaction makes a run and moves its job on, so no time is missed or used twice. The run stays here
until it is in its bot's inbox, which drops a request whose key it has seen.

    due ──────────────────────────▶ closed    A text or a prompt for a chat goes to the inbox.
     └─▶ taken ─▶ started ─────────▶ closed    The daemon carries out the rest itself. A command is `started`.
           └─────────┴─▶ due                   What that brings, such as a command's output, is due in turn.

A run whose turn meets a vendor's outage may be `deferred`, and is then due again after a pause.
"""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from zeroclaw_config.ids import BotId

from ...store.codec import TEXT
from ...store.database import Repository, transaction
from ...store.keys import place_key
from ...store.schema.core import conversations
from ...store.schema.jobs import job_runs, jobs
from .job import CHAT_IS_OFF, FAILURES_TO_PAUSE, LATE_SECS, Job, Outcome, Run
from .queries import IS_UNFINISHED, JOB, count_unfinished, due_run, latest_runs
from .requests import pause_notice

log = logging.getLogger(__name__)

MAX_AT_ONCE = 100
"""Of the runs that one transaction makes or loads."""
DETAIL_CHARS = 300

# The scheduler asks these twice a second. Each reads one end of an index.
_NEXT_JOB = select(func.min(jobs.c.next_at)).filter_by(bot=bindparam("bot"))
_NEXT_RUN = select(func.min(job_runs.c.due_at)).filter_by(bot=bindparam("bot"), state="due")
_NEXT_RETRY = select(func.min(job_runs.c.retry_at)).filter_by(bot=bindparam("bot"), state="deferred")
_UPDATE_JOB = jobs.update().where(jobs.c.id == bindparam("which"))
_UPDATE_RUN = job_runs.update().where(job_runs.c.key == bindparam("which"))
_OF_RUNS = _NEXT_RETRY.scalar_subquery(), _NEXT_RUN.scalar_subquery()
_SOONEST = select(_NEXT_JOB.scalar_subquery(), *_OF_RUNS)
_SOONEST_OF_SOURCE = select(
    _NEXT_JOB.where(jobs.c.source == bindparam("source")).scalar_subquery(), *_OF_RUNS
)

Soonest = dict[BotId, tuple[float | None, bool]]
"""For each bot, when its next job or retry is due, and whether a run waits."""


class RunRecords(Repository):
    """The runs of every job."""

    @transaction
    def soonest(self, db: Connection, bots: Sequence[BotId], source: str | None = None) -> Soonest:
        """Of the jobs of this `source`, or of all."""
        query = _SOONEST_OF_SOURCE if source else _SOONEST
        found = {}
        for bot in bots:
            *times, run_at = db.execute(query, {"bot": bot, "source": source}).one()
            found[bot] = (min((at for at in times if at is not None), default=None), run_at is not None)
        return found

    @transaction
    def make_due(
        self, db: Connection, bot: BotId, now: float, catch_up: bool = True, source: str | None = None
    ) -> None:
        """Make one run of each job whose time has come, however many of its times have passed."""
        deferred = job_runs.update().filter_by(bot=bot, state="deferred")
        db.execute(deferred.where(job_runs.c.retry_at <= now).values(state="due"))
        due = jobs.select().where(jobs.c.bot == bot, jobs.c.next_at <= now).order_by(jobs.c.next_at)
        if source:
            due = due.where(jobs.c.source == source)
        for row in db.execute(due.limit(MAX_AT_ONCE).with_for_update()).all():
            try:
                job = JOB.load(row.job)
                next_at = job.schedule.next_after(now, row.next_at)
            except (ValueError, KeyError):  # KeyError: this machine lacks its zone
                log.error("%s: paused the job %s, which cannot be read", bot, row.id)
                db.execute(_UPDATE_JOB, {"which": row.id, "next_at": None, "paused": "it cannot be read"})
                continue
            db.execute(_UPDATE_JOB, {"which": job.id, "next_at": next_at})
            run = due_run(job, f"{job.id}:{row.next_at:.3f}", row.next_at)
            if job.repeats and count_unfinished(db, job.id):
                run |= _skipped("the run before it had not ended")
            elif job.repeats and not catch_up and now - row.next_at > LATE_SECS:
                run |= _skipped("it was overdue")
            db.execute(self._database.upsert(job_runs), run)

    @transaction
    def add(self, db: Connection, job: Job, key: str, now: float, most_unfinished: int) -> bool:
        """Make a run that is due now, unless its key is known. False if too many have not ended yet."""
        if db.scalar(select(job_runs.c.key).where(job_runs.c.key == key)):
            return True
        if count_unfinished(db, job.id) >= most_unfinished:
            return False
        db.execute(self._database.upsert(job_runs), due_run(job, key, now))
        return True

    @transaction
    def due(self, db: Connection, bot: BotId) -> list[Run]:
        """The oldest of those that wait to be taken."""
        return _load_runs(db, bot, "due", MAX_AT_ONCE)

    @transaction
    def taken(self, db: Connection, bot: BotId) -> list[Run]:
        """Those that a daemon took on itself, and has not closed."""
        return _load_runs(db, bot, "started", None) + _load_runs(db, bot, "taken", None)

    @transaction
    def take(self, db: Connection, key: str) -> None:
        db.execute(_UPDATE_RUN, {"which": key, "state": "taken"})

    @transaction
    def start(self, db: Connection, key: str) -> None:
        """Its command is about to run, and so must never run again."""
        db.execute(_UPDATE_RUN, {"which": key, "state": "started"})

    @transaction
    def handed_over(self, db: Connection, inbox_keys: Mapping[str, str]) -> None:
        """These runs are in the inbox now, each under the key that it is mapped to."""
        for key, inbox_key in inbox_keys.items():
            is_not_deferred = job_runs.c.inbox_key.is_distinct_from(inbox_key)  # a turn can end before this
            db.execute(
                _UPDATE_RUN.where(is_not_deferred), {"which": key, "state": "closed", "inbox_key": inbox_key}
            )

    def defer(self, db: Connection, key: str, inbox_key: str, detail: str, now: float) -> None:
        """The request under `inbox_key` has met an outage."""
        row = db.execute(job_runs.select().filter_by(key=key).with_for_update()).first()
        if row is None or row.job is None or row.state == "deferred":
            return
        retry = {"retries": row.retries + 1, "retry_at": now + JOB.load(row.job).retry_pauses[row.retries]}
        waiting = {"state": "deferred", "inbox_key": inbox_key, "detail": _detail(detail)}
        db.execute(_UPDATE_RUN, {"which": key} | waiting | retry)

    @transaction
    def close(self, db: Connection, key: str, outcome: Outcome | None, detail: str, then: Job | None) -> None:
        """End a run that the daemon carried out by itself. With `then`, it is due once more, as that job."""
        next_step = {"state": "due", "job": JOB.dump(then)} if then else {"state": "closed", "job": None}
        db.execute(_UPDATE_RUN.where(job_runs.c.state != "closed"), {"which": key} | next_step)
        if outcome:
            self._record_outcome(db, key, outcome, detail)

    def record_outcome(
        self,
        db: Connection,
        key: str,
        outcome: Outcome,
        detail: str,
        overwrite: bool,
        turn: str | None = None,
    ) -> None:
        """`turn` has answered the run. After a restart, its reply is known by nothing else."""
        db.execute(_UPDATE_RUN, {"which": key, "turn": turn, "state": "closed", "job": None})
        if overwrite or db.scalar(select(job_runs.c.outcome).where(job_runs.c.key == key)) is None:
            self._record_outcome(db, key, outcome, detail)

    def record_delivery(self, db: Connection, key: str, arrived: bool, why_not: str = "") -> None:
        db.execute(_UPDATE_RUN, {"which": key, "delivered": arrived})
        if why_not:
            db.execute(_UPDATE_RUN.filter_by(outcome="ok"), {"which": key, "detail": _detail(why_not)})
        if not arrived:
            self._pause_if_failing(db, key)

    def record_redelivery(self, db: Connection, turn: str, arrived: bool) -> None:
        """Does nothing if the turn answered no run."""
        if key := db.scalar(select(job_runs.c.key).filter_by(turn=turn)):
            self.record_delivery(db, key, arrived)

    @transaction
    def prune(self, db: Connection, keep: int, before: float) -> None:
        """Keep each job's latest runs. A webhook's payloads and other runs without a job go by their age."""
        is_skipped = job_runs.c.outcome.is_not_distinct_from("skipped")
        place = func.row_number().over(
            partition_by=(job_runs.c.job_id, is_skipped), order_by=job_runs.c.due_at.desc()
        )
        has_job = job_runs.c.job_id.in_(select(jobs.c.id))
        ranked = select(job_runs.c.key, place.label("place")).where(has_job).subquery()
        surplus = select(ranked.c.key).where(ranked.c.place > max(keep, FAILURES_TO_PAUSE))
        is_old = job_runs.c.key.in_(surplus) | (~has_job & (job_runs.c.due_at < before))
        db.execute(job_runs.delete().where(is_old, ~IS_UNFINISHED))

    def _record_outcome(self, db: Connection, key: str, outcome: Outcome, detail: str) -> None:
        db.execute(_UPDATE_RUN, {"which": key, "outcome": outcome, "detail": _detail(detail)})
        if outcome == "failed":
            self._pause_if_failing(db, key)

    def _pause_if_failing(self, db: Connection, key: str) -> None:
        job_id = select(job_runs.c.job_id).where(job_runs.c.key == key).scalar_subquery()
        active = jobs.select().where(jobs.c.id == job_id, jobs.c.next_at.is_not(None))
        row = db.execute(active.with_for_update()).first()
        if row is None:
            return
        # The next run may be waiting already, behind a delivery that took long to fail.
        has_ended = job_runs.c.outcome.is_not(None)
        runs = latest_runs(db, row.id, FAILURES_TO_PAUSE, has_ended, job_runs.c.due_at >= row.active_since)
        if sum(run.is_failure for run in runs) < FAILURES_TO_PAUSE:
            return
        why = f"it failed {FAILURES_TO_PAUSE} times in a row"
        db.execute(_UPDATE_JOB, {"which": row.id, "next_at": None, "paused": why})
        log.warning("%s: paused the job %s, because %s", row.bot, row.id, why)
        is_chat_reachable = all(run.delivered is not False and run.detail != CHAT_IS_OFF for run in runs)
        notice = pause_notice(JOB.load(row.job), why, is_chat_reachable)
        db.execute(self._database.upsert(job_runs), due_run(notice, f"{key}:paused", time.time()))


def _detail(text: str) -> str:
    return TEXT.dump(" ".join(text.split())[:DETAIL_CHARS])


def _skipped(why: str) -> dict[str, object]:
    return {"state": "closed", "job": None, "outcome": "skipped", "detail": TEXT.dump(why)}


def _load_runs(db: Connection, bot: BotId, state: str, most: int | None) -> list[Run]:
    waiting = job_runs.select().where(job_runs.c.bot == bot, job_runs.c.state == state)
    rows = db.execute(waiting.order_by(job_runs.c.due_at).limit(most)).all()
    return [run for row in rows if (run := _load_run(db, row))]


def _load_run(db: Connection, row: Row[Any]) -> Run | None:
    try:
        job = JOB.load(row.job)
    except ValueError:
        log.error("%s: set aside the run %s, which cannot be read", row.bot, row.key)
        db.execute(_UPDATE_RUN, {"which": row.key, "state": "closed", "job": None, "outcome": "failed"})
        return None
    return Run(
        row.key, _in_known_place(db, job), row.due_at, is_started=row.state == "started", retries=row.retries
    )


def _in_known_place(db: Connection, job: Job) -> Job:
    """Not every platform's ids tell a private chat from a group. A conversation in that chat does."""
    if job.maker or not job.place or not job.place.group:
        return job
    private = replace(job.place, group=False)
    known = select(conversations.c.id).filter_by(bot=job.bot, place=place_key(private)).limit(1)
    return replace(job, place=private) if db.scalar(known) else job
