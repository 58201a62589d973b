"""Scheduled jobs: making, listing and changing them. `run_records.py` has what happens when one is due."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, or_, select

from zeroclaw_channels import Place
from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...core.ids import PersonId
from ...store.database import Repository, count_rows, reading, transaction
from ...store.schema.columns import on_platform
from ...store.schema.jobs import job_runs, jobs
from .configured import configured_jobs
from .job import LATE_SECS, Job, JobStatus, RunRecord
from .queries import IS_UNFINISHED, JOB, latest_runs
from .schedule import Once

_IS_LIVE = jobs.c.next_at.is_not(None) | jobs.c.paused.is_not(None)
_IS_UNDER_WAY = select(job_runs.c.key).where(job_runs.c.job_id == jobs.c.id, IS_UNFINISHED).exists()


class JobRecords(Repository):
    """The jobs of every bot, each with the time of its next run."""

    @transaction
    def add(self, db: Connection, job: Job, first_at: float, now: float, most: int | None = None) -> bool:
        """Returns False, and adds nothing, if its maker has `most` jobs already."""
        if job.maker and most is not None:
            others = (jobs.c.bot == job.bot) & (jobs.c.maker == job.maker.id) & (jobs.c.id != job.id)
            if db.execute(select(func.count()).where(others, _IS_LIVE)).scalar_one() >= most:
                return False
        db.execute(self._database.upsert(jobs), _row(job, first_at, now))
        return True

    @transaction
    def declare(self, db: Connection, bot: BotId, declared: Sequence[Job], now: float) -> None:
        """Make these the bot's jobs from the config. One whose schedule is as it was keeps its next run."""
        ids = [job.id for job in declared]
        stale = select(jobs.c.id).where(jobs.c.bot == bot, jobs.c.source == "config", jobs.c.id.not_in(ids))
        _withdraw(db, db.scalars(stale).all())
        stored = {
            row.id: row for row in db.execute(jobs.select().where(jobs.c.id.in_(ids)).with_for_update())
        }
        for job in declared:
            old = stored.get(job.id)
            if old and old.job == JOB.dump(job):
                continue
            row = _row(job, job.schedule.next_after(now), now)
            if old and (before := _load(old)) and before.schedule == job.schedule:
                row["next_at"] = old.next_at
            if old and old.paused:
                row |= {"next_at": None, "paused": old.paused}
            db.execute(self._database.upsert(jobs, *(column for column in row if column != "id")), row)

    @transaction
    def of_maker(self, db: Connection, bot: BotId, accounts: Sequence[PersonId]) -> list[JobStatus]:
        """Those that will run again or are paused or under way, the soonest first.

        Of the first account, only this bot's count. The others are those that are linked with it.
        """
        theirs = or_((jobs.c.bot == bot) & _is_made_by(accounts[0]), *map(_is_made_by, accounts[1:]))
        return _statuses(db, theirs & (_IS_LIVE | _IS_UNDER_WAY))

    @reading
    def listing(self, db: Connection) -> list[JobStatus]:
        return _statuses(db, jobs.c.id.is_not(None))

    async def overview(self, settings: Settings, now: float) -> list[JobStatus]:
        """Every job, as it will be once a daemon has read these settings. The config's come first."""
        stored = {status.job.id: status for status in await self.listing()}
        statuses = []
        for job in configured_jobs(settings):
            old = stored.get(job.id)
            if old and (old.paused or old.job.schedule == job.schedule):
                statuses.append(replace(old, job=job))
            else:
                last_run = await self._database.read(partial(_last_run, job=job))
                statuses.append(JobStatus(job, job.schedule.next_after(now), last_run=last_run))
        statuses += [status for status in stored.values() if status.job.source != "config"]
        return [replace(status, obstacle=_obstacle(status, settings, now)) for status in statuses]

    @transaction
    def find(self, db: Connection, id: str) -> JobStatus | None:
        return next(iter(_statuses(db, jobs.c.id == id)), None)

    @transaction
    def pause(self, db: Connection, id: str, why: str) -> None:
        db.execute(jobs.update().where(jobs.c.id == id, _IS_LIVE).values(next_at=None, paused=why))

    @transaction
    def resume(self, db: Connection, job: Job, now: float) -> None:
        """A repeating job goes on from now. One whose only time has passed meanwhile runs late."""
        next_at = job.schedule.at if isinstance(job.schedule, Once) else job.schedule.next_after(now)
        paused = jobs.update().where(jobs.c.id == job.id, jobs.c.paused.is_not(None))
        db.execute(paused.values(next_at=next_at, paused=None, active_since=now))

    def move(self, db: Connection, bot: BotId, old_chat: str, new_chat: str) -> None:
        """Follow a group that the platform has given a new id. The operator must mend the config's jobs."""

        def follow(place: Place | None) -> Place | None:
            return replace(place, chat=new_chat) if place and place.chat == old_chat else place

        for row in db.execute(jobs.select().where(jobs.c.bot == bot, jobs.c.source != "config")).all():
            job = _load(row)
            if job and (moved := replace(job, place=follow(job.place), made_in=follow(job.made_in))) != job:
                db.execute(jobs.update().where(jobs.c.id == job.id).values(job=JOB.dump(moved)))

    def count_of(self, db: Connection, maker: PersonId) -> int:
        return count_rows(db, jobs, _is_made_by(maker))

    def remove_all_of(self, db: Connection, maker: PersonId) -> None:
        ids = db.scalars(select(jobs.c.id).where(_is_made_by(maker))).all()
        _delete(db, ids)
        for id in ids:  # the notices that it was paused
            db.execute(job_runs.delete().where(job_runs.c.key.startswith(f"{id}:", autoescape=True)))

    @transaction
    def remove(self, db: Connection, id: str) -> None:
        _delete(db, [id])

    @transaction
    def prune(self, db: Connection, before: float) -> None:
        """Forget jobs that had their last run before then. The config's stay, or they would be new again."""
        recent = select(job_runs.c.key).where(
            job_runs.c.job_id == jobs.c.id, (job_runs.c.due_at >= before) | (job_runs.c.state != "closed")
        )
        db.execute(jobs.delete().where(~_IS_LIVE, jobs.c.source != "config", ~recent.exists()))


