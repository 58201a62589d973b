"""A conversation during one turn: in memory, and written through to the store."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import takewhile

from zeroclaw_providers import AssistantMessage, Image, Message, Text, Usage, UserMessage

from ..store.conversations import Conversations, Entry, Snapshot

_NO_IMAGE = Text("[An image was here, which the model could not read.]")


class History:
    def __init__(self, store: Conversations, snapshot: Snapshot, agent: str, turn: str) -> None:
        self._store, self._agent, self._turn = store, agent, turn
        self.snapshot = snapshot
        self.memory = snapshot.memory
        self.next_seq = snapshot.next_seq
        self.tokens_today = snapshot.tokens_today
        self.running_calls = set(snapshot.running_calls)
        self._entries = list(snapshot.entries)
        # A cancelled save leaves these in place, for the next one.
        self._unsaved: list[Entry] = []
        self._joined: list[int] = []
        self._unbilled = 0

    @property
    def turn(self) -> list[Message]:
        """The messages of this turn."""
        return [entry.message for entry in self._entries if entry.turn == self._turn]

    @property
    def kept(self) -> list[Entry]:
        """The messages that the summary does not stand for."""
        return [entry for entry in self._entries if entry.seq >= self.memory.first_kept]

    @property
    def turn_start(self) -> int:
        return next((entry.seq for entry in self._entries if entry.turn == self._turn), self.next_seq)

    def context(self, images: bool = True) -> tuple[Message, ...]:
        """What the model is shown."""
        memory = self.memory
        summary = f"<summary-of-earlier-conversation>\n{memory.summary}\n</summary-of-earlier-conversation>"
        kept = (e.message if images and e.seq >= memory.images_from else _blind(e.message) for e in self.kept)
        return (*([UserMessage((Text(summary),))] if memory.summary else []), *kept)

    def charge(self, usage: Usage) -> None:
        total = Usage(*map(sum, zip(astuple(self.memory.usage), astuple(usage), strict=True)))
        self.memory = replace(self.memory, usage=total)
        self._unbilled += usage.total
        self.tokens_today += usage.total

    async def add(self, *messages: Message, joined: Sequence[int] = ()) -> None:
        """Store the messages, with all else that has changed. `joined` are the inbox items they came from."""
        for message in messages:
            entry = Entry(self.next_seq, self._turn, message)
            self.next_seq += 1
            self._entries.append(entry)
            self._unsaved.append(entry)
        self._joined += joined
        entries, items, spent, self._unbilled = tuple(self._unsaved), tuple(self._joined), self._unbilled, 0
        await self._store.save(self.snapshot.id, self.memory, entries, (self._agent, spent), items)
        self._unsaved = [entry for entry in self._unsaved if entry not in entries]
        self._joined = [item for item in self._joined if item not in items]

    async def call_started(self, call_id: str) -> None:
        self.running_calls.add(call_id)
        await self._store.call_started(self._turn, call_id)

    async def withdraw_turn(self) -> None:
        """Keep this turn from every later request."""
        await self._store.withdraw(self.snapshot.id, self._turn)

    async def withdraw_unanswered(self) -> None:
        """Withdraw this turn, and those right before it that no model has accepted either."""
        unanswered = set()
        for entry in reversed(self._entries):
            if isinstance(entry.message, AssistantMessage) and entry.message.content:
                unanswered.discard(entry.turn)
                break
            unanswered.add(entry.turn)
        for turn in unanswered | {self._turn}:
            await self._store.withdraw(self.snapshot.id, turn)

    async def ask_again(self) -> bool:
        """Take back the latest turn, and open this one with its question. False if there is none."""
        if not (question := await self._store.last_question(self.snapshot.id)):
            return False
        await self._store.withdraw(self.snapshot.id, question.turn)
        old = (entry.message for entry in self._entries if entry.turn == question.turn)
        parts = list(takewhile(lambda message: isinstance(message, UserMessage), old))
        self._entries = [entry for entry in self._entries if entry.turn != question.turn]
        await self.add(*(parts or [question.message]))
        return True


def _blind(message: Message) -> Message:
    if not isinstance(message, UserMessage):
        return message
    return UserMessage(tuple(_NO_IMAGE if isinstance(part, Image) else part for part in message.content))
