"""Joins tasks to the core: their tool, `/tasks`, and what follows when one ends."""

from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection

from zeroclaw_config.ids import BotId
from zeroclaw_providers import Message

from ...agent.events import AgentEvent, ToolEnd, ToolStart
from ...chat.commands.spec import CommandContext, CommandSpec, Menu
from ...chat.feature import Feature, RunningBot
from ...chat.replies.approval_text import one_line, subject
from ...chat.replies.task_status import title_of
from ...chat.trace import LiveTurn, TurnTrace, TurnWatcher
from ...core.caller import Caller
from ...core.ids import PersonId, short_id
from ...core.request import Command, TurnRequest
from ...store import Store
from ...tools.contract import GuardedTool
from ...tools.toolset import ToolsetContext
from .records import TaskRecords, citations_in, messages_of
from .requests import SPAWN, result_request
from .spawning import Spawning

Tidy = Callable[[], Coroutine[Any, Any, None]]


class TasksFeature(Feature):
    """`spawn_subagent` and `/tasks`."""

    def __init__(self, store: Store, bots: Mapping[BotId, RunningBot]) -> None:
        self._store = store
        self._bots = bots
        self._records = TaskRecords(store.database)
        self._spawning = Spawning(store)
        self.commands = (
            CommandSpec(
                "tasks", "List or stop your tasks", self._command, takes_argument=True, is_for_members=True
            ),
        )

    def tools(self, toolset: ToolsetContext) -> Iterator[GuardedTool]:
        """Only a person's own turn starts tasks, and only in a daemon, which outlives that turn."""
        caller = toolset.caller
        bot = self._bots.get(caller.bot)
        if bot and caller.place and caller.is_person and caller.bot in bot.agent().settings.bots:
            yield self._spawning.tool(bot, toolset)

    def watch_turn(self, trace: TurnTrace) -> TurnWatcher:
        if trace.request.parent:
            return _TaskWatcher(trace, self._spawning, self._records, self._tidy)
        return _ParentWatcher(trace, self._tidy)

    async def prune(self, now: float) -> None:
        await self._tidy()

    async def _tidy(self) -> None:
        if await self._records.delete_ended():
            await self._store.deletions.sweep()

    async def _command(self, context: CommandContext) -> str | Menu:
        tasks = {short_id(turn.id): turn for turn in self._shown_to(context.caller)}
        titles = {id: title_of(turn.request, context.agent.redact) for id, turn in tasks.items()}
        match context.argument.lower().split():
            case [] if tasks:
                lines = [f'{number}. "{titles[id]}" ({id})' for number, id in enumerate(tasks, 1)]
                stops = {
                    f"Stop {number}": Command("tasks", f"stop {id}") for number, id in enumerate(tasks, 1)
                }
                return Menu("\n".join(lines), stops)
            case []:
                return "You have no tasks running here."
            case ["stop", id] if id in tasks:
                self._bots[tasks[id].bot].stop_turn(tasks[id].id)
                return f'Stopped "{titles[id]}".'
            case ["stop", _]:
                return "You have no such task running here."
        return "Send the command alone to see your tasks, or add `stop` and a task's id."

    def _shown_to(self, caller: Caller) -> Iterator[LiveTurn]:
        """The working tasks of all their accounts. A group is shown only those that were started in it."""
        assert caller.place
        for turn in (turn for bot in self._bots.values() for turn in bot.live_turns()):
            task = turn.request
            is_working = task.parent and turn.state != "delivering"
            is_here = (turn.bot, task.place.chat) == (caller.bot, caller.place.chat)
            is_shown = is_working and (is_here or not caller.in_group)
            if is_shown and PersonId.of(turn.bot.platform, task.principal.id) in caller.accounts:
                yield turn


class _ParentWatcher(TurnWatcher):
    """Clears away what a turn's tasks have left for it."""

    def __init__(self, trace: TurnTrace, tidy: Tidy) -> None:
        self._trace = trace
        self._tidy = tidy
        self._has_spawned = False

    def see(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        if isinstance(event, ToolEnd) and event.call.name == SPAWN:
            self._has_spawned = True

    def done(self) -> None:
        if self._has_spawned:
            self._trace.spawn(self._tidy())


class _TaskWatcher(TurnWatcher):
    """Takes a task's progress and its end to the call that waits for it, or else its result to the chat."""

    def __init__(self, trace: TurnTrace, spawning: Spawning, records: TaskRecords, tidy: Tidy) -> None:
        self._trace = trace
        self._task = trace.request
        self._waiters = spawning.waiters
        self._records = records
        self._tidy = tidy

    def see(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        trace = self._trace
        decision = event.decision if isinstance(event, ToolEnd) else None
        if decision and decision.verdict == "always" and decision.approver and trace.conversation is not None:
            trace.spawn(self._records.share_grants(trace.bot, self._task, trace.conversation))
        if isinstance(event, ToolStart) and (waiter := self._waiters.get(self._task.place)):
            about = trace.agent.redact(subject(event.call.parse_partial()))
            waiter.report_progress(one_line(f"{event.call.name} {about}"))

    def record_end(self, db: Connection) -> None:
        if (parent := self._task.parent) and parent.waits:
            self._records.cite_in_parent(db, parent, citations_in(db, self._trace.conversation))

    def follow_up(self, db: Connection) -> TurnRequest | None:
        if self._task.holds_up_parent:
            return None
        trace = self._trace
        title = title_of(self._task, trace.agent.redact)
        messages = messages_of(db, trace.bot, self._task)
        return result_request(self._task, title, trace.ending, messages, citations_in(db, trace.conversation))

    def done(self) -> None:
        if (waiter := self._waiters.get(self._task.place)) and not waiter.ended.done():
            waiter.ended.set_result(" ".join(self._trace.ending.notices))
        self._trace.spawn(self._tidy())
