"""The session around the loop: gets each of the model's messages, whatever it takes, and stores it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial

from zeroclaw_providers import (
    AssistantMessage,
    Failure,
    Message,
    MessageStream,
    PreExecutedToolCall,
    ProviderError,
    Request,
    Text,
    ToolCall,
    Usage,
    UserMessage,
)
from zeroclaw_providers.offer import with_found_tools

from ..core import logs, metrics
from ..core.abort import Aborted
from ..core.conversation import texts_of
from ..core.parts import reminder
from ..core.redact import without_echoes
from . import compaction
from .abilities import with_inabilities
from .events import AgentEvent, Compacting, MessageEnd, MessageStart, MessageUpdate, Retry
from .history import History
from .hooks import Hooks
from .loop import TurnEnded, run_loop
from .meter import Refusal
from .retry import Attempts, Model, blames_content, explain, may_be_overflow, may_blame_images
from .stream_rules import RuleMatch, RuleMatcher, RuleTooSlow
from .tool_runner import ToolRunner, seen_by
from .turn_io import TurnIO
from .turn_settings import TurnSettings

log = logging.getLogger(__name__)

MAX_RESTARTS = 3
"""How often stream rules, and how often the edit guard, make the model start again in one turn."""
MAX_CALLS = 1000
"""In one message."""
MAX_LOGGED_CHARS = 1000
"""Of a vendor's error that is searched for message text."""


class _Restart(Exception):
    """The attempt is dropped. The message is what the model is told before the next."""


