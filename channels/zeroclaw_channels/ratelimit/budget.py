"""One bot's rate budget: decides whose call goes next.

First words and final text go first, then whoever has waited longest. A routine edit that has waited
`PATIENCE_SECS` ranks with the urgent ones, so nobody starves. A finished reply keeps its place until all of
it is shown, so replies are finished before others begin. The clock is the event loop's.
"""

import asyncio
import bisect
import heapq
import math
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, takewhile

from ..errors import RateLimited
from ..inbound import Place
from .rules import Meters, Op, Rank, RateMeter, Rule

PATIENCE_SECS = 10.0
GROWING_SECS = 3.0
"""A reply that has had no new text for this long wants no edits."""
LONG_QUEUE = 30
MAX_BATCH_PAUSE_SECS = 0.15
_HANDICAP = {Rank.URGENT: 0.0, Rank.ROUTINE: PATIENCE_SECS, Rank.SPARE: math.inf}
_Kind = tuple[Op, Rank]


@dataclass(eq=False, slots=True)
class Ticket:
    """A place in the queue. Await `granted`, then make the call at once; cancel it to give up."""

    op: Op
    place: Place
    rank: Rank
    since: float
    granted: asyncio.Future[None]
    meters: tuple[RateMeter, ...] = field(default=(), repr=False)
    reports: bool = False
    """Its holder has work to do before the call, and tells `Budget.left` when that is done."""

    @property
    def due(self) -> float:
        return self.since + _HANDICAP[self.rank]

    @property
    def kind(self) -> _Kind:
        return self.op, self.rank

    def turn(self) -> tuple[float, float]:
        return self.due, self.since

    def ready_at(self, meters: Sequence[RateMeter]) -> float:
        """When `meters` let it pass. Once it is due, it may draw on their reserve."""
        ready_at = max((meter.ready_at(self.rank) for meter in meters), default=0.0)
        if self.rank is Rank.ROUTINE and ready_at > self.due:
            overdue = (meter.ready_at(self.rank if meter.keeps_reserve else Rank.URGENT) for meter in meters)
            return max([self.due, *overdue])
        return ready_at


