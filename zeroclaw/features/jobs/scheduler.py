"""Runs the jobs of this daemon's bots when they are due.

All that it knows is in the store, so a restart, a reload and another daemon's taking over are alike. It asks
the store for each bot's soonest job and sleeps until then, but never for long: commands and other daemons
add jobs too, and the clock can be set.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from ...chat.feature import RunningBot, RunningBots
from ...core.zones import in_words
from ...store import Store
from ...store.keys import request_key
from .background_runs import BackgroundRuns
from .configured import configured_jobs
from .job import CHAT_IS_OFF, Job
from .job_records import JobRecords
from .requests import request_for
from .run_records import RunRecords, Soonest

log = logging.getLogger(__name__)

MAX_SLEEP_SECS = 0.5


class Scheduler:
    """Hands each run to its bot when it is due."""

    def __init__(self, store: Store, settings: Callable[[], Settings]) -> None:
        self._database = store.database
        self._settings = settings
        self._jobs = JobRecords(store.database)
        self._runs = RunRecords(store.database)
        self._woken = asyncio.Event()
        self._background = BackgroundRuns(store, self.wake)
        self._declared = WeakKeyDictionary[RunningBot, Settings]()  # whose jobs the store has for each bot
        self._asked: object = None
        self._soonest: Soonest = {}

    def wake(self) -> None:
        self._woken.set()

    async def run(self, bots: RunningBots) -> None:
        while True:
            self._woken.clear()
            try:
                seconds = await self._step(bots.ready())
            except Exception:  # the next job must still run
                log.exception("The scheduler failed unexpectedly")
                seconds = MAX_SLEEP_SECS
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._woken.wait()

    async def _step(self, bots: Sequence[RunningBot]) -> float:
        """Do what is due, and return how long to sleep."""
        settings = self._settings()
        soonest = await self._find_soonest([bot.plan.name for bot in bots], _only_source(settings))
        now = time.time()
        seconds = MAX_SLEEP_SECS
        work = []
        for bot in bots:
            next_at, has_runs = soonest[bot.plan.name]
            is_due = next_at is not None and next_at <= now
            if bot.accepting and (is_due or has_runs or self._declared.get(bot) is not settings):
                work.append(bot.spawn(self._serve(bot, settings)))  # so that it stops with the bot
            elif next_at is not None and not is_due:
                seconds = min(seconds, next_at - now)
        if not work:
            return seconds
        await asyncio.wait(work)
        return seconds if any(task.cancelled() or task.exception() for task in work) else 0

    async def _find_soonest(self, bots: Sequence[BotId], source: str | None) -> Soonest:
        """The store is asked only if the answer may have changed."""
        asked = (self._database.version(), bots, source)
        if asked != self._asked:
            self._soonest = await self._runs.soonest(bots, source)
            self._asked = asked
        return self._soonest

    async def _serve(self, bot: RunningBot, settings: Settings) -> None:
        runs = self._runs
        if self._declared.get(bot) is not settings:
            await self._declare(bot, settings)
        catch_up = settings.config.scheduler.catch_up_on_startup
        await runs.make_due(bot.plan.name, time.time(), catch_up, _only_source(settings))
        requests = {}
        for run in await runs.due(bot.plan.name):
            if _is_switched_off(run.job, bot):
                await runs.close(run.key, "failed", CHAT_IS_OFF, then=None)
            elif run.job.place and run.job.action in ("text", "prompt"):
                requests[run.key] = request_for(run, run.job.place, time.time())
            else:
                await runs.take(run.key)
                bot.spawn(self._background.carry_out(run, bot))
        if requests:
            await bot.submit(list(requests.values()))
            await runs.handed_over({key: request_key(request) for key, request in requests.items()})

    async def _declare(self, bot: RunningBot, settings: Settings) -> None:
        self._background.slots.resize(settings.config.scheduler.max_concurrent)
        declared = [job for job in configured_jobs(settings) if job.bot == bot.plan.name]
        await self._jobs.declare(bot.plan.name, declared, time.time())
        for job in declared:
            await self._announce(job)
        if bot not in self._declared:
            for run in await self._runs.taken(bot.plan.name):
                bot.spawn(self._background.carry_out(run, bot))
        self._declared[bot] = settings

    async def _announce(self, job: Job) -> None:
        status = await self._jobs.find(job.id)
        if status and status.next_at:
            log.info(
                "The job %s runs %s, next on %s", job.id, job.schedule, in_words(status.next_at, job.zone)
            )
        elif status and status.paused:
            log.warning("The job %s is paused, because %s", job.id, status.paused)
        else:
            log.info("The job %s has no more runs", job.id)


def _is_switched_off(job: Job, bot: RunningBot) -> bool:
    """Whether a person made the job in a chat that the config has disabled since."""
    if job.maker is None or job.place is None:
        return False
    return not bot.plan.chat(job.place.chat, job.place.thread, job.parent_chat).enabled


def _only_source(settings: Settings) -> str | None:
    """With the scheduler off, jobs from chats and commands wait. The config declares only a heartbeat."""
    return None if settings.config.scheduler.enabled else "config"
