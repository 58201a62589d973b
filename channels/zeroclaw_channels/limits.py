"""Rate limits as data, and the arithmetic of keeping them. Pure: every method takes the time."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from zeroclaw_config.schema.channels import RateLimit

from .inbound import Place

JITTER_SECS = 0.25
"""Calls are counted where they arrive, and may arrive this much closer together than they left."""
SLOWDOWN, SLOWEST, SLOW_SECS = 1.5, 8.0, 60.0
"""A 429 stretches the pace by this factor, up to a cap, and one step wears off in this time."""
WIDESPREAD_CHATS, WIDESPREAD_SECS = 3, 5.0
"""When this many chats are refused within this time, the limit that they share is to blame."""


class Op(Enum):
    SEND = auto()
    EDIT = auto()
    DELETE = auto()
    DRAFT = auto()
    STREAM_START = auto()
    STREAM_APPEND = auto()
    STREAM_STOP = auto()
    TYPING = auto()
    REACT = auto()


class Rank(Enum):
    """The value is the share of a burst that a call of this rank must leave to its betters."""

    URGENT = 0.0  # first words and final text
    ROUTINE = 0.6  # edits in between
    SPARE = 0.8  # typing and reactions


@dataclass(frozen=True, slots=True)
class Rule:
    """A limit on some calls, counted for each chat, each group chat, or the whole bot.

    A platform's "at most N in any T seconds" is kept by `calls = N - burst + 1` in T seconds.
    """

    per: Literal["chat", "group", "bot"]
    ops: frozenset[Op]
    rate: RateLimit


@dataclass(slots=True)
class Meter:
    """One rule's count for one chat or bot: the generic cell rate algorithm."""

    gap: float
    burst: int
    clear_at: float = 0.0
    """When the whole burst is available again."""
    paused_until: float = 0.0
    stretch: float = 1.0
    eases_at: float = 0.0

    def ready_at(self, rank: Rank) -> float:
        slack = (self.burst - 1) * self.gap - min(JITTER_SECS, self.burst * self.gap / 4)
        if rank is not Rank.URGENT:
            # On a small burst, keep one call in hand; on a large one, a share of it.
            kept = self.gap if self.burst <= 3 else max(self.gap, slack * rank.value)
            slack = max(slack - kept, min(slack, 0.0)) if self.stretch == 1 else min(slack, 0.0)
        return max(self.clear_at - slack, self.paused_until)

    def take(self, now: float) -> None:
        while self.stretch > 1 and now >= self.eases_at:
            self.stretch = max(1.0, self.stretch / SLOWDOWN)
            self.eases_at += SLOW_SECS
        self.clear_at = max(self.clear_at, now) + self.gap * self.stretch

    def slow_down(self, now: float, until: float) -> None:
        # Calls that were in flight together are refused together, and count once.
        if self.eases_at - SLOW_SECS <= now or self.stretch == 1:
            self.stretch = min(SLOWEST, self.stretch * SLOWDOWN)
        self.eases_at = max(self.eases_at, until + SLOW_SECS)

    def idle(self, now: float) -> bool:
        return now > max(self.clear_at + JITTER_SECS, self.paused_until, self.eases_at)


class Meters:
    """Every meter of one bot. Those at rest are forgotten."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.rules = rules
        self._meters: dict[Hashable, Meter] = {}
        self._paused_chats: dict[str, float] = {}
        self._refused_chats: dict[str, float] = {}
        self._prune_at = 0.0

    def of(self, op: Op, place: Place) -> dict[str, Meter]:
        """The meters that count this call, by the name of their rule."""
        meters = {}
        for name, rule in self.rules.items():
            if op in rule.ops and (place.group or rule.per != "group"):
                key, rate = (name, None if rule.per == "bot" else place.chat), rule.rate
                meter = meters[name] = self._meters.get(key) or self._meters.setdefault(key, Meter(0, 0))
                meter.gap, meter.burst = rate.seconds / rate.calls, rate.burst
        return meters

    def paused_until(self, place: Place) -> float:
        return self._paused_chats.get(place.chat, 0.0)

    def refuse(self, op: Op, place: Place, now: float, seconds: float, limit: str | None) -> None:
        """Learn from a 429: pause what it applies to, and go slower afterwards."""
        meters, until = self.of(op, place), now + seconds
        if limit in meters:
            meters[limit].paused_until = max(meters[limit].paused_until, until)
            meters[limit].slow_down(now, until)
            return
        self._paused_chats[place.chat] = max(self.paused_until(place), until)
        self._refused_chats = {c: at for c, at in self._refused_chats.items() if now - at < WIDESPREAD_SECS}
        self._refused_chats[place.chat] = now
        for name, meter in meters.items():
            if self.rules[name].per != "bot":
                meter.slow_down(now, until)
            elif len(self._refused_chats) >= WIDESPREAD_CHATS:
                meter.slow_down(now, now + min(seconds, WIDESPREAD_SECS))

    def prune(self, now: float) -> bool:
        """Now and then, forget meters at rest. If it did, meters looked up earlier may be stale."""
        if now < self._prune_at:
            return False
        self._prune_at = now + SLOW_SECS
        self._meters = {key: meter for key, meter in self._meters.items() if not meter.idle(now)}
        self._paused_chats = {chat: until for chat, until in self._paused_chats.items() if until > now}
        return True
