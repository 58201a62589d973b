"""Rate limits as data, and the arithmetic of keeping them. Pure: every method takes the time."""

from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from typing import Literal

from zeroclaw_config.schema.channels import RateLimit

from ..inbound import Place

JITTER_SECS = 0.25
"""Calls are counted where they arrive, and may arrive this much closer together than they left."""
SLOWDOWN = 1.5
"""A 429 stretches the pace by this factor, up to `SLOWEST`."""
SLOWEST = 8.0
SLOW_SECS = 60.0
"""One step of slowdown wears off in this time."""
REPAID = 0.1
"""The share of a drained reserve that each routine call gives back."""
WIDESPREAD_CHATS = 3
WIDESPREAD_SECS = 5.0
"""When `WIDESPREAD_CHATS` chats are refused within this time, the limit that they share is to blame."""
DAY_SECS = 86400.0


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
    READ = auto()


class Rank(Enum):
    """The value is the share of a burst that a call of this rank must leave to its betters."""

    URGENT = 0.0  # first words and final text
    ROUTINE = 0.6  # edits in between
    SPARE = 0.8  # typing and reactions


@dataclass(frozen=True, slots=True)
class Rule:
    """A limit on some calls, counted for each chat, each group chat, or the whole bot.

    A platform's "at most N in any T seconds" is kept by `calls = N - burst + 1` in T seconds. A group's
    limit is of that kind and is kept exactly, as a window, because it is too tight to leave any call unused.
    """

    per: Literal["chat", "group", "bot"]
    ops: frozenset[Op]
    rate: RateLimit
    spreads_after_secs: float = inf
    """A group's limit holds in private chats too, for a day, once one of them is told to wait longer."""
    is_window: bool = False
    """Keep it as a window though it is not a group's, and hold no call in reserve for the final text."""
    keeps_reserve: bool = False
    """Not even an overdue edit may use the reserve. For a limit so slow that edits are always overdue."""


@dataclass(eq=False, slots=True)
class RateMeter:
    """One rule's count for one chat or bot: the generic cell rate algorithm."""

    gap: float
    burst: int
    shared: bool = False
    """It counts for the whole bot."""
    keeps_reserve: bool = False
    clear_at: float = 0.0
    """When the whole burst is available again."""
    taken_at: float = -inf
    paused_until: float = 0.0
    stretch: float = 1.0
    eases_at: float = 0.0
    unsent: int = 0
    """Calls that have been counted, but have not left yet."""
    sent_clear_at: float = 0.0
    """What `clear_at` would be if each call had been counted only as it left."""

    def tune(self, rate: RateLimit) -> None:
        self.gap = rate.seconds / rate.calls
        self.burst = rate.burst

    def ready_at(self, rank: Rank) -> float:
        slack = (self.burst - 1) * self.gap - min(JITTER_SECS, self.burst * self.gap / 4)
        ready_at = self.clear_at - slack
        if rank is not Rank.URGENT and slack > 0:
            kept = slack if self.stretch > 1 else min(slack, max(self.gap, slack * rank.value))
            # What urgent calls took from the reserve is paid back a little with each edit, not in one stall.
            steady = max(ready_at, self.taken_at + self.gap * self.stretch)
            owed = ready_at + kept - steady
            ready_at = steady + owed * (REPAID if owed > 0 and rank is Rank.ROUTINE else 1)
        return max(ready_at, self.paused_until)

    def ready_after(self, calls: int, rank: Rank, now: float) -> float:
        """About when a call may go, if so many go before it."""
        whole_burst_ago = now - (self.burst - 1) * self.gap
        return max(self.ready_at(rank), whole_burst_ago) + calls * self.gap * self.stretch

    def take(self, now: float) -> None:
        while self.stretch > 1 and now >= self.eases_at:
            self.stretch = max(1.0, self.stretch / SLOWDOWN)
            self.eases_at += SLOW_SECS
        self.clear_at = max(self.clear_at, now) + self.gap * self.stretch
        self.taken_at = now

    def carry_over(self, now: float) -> None:
        """Count the calls that have not left yet as if they left now."""
        clear_at = max(self.sent_clear_at, now) + self.unsent * self.gap
        self.clear_at = max(self.clear_at, clear_at)

    def leave(self, now: float) -> None:
        self.carry_over(now)
        self.sent_clear_at = max(self.sent_clear_at, now) + self.gap
        self.unsent -= 1

    def land(self, now: float) -> None:
        """A call that was counted earlier may have arrived as late as this."""
        self.clear_at = max(self.clear_at, now + self.gap * self.stretch - JITTER_SECS)

    def slow_down(self, now: float, until: float) -> None:
        # Calls that were in flight together are refused together, and count once.
        if self.stretch == 1 or now >= self.eases_at - SLOW_SECS:
            self.stretch = min(SLOWEST, self.stretch * SLOWDOWN)
            self.eases_at = until + SLOW_SECS

    def idle(self, now: float) -> bool:
        return now > max(self.clear_at + JITTER_SECS, self.paused_until, self.eases_at)


