"""One configured agent: its models, tools and hooks. A reload that changes those makes a new one."""

import asyncio

from zeroclaw_config import ConfigError, Settings
from zeroclaw_config.plan import AgentPlan, provider_entries
from zeroclaw_config.schema.agents import RuntimeProfile
from zeroclaw_providers import create_provider

from ..redact import Redactor
from ..tools.toolbox import Toolbox
from .hooks import Hooks
from .retry import Model

DEFAULT_WINDOW_TOKENS = 128_000


class Agent:
    def __init__(self, settings: Settings, plan: AgentPlan, redact: Redactor) -> None:
        self.settings, self.plan, self.redact = settings, plan, redact
        self.most_rounds = plan.runtime.max_tool_iterations or RuntimeProfile().max_tool_iterations
        self._models = _models(settings, plan)
        self._starting: asyncio.Task[None] | None = None
        try:
            self.toolbox = Toolbox(settings, plan, redact)
            self.hooks = Hooks(plan.hooks, self.toolbox.may_write)
            if self.hooks.tools:
                self.toolbox = Toolbox(settings, plan, redact, self.hooks.tools)
        except OSError as error:
            raise ConfigError(f"The workspace {plan.workspace} cannot be used: {error.strerror}.") from error

    def serves(self, settings: Settings) -> bool:
        """Whether `settings` would make the same agent. Hook files may have changed, so those never do."""
        old, new = self.settings.config, settings.config
        sections = ("providers", "stream_rules", "web_fetch", "reliability")
        same = all(getattr(old, section) == getattr(new, section) for section in sections)
        return same and settings.agents.get(self.plan.name) == self.plan and not self.plan.hooks

    def models(self, choice: str | None = None) -> list[Model]:
        """The models to try, in order. `choice` is a provider's `<family>.<alias>` or a model's id."""
        if not choice:
            return self._models
        named = (model for model in self._models if choice in (model.entry, model.id))
        first = next(named, Model(self._models[0].entry, self._models[0].provider, choice))
        return [first, *(model for model in self._models if model != first)]

    def window(self, model: Model) -> int:
        """The least that the operator wrote, else what is known of the vendor."""
        entry = provider_entries(self.settings.config)[model.entry]
        written = [n for n in (self.plan.runtime.max_context_tokens, entry.context_window) if n]
        return min(written or [model.provider.context_window or DEFAULT_WINDOW_TOKENS])

    def start(self) -> asyncio.Task[None]:
        """Connect to MCP servers, once. A turn waits for this, but a bot's connection does not."""
        self._starting = self._starting or asyncio.create_task(self.toolbox.start())
        return self._starting

    async def aclose(self) -> None:
        if self._starting:
            self._starting.cancel()
        await self.toolbox.aclose()
        for provider in {model.provider for model in self._models}:
            await provider.aclose()


def _models(settings: Settings, plan: AgentPlan) -> list[Model]:
    if not plan.providers:
        raise ConfigError(
            "No model is configured. Set a vendor's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, "
            "or run `zeroclaw quickstart`."
        )
    models = []
    for name in plan.providers:
        entry = provider_entries(settings.config)[name]
        try:
            provider = create_provider(name.partition(".")[0], entry)
        except ValueError as error:
            raise ConfigError(f"providers.models.{name}: {error}") from error
        models += [Model(name, provider, id) for id in (entry.model or "", *entry.fallback_models)]
    return models
