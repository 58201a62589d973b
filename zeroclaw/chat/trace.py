"""What is known of a turn as it runs, and how a feature watches it."""

import time
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from zeroclaw_config.ids import BotId
from zeroclaw_providers import AssistantMessage, Failure, Message

from ..agent.agent import Agent
from ..agent.events import AgentEvent
from ..agent.retry import Model
from ..agent.run import Ending
from ..core import metrics
from ..core.ids import PersonId, short_id
from ..core.request import TurnRequest


@dataclass
class TurnTrace:
    """The facts of one turn. Its run fills them in, and the features read them."""

    id: str
    bot: BotId
    request: TurnRequest
    agent: Agent
    began: float
    """By `time.monotonic`, before the wait for a slot."""
    spawn: Callable[[Coroutine[Any, Any, None]], object]
    """Starts work beside the turn, which stops with the bot."""
    linked: tuple[PersonId, ...] = ()
    """The accounts of the asker, if they have linked any."""
    conversation: int | None = None
    """Set once the turn is about to need a model."""
    asked: Model | None = None
    """The last model that a request went to."""
    failures: dict[str, Failure] = field(default_factory=dict)
    """The last failure of each provider that has not answered since."""
    answered_by: set[str] = field(default_factory=set)
    """The providers that wrote a whole message."""
    has_crashed: bool = False
    ending: Ending = field(default_factory=lambda: Ending("stopped"))
    reason: str = ""
    """Why it failed or stopped, on one line, without secrets or the messages that a vendor echoed."""
    secs: float = 0
    """Until it ended."""
    first_word_secs: float | None = None
    _writes: int = 0
    _total_lag: float = 0
    delivered: bool | None = None
    """None until the platform has answered."""
    delivery_failure: str = ""
    """Why the reply was not delivered, on one line and without secrets."""

    @property
    def person(self) -> PersonId:
        return PersonId.of(self.bot.platform, self.request.principal.id)

    @property
    def word_lag_secs(self) -> float | None:
        """The mean wait of each write's oldest word."""
        return self._total_lag / self._writes if self._writes else None

    @property
    def has_failed(self) -> bool:
        return self.ending.outcome == "failed" or self.delivered is False

    @property
    def will_be_retried(self) -> bool:
        """Whether it failed because a vendor is down or busy, and its request is to be made again."""
        is_outage = any(failure.kind in ("retry", "wait") for failure in self.failures.values())
        return self.request.options.retries_outage and self.ending.outcome == "failed" and is_outage

    @property
    def notices(self) -> tuple[str, ...]:
        """The ending's. A failure's last one ends with the id that `zeroclaw audit` finds the turn by."""
        if self.ending.outcome != "failed":
            return self.ending.notices
        *others, last = self.ending.notices or ("⚠️ This could not be answered.",)
        return *others, f"{last} (id {short_id(self.id)})"

    def note_message(self, message: AssistantMessage) -> None:
        """The model that was last asked has ended a message."""
        if self.asked and message.failure:
            self.failures[self.asked.entry] = message.failure
        elif self.asked and message.stop_reason != "aborted":
            self.failures.pop(self.asked.entry, None)
            self.answered_by.add(self.asked.entry)

    def note_write(self, lag: float) -> None:
        """The writer has put words on screen, of which the oldest had waited for `lag` seconds."""
        metrics.WORD_LAG.labels(self.bot).observe(lag)
        self._total_lag += lag
        self._writes += 1
        if self.first_word_secs is None:
            self.first_word_secs = self.elapsed()
            metrics.FIRST_WORD.labels(self.bot).observe(self.first_word_secs)

    def elapsed(self) -> float:
        return time.monotonic() - self.began


class TurnWatcher:
    """A feature's part in one turn. After a crash, the turn is watched anew from where it resumes.

    A method with `db` runs in a thread, inside one of the turn's transactions, and must be safe to run twice.
    """

    def see(self, event: AgentEvent, messages: Sequence[Message]) -> None:
        """`messages` are those of the turn that are stored by now. It must return at once."""

    def see_approval(self, tool: str) -> None:
        """A call of this tool is about to wait for an approval. It must return at once."""

    def record_end(self, db: Connection) -> None:
        """The trace has its `ending`. The request counts as answered when this is committed."""

    def follow_up(self, db: Connection) -> TurnRequest | None:
        """A request that is stored together with the turn's end, and so is neither lost nor doubled."""
        return None

    def record_delivery(self, db: Connection) -> None:
        """The trace has `delivered`. It is not called for a reply that a restart has to finish."""

    def done(self) -> None:
        """The trace is complete. It must return at once."""


class WhenDone(TurnWatcher):
    """A watcher that only wants to know when the trace is complete."""

    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def done(self) -> None:
        self._callback()


@dataclass(frozen=True, slots=True)
class LiveTurn:
    """A turn that is under way, as others may see it."""

    id: str
    bot: BotId
    state: str
    request: TurnRequest
    waiting_for: str = ""
    """Such as "the model" or "an approval of shell". It holds nothing that anybody wrote."""
