"""The three things that the agent can be asked to do. Each takes the same arguments."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from ..core.abort import Aborted
from . import compaction
from .history import History
from .loop import TurnEnded
from .meter import Refusal
from .redo import ask_again
from .session import Session
from .turn_io import TurnIO
from .turn_settings import TurnSettings


@dataclass(frozen=True, slots=True)
class Ending:
    """How a turn ended."""

    outcome: Literal["answered", "stopped", "failed"]
    notices: tuple[str, ...] = ()
    """What the reader is told besides the model's words."""
    refusal: Refusal | None = None
    """Set if a limit ended the turn."""
    vendor_text: str = ""
    """What the vendor said of a failure, if the notices leave that out. It is for the record."""


AgentTask = Callable[[TurnSettings, History, TurnIO], Awaitable[Ending]]


async def run_agent(settings: TurnSettings, history: History, io: TurnIO) -> Ending:
    """Answer the question that opens the history's current turn, from wherever that turn has got to."""
    session = Session(settings, history, io)

    async def answer() -> Ending:
        await settings.toolbox.mcp.prepare(settings.caller)
        settings.toolbox.warn_of_idle_entries(settings.caller)
        session.add_to_prompt(settings.toolbox.mcp.prompt_section(settings.caller))
        await session.run()
        return Ending("answered")

    return await _until_stopped(answer, session, settings, history, io)


async def retry_last_turn(settings: TurnSettings, history: History, io: TurnIO) -> Ending:
    """Withdraw the previous answer, and write another."""
    is_resumed = bool(history.turn)
    if not is_resumed and not await ask_again(history):
        return Ending("failed", ("⚠️ There is nothing to retry yet.",))
    return await run_agent(settings, history, io)


async def compact_history(settings: TurnSettings, history: History, io: TurnIO) -> Ending:
    """Put a summary in place of the whole conversation."""
    session = Session(settings, history, io)

    async def compact() -> Ending:
        if not history.kept:
            return Ending("answered", ("There is nothing to summarise yet.",))
        before = compaction.context_tokens(history)
        if failure := await session.compact(history.next_seq):
            raise TurnEnded(f"Nothing was summarised. {session.explain(failure)}")
        after = compaction.context_tokens(history)
        notice = f"Summarised the conversation: about {before:,} tokens are now {after:,}."
        return Ending("answered", (notice,))

    return await _until_stopped(compact, session, settings, history, io)


async def _until_stopped(
    work: Callable[[], Awaitable[Ending]],
    session: Session,
    settings: TurnSettings,
    history: History,
    io: TurnIO,
) -> Ending:
    seconds = settings.limits.timeout_secs
    try:
        async with io.stop_signal.scope(_secs_left(settings, history)):
            ending = await work()
    except TurnEnded as why:
        ending = Ending("failed", (f"⚠️ {why}",))
    except Aborted:
        notice = "⏹ Stopped." if io.stop_signal.aborted else f"⏹ Stopped after {seconds:g} seconds."
        ending = Ending("stopped", (notice,))
        await session.keep_partial()
    await session.save_usage()
    warnings = (f"⚠️ {note}" for note in session.notes)
    return Ending(ending.outcome, (*warnings, *ending.notices), session.refusal, session.vendor_text)


def _secs_left(settings: TurnSettings, history: History) -> float | None:
    """A task that is resumed has used the time from its first stored message to its last."""
    limit = settings.limits.timeout_secs
    times = [entry.at for entry in history.turn_entries if entry.at]
    return limit - (times[-1] - times[0]) if limit and times and settings.caller.is_task else limit
