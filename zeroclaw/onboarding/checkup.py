"""What `zeroclaw doctor` checks. Nothing here takes a lock, a message or a port from a running daemon."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from sqlalchemy.exc import DBAPIError

from zeroclaw_config import ConfigError, ProviderConfig, Settings
from zeroclaw_config.ids import BotId, ProviderId
from zeroclaw_config.plan import AgentPlan, BotPlan, provider_entries
from zeroclaw_config.schema.agents import BUILTIN_TOOLS
from zeroclaw_providers import Request, ToolSpec, offer
from zeroclaw_providers.endpoint import resolve
from zeroclaw_providers.vendors import MAX_CHAT_TOOLS

from ..agent.hooks import Hooks
from ..core.caller import Caller, Role
from ..core.redact import Redactor
from ..local import embedded, servers
from ..local.model import lacks_model
from ..local.variables import environment
from ..store import Database, StoreError
from ..store.admissions import bots_with_admissions
from ..store.migrate import migrate
from ..tools.toolbox import Toolbox
from .trials import Failed, logged_in, try_model, within

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    state: Literal["ok", "warn", "fail"]
    subject: str
    detail: str = ""
    """For a failure, its cause and its fix. It may quote a secret."""


Check = AsyncIterator[Result]


async def examine(settings: Settings, seconds: float) -> AsyncIterator[Result]:
    """Runs all checks at once, each for at most `seconds`, and gives their results in a fixed order."""
    running = [asyncio.create_task(_results(subject, check)) for subject, check in _checks(settings, seconds)]
    for task in running:
        for result in await task:
            yield result


def _checks(settings: Settings, seconds: float) -> Iterator[tuple[str, Check]]:
    yield "database", _database(settings, seconds)
    if lacks_model(settings):
        yield "model", _stand_in(settings, seconds)
    used = {name for agent in settings.agents.values() for name in agent.providers}
    for name, entry in provider_entries(settings.config).items():
        yield f"model {name}", _model(name, entry, name in used, seconds)
    for bot in settings.bots.values():
        yield bot.name, _bot(bot, seconds)
    for agent in settings.agents.values():
        yield f"agent {agent.name}", _agent(settings, agent, seconds)


async def _results(subject: str, check: Check) -> list[Result]:
    results = []
    try:
        async for result in check:
            results.append(result)
    except (Failed, ConfigError) as error:
        results.append(Result("fail", subject, str(error)))
    return results


async def _model(name: str, entry: ProviderConfig, is_used: bool, seconds: float) -> Check:
    try:
        await try_model(ProviderId(name).family, entry, seconds)
    except Failed as error:
        if is_used:
            raise
        yield Result("warn", f"model {name}", f"No agent uses it. {error}")
    else:
        yield Result("ok", f"model {name}", f"{entry.model} answered")


async def _stand_in(settings: Settings, seconds: float) -> Check:
    if model := await asyncio.to_thread(servers.discover, environment(settings.directory)):
        await try_model(model.family, model.entry, seconds)
        yield Result("ok", "model", f"none is configured, but {model} answered")
    elif embedded.is_installed():
        yield Result(
            "warn", "model", f"The embedded one will be used. For a better one, {embedded.OTHER_WAYS}"
        )
    else:
        raise Failed(embedded.NOT_INSTALLED)


async def _bot(bot: BotPlan, seconds: float) -> Check:
    async with logged_in(bot.name, bot.settings, seconds) as channel:
        yield Result("ok", f"{bot.name} token")
        for finding in await channel.diagnose():
            subject = f"{bot.name} {finding.subject}"
            if finding.fix:
                yield Result("warn" if finding.is_advice else "fail", subject, finding.fix)
            else:
                yield Result("ok", subject)


async def _agent(settings: Settings, agent: AgentPlan, seconds: float) -> Check:
    redact = Redactor(settings.secrets)
    subject = f"agent {agent.name}"
    try:
        toolbox = Toolbox(settings, agent, redact)
    except OSError as error:
        fix = "Make it a writable folder, or change workspace.path"
        raise Failed(f"The workspace {agent.workspace} cannot be used: {error.strerror}. {fix}") from None
    yield Result("ok", f"{subject} workspace", str(agent.workspace))
    if fault := toolbox.shell.fault:
        yield Result("fail", f"{subject} sandbox", f"It cannot start, so shell is off: {fault}")
    elif agent.risk.sandbox_enabled:
        yield Result("ok", f"{subject} sandbox", "it ran a command")

    def load_hooks() -> None:
        toolbox.add(Hooks(agent.hooks, toolbox.may_write).tools)

    async def hooks() -> Check:
        async with within(seconds, "A hook must not wait for anything while it is loaded"):
            await _abandonable(load_hooks)
        yield Result("ok", f"{subject} hooks", ", ".join(hook.name for hook in agent.hooks))

    for result in await _results(f"{subject} hooks", hooks()) if agent.hooks else ():
        yield result
    async with aclosing(toolbox.mcp):
        starting = toolbox.mcp.start()
        await asyncio.wait([starting], timeout=seconds)
        starting.cancel()
        for name, fault in toolbox.mcp.status().items():
            fix = f"{fault}. Check its `command` or `url` under [[mcp.servers]]" if fault else ""
            yield Result("fail" if fault else "ok", f"{subject} MCP server {name}", fix)
        if surplus := _surplus_tools(settings, agent, toolbox):
            advice = (
                f"OpenAI's Chat Completions and Groq take at most {MAX_CHAT_TOOLS} tools, so chats may go "
                f"without {offer.describe(surplus)}. Name the tools that you do not need in `excluded_tools`"
            )
            yield Result("warn", f"{subject} tools", advice)


def _surplus_tools(settings: Settings, agent: AgentPlan, toolbox: Toolbox) -> list[ToolSpec]:
    """The toolbox lacks the features' tools here, so room is kept for every built-in one."""
    added = (tool for tool in toolbox.specs(Caller(role=Role.OWNER)) if tool.name not in BUILTIN_TOOLS)
    surplus = offer.surplus(Request((), tools=tuple(added)), MAX_CHAT_TOOLS - len(BUILTIN_TOOLS))
    entries = provider_entries(settings.config)
    for name in agent.providers:
        with suppress(ValueError):  # the check of the model reports that
            if resolve(ProviderId(name).family, entries[name]).vendor.protocol == "chat_completions":
                return surplus
    return []


