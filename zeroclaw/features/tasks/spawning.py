"""`spawn_subagent`."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakValueDictionary

from zeroclaw_channels import Place

from ...chat.feature import RunningBot
from ...core.caller import Caller
from ...core.ids import PersonId
from ...core.request import TurnOptions, TurnRequest
from ...store import Store
from ...tools.contract import Arguments, GuardedTool, ToolContext, ToolError, boolean, schema, string
from ...tools.toolset import ToolsetContext
from .records import TaskRecords
from .requests import SPAWN, answer_in, findings_in, task_request

MAX_PROMPT_CHARS = 20_000

_HELP = "Give long work to a sub-agent with your tools. Several calls run side by side."
_PROMPT = string("The whole task. It sees nothing of this chat.", minLength=1, maxLength=MAX_PROMPT_CHARS)
_BACKGROUND = boolean("Do not wait. You get the result in a later turn.")
_STARTED = "The task has started, and you will be given its result. Do not wait for it or start it again."


@dataclass(frozen=True)
class Waiter:
    """A call that waits for its task."""

    report_progress: Callable[[str], None]
    ended: asyncio.Future[str] = field(default_factory=asyncio.Future)
    """Gets the reason, if the task did not finish."""


class Spawning:
    """Starts tasks, and waits for those in the foreground."""

    def __init__(self, store: Store) -> None:
        self.waiters: dict[Place, Waiter] = {}
        self._store = store
        self._records = TaskRecords(store.database)
        self._starting = WeakValueDictionary[PersonId, asyncio.Lock]()
        """So that a person's calls side by side cannot pass the limit together."""

    def tool(self, bot: RunningBot, toolset: ToolsetContext) -> GuardedTool:
        optional = {"background": _BACKGROUND}
        if delegates := bot.agent(toolset.agent).plan.delegates:
            optional["agent"] = string("Who does it, in place of you.", enum=list(delegates))
        return GuardedTool(
            SPAWN,
            _HELP,
            schema({"prompt": _PROMPT}, optional),
            partial(self._spawn, bot, toolset),
            read_only=True,  # each call of the task is checked by itself
            routine=True,
            repeatable=True,
            question="Start this task?",
            timeout=None,
        )

    async def _spawn(
        self, bot: RunningBot, toolset: ToolsetContext, arguments: Arguments, context: ToolContext
    ) -> str:
        parent = next(turn.request for turn in bot.live_turns() if turn.id == context.turn)
        options = await self._options(bot, toolset, arguments.get("agent"))
        options = replace(options, is_unattended=parent.options.is_unattended)
        waits = not arguments.get("background") or parent.options.is_one_off
        task = task_request(arguments["prompt"], context, parent, toolset.seen.turn, options, waits)
        if not waits:
            await self._start(bot, task, context.caller)
            return _STARTED
        waiter = self.waiters[task.place] = Waiter(context.report_progress)
        reason = ""
        try:
            if await self._start(bot, task, context.caller):
                await context.stand_aside()
                reason = await waiter.ended
        except asyncio.CancelledError:
            if bot.accepting:  # or else both go on at the next start
                bot.spawn(self._stop(bot, task))
            raise
        finally:
            del self.waiters[task.place]
        messages = await self._records.messages(bot.plan.name, task)
        if (answer := answer_in(messages)) is None:
            raise ToolError(
                " ".join(filter(None, ["The task did not finish.", reason, findings_in(messages)]))
            )
        return answer

    async def _options(self, bot: RunningBot, toolset: ToolsetContext, delegate: str | None) -> TurnOptions:
        """A task has its parent's model. With a delegate, it has only the tools that both agents have."""
        caller = toolset.caller
        assert caller.place
        if delegate is None:
            conversation = await self._store.conversations.load(caller.bot, caller.place)
            return TurnOptions(
                agent=toolset.agent, model=conversation.model, allowed_tools=caller.allowed_tools
            )
        toolbox = bot.agent(delegate).toolbox
        await toolbox.mcp.prepare(caller)
        return TurnOptions(agent=toolset.agent, delegate=delegate, allowed_tools=tuple(toolbox.names(caller)))

    async def _start(self, bot: RunningBot, task: TurnRequest, caller: Caller) -> bool:
        """Returns whether it is running. After a restart it may have begun, or ended, already."""
        async with self._starting.setdefault(caller.holder, asyncio.Lock()):
            state = await self._records.state(bot.plan.name, task)
            if state == "new":
                agent = bot.agent(task.options.agent)
                most = agent.plan.runtime.max_tasks_per_user
                if await self._records.count_running(list(agent.settings.bots), caller.accounts) >= most:
                    raise ToolError(
                        f"This user has reached the limit of {most} tasks at once. One must end first."
                    )
                await self._records.inherit_grants(bot.plan.name, task)
                await bot.submit([task])
        return state != "ended"

    async def _stop(self, bot: RunningBot, task: TurnRequest) -> None:
        await self._records.state(bot.plan.name, task)  # behind a request that is still being stored
        for turn in bot.live_turns():
            if turn.request.place == task.place:
                bot.stop_turn(turn.id)
