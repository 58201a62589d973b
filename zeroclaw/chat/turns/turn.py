"""A turn's state, and all that changes it.

    PENDING ─▶ GATHERING ─▶ WAITING ─▶ WORKING ─▶ DELIVERING
       └───────────────────────┘

PENDING     It is in its place's queue. A command, and a turn that is resumed, go straight on to WAITING.
GATHERING   The asker's next messages still become part of the question.
WAITING     It waits for a slot among the turns that may run at once.
WORKING     The question is read, and the agent answers it.
DELIVERING  The reply is final, and on its way to the screen. A stop only holds back its later pages.

A turn that is stopped skips no state. It passes through the rest without waiting or asking a model, so its
question is stored and its reply says that it was stopped.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from typing import Any

from zeroclaw_channels import Ledger, Notice, Reply

from ...core.abort import AbortSignal
from ...core.erasure import without_cited
from ...core.retraction import Retraction
from ...store.inbox import InboxMessage
from ..limits import HeldSlots
from ..replies.delivery import Delivery, new_ledger
from .retractions import DELETED

MAX_ATTEMPTS = 4
"""A turn that the daemon has died in this often is set aside."""


class TurnState(IntEnum):
    PENDING = auto()
    GATHERING = auto()
    WAITING = auto()
    WORKING = auto()
    DELIVERING = auto()


_WAITS_FOR = {
    TurnState.GATHERING: "the rest of the question",
    TurnState.WAITING: "a free slot",
    TurnState.DELIVERING: "the platform",
}


class Turn:
    """The state of one turn, which its queue, its run and people's messages all act on."""

    def __init__(self, messages: Sequence[InboxMessage], draft: Ledger | None = None) -> None:
        """`draft` is the ledger that an earlier attempt at this turn left behind."""
        self.state = TurnState.PENDING
        self.messages = list(messages)
        """All that the turn answers."""
        self.request = messages[0].request
        place = self.request.place
        self.ledger = draft or new_ledger(place, reply_to=self.request.message_id if place.group else None)
        self.is_resumed = draft is not None
        self.attempt = max(message.attempts for message in messages) + 1
        self.steering: list[InboxMessage] = []
        """Messages that wait to join. Those still here at the end need a turn of their own."""
        self.has_steering = asyncio.Event()
        self.reading_signal = AbortSignal()
        """Ends the download and reading of attachments."""
        self.stop_signal = AbortSignal()
        self.restart_signal = AbortSignal()
        self.delivery: Delivery | None = None
        """Set once the reply is on its way. A turn without a chat has none."""
        self.waiting_for = ""
        """In words, for the operator."""
        self.slots = HeldSlots()
        self._stands_aside = False
        self.retractions: list[Retraction] = []
        """Those that came while it ran. It may have stored a copy since, so its run applies them again."""
        self.is_retracted = False
        """A message that it answers was deleted."""
        self.note_later: Callable[[Callable[[], Coroutine[Any, Any, None]]], None] | None = None
        """Set for a text that is posted beside another turn. It takes what must wait for that to end."""

    @property
    def id(self) -> str:
        return self.ledger.id

    @property
    def is_over(self) -> bool:
        return self.state is TurnState.DELIVERING

    @property
    def is_showing(self) -> bool:
        return self.delivery is not None and bool(self.delivery.message_ids)

    @property
    def can_be_joined(self) -> bool:
        return self.state not in (TurnState.GATHERING, TurnState.DELIVERING)

    def involves(self, message_id: str) -> bool:
        """Whether this is the platform's id of the question, or of a message of the reply."""
        if self.delivery and message_id in self.delivery.message_ids:
            return True
        return any(message.request.message_id == message_id for message in self.messages)

    # Moving on

    def advance(self, state: TurnState) -> None:
        """Go on to the next state. Only gathering may be left out."""
        skips_gathering = (self.state, state) == (TurnState.PENDING, TurnState.WAITING)
        assert state == self.state + 1 or skips_gathering, f"from {self.state.name} to {state.name}"
        self.state = state
        self.waiting_for = _WAITS_FOR.get(state, "")

    # Making room for other turns

    @contextlib.asynccontextmanager
    async def paused(self, waiting_for: str) -> AsyncIterator[None]:
        """It holds no slot while it waits for a person. If that is cut short, the next step takes them."""
        self.waiting_for = waiting_for
        await self.slots.give_up()
        yield
        await self.slots.take()
        if self._stands_aside:
            await self.slots.give_up()

    async def stand_aside(self) -> None:
        """One of its calls waits for another turn, which needs the slots."""
        self._stands_aside = True
        await self.slots.give_up()

    async def take_slots(self) -> None:
        """Before each of the agent's steps."""
        self._stands_aside = False
        await self.slots.take()

    # What people can do to it

    def stop(self) -> bool:
        """Returns whether there was anything left to stop."""
        was_sending = self.delivery is not None and self.delivery.cut_off()
        if self.is_over:
            return was_sending
        self.reading_signal.abort()
        self.stop_signal.abort()
        return True

    def interrupt(self) -> None:
        """Stop, but read what was sent to its end, since the next message may be about it."""
        self.stop_signal.abort()

    def retract(self, retraction: Retraction) -> None:
        """It takes effect at once, even after the turn's last look at the store."""
        self.request = without_cited(self.request, retraction.is_of)
        if not retraction.reaches(self.request):
            return
        self.retractions.append(retraction)
        self.steering[:] = retracted(self.steering, retraction)
        if retraction.is_deletion and any(retraction.names(message.request) for message in self.messages):
            self.is_retracted = True
            if self.delivery and not self.is_over:  # its draft may repeat what was deleted
                self.delivery.show(Reply((Notice(DELETED),)))
            self.stop()

    def steer(self, message: InboxMessage) -> None:
        """The message joins the turn at the agent's next step."""
        self.steering.append(message)
        self.has_steering.set()

    def amend(self, message: InboxMessage) -> None:
        """The message is the rest of the question, so what the model is writing without it is dropped."""
        self.steer(message)
        self.restart_signal.abort()

    # Taking messages in

    def join_next(self) -> InboxMessage:
        message = self.steering.pop(0)
        self.messages.append(message)
        return message

    def all_joined(self) -> None:
        self.has_steering.clear()
        self.restart_signal.reset()


def retracted(messages: Sequence[InboxMessage], retraction: Retraction) -> list[InboxMessage]:
    """Those that are left, as they read now."""
    requests = ((message, retraction.applied_to(message.request)) for message in messages)
    return [replace(message, request=request) for message, request in requests if request]
