"""Chat commands. Each also works with `!`, since Slack keeps `/` for itself."""

import re
from dataclasses import dataclass
from typing import get_args

from zeroclaw_channels import Place
from zeroclaw_config.schema.agents import ThinkingLevel

from ..agent.agent import Agent
from ..store.conversations import Conversations, Snapshot

COMMANDS = {
    "new": "Start a new conversation",
    "stop": "Stop the reply that is being written",
    "retry": "Answer the last message again",
    "model": "Show or change the model",
    "thinking": "Show or change how hard the model thinks",
    "compact": "Summarise the conversation so far",
    "usage": "Show the tokens used",
    "help": "List the commands",
}
_ALIASES = {"clear": "new", "start": "help", "models": "model", "bind": "bind"}
_TAKE_AN_ARGUMENT = ("model", "thinking", "bind")
_COMMAND = re.compile(r"\s*([/!])(\w+)(?:\s+(.*?))?\s*", re.DOTALL)
_NAMED_IN_TEXT = re.compile(rf"(?<!\S)/(?=({'|'.join([*COMMANDS, *_ALIASES])})\b)")
_MODEL_ID = re.compile(r"\w[\w.:/@+-]{0,199}")
_ONLY_NAMED = "Only users who are admitted by name can change this."


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    argument: str = ""


def parse(text: str) -> Command | None:
    """Anything else that starts with a slash, such as a path, is an ordinary message."""
    if len(text) > 300 or not (match := _COMMAND.fullmatch(text)):
        return None
    prefix, name, argument = match[1], match[2].lower(), match[3] or ""
    if name not in COMMANDS and name not in _ALIASES:
        return None
    name = _ALIASES.get(name, name)
    if prefix == "!" and argument and name not in _TAKE_AN_ARGUMENT:
        return None  # "!new idea: …" is a sentence
    return Command(name, argument)


def spelled(text: str, bot: str) -> str:
    """`text`, with the commands that it names written as they are typed to this bot."""
    return _NAMED_IN_TEXT.sub("!", text) if bot.startswith("slack.") else text


@dataclass(frozen=True)
class Desk:
    """Answers the commands that need no turn."""

    store: Conversations
    agent: Agent
    bot: str
    place: Place
    named: bool

    async def answer(self, command: Command) -> str:
        match command.name:
            case "new":
                await self.store.start_over(self.bot, self.place)
                return "Started a new conversation."
            case "stop":
                return "Nothing is running that you can stop."
            case "model":
                return await self._model(await self._load(), command.argument)
            case "thinking":
                return await self._thinking(await self._load(), command.argument.lower())
            case "usage":
                return self._usage(await self._load())
            case "bind":
                return "You are admitted already."
        return spelled("\n".join(f"/{name}: {purpose}" for name, purpose in COMMANDS.items()), self.bot)

    async def _load(self) -> Snapshot:
        return await self.store.load(self.bot, self.place, self.agent.plan.name)

    async def _model(self, snapshot: Snapshot, choice: str) -> str:
        if not choice:
            others = ", ".join(f"{model.id} ({model.entry})" for model in self.agent.models())
            current = self.agent.models(snapshot.model)[0].id
            return f"Model: {current}\nConfigured: {others}\nTo change it, add a model's id, or `reset`."
        if not self.named:
            return _ONLY_NAMED
        if not _MODEL_ID.fullmatch(choice):
            return "That is not a model's id. Send the command alone to see the configured ones."
        model = None if choice == "reset" else choice
        await self.store.choose(snapshot.id, model=model)
        return f"This conversation now uses {self.agent.models(model)[0].id}."

    async def _thinking(self, snapshot: Snapshot, choice: str) -> str:
        levels, default = get_args(ThinkingLevel), self.agent.plan.runtime.thinking.default_level
        if choice not in (*levels, "on", "reset"):
            current = snapshot.thinking or default or "the model's default"
            return f"Thinking: {current}\nTo change it, add one of: {', '.join(levels)}, reset."
        if not self.named:
            return _ONLY_NAMED
        level = {"on": "medium", "reset": None}.get(choice, choice)
        await self.store.choose(snapshot.id, thinking=level)
        return "Thinking is now " + (level or default or "the model's default") + "."

    def _usage(self, snapshot: Snapshot) -> str:
        used, budget = snapshot.memory.usage, self.agent.plan.runtime.max_tokens_per_day
        return (
            f"This conversation: {used.total - used.output:,} tokens in ({used.cache_read:,} from cache), "
            f"{used.output:,} out.\nThis agent today: {snapshot.tokens_today:,}"
            + (f" of {budget:,} tokens." if budget else " tokens.")
        )
