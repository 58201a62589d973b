"""Puts a question to a chat. It is answered once, by a button or in words, and then shrinks to a line."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from zeroclaw_channels import Button, Ledger, Notice, Place, Press, Reply, Sender

from ...core.abort import first_of
from ...core.caller import Role
from ...core.request import ChatOrigin, TurnRequest
from ...core.text import digest
from ..admission.access import AccessList
from ..replies.delivery import Delivery, Outbox, new_ledger, notice_reply


class Undeliverable(Exception):
    """The question could not be shown."""


@dataclass(frozen=True, slots=True)
class Answer:
    """A press of a button, or a message."""

    sender: Sender
    button: str | None = None
    message: TurnRequest | None = None


@dataclass(frozen=True)
class Question:
    """What is asked, and who may answer it."""

    place: Place
    asker: Sender
    """Whose turn it holds up."""
    withdrawn: str
    """What it shrinks to if its turn ends first."""
    closed: Callable[[Answer | None], str] = lambda _: ""
    """What it shrinks to after this answer, or after none."""
    parts: tuple[Notice, ...] = ()
    buttons: Mapping[str, str] = field(default_factory=dict)
    """Their labels, by their values."""
    role: Role | None = None
    """The least that may answer. None leaves it to the asker."""
    is_answer: Callable[[str], bool] = lambda words: bool(words.strip())
    is_aside: bool = False
    """The chat goes on meanwhile, so only its next message can be an answer."""


@dataclass
class _Open:
    """A question that waits for its answer."""

    question: Question
    ledger: Ledger
    delivery: Delivery | None = None
    """None from a restart until its turn has come back to it."""
    answered: asyncio.Future[Answer] = field(default_factory=asyncio.Future)
    takes_words: bool = True
    is_interrupted: bool = False
    """Somebody other than the asker has spoken there since, so the asker's "ok" may be meant for them."""

    @property
    def is_on_screen(self) -> bool:
        return self.delivery is None or bool(self.delivery.message_ids)

    def is_in(self, place: Place) -> bool:
        return self.question.place.without_lane == place.without_lane

    def hears(self, request: TurnRequest) -> bool:
        """Where each has a conversation of their own, somebody else's "yes" belongs to theirs."""
        is_theirs = self.question.place.lane is None or self.question.asker.id == request.principal.id
        return self.is_in(request.place) and is_theirs