def _is_made_by(maker: PersonId) -> ColumnElement[bool]:
    return on_platform(jobs.c.bot, maker.platform) & (jobs.c.maker == maker.user)


def _row(job: Job, next_at: float | None, now: float) -> dict[str, object]:
    return {
        "id": job.id,
        "bot": job.bot,
        "source": job.source,
        "maker": job.maker.id if job.maker else None,
        "job": JOB.dump(job),
        "next_at": next_at,
        "paused": None,
        "active_since": now,
    }


def _load(row: Row[Any]) -> Job | None:
    try:
        return JOB.load(row.job)
    except ValueError:
        return None


def _statuses(db: Connection, condition: Any) -> list[JobStatus]:
    rows = db.execute(jobs.select().where(condition).order_by(jobs.c.next_at.nulls_last(), jobs.c.id)).all()
    return [
        JobStatus(job, row.next_at, row.paused, _last_run(db, job)) for row in rows if (job := _load(row))
    ]


def _last_run(db: Connection, job: Job) -> RunRecord | None:
    return next(iter(latest_runs(db, job.id, 1)), None)


def _obstacle(status: JobStatus, settings: Settings, now: float) -> str | None:
    job = status.job
    if job.bot not in settings.bots:
        return f"its bot {job.bot} is switched off or removed"
    if job.source != "config" and not settings.config.scheduler.enabled:
        return "scheduler.enabled is false"
    if status.next_at is not None and now - status.next_at > LATE_SECS:
        return f"its bot {job.bot} is not running"
    return None


def _withdraw(db: Connection, ids: Sequence[str]) -> None:
    """The outcomes of the config's jobs stay for a while, since they may only be switched off."""
    if ids:
        db.execute(jobs.delete().where(jobs.c.id.in_(ids)))
        db.execute(job_runs.delete().where(job_runs.c.job_id.in_(ids), job_runs.c.state != "closed"))


def _delete(db: Connection, ids: Sequence[str]) -> None:
    if ids:
        db.execute(jobs.delete().where(jobs.c.id.in_(ids)))
        db.execute(job_runs.delete().where(job_runs.c.job_id.in_(ids)))
