"""The table of a bot's commands, and reading one from a message."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from zeroclaw_channels.platforms import command_prefix
from zeroclaw_config.ids import BotId

from ...agent.abilities import abilities
from ...core.request import Command, TurnRequest
from .builtin import builtin_commands
from .model import ModelCheck
from .spec import CommandContext, CommandHandler, CommandSpec

MAX_WORD_CHARS = 40
MAX_ARGUMENT_CHARS = 300
_COMMAND = re.compile(r"(?P<prefix>[/!])(?P<name>\w+)[.!?。]*")


class Commands:
    """The core's commands, and those that the features bring."""

    def __init__(self, more: Iterable[CommandSpec] = (), model_checks: Sequence[ModelCheck] = ()) -> None:
        """Each of the `model_checks` may refuse a choice that is made with `/model`."""
        listing = CommandSpec("help", "List the commands", self._help, aliases=("start",))
        specs = [*builtin_commands(model_checks), *more, listing]
        self._specs = {name: spec for spec in specs for name in (spec.name, *spec.aliases)}
        self._patterns = {spec.name: spec.pattern for spec in specs if spec.pattern}
        self._named_in_text = re.compile(rf"(?<!\S)/(?=({'|'.join(self._specs)})\b)")
        self.help = {spec.name: spec.help for spec in specs if spec.help}
        """What each command that is listed does, by its name."""

    def parse(self, text: str) -> Command | None:
        """Anything else that starts with a slash, such as a path, is an ordinary message."""
        if command := self.pasted_in(text):
            return command
        word, *rest = text.split(maxsplit=1) or [""]
        # Keyboards for Chinese and Japanese type full-width forms.
        match = _COMMAND.fullmatch(unicodedata.normalize("NFKC", word[:MAX_WORD_CHARS]))
        spec = self._specs.get(match["name"].lower()) if match else None
        if not match or not spec:
            return None
        argument = rest[0].strip() if rest else ""
        if match["prefix"] == "!" and argument and not spec.takes_argument:
            return None  # "!new idea: …" is a sentence
        if len(argument) > MAX_ARGUMENT_CHARS and not spec.takes_question:
            return None
        return Command(spec.name, argument)

    def pasted_in(self, text: str) -> Command | None:
        """The command whose `pattern` the text holds, which no model may see."""
        for name, pattern in self._patterns.items():
            if found := pattern.search(text):
                return Command(name, found[0])
        return None

    def words_of(self, text: str) -> str:
        """What a model may be shown of a message."""
        if self.pasted_in(text):
            return ""
        command = self.parse(text)
        return command.argument if command else text

    def spec_of(self, request: TurnRequest) -> CommandSpec | None:
        return self._specs[request.command.name] if request.command else None

    def handler_for(self, request: TurnRequest) -> CommandHandler | None:
        """None if the request needs a turn."""
        spec = self.spec_of(request)
        return spec.handler if spec and not self.asks_question(request) else None

    def asks_question(self, request: TurnRequest) -> bool:
        """Whether it is a command that came with a question, as `/new What is…` does."""
        command = request.command
        if command is None or not self._specs[command.name].takes_question:
            return False
        return bool(command.argument or request.content.attachments)

    def with_prefix(self, text: str, bot: BotId) -> str:
        """`text`, with the commands that it names written as they are typed to this bot."""
        return self._named_in_text.sub(command_prefix(bot), text)

    async def _help(self, context: CommandContext) -> str:
        """What this person can do here."""
        caller = context.caller
        able = ", ".join(["answer questions", *abilities(context.agent.toolbox.names(caller))])
        usable = (name for name in self.help if self._specs[name].is_for(caller))
        lines = (f"/{name}: {self.help[name]}" for name in usable)
        return self.with_prefix("\n".join([f"Here I can {able}.", "", *lines]), caller.bot)