async def _database(settings: Settings, seconds: float) -> Check:
    bound: set[BotId] = set()
    with closing(Database.of(settings)) as database:
        path = Path(database.url.database or "")
        where = str(path if database.is_sqlite else database.url.set(query={}))
        if database.is_sqlite and not os.path.exists(path):  # noqa: ASYNC240, PTH110 (Path's own can raise)
            folder = next(filter(os.path.exists, path.parents))
            if not os.access(folder, os.W_OK | os.X_OK):
                raise Failed(f"{where} cannot be created. Make {folder} writable, or change storage.url")
            yield Result("ok", "database", f"{where} will be created")
        else:
            async with within(seconds, "Check storage.url, and that the server is running"):
                bound = await _abandonable(lambda: _rehearse_start(database, where))
            yield Result("ok", "database", where)
    for bot, warning in settings.admission_warnings.items():
        if bot not in bound:
            yield Result("warn", "config", warning)


def _rehearse_start(database: Database, where: str) -> set[BotId]:
    """Does what a starting daemon does, and rolls it back. Returns the bots that have let somebody in."""
    fix = "Restore it from a backup, or move it away to start afresh"
    try:
        with database.begin() as connection:
            migrate(connection)
            bound = bots_with_admissions(connection)
            connection.rollback()
            if database.is_sqlite:
                # Outside SQLAlchemy, whose transactions would keep the daemon from writing meanwhile.
                cursor = connection.connection.cursor()
                cursor.execute("PRAGMA quick_check(1)")
                if (verdict := cursor.fetchall()[0][0]) != "ok":
                    raise StoreError(f"{where} is damaged: {verdict.splitlines()[-1]}. {fix}")
    except (DBAPIError, database.engine.dialect.loaded_dbapi.Error) as error:
        cause = " ".join(str(getattr(error, "orig", error)).split())
        raise StoreError(
            f"{where} cannot be used: {cause}. Check it, its permissions and storage.url"
        ) from None
    return bound


async def _abandonable(work: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, except that work that hangs does not keep the process from exiting."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:  # noqa: BLE001 (raised again by whoever waits)
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)
