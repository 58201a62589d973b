"""Runs that cannot go straight to a chat: a command, the heartbeat, and whatever has no chat."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from zeroclaw_channels import ChannelError, Place
from zeroclaw_providers import ToolCall

from ...chat.feature import RunningBot
from ...chat.limits import Slots
from ...chat.replies.presenter import NO_REPLY
from ...core.caller import Caller, Role
from ...core.ids import PersonId
from ...core.text import clipped
from ...store import Store
from ...store.keys import request_key
from ...tools.contract import ToolContext, ToolError
from ...tools.files import disk
from ...tools.policy.baselines import running_commands
from ...tools.policy.paths import PathPolicy
from ...tools.toolbox import NO_OUTPUT
from .heartbeat import FILE_NAME, MAX_BYTES, heartbeat_prompt
from .job import Job, Outcome, Run
from .requests import OPERATOR, TRIGGER_SOURCES, failure_notice, request_for
from .run_records import RunRecords

log = logging.getLogger(__name__)

POSTED_CHARS = 8000
TRANSCRIPT_SECS = 7 * 86400
"""How long the conversation of a run without a chat is kept."""
_CUT_OFF = "The daemon stopped while the command ran, so it may or may not have finished."


class BackgroundRuns:
    """Carries out the runs that the daemon has taken on itself."""

    def __init__(self, store: Store, on_closed: Callable[[], None]) -> None:
        self.slots = Slots()
        self._store = store
        self._runs = RunRecords(store.database)
        self._on_closed = on_closed

    async def carry_out(self, run: Run, bot: RunningBot) -> None:
        """Go on with the run from wherever it has got to."""
        try:
            if run.job.action == "heartbeat":
                await self._read_tasks(run, bot)
                return
            if run.job.action == "text":
                await self._address_privately(run, bot)
                return
            async with self.slots.slot():
                if not bot.accepting:
                    return
                if run.job.action == "shell":
                    await self._run_command(run, bot)
                else:
                    await self._run_prompt(run, bot)
        except Exception as error:  # a run that stayed open would make its job skip every later one
            log.exception("The job %s failed unexpectedly", run.job.id)
            await self._close(run, "failed", type(error).__name__)

    async def _close(
        self, run: Run, outcome: Outcome | None, detail: str = "", then: Job | None = None
    ) -> None:
        await self._runs.close(run.key, outcome, detail, then)
        self._on_closed()

    async def _report(self, run: Run, text: str) -> None:
        """Record a success, and post the text if there is one and the job has a chat."""
        to_post = replace(run.job, action="text", text=clipped(text, POSTED_CHARS))
        await self._close(run, "ok", then=to_post if run.job.place and text else None)

    async def _report_failure(self, run: Run, error: str) -> None:
        """The error's first line is the reason, and the rest is a command's output."""
        job = run.job
        log.warning("The job %s failed. `zeroclaw cron list` says why", job.id)
        reason, _, output = error.partition("\n")
        text = clipped(f"{failure_notice(job)}\n{output}".strip(), POSTED_CHARS)
        to_post = replace(job, action="text", text=text, failure=reason)
        await self._close(run, "failed", error, to_post if job.place else None)

    async def _address_privately(self, run: Run, bot: RunningBot) -> None:
        """A notice without a chat is for the job's maker, or else for an owner."""
        job = run.job
        readers = [PersonId.of(job.bot.platform, job.maker.id)] if job.maker else bot.owners
        try:
            place = await bot.private_place(readers[0]) if readers else None
        except ChannelError:
            place = None
        if place:
            await self._close(run, None, then=replace(job, place=place))
        else:
            await self._close(run, "failed", "there is nobody to tell")

    async def _read_tasks(self, run: Run, bot: RunningBot) -> None:
        paths = bot.agent(run.job.agent).toolbox.paths(Caller(role=Role.OWNER))
        try:
            prompt = await asyncio.to_thread(_heartbeat_prompt, paths, run.job.text)
        except (ToolError, OSError, ValueError) as error:
            await self._report_failure(run, str(error))
            return
        if prompt:
            await self._close(run, None, then=replace(run.job, action="prompt", text=prompt))
        else:
            await self._close(run, "ok", "there were no tasks")

    async def _run_command(self, run: Run, bot: RunningBot) -> None:
        """The operator wrote the command, which stands for their approval. What is refused stays refused."""
        if run.is_started:
            await self._report_failure(run, _CUT_OFF)
            return
        toolbox = bot.agent(run.job.agent).toolbox
        caller = Caller(
            id=PersonId.of(run.job.bot.platform, OPERATOR.id),
            role=Role.OWNER,
            bot=run.job.bot,
            trigger=TRIGGER_SOURCES[run.job.source],
        )
        call = ToolCall(run.key, "shell", json.dumps({"command": run.job.text}))
        try:
            checked = await toolbox.check_async(call, caller)
            await self._runs.start(run.key)
            output = await toolbox.run(
                checked, ToolContext(toolbox.folders.of(caller), _send_no_file, caller)
            )
        except ToolError as error:
            await self._report_failure(run, str(error))
        else:
            is_silent = output.strip() in ("", NO_OUTPUT, NO_REPLY)
            await self._report(run, "" if is_silent else output.strip())

    async def _run_prompt(self, run: Run, bot: RunningBot) -> None:
        """Its turn is stored, limited and resumed like any other, in a conversation of its own."""
        stored_as = bot.plan.name.for_job(run.job.id)
        request = request_for(run, Place(run.key), time.time())
        if await bot.run_without_chat(request, stored_as):
            await self._store.deletions.prune(time.time() - TRANSCRIPT_SECS, stored_as)
            await self._runs.handed_over({run.key: request_key(request)})


def _heartbeat_prompt(paths: PathPolicy, fallback: str) -> str:
    """As with a persona file, a link is followed only to where the agent's tools reach."""
    file = paths.folders.workspace / FILE_NAME
    with running_commands(paths.folders.baselines) as commands:
        original = commands.original(file)
        if not (original and original.is_file()):
            return fallback
        content = disk.read_start(paths.steering_target(file, original), MAX_BYTES + 1)
    return heartbeat_prompt(content, fallback)


async def _send_no_file(_: Path) -> None:
    raise ToolError("A scheduled command cannot send files.")
