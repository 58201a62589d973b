"""How long readers wait under each platform's limits, on the virtual clock, 30 ms from the platform.

The text is plain, since Markdown takes no virtual time and much real time.
"""

import asyncio
import re
from dataclasses import dataclass, field
from statistics import mean, median

import pytest

from tests.sims import clock
from tests.sims.channel import FakeChannel, now
from zeroclaw_channels import Ledger, Place, Prose, Reply, Writer
from zeroclaw_channels.discord.limits import RULES as DISCORD_RULES
from zeroclaw_channels.markdown.dialect import PlainDialect
from zeroclaw_channels.ratelimit.rules import Op
from zeroclaw_channels.slack.limits import RULES as SLACK_RULES
from zeroclaw_channels.streaming.indicators import react
from zeroclaw_channels.telegram.limits import RULES as TELEGRAM_RULES
from zeroclaw_config.schema.channels import RateLimit

WRITES = {Op.SEND, Op.EDIT}
MERGE_SECS = 0.0213  # the message stream passes text on this often, out of step with the edits


def telegram(per_second=30, **settings):
    limits = [
        ("chat", WRITES, 1, 1, 3),
        ("group", WRITES, 20, 60),
        ("bot", set(Op), per_second, 1, per_second),
    ]
    return FakeChannel(PlainDialect(4096), rules=TELEGRAM_RULES, limits=limits, **settings)


@dataclass
class Turn:
    place: Place
    asked: float = 0
    written: list[float] = field(default_factory=list)
    seen: list[float] = field(default_factory=list)

    @property
    def lags(self):
        return [seen - written for seen, written in zip(self.seen, self.written, strict=True)]


def word(n):
    return f"q1w{n:04d}" + (".\n\n" if n % 40 == 39 else ". " if n % 10 == 9 else " ")


async def take(channel, turn, words, per_second, delay):
    await asyncio.sleep(delay)
    turn.asked = now()
    writer = Writer(channel, Ledger(turn.place.chat, turn.place), asker="user")
    seen = asyncio.create_task(react(channel, turn.place, "question", "seen"))
    running = asyncio.create_task(writer.run())
    await asyncio.sleep(0.01)
    turn.written = [now() + n / per_second for n in range(words)]
    text, count = "", 0
    while count < words:
        while count < words and turn.written[count] <= now() + 1e-9:
            text, count = text + word(count), count + 1
        writer.show(Reply((Prose(text),), finished=count == words))
        await asyncio.sleep(min(MERGE_SECS, turn.written[-1] - now()))
    assert await running
    await seen
    await react(channel, turn.place, "question", "done")


def load(channel, chats, words, per_second=30, group=False):
    turns = [Turn(Place(str(n), group=group)) for n in range(chats)]

    async def main():
        await asyncio.gather(
            *(take(channel, t, words, per_second, 2 * n / chats) for n, t in enumerate(turns))
        )

    clock.run(main())
    for call in channel.made(*WRITES):
        if call.outcome == "ok":
            seen = turns[int(call.chat)].seen
            seen += [call.at] * (int(re.findall(r"w(\d{4})", call.page.text[-20:])[-1]) + 1 - len(seen))
    for turn in turns:
        assert " ".join(channel.texts(turn.place.chat)).split() == [word(n).strip() for n in range(words)]
    return turns


def lag_ratio(turns, seconds_per_edit):
    """Against a bot that spends the allowed edits evenly and takes no time."""
    return mean(lag for turn in turns for lag in turn.lags) / (seconds_per_edit / 2 + 0.03)


@pytest.mark.parametrize(("words", "last_lag"), [(300, 0.1), (1200, 0.5)])
def test_a_lone_reader_sees_words_as_soon_as_the_interval_allows(words, last_lag):
    """A new message draws on the burst, so a final edit soon after one may wait a little."""
    [turn] = load(channel := telegram(), 1, words)
    assert lag_ratio([turn], 1) < 1.04
    assert turn.lags[0] < 0.035
    assert turn.lags[-1] < last_lag
    assert not channel.limited
    assert len(channel.made(Op.REACT)) == 2


def test_a_group_gets_nearly_all_of_its_twenty_writes_a_minute():
    [turn] = load(channel := telegram(), 1, 1200, group=True)
    assert lag_ratio([turn], 3) < 1.14
    assert turn.lags[-1] < 0.5
    assert not channel.limited


def test_a_hundred_chats_share_the_bot_evenly():
    turns = load(channel := telegram(), 100, 450)
    assert lag_ratio(turns, 100 / 30) < 1.12
    assert median(turn.seen[-1] - turn.asked for turn in turns) < 17
    assert max(max(turn.lags) for turn in turns) < 6
    assert max(turn.lags[0] for turn in turns) < 2
    assert not channel.limited