class Questions:
    """The questions that one bot has open."""

    def __init__(self, outbox: Outbox, access: AccessList) -> None:
        self._outbox = outbox
        self._access = access
        self._open: dict[str, _Open] = {}  # by the id of its ledger

    async def ask(self, question: Question, turn: str = "", key: str = "") -> Answer | None:
        """None if nobody answers in time. With a `turn`, the same `key` finds it again after a restart."""
        final = notice_reply(question.withdrawn)
        asked = await self._find_or_open(question, turn and f"{turn}.{digest(key)[:8]}.")
        id = asked.ledger.id
        delivery = Delivery(self._outbox, asked.ledger, resumed=id in self._open)
        asked.question = question
        asked.delivery = delivery
        self._open[id] = asked
        try:
            buttons = tuple(Button(label, f"{id}:{value}") for value, label in question.buttons.items())
            delivery.show(Reply(question.parts, buttons=buttons))
            answer = await self._wait(asked, delivery)
            final = notice_reply(question.closed(answer))
            await self._outbox.keep(delivery.ledger, final)  # now, or a restart would say otherwise
            return answer
        finally:
            del self._open[id]
            self._outbox.tasks.spawn(delivery.close(final))

    # After a restart

    def restore(self, ledger: Ledger, final: Reply, turns: Mapping[str, TurnRequest]) -> bool:
        """Keep a stored reply open, if it is a question of one of these turns. Returns whether it is."""
        turn, dot, _ = ledger.id.partition(".")
        if not (dot and turn in turns and isinstance(withdrawn := final.parts[0], Notice)):
            return False
        self._open[ledger.id] = _Open(Question(ledger.place, turns[turn].principal, withdrawn.text), ledger)
        return True

    def withdraw_restored(self, turn: str) -> None:
        """The turn has ended without coming back to them."""
        for id, asked in list(self._open.items()):
            if id.startswith(f"{turn}.") and asked.delivery is None:
                del self._open[id]
                delivery = Delivery(self._outbox, asked.ledger, resumed=True)
                self._outbox.tasks.spawn(delivery.close(notice_reply(asked.question.withdrawn)))

    # Answers

    def press(self, press: Press) -> str | None:
        """Returns why the press did not count, if it did not."""
        id, _, value = press.value.partition(":")
        asked = self._open.get(id)
        if not asked or asked.answered.done() or (asked.delivery and value not in asked.question.buttons):
            return "This question is closed."
        if refusal := self._refusal(asked.question, press.sender):
            return refusal
        asked.answered.set_result(Answer(press.sender, button=value))
        return None

    def note_speaker(self, place: Place, sender: Sender) -> None:
        """Offer every message here, even one that the bot does not hear."""
        for asked in self._open.values():
            if asked.is_in(place) and asked.question.asker.id != sender.id:
                asked.is_interrupted = True

    def is_answered_by(self, request: TurnRequest) -> bool:
        return self._answered_by(request) is not None

    def take_answer(self, request: TurnRequest) -> bool:
        """Offer every stored message here. Returns whether it answered a question."""
        if asked := self._answered_by(request):
            asked.answered.set_result(Answer(request.principal, message=request))
            return True
        for asked in self._open.values():
            if asked.question.is_aside and asked.is_in(request.place):
                asked.takes_words = False
        return False

    def _answered_by(self, request: TurnRequest) -> _Open | None:
        """Words count only where they can mean one question, which is on screen already."""
        origin = request.origin
        content = request.content
        if not isinstance(origin, ChatOrigin) or origin.edited:
            return None
        if request.command or content.attachments or content.forwards:
            return None
        here = [one for one in self._open.values() if one.hears(request) and not one.answered.done()]
        meant = [one for one in here if one.question.place == request.place] or here
        if len(meant) != 1:
            return None
        [asked] = meant
        question = asked.question
        # A reply to the bot is addressed to it, so any other quote makes this an answer to somebody else.
        is_askers_own = request.principal.id == question.asker.id and content.quote is None
        is_for_the_bot = origin.addressed or (is_askers_own and not asked.is_interrupted)
        if not (asked.takes_words and asked.is_on_screen and is_for_the_bot):
            return None
        may_answer = self._refusal(question, request.principal) is None
        return asked if may_answer and question.is_answer(content.text) else None

    def _refusal(self, question: Question, sender: Sender) -> str | None:
        role = self._access.role(sender)
        if question.role is None:
            is_asker = sender.id == question.asker.id and role >= Role.GUEST
            return None if is_asker else "Only the person who asked can answer this."
        if role < Role.MEMBER:
            return "Only users who are admitted by name can answer this."
        return "Only an owner can answer this." if role < question.role else None

    async def _find_or_open(self, question: Question, prefix: str) -> _Open:
        for id, asked in self._open.items():
            if prefix and id.startswith(prefix) and asked.delivery is None:
                return asked
        ledger = new_ledger(question.place)
        if prefix:  # with an end of its own, since a platform would take the same nonce for a repeat
            ledger = replace(ledger, id=prefix + secrets.token_hex(4))
        await self._outbox.keep(ledger, notice_reply(question.withdrawn))
        return _Open(question, ledger)

    async def _wait(self, asked: _Open, delivery: Delivery) -> Answer | None:
        patience = self._outbox.channel.settings.approval_timeout_secs
        await first_of(asked.answered, delivery.writing, seconds=patience)
        if asked.answered.done():
            return asked.answered.result()
        asked.answered.cancel()
        if delivery.writing.done():
            raise Undeliverable
        return None
