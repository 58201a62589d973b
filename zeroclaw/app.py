"""Builds the store, the features and the agents, for the daemon and the terminal alike."""

from collections.abc import Callable, Mapping

from zeroclaw_config import Settings
from zeroclaw_config.ids import BotId

from .agent.agent import Agent
from .chat.feature import Feature, RunningBot
from .chat.services import Services
from .core.redact import Redactor
from .features.alerts.feature import AlertsFeature
from .features.audit.feature import AuditFeature
from .features.chats.feature import ChatsFeature
from .features.console.feature import ConsoleFeature
from .features.erasure.feature import ErasureFeature
from .features.jobs.configured import configured_jobs
from .features.jobs.feature import JobsFeature
from .features.knowledge.feature import KnowledgeFeature
from .features.links.feature import LinksFeature
from .features.memory.feature import MemoryFeature
from .features.sign_ins.feature import SignInsFeature
from .features.tasks.feature import TasksFeature
from .features.usage.feature import UsageFeature
from .features.web.feature import WebFeature
from .store import Database, Store


def make_features(
    store: Store, settings: Callable[[], Settings], redact: Redactor, bots: Mapping[BotId, RunningBot]
) -> list[Feature]:
    """Every feature. `settings` gives those that are in force, and `bots` holds those that run here."""
    features: list[Feature] = [
        UsageFeature(store.database),
        MemoryFeature(store, settings, redact),
        KnowledgeFeature(store.database, settings, redact),
        JobsFeature(store, settings, redact, bots),
        ChatsFeature(store, settings, bots),
        TasksFeature(store, bots),
        SignInsFeature(store.database, settings, redact, bots),
        AuditFeature(store.database),
        AlertsFeature(store.database, settings, redact),
        ErasureFeature(store.database),
        WebFeature(store, settings, redact),
        ConsoleFeature(store.database, settings, redact),
    ]
    return [*features, LinksFeature(store, settings, bots, features)]


class App:
    """All that a process needs to run bots. The database is not opened, and no agent is made, until asked."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        """Those that are in force. A reload replaces them, and the features read them anew each time."""
        self.redact = redact = Redactor(settings.secrets)
        self.store = store = Store(Database.of(settings))
        bots: dict[BotId, RunningBot] = {}
        self.features = make_features(store, lambda: self.settings, redact, bots)
        self.services = Services(store, redact, self.features, bots)

    def make_agent(self, settings: Settings, name: str) -> Agent:
        """It blocks. Raises `ConfigError`."""
        agent = Agent(
            settings, settings.agents[name], self.redact, [feature.tools for feature in self.features]
        )
        agent.toolbox.mcp.sign_ins = next(one for one in self.features if isinstance(one, SignInsFeature))
        return agent


def agents_in_use(settings: Settings) -> set[str]:
    """The names of those that a daemon needs: its bots', their delegates, and its jobs'."""
    of_bots = {name for bot in settings.bots.values() for name in bot.agents}
    delegates = {delegate for name in of_bots for delegate in settings.agents[name].delegates}
    return of_bots | delegates | {job.agent for job in configured_jobs(settings) if job.agent}