def slack(**settings):
    limits = [("chat", {Op.SEND}, 1, 1, 3), ("bot", {Op.SEND}, 400, 60, 40), ("bot", {Op.EDIT}, 50, 60, 10)]
    return FakeChannel(
        PlainDialect(9000), rules=SLACK_RULES, limits=limits, draft_update_interval_ms=1200, **settings
    )


def mean_lag(turns):
    return mean(lag for turn in turns for lag in turn.lags)


def messages(channel, turns):
    return [channel.texts(turn.place.chat) for turn in turns]


@pytest.mark.parametrize("chats", [1, 5])
def test_a_few_slack_chats_get_one_message_each(chats):
    turns = load(channel := slack(), chats, 450)
    assert max(turn.lags[0] for turn in turns) < 0.035
    assert max(turn.lags[-1] for turn in turns) < 4
    assert {len(texts) for texts in messages(channel, turns)} == {1}
    assert not channel.limited


@pytest.mark.parametrize(("words", "per_second"), [(450, 30), (100, 30), (160, 12)])
def test_twenty_slack_replies_go_on_in_new_messages(words, per_second):
    turns = load(channel := slack(), 20, words, per_second)
    assert mean_lag(turns) < 4.5
    assert median(turn.lags[-1] for turn in turns) < 0.5
    for texts in messages(channel, turns):
        assert len(texts) <= 4
        assert all(text.endswith(".") for text in texts)
    assert not channel.limited


def test_a_long_slack_reply_in_a_crowd_keeps_its_last_message_for_its_end():
    turns = load(channel := slack(), 12, 800, per_second=15)
    assert max(turn.lags[-1] for turn in turns) < 1.5
    assert max(map(len, messages(channel, turns))) == 4


def test_a_hundred_slack_replies_use_the_posts_that_edits_cannot_match():
    turns = load(channel := slack(), 100, 450)
    assert mean_lag(turns) < 10
    assert median(turn.seen[-1] - turn.asked for turn in turns) < 25
    assert not channel.limited


def test_slack_replies_stay_in_one_message_where_the_operator_allows_more_edits():
    channel = slack(rate_limits={"update": RateLimit(calls=600, seconds=60, burst=10)})
    channel.limits = []
    turns = load(channel, 20, 200)
    assert {len(texts) for texts in messages(channel, turns)} == {1}


def test_a_reply_is_finished_before_another_is_begun():
    """There are calls for a tenth of the text, and each reply takes two messages."""
    channel = FakeChannel(PlainDialect(500), rules=TELEGRAM_RULES)
    turns = load(channel, 300, 90, per_second=45)
    finished = sorted(turn.seen[-1] for turn in turns)
    assert finished[150] - finished[0] < 0.55 * (finished[-1] - finished[0])


def test_a_lone_discord_reader_gets_all_five_edits():
    channel = FakeChannel(PlainDialect(2000), rules=DISCORD_RULES, limits=[("chat", {Op.EDIT}, 5, 5)])
    [turn] = load(channel, 1, 1200)
    assert lag_ratio([turn], 1) < 1.11
    assert turn.lags[-1] < 1.1
    assert not channel.limited


def test_eighty_discord_chats():
    limits = [("bot", set(Op), 50, 1), ("chat", {Op.EDIT}, 5, 5), ("chat", {Op.SEND}, 5, 5)]
    channel = FakeChannel(PlainDialect(2000), rules=DISCORD_RULES, limits=limits)
    turns = load(channel, 80, 120, per_second=15)
    assert lag_ratio(turns, 80 / 47) < 1.15
    assert max(turn.lags[-1] for turn in turns) < 1.5
    assert not channel.limited


def test_a_discord_crowd_whose_replies_all_begin_a_second_message():
    limits = [("bot", set(Op), 50, 1), ("chat", {Op.EDIT}, 5, 5), ("chat", {Op.SEND}, 5, 5)]
    channel = FakeChannel(PlainDialect(700), rules=DISCORD_RULES, limits=limits)
    turns = load(channel, 100, 150, per_second=10)
    assert lag_ratio(turns, 100 / 50) < 1.25
    assert not channel.limited


def test_a_discord_crowd_spends_no_edit_on_filling_a_message_up():
    limits = [("bot", set(Op), 50, 1), ("chat", {Op.EDIT}, 5, 5), ("chat", {Op.SEND}, 5, 5)]
    channel = FakeChannel(PlainDialect(2000), rules=DISCORD_RULES, limits=limits)
    turns = load(channel, 100, 450)
    assert lag_ratio(turns, 100 / 50) < 1.25
    assert max(map(len, messages(channel, turns))) == 3
    assert not channel.limited


def test_a_tighter_limit_on_the_whole_bot_is_learnt():
    load(channel := telegram(per_second=10), 30, 120, per_second=4)
    assert len(channel.limited) < 0.1 * len(channel.calls)


def test_a_tighter_limit_on_one_chat_is_learnt():
    channel = telegram()
    channel.limits = [("chat", WRITES, 20, 60, 3)]
    load(channel, 1, 900, per_second=3)
    assert len(channel.limited) <= 8