@dataclass(eq=False, slots=True)
class Window(RateMeter):
    """A count of the calls in the last `seconds`."""

    seconds: float = 0.0
    most: float = 1.0
    reserve: int = 1
    """Calls that only an urgent one may use."""
    expiries: deque[float] = field(default_factory=deque)

    def tune(self, rate: RateLimit) -> None:
        self.seconds = rate.seconds
        self.most = rate.calls + rate.burst - 1

    def ready_at(self, rank: Rank) -> float:
        most = max(1, int(self.most / self.stretch) - self._kept_from(rank))
        expiries = list(self.expiries)[-most:]
        free = most - len(expiries)
        if rank is Rank.URGENT or not expiries:
            return max(0.0 if free else expiries[0], self.paused_until)
        # The shortest even pace at which no later call finds the window full.
        gap = max((expiry - self.taken_at) / turn for turn, expiry in enumerate(expiries, free + 1))
        return max(self.taken_at + gap, self.paused_until)

    def _kept_from(self, rank: Rank) -> int:
        return 0 if rank is Rank.URGENT else self.reserve

    def take(self, now: float) -> None:
        RateMeter.take(self, now)
        while self.expiries and self.expiries[0] <= now:
            self.expiries.popleft()
        self.clear_at = self._expiry(now)
        self.expiries.append(self.clear_at)

    def carry_over(self, now: float) -> None:
        for newest in range(-min(self.unsent, len(self.expiries)), 0):
            self.expiries[newest] = max(self.expiries[newest], self._expiry(now))
            self.clear_at = self.expiries[newest]

    def _expiry(self, now: float) -> float:
        return now + self.seconds + min(JITTER_SECS, self.seconds / 4)

    def land(self, now: float) -> None:
        if self.expiries:
            self.clear_at = self.expiries[-1] = max(self.expiries[-1], now + self.seconds)


def _meter_for(rule: Rule) -> RateMeter:
    """It is tuned to the rule's rate at each use."""
    if rule.is_window:
        return Window(0, 0, reserve=0)
    if rule.per == "group":
        return Window(0, 0)
    return RateMeter(0, 0, shared=rule.per == "bot", keeps_reserve=rule.keeps_reserve)


class Meters:
    """Every meter of one bot. Those at rest are forgotten."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self.rules = rules
        self._meters: dict[Hashable, RateMeter] = {}
        self._pauses: dict[tuple[str, Op | None], float] = {}  # of one gesture in a chat, or of every call
        self._refused_chats: dict[str, float] = {}
        self._spread_until: dict[str, float] = {}  # groups' rules that hold in private chats too
        self._prune_at = 0.0

    def of(self, op: Op, place: Place) -> dict[str, RateMeter]:
        """The meters that count this call, by the name of their rule."""
        meters = {}
        for name, rule in self.rules.items():
            if op in rule.ops and (place.group or rule.per != "group" or name in self._spread_until):
                key = name, None if rule.per == "bot" else place.chat
                if key not in self._meters:
                    self._meters[key] = _meter_for(rule)
                meters[name] = self._meters[key]
                meters[name].tune(rule.rate)
        return meters

    def paused_until(self, op: Op, place: Place) -> float:
        if not self._pauses:
            return 0.0
        return max(self._pauses.get((place.chat, scope), 0.0) for scope in (op, None))

    def refuse(self, op: Op, place: Place, now: float, seconds: float, limit: str | None) -> None:
        """Learn from a 429: pause what it applies to, and go slower afterwards."""
        meters = self.of(op, place)
        for name, rule in self.rules.items():
            if op in rule.ops and not place.group and seconds > rule.spreads_after_secs:
                self._spread_until[name] = now + DAY_SECS
        until = now + max(seconds, JITTER_SECS)
        if limit in meters:
            meters[limit].paused_until = max(meters[limit].paused_until, until)
            meters[limit].slow_down(now, until)
            return
        scope = op if op in (Op.TYPING, Op.REACT) else None
        self._pauses[place.chat, scope] = max(self._pauses.get((place.chat, scope), 0.0), until)
        if scope:  # platforms count gestures apart, so this says nothing about text
            return
        self._refused_chats = {c: at for c, at in self._refused_chats.items() if now - at < WIDESPREAD_SECS}
        self._refused_chats[place.chat] = now
        shared = [meter for meter in meters.values() if meter.shared]
        if shared and len(self._refused_chats) >= WIDESPREAD_CHATS:
            for meter in shared:
                meter.slow_down(now, now + min(seconds, WIDESPREAD_SECS))
        else:
            for meter in meters.values():
                if not meter.shared:
                    meter.slow_down(now, until)

    def prune(self, now: float) -> bool:
        """Now and then, forget meters at rest. If it did, meters looked up earlier may be stale."""
        if now < self._prune_at:
            return False
        self._prune_at = now + SLOW_SECS
        self._meters = {key: meter for key, meter in self._meters.items() if not meter.idle(now)}
        self._pauses = {key: until for key, until in self._pauses.items() if until > now}
        self._spread_until = {name: until for name, until in self._spread_until.items() if until > now}
        return True
