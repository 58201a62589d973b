import asyncio
import random
from collections import defaultdict

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.sims import clock
from tests.sims.channel import now
from tests.sims.platform import Allowance
from zeroclaw_channels.errors import RateLimited
from zeroclaw_channels.inbound import Place
from zeroclaw_channels.ratelimit.budget import PATIENCE_SECS, Budget
from zeroclaw_channels.ratelimit.rules import JITTER_SECS, Meters, Op, Rank, Rule
from zeroclaw_channels.telegram.limits import RULES as TELEGRAM_RULES
from zeroclaw_config.schema.channels import RateLimit

A, B = Place("a"), Place("b")
PERS = "chat", "group", "bot"


def rule(per, calls, seconds=1, burst=1, ops=frozenset(Op)):
    return Rule(per, frozenset(ops), RateLimit(calls=calls, seconds=seconds, burst=burst))


async def waited(ticket):
    began = now()
    await ticket.granted
    return now() - began


@settings(max_examples=20, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_no_limit_is_broken_whatever_the_demand_and_the_jitter(seed):
    rng = random.Random(seed)
    rules = {per: rule(per, rng.randint(1, 20), rng.choice([20, 60]), rng.randint(1, 9)) for per in PERS}
    arrivals = defaultdict(list)

    async def call(budget, place):
        await asyncio.sleep(rng.uniform(0, rng.choice([1, 300])))
        await budget.request(Op.EDIT, place, rng.choice(list(Rank))).granted
        at = now() + rng.uniform(0, JITTER_SECS - 0.002)
        for key in [("bot", None), ("chat", place.chat), *[("group", place.chat)] * place.group]:
            arrivals[key].append(at)

    async def main():
        budget, places = Budget(rules), [A, Place("g", "1", group=True), Place("g", "2", group=True)]
        await asyncio.gather(*(call(budget, rng.choice(places)) for _ in range(50)))
        assert not budget.waiting

    clock.run(main())
    for (per, _), times in arrivals.items():
        rate = rules[per].rate
        window = Allowance(rate.calls + rate.burst - 1, rate.seconds)
        allowance = window if per == "group" else Allowance(rate.calls, rate.seconds, rate.burst)
        for at in sorted(times):
            assert allowance.shortfall(at) == 0
            allowance.spend(at)


def test_urgent_calls_go_first_then_the_stalest_then_gestures():
    async def main():
        budget, order = Budget({"bot": rule("bot", 1)}), []
        budget.request(Op.SEND, A, Rank.URGENT)
        tickets = {
            "typing": budget.request(Op.TYPING, A, Rank.SPARE),
            "fresh": budget.request(Op.EDIT, A, Rank.ROUTINE, now() - 1),
            "stale": budget.request(Op.EDIT, A, Rank.ROUTINE, now() - 2),
            "first words": budget.request(Op.SEND, B, Rank.URGENT),
            "final": budget.request(Op.EDIT, B, Rank.ROUTINE, now() - 0.5),
        }
        budget.hurry(tickets["final"])
        budget.request(Op.SEND, B, Rank.URGENT).granted.cancel()
        for name, ticket in tickets.items():
            ticket.granted.add_done_callback(lambda _, name=name: order.append(name))
        await asyncio.sleep(9)
        return order

    assert clock.run(main()) == ["final", "first words", "stale", "fresh", "typing"]


def test_a_flood_of_urgent_calls_starves_no_edit():
    async def flood(budget):
        while True:
            await budget.request(Op.SEND, A, Rank.URGENT).granted

    async def main():
        budget = Budget({"bot": rule("bot", 10, burst=10)})
        floods = [asyncio.create_task(flood(budget)) for _ in range(5)]
        await asyncio.sleep(1)
        seconds = await waited(budget.request(Op.EDIT, B, Rank.ROUTINE))
        for task in floods:
            task.cancel()
        return seconds

    assert clock.run(main()) < PATIENCE_SECS + 1


@pytest.mark.parametrize(
    "limit", [rule("chat", 1, burst=3), rule("group", 18, 60, 3), rule("bot", 50, 60, 10)]
)
def test_edits_leave_a_call_in_hand_for_the_final_text(limit):
    async def main():
        budget, group = Budget({"limit": limit}), Place("g", group=True)
        for _ in range(50):
            await budget.request(Op.EDIT, group, Rank.ROUTINE).granted
        return await waited(budget.request(Op.EDIT, group, Rank.URGENT))

    assert clock.run(main()) == 0


@pytest.mark.parametrize(("limit", "waits"), [(None, [30, 30, 0]), ("edit", [30, 0, 30])])
def test_a_429_pauses_only_what_it_applies_to(limit, waits):
    async def main():
        budget = Budget({"edit": rule("bot", 100, burst=10, ops={Op.EDIT})})
        budget.refused(Op.EDIT, A, RateLimited(30, limit))
        calls = [(Op.EDIT, A), (Op.SEND, A), (Op.EDIT, B)]
        return await asyncio.gather(*(waited(budget.request(*call, Rank.URGENT)) for call in calls))

    assert clock.run(main()) == pytest.approx(waits)


def test_a_429_slows_the_pace_for_a_while():
    async def main():
        budget = Budget({"chat": rule("chat", 1, burst=3)})
        budget.refused(Op.EDIT, A, RateLimited(1))
        return [await waited(budget.request(Op.EDIT, A, Rank.ROUTINE)) for _ in range(60)]

    gaps = clock.run(main())
    assert (gaps[5], gaps[-1]) == pytest.approx((1.5, 1))


@pytest.mark.parametrize("per", PERS)
def test_calls_that_leave_long_after_their_grant_do_not_bunch_up(per):
    place, allowance = Place("g", group=True), Allowance(10, 1)

    async def call(budget, busy_until):
        ticket = budget.request(Op.EDIT, place, Rank.URGENT, reports=True)
        await ticket.granted
        await asyncio.sleep(busy_until - now())
        budget.left(ticket)
        assert allowance.shortfall(now()) == 0
        allowance.spend(now())

    async def main():
        budget = Budget({per: rule(per, 6, burst=5)})
        await asyncio.gather(*(call(budget, now() + 5) for _ in range(40)))

    clock.run(main())


@pytest.mark.parametrize(("wait", "later", "gap"), [(20, 3600, 1), (21, 3600, 3.2), (21, 90_000, 1)])
def test_a_long_wait_in_a_private_chat_brings_in_the_pace_of_groups_for_a_day(wait, later, gap):
    async def main():
        budget = Budget(TELEGRAM_RULES)
        budget.refused(Op.EDIT, A, RateLimited(wait))
        await asyncio.sleep(later)
        return [await waited(budget.request(Op.EDIT, B, Rank.ROUTINE)) for _ in range(10)]

    assert clock.run(main())[-1] == pytest.approx(gap, abs=0.1)


def test_meters_and_pauses_are_forgotten():
    meters = Meters({per: rule(per, 1) for per in PERS})
    for second in range(3000):
        place = Place(str(second), group=True)
        for meter in meters.of(Op.SEND, place).values():
            meter.take(second)
        meters.refuse(Op.SEND, place, second, 5, None)
        meters.prune(second)
    assert max(len(table) for table in vars(meters).values() if isinstance(table, dict)) < 300


def test_a_ticket_that_is_given_up_leaves_the_queue_even_behind_others():
    async def main():
        budget = Budget({"bot": rule("bot", 1, seconds=60)})
        tickets = [budget.request(Op.TYPING, Place(str(n)), Rank.SPARE) for n in range(50)]
        for ticket in tickets[2:]:
            ticket.granted.cancel()
        await asyncio.sleep(0)
        assert budget.waiting == 1

    clock.run(main())


def test_a_long_queue_is_served_in_order_in_batches_at_the_full_rate():
    async def main():
        budget = Budget({"bot": rule("bot", 30, burst=30)})
        tickets = [budget.request(Op.SEND, Place(str(n)), Rank.URGENT) for n in range(300)]
        assert budget.is_crowded
        return await asyncio.gather(*map(waited, tickets))

    waits = clock.run(main())
    assert waits == sorted(waits)
    assert len(set(waits[50:250])) < 50
    assert waits[-1] < 9.3