class Budget:
    """One bot's rate limits, and the calls that wait for them."""

    def __init__(self, rules: Mapping[str, Rule] | None = None) -> None:
        self._meters = Meters(rules or {})
        self._lanes: defaultdict[_Kind, list[Ticket]] = defaultdict(list)
        """Each in the order of `turn`. There are at most a few tickets for each live reply."""
        self._unsent: set[Ticket] = set()  # granted, and yet to report
        self._timer: asyncio.TimerHandle | None = None
        self._wake_at = math.inf
        self._grown_at: OrderedDict[Place, float] = OrderedDict()  # oldest first
        self.refusals: Counter[Op] = Counter()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lanes.values()))

    @property
    def is_crowded(self) -> bool:
        return len(self._longest_lane_of_writes()) >= LONG_QUEUE

    @property
    def growing_replies(self) -> int:
        """Those in one place count once."""
        self._forget_quiet_replies(asyncio.get_running_loop().time())
        return len(self._grown_at)

    def note_growth(self, place: Place, now: float) -> None:
        """A reply has begun, or has new text."""
        if place not in self._grown_at:
            self._forget_quiet_replies(now)
        self._grown_at[place] = now
        self._grown_at.move_to_end(place)

    def shared_gap(self, op: Op) -> float:
        """The time between two such calls that the limits of the whole bot allow."""
        rates = (rule.rate for rule in self._meters.rules.values() if rule.per == "bot" and op in rule.ops)
        return max((rate.seconds / rate.calls for rate in rates), default=0.0)

    def expected_wait(self, op: Op, place: Place, rank: Rank) -> float:
        """About how long a call would wait, if it were asked for now."""
        now = asyncio.get_running_loop().time()
        lanes = (self._lanes[op, other] for other in Rank if other.value <= rank.value)
        ahead = Counter(meter for ticket in chain.from_iterable(lanes) for meter in ticket.meters)
        turns = [meter.ready_after(ahead[meter], rank, now) for meter in self._meters.of(op, place).values()]
        return max([now, self._meters.paused_until(op, place), *turns]) - now

    def set_rules(self, rules: Mapping[str, Rule]) -> None:
        self._meters.rules = rules

    def request(
        self, op: Op, place: Place, rank: Rank, since: float | None = None, reports: bool = False
    ) -> Ticket:
        """Join the queue. `since` is when this reader was last served."""
        loop = asyncio.get_running_loop()
        ticket = Ticket(
            op, place, rank, loop.time() if since is None else since, loop.create_future(), reports=reports
        )
        self._enqueue(ticket)
        if not ticket.granted.done():
            ticket.granted.add_done_callback(lambda _: self._drop_if_cancelled(ticket))
        return ticket

    def has_room(self, op: Op, place: Place) -> bool:
        """Whether an urgent call could go now."""
        now = asyncio.get_running_loop().time()
        meters = self._meters.of(op, place).values()
        paused = self._meters.paused_until(op, place) > now
        return not paused and all(meter.ready_at(Rank.URGENT) <= now for meter in meters)

    def hurry(self, ticket: Ticket) -> None:
        """The ticket's text has become final."""
        if not ticket.granted.done():
            self._lanes[ticket.kind].remove(ticket)
            ticket.rank = Rank.URGENT
            self._enqueue(ticket)

    def exchange(self, ticket: Ticket, op: Op) -> bool:
        """Use a granted ticket, which reports, for another kind of call. False if that may not go now."""
        now = asyncio.get_running_loop().time()
        others = [meter for meter in self._meters.of(op, ticket.place).values() if meter not in ticket.meters]
        is_paused = self._meters.paused_until(op, ticket.place) > now
        if is_paused or any(meter.ready_at(Rank.URGENT) > now for meter in others):
            return False
        for meter in others:
            meter.take(now)
            meter.unsent += 1
        ticket.meters += tuple(others)
        return True

    def left(self, ticket: Ticket) -> None:
        """The ticket's call leaves now, or never will. On a busy machine that may be long after its grant."""
        ticket.granted.cancel()
        if ticket in self._unsent:
            self._unsent.remove(ticket)
            for meter in ticket.meters:
                meter.leave(asyncio.get_running_loop().time())

    def refused(self, op: Op, place: Place, wait: RateLimited) -> None:
        self.refusals[op] += 1
        self._meters.refuse(op, place, asyncio.get_running_loop().time(), wait.seconds, wait.limit)

    def landed(self, op: Op, place: Place) -> None:
        """A slow call has just returned."""
        for meter in self._meters.of(op, place).values():
            meter.land(asyncio.get_running_loop().time())

    def _forget_quiet_replies(self, now: float) -> None:
        while self._grown_at and next(iter(self._grown_at.values())) < now - GROWING_SECS:
            self._grown_at.popitem(last=False)

    def _enqueue(self, ticket: Ticket) -> None:
        ticket.meters = tuple(self._meters.of(ticket.op, ticket.place).values())
        bisect.insort(self._lanes[ticket.kind], ticket, key=Ticket.turn)
        if self._ready_at(ticket) < self._wake_at:
            self._dispatch()

    def _ready_at(self, ticket: Ticket) -> float:
        return max(ticket.ready_at(ticket.meters), self._meters.paused_until(ticket.op, ticket.place))

    def _drop_if_cancelled(self, ticket: Ticket) -> None:
        if ticket.granted.cancelled():
            self._lanes[ticket.kind].remove(ticket)

    def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        now = loop.time()
        self._update_meters(now)
        self._wake_at = self._grant_ready(now)
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        if self._wake_at < math.inf:
            self._timer = loop.call_at(self._wake_at + self._batch_pause(), self._dispatch)

    def _batch_pause(self) -> float:
        """A long queue is served a few calls at a time, so that they share a wake-up and a commit."""
        longest = self._longest_lane_of_writes()
        if len(longest) < LONG_QUEUE:
            return 0.0
        # Routine calls may save up only a small part of a limit's burst, so a longer pause would waste some.
        pauses = [meter.gap * (meter.burst // 6) for meter in longest[0].meters if meter.shared]
        return min([MAX_BATCH_PAUSE_SECS, *pauses])

    def _longest_lane_of_writes(self) -> list[Ticket]:
        writes = [lane for (_, rank), lane in self._lanes.items() if rank is not Rank.SPARE]
        return max(writes, key=len, default=[])

    def _update_meters(self, now: float) -> None:
        for ticket in self._unsent:
            for meter in ticket.meters:
                meter.carry_over(now)
        if self._meters.prune(now):
            for ticket in chain.from_iterable(self._lanes.values()):
                ticket.meters = tuple(self._meters.of(ticket.op, ticket.place).values())

    def _grant_ready(self, now: float) -> float:
        """Returns when the next of the other tickets may be ready."""
        on_time = now + 0.001  # timers fire to the millisecond
        wake_at = math.inf
        held: set[_Kind] = set()
        for ticket in self._in_turn(held):
            ready_at = self._ready_at(ticket)
            if ready_at <= on_time:
                self._grant(ticket, now)
                continue
            # What a limit of the whole bot denies one ticket, it denies all later ones of the same kind.
            shared_at = ticket.ready_at([meter for meter in ticket.meters if meter.shared])
            if shared_at > on_time:
                held.add(ticket.kind)
                ready_at = shared_at
            wake_at = min(wake_at, ready_at)
        return wake_at

    def _in_turn(self, held: set[_Kind]) -> Iterator[Ticket]:
        """The waiting tickets. Those of a kind stop coming once it is added to `held`."""
        lanes = [
            takewhile(lambda t: t.kind not in held, tuple(lane)) for lane in self._lanes.values() if lane
        ]
        return (ticket for ticket in heapq.merge(*lanes, key=Ticket.turn) if not ticket.granted.cancelled())

    def _grant(self, ticket: Ticket, now: float) -> None:
        self._lanes[ticket.kind].remove(ticket)
        for meter in ticket.meters:
            meter.take(now)
            meter.unsent += ticket.reports
        if ticket.reports:
            self._unsent.add(ticket)
        ticket.granted.set_result(None)