class Session:
    """The steps of one turn's loop, with the retries, restarts and compaction that each may need."""

    def __init__(self, settings: TurnSettings, history: History, io: TurnIO) -> None:
        self._settings = settings
        self._limits = settings.limits
        self._history = history
        self._io = io
        self._emit = partial(_broadcast, io, settings.hooks)
        self._tools = ToolRunner(settings, history, io, self._emit)
        self._partial: AssistantMessage | None = None
        self._rule_restarts = 0
        self._guard_restarts = 0
        self._may_compact = True
        self._stand_in: Model | None = None
        self.notes: list[str] = []
        """What the person should know about how the turn went."""
        self.refusal: Refusal | None = None
        """Set if a limit ended the turn."""
        self.vendor_text = ""
        """The vendor's words on the failure that ended the turn, if the reader is not shown them."""
        self._quotes_vendor = settings.caller.is_owner_in_private

    def add_to_prompt(self, section: str) -> None:
        """Put at the prompt's end what was not known when the turn's settings were made."""
        if section:
            prompt = f"{self._settings.system_prompt}\n\n{self._settings.redact(section)}"
            self._settings = replace(self._settings, system_prompt=prompt)

    async def run(self) -> None:
        """Take the turn to its end. Raises `TurnEnded` if that is not the model's last word."""
        try:
            await run_loop(self, self._limits.max_rounds)
        except TurnEnded:
            await self._tools.abandon("the turn ended first")
            await self._history.save()
            raise

    async def keep_partial(self) -> None:
        """After `run` was cancelled for good: store what was shown, and pair every call with a result."""
        await self._tools.abandon("the user stopped the turn")
        text = self._partial.text if self._partial else ""
        aborted = AssistantMessage((Text(text),) if text else (), stop_reason="aborted")
        if self._history.turn:
            await self._history.add(aborted)
        else:  # it was stopped before it had a question
            await self._history.save()

    async def compact(self, cut: int) -> Failure | None:
        """Summarise the messages before `cut`. Returns why that failed, if it did."""
        self._emit(Compacting())
        # In a group, the next asker is somebody else.
        is_own = not (
            self._settings.caller.in_group or seen_by(self._settings, self._history).has_read_outside_text
        )
        self._history.state = replace(self._history.state, is_summary_own=is_own)
        try:
            await compaction.compact(self._history, cut, self._limits.window_tokens, self._ask_aside)
        except ProviderError as error:
            log.warning("Compaction failed: %s", await self._for_log(error.failure))
            self._may_compact = False
            return error.failure
        return None

    def explain(self, failure: Failure) -> str:
        """Tell the reader of a failure that ends the turn. A vendor's words may name the bot's account."""
        if not self._quotes_vendor and failure.cause != "key":
            self.vendor_text = " ".join(failure.message.split())
        text = explain(failure, not self._history.is_isolated, self._quotes_vendor)
        if self._settings.model_choice and self._settings.caller.is_person and not blames_content(failure):
            return f"{text} To use the bot's own model instead, send /model reset."
        return text

    # The loop's steps

    @property
    def messages(self) -> Sequence[Message]:
        return self._history.turn

    async def execute_tool_calls(self, calls: Sequence[ToolCall]) -> None:
        await self._tools.execute_tool_calls(calls)

    async def take_steering(self) -> None:
        while steering := await self._io.next_steering():
            await self._history.add(steering.message, joined=[steering.inbox_id])

    async def remind(self, text: str) -> None:
        await self._history.add(reminder(text))

    async def ask_model(self) -> None:
        history = self._history
        history.drop_old_images()
        cut = compaction.due_cut(history, self._limits.window_tokens, self._limits.max_history_messages)
        try:
            async with self._io.restart_signal.scope():
                if cut is not None and self._may_compact:
                    await self.compact(cut)
                message = await self._fitting_reply()
        except Aborted:
            self._drop()
            return
        except _Restart as restart:
            await self.remind(str(restart))
            return
        if failure := message.failure:
            log.error("The model failed (%s): %s", failure.kind, await self._for_log(failure))
            if blames_content(failure):
                await history.withdraw_unanswered()  # or it would spoil every later turn too
            raise TurnEnded(self.explain(failure))
        await history.add(message)
        self._emit(MessageEnd(message))
        await self.save_usage()

    # Getting one message

    async def _fitting_reply(self) -> AssistantMessage:
        """Mends the request where the failure says how: by compacting, or by leaving out images."""
        history = self._history
        message = await self._reply(history.context())
        while message.failure and message.failure.kind == "too_long":
            if (cut := compaction.forced_cut(history)) is None or await self.compact(cut):
                break
            message = await self._reply(history.context())
        rejected = message.failure and may_blame_images(message.failure)
        if rejected and (blind := history.context(images=False)) != history.context():
            message = await self._reply(blind)
            if not message.failure:
                history.state = replace(history.state, images_from=history.next_seq)
                self.notes.append("The model could not read the images, and answered without them.")
        if message.failure and may_be_overflow(message.failure, compaction.context_tokens(history)):
            message = await self._reply_after_compaction() or message
        return message

    async def _reply_after_compaction(self) -> AssistantMessage | None:
        """Tests whether a refusal was an overflow in unknown words. If not, the history stays as it was."""
        history = self._history
        before = history.state
        if (
            not self._may_compact
            or (cut := compaction.forced_cut(history)) is None
            or await self.compact(cut)
        ):
            return None
        message = await self._reply(history.context())
        if message.failure and message.failure.kind == "fatal" and history.state.revision == before.revision:
            history.state = replace(before, usage=history.state.usage)
        return message

    async def _reply(self, messages: tuple[Message, ...]) -> AssistantMessage:
        settings = self._settings
        messages = await self._history.load_images(messages)
        tools = settings.toolbox.specs(settings.caller)
        request = Request(
            messages,
            with_inabilities(settings.system_prompt, {tool.name for tool in tools}),
            tools,
            thinking=settings.thinking,
            shared_system=settings.shared_prompt,
            reuse="turn" if self._history.is_isolated else "conversation",
        )
        return await self._with_retries(request, self._stream, is_shown=True)

    async def _ask_aside(self, system: str, text: str) -> str:
        async def read(stream: MessageStream) -> AssistantMessage:
            return await stream.result()

        request = Request((UserMessage((Text(text),)),), system, reuse="never")
        message = await self._with_retries(request, read)
        if message.failure:
            raise ProviderError(message.failure.kind, message.failure.message)
        if message.stop_reason == "length":
            raise ProviderError("fatal", "the summary was cut off at the model's token limit")
        return message.text

    async def _with_retries(
        self,
        request: Request,
        read: Callable[[MessageStream], Awaitable[AssistantMessage]],
        is_shown: bool = False,
    ) -> AssistantMessage:
        attempts = Attempts(self._settings.models, self._settings.reliability)
        while True:
            model = attempts.model
            await self._check_limits(model)
            async with MessageStream(
                model.provider, replace(request, model=model.id), paced=is_shown
            ) as stream:
                self._io.model_asked(model, stream)
                for meter in self._settings.meters:
                    meter.begin(model.entry, model.id, Usage(_estimate_input(request)))
                try:
                    message = await read(stream)
                finally:  # an attempt that is stopped or dropped has spent its tokens all the same
                    self._charge(model, request, stream.message)
            note = (
                None
                if message.failure
                else attempts.stand_in_note(self._settings.model_choice, self._quotes_vendor)
            )
            if note and self._stand_in != model:
                self._stand_in = model
                self.notes.append(note)
            if not message.failure or (wait := attempts.after(message.failure)) is None:
                return message
            why = await self._for_log(message.failure)
            log.warning("%s failed, next attempt in %.1f s: %s", model.entry, wait, why)
            self._emit(Retry(message.failure, wait))
            await asyncio.sleep(wait)

    async def _stream(self, stream: MessageStream) -> AssistantMessage:
        """Passes a stream's events on, each only after the stream rules have seen all that it holds."""
        rules = RuleMatcher(self._settings.stream_rules) if self._settings.stream_rules else None
        guard = None  # most messages make no call
        self._emit(MessageStart())
        async for event in stream:
            if len(event.partial.content) > MAX_CALLS and len(event.partial.calls) > MAX_CALLS:
                self._drop()
                raise TurnEnded(
                    f"The model made more than {MAX_CALLS:,} tool calls at once, so none was run."
                )
            if rules and (found := await self._find_broken_rule(rules, event.partial)):
                if not found.certain:
                    continue
                log.info("Stream rule %r matched", found.rule.name or found.rule.pattern)
                self._drop()
                self._rule_restarts += 1
                if self._rule_restarts > MAX_RESTARTS:
                    raise TurnEnded(
                        "The model kept breaking one of this bot's rules, so its reply is withheld."
                    )
                raise _Restart(found.rule.reminder)
            if event.type == "toolcall_delta" and self._guard_restarts < MAX_RESTARTS:
                guard = guard or self._settings.toolbox.edit_guard(self._settings.caller)
                if why := await guard.inspect(event.partial, event.index):
                    self._drop()
                    self._guard_restarts += 1
                    raise _Restart(f"Your last reply was discarded and none of its calls ran. {why}")
            self._partial = event.partial
            self._emit(MessageUpdate(event))
        self._partial = None
        if stream.message.failure:
            self._emit(MessageEnd(stream.message))
        return stream.message

    async def _find_broken_rule(self, rules: RuleMatcher, message: AssistantMessage) -> RuleMatch | None:
        try:
            return await rules.inspect_async(message)
        except RuleTooSlow as slow:
            log.error("Stream rule %r cannot finish on a reply. Make its pattern simpler.", str(slow))
            self._drop()
            raise TurnEnded(
                "The reply could not be checked against this bot's rules, so it is withheld."
            ) from None

    async def _for_log(self, failure: Failure) -> str:
        """A vendor's error may quote the request."""
        if logs.transcript.isEnabledFor(logging.INFO):
            return failure.message
        error = " ".join(self._settings.redact(failure.message).split())[:MAX_LOGGED_CHARS]
        return await asyncio.to_thread(without_echoes, error, list(texts_of(self._history.kept)))

    def _drop(self) -> None:
        """Take an attempt off the screen."""
        self._partial = None
        self._emit(MessageEnd(AssistantMessage(stop_reason="aborted")))

    async def _check_limits(self, model: Model) -> None:
        for meter in self._settings.meters:
            if refusal := await meter.refusal(model.entry, model.id):
                self.refusal = refusal
                raise TurnEnded(refusal.text)

    def _charge(self, model: Model, request: Request, reply: AssistantMessage) -> None:
        usage = usage_of(request, reply)
        self._history.charge(usage)
        metrics.count_tokens(self._settings.agent_name, usage)
        for meter in self._settings.meters:
            meter.count(model.entry, model.id, usage, searches_in(reply))

    async def save_usage(self) -> None:
        for meter in self._settings.meters:
            await meter.save()


def _broadcast(io: TurnIO, hooks: Hooks, event: AgentEvent) -> None:
    io.emit(event)
    hooks.on_event(event)


def usage_of(request: Request, reply: AssistantMessage) -> Usage:
    """The server's counts, else an estimate. Some never count, and most only at the end of a stream."""
    usage = reply.usage
    if not reply.content:
        return usage
    if not usage.total:
        return Usage(_estimate_input(request), compaction.estimate(reply))
    if reply.stop_reason in (None, "aborted", "error"):
        return replace(usage, output=max(usage.output, compaction.estimate(reply)))
    return usage


def _estimate_input(request: Request) -> int:
    tools = with_found_tools(request, in_place=False).tools
    preamble = UserMessage((Text(f"{request.system} {tools}"),))
    return sum(map(compaction.estimate, (preamble, *request.messages)))


def searches_in(reply: AssistantMessage) -> int:
    """The web searches that the vendor ran, for which it charges besides the tokens."""
    return sum(isinstance(b, PreExecutedToolCall) and b.name == "web_search" for b in reply.content)
