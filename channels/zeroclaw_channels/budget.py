"""One bot's rate budget: decides whose call goes next.

First words and final text go first, then whoever has waited longest. A routine edit that has waited
`PATIENCE_SECS` ranks with the urgent ones, so nobody starves. The clock is the event loop's.
"""

import asyncio
import bisect
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from .inbound import Place
from .limits import Meter, Meters, Op, Rank, Rule
from .outcomes import Wait

PATIENCE_SECS = 10.0
_HANDICAP = {Rank.URGENT: 0.0, Rank.ROUTINE: PATIENCE_SECS, Rank.SPARE: math.inf}


@dataclass(eq=False, slots=True)
class Ticket:
    """A place in the queue. Await `granted`, then make the call at once; cancel it to give up."""

    op: Op
    place: Place
    rank: Rank
    since: float
    granted: asyncio.Future[None]
    meters: tuple[Meter, ...] = field(default=(), repr=False)

    @property
    def due(self) -> float:
        return self.since + _HANDICAP[self.rank]


class Budget:
    def __init__(self, rules: Mapping[str, Rule] | None = None) -> None:
        self._meters = Meters(rules or {})
        self._queue: list[Ticket] = []  # by `due`; at most a few tickets for each live reply
        self._timer: asyncio.TimerHandle | None = None
        self.refusals: Counter[Op] = Counter()

    @property
    def waiting(self) -> int:
        return len(self._queue)

    def set_rules(self, rules: Mapping[str, Rule]) -> None:
        self._meters.rules = rules

    def request(self, op: Op, place: Place, rank: Rank, since: float | None = None) -> Ticket:
        """Join the queue. `since` is when this reader was last served."""
        loop = asyncio.get_running_loop()
        ticket = Ticket(op, place, rank, loop.time() if since is None else since, loop.create_future())
        self._enqueue(ticket)
        return ticket

    def hurry(self, ticket: Ticket) -> None:
        """The ticket's text has become final."""
        if not ticket.granted.done():
            self._queue.remove(ticket)
            ticket.rank = Rank.URGENT
            self._enqueue(ticket)

    def refused(self, op: Op, place: Place, wait: Wait) -> None:
        self.refusals[op] += 1
        self._meters.refuse(op, place, asyncio.get_running_loop().time(), wait.seconds, wait.limit)

    def _enqueue(self, ticket: Ticket) -> None:
        ticket.meters = tuple(self._meters.of(ticket.op, ticket.place).values())
        bisect.insort(self._queue, ticket, key=lambda queued: queued.due)
        ready_at = self._ready_at(ticket)
        if self._timer is None or ready_at < self._timer.when():
            self._dispatch()

    def _ready_at(self, ticket: Ticket) -> float:
        ready_at = urgent_at = self._meters.paused_until(ticket.place)
        for meter in ticket.meters:
            ready_at = max(ready_at, meter.ready_at(ticket.rank))
        if ticket.rank is Rank.ROUTINE and ready_at > ticket.due:
            return max(ticket.due, urgent_at, *(meter.ready_at(Rank.URGENT) for meter in ticket.meters))
        return ready_at

    def _dispatch(self) -> None:
        loop = asyncio.get_running_loop()
        now, wake_at, waiting = loop.time(), math.inf, []
        pruned = self._meters.prune(now)
        for ticket in self._queue:
            if ticket.granted.cancelled():
                continue
            if pruned:
                ticket.meters = tuple(self._meters.of(ticket.op, ticket.place).values())
            # Timers fire to the millisecond, so that much early is on time.
            if (ready_at := self._ready_at(ticket)) <= now + 0.001:
                for meter in ticket.meters:
                    meter.take(now)
                ticket.granted.set_result(None)
            else:
                wake_at = min(wake_at, ready_at)
                waiting.append(ticket)
        self._queue = waiting
        if self._timer is not None:
            self._timer.cancel()
        self._timer = loop.call_at(wake_at, self._dispatch) if waiting else None
