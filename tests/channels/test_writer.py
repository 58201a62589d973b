"""The writer on the virtual clock: each fault by example, then any schedule of them."""

import asyncio
import contextlib
import random
from itertools import pairwise

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.sims import clock
from tests.sims.channel import FakeChannel, StatusChannel, now
from zeroclaw_channels import Activity, Ledger, Notice, Place, Prose, Reply, Writer
from zeroclaw_channels.discord.dialect import DiscordDialect
from zeroclaw_channels.errors import (
    BadMarkup,
    Blocked,
    ChatMoved,
    Fatal,
    RateLimited,
    StillInFlight,
    TooLong,
    Unavailable,
    Uncertain,
)
from zeroclaw_channels.ratelimit.rules import Op, Rule
from zeroclaw_channels.reply import Break, Button
from zeroclaw_channels.streaming.indicators import react
from zeroclaw_config.schema.channels import RateLimit

HERE = Place("chat")
STREAMING = {Op.STREAM_START, Op.STREAM_APPEND, Op.STREAM_STOP}
WRITES = frozenset({Op.SEND, Op.EDIT, Op.DELETE, Op.DRAFT, *STREAMING})
RULES = {"chat": Rule("chat", WRITES, RateLimit(calls=1, burst=3))}
LIMITS = [("chat", WRITES, 1, 1, 3)]


def prose(count, tag="w"):
    return "".join(f"{tag}{n:03d}" + ("\n\n" if n % 15 == 14 else " ") for n in range(count))


def play(channel, *script, ledger=None, **how):
    """Runs a writer through a script of texts to show, seconds to wait and things to do, then finishes."""

    async def main():
        writer = Writer(channel, ledger or Ledger("reply", HERE), **{"asker": "user", **how})
        running, parts = asyncio.create_task(writer.run()), ()
        for step in script:
            if isinstance(step, str | tuple):
                parts = (Prose(step),) if isinstance(step, str) else step
                writer.show(Reply(parts))
            elif callable(step):
                step()
            else:
                await asyncio.sleep(step)
        writer.show(Reply(parts, finished=True))
        return await running

    return clock.run(main())


def streamed(text, seconds_per_word=0.2):
    return [step for end in range(5, len(text) + 5, 5) for step in (seconds_per_word, text[:end])]


def words(channel, chat="chat"):
    return " ".join(channel.texts(chat)).split()


def timeline(channel, ops=WRITES):
    return [(round(call.at - 1000.03, 2), call.op.name) for call in channel.made(*ops)]


def test_first_words_go_at_once_edits_keep_the_interval_and_the_last_does_not_wait():
    waits = []
    assert play(channel := FakeChannel(), "a", 0.2, "a b", 1, "a b c", 0.1, observe=waits.append)
    assert timeline(channel) == [(0, "SEND"), (1, "EDIT"), (1.3, "EDIT")]
    assert channel.texts("chat") == ["a b c"]
    assert waits == pytest.approx([0.06, 0.86, 0.16])


def test_the_interval_also_follows_an_edit_that_failed():
    channel = FakeChannel(draft_update_interval_ms=3000)
    channel.faults[Op.EDIT] = [Unavailable()]
    play(channel, "a", 1, "a b", 6)
    assert timeline(channel) == [(0, "SEND"), (3, "EDIT"), (6, "EDIT")]


def test_a_draft_that_equals_the_final_text_is_left_alone():
    play(channel := FakeChannel(), "a", 0.5)
    assert timeline(channel) == [(0, "SEND")]


def test_a_deleted_draft_is_missed_even_if_it_showed_the_final_text():
    channel = FakeChannel()
    play(channel, "a", 1, channel.chats["chat"].clear, 5)
    assert channel.texts("chat") == ["a"]


@pytest.mark.parametrize("deleted", [[-1], [0, -1], range(8)])
def test_deleted_messages_are_replaced_in_order(deleted):
    channel, text = FakeChannel(), prose(340)

    def moderate():
        chat = channel.chats["chat"]
        for message_id in {list(chat)[n] for n in [*deleted, -1]}:
            del chat[message_id]

    assert play(channel, text[:-100], 3, moderate, text, 3)
    assert words(channel) == text.split()


def test_a_draft_that_is_deleted_again_and_again_gives_way_to_the_final_text():
    channel, text = FakeChannel(), prose(30)
    script = [step for words in streamed(text, 2) for step in (channel.chats["chat"].clear, words)]
    assert play(channel, *script)
    assert words(channel) == text.split()
    assert len(channel.made(Op.SEND)) == 4


def test_a_message_that_cannot_be_edited_is_replaced():
    channel = FakeChannel()
    channel.frozen.add("1")
    channel.faults[Op.DELETE] = [RateLimited(3), Unavailable()]
    play(channel, "a", 2, "a b")
    assert channel.texts("chat") == ["a b"]


def test_a_429_silences_the_chat_and_then_only_the_newest_text_is_written():
    channel = FakeChannel()
    channel.faults[Op.EDIT] = [RateLimited(30)]
    play(channel, *streamed(prose(14), 1))
    _, refused, final = channel.made(*WRITES)
    assert not [call for call in channel.calls if refused.at < call.at < refused.at + 30]
    assert final.page.text == prose(14).strip()


def test_a_429_on_one_kind_of_call_silences_the_whole_reply():
    rules = {"append": Rule("bot", frozenset({Op.STREAM_APPEND}), RateLimit(calls=1))}
    channel = FakeChannel(native="stream", rules=rules)
    channel.faults[Op.STREAM_APPEND] = [RateLimited(30, "append")]
    play(channel, "a", 1, "a b", 1)
    refused, final = channel.made(Op.STREAM_APPEND, Op.STREAM_STOP)
    assert final.at - refused.at >= 30 and final.page.text == "a b"


def test_no_run_of_429s_loses_the_reply():
    channel = FakeChannel()
    channel.faults[Op.SEND] = [RateLimited(5)] * 200
    assert play(channel, "a")
    assert channel.texts("chat") == ["a"]


@pytest.mark.parametrize(
    ("faults", "cause"), [([Fatal("the bot was blocked")], "blocked"), ([Unavailable("502")] * 99, "502")]
)
def test_what_cannot_be_delivered_is_one_log_line(faults, cause, caplog):
    channel = StatusChannel()
    channel.faults[Op.SEND] = list(faults)
    assert not play(channel, 1, "a", 1)
    assert [cause in record.message for record in caplog.records] == [True]
    assert not channel.typing


@pytest.mark.parametrize("guard", ["nonce", "lookup"])
@pytest.mark.parametrize("fault", ["lost", Uncertain()])
@pytest.mark.parametrize("final", [(Prose("a b"),), ()])
def test_a_guard_settles_a_doubtful_send(guard, fault, final):
    channel = FakeChannel(guard=guard)
    channel.faults[Op.SEND] = [fault]
    play(channel, "a", 0.1, final)
    assert channel.texts("chat") == [part.text for part in final]


def test_without_a_guard_a_doubtful_send_is_repeated_a_few_times_and_then_fails():
    channel = FakeChannel()
    channel.faults[Op.SEND] = ["lost"] * 99
    assert not play(channel, *streamed(prose(10), 1))
    assert channel.texts("chat") == ["w000", "w000", *[prose(10).strip()] * 5]
    channel = FakeChannel()
    channel.faults[Op.SEND] = ["lost"] * 2
    play(channel, prose(50))
    first, again, confirmed, later = channel.texts("chat")
    assert first == again == confirmed and f"{first} {later}".split() == prose(50).split()


@pytest.mark.parametrize("unanswered", [2, 3, 6])
def test_an_unanswered_send_is_never_taken_for_a_delivery(unanswered):
    channel = FakeChannel()
    channel.faults[Op.SEND] = [Uncertain()] * unanswered
    assert play(channel, prose(50))
    assert words(channel) == prose(50).split()


@pytest.mark.parametrize("lands_after", [1, 18, 60])
def test_an_edit_that_lands_after_the_end_is_overwritten_and_holds_nothing_up(lands_after):
    async def main():
        writer = Writer(channel, Ledger("reply", HERE), asker="user")
        running = asyncio.create_task(writer.run())
        for text in ("a", "a b", "a b c"):
            writer.show(Reply((Prose(text),), finished=text == "a b c"))
            await asyncio.sleep(1.2)
        assert running.result()
        await asyncio.sleep(lands_after)
        channel.chats["chat"]["1"] = channel.made(Op.EDIT)[0].page
        await asyncio.sleep(70)

    channel = FakeChannel()
    channel.faults[Op.EDIT] = [StillInFlight()]
    clock.run(main())
    assert channel.texts("chat") == ["a b c"] and not len(channel.tasks)


def test_only_refused_markup_falls_back_to_plain_text():
    for fault, shown in (BadMarkup(), "a"), (Unavailable(), "**a**"), (RateLimited(1), "**a**"):
        channel = FakeChannel(DiscordDialect())
        channel.faults[Op.SEND] = [fault]
        play(channel, "**a**")
        assert channel.texts("chat") == [shown]


def test_a_page_that_is_too_long_is_split():
    channel = FakeChannel()
    channel.faults[Op.SEND] = [TooLong()]
    play(channel, prose(35))
    assert len(channel.texts("chat")) == 2 and words(channel) == prose(35).split()


def test_a_moved_chat_gets_the_whole_reply():
    channel = FakeChannel()
    play(channel, "a", 2, lambda: channel.moved.update(chat="new"), "a b")
    assert channel.texts("new") == ["a b"]


def test_an_indicator_is_cleared_where_it_was_shown_though_the_reply_moves():
    channel = StatusChannel()
    channel.faults[Op.SEND] = [ChatMoved(Place("new"))]
    play(channel, 1, "a", 1)
    assert (channel.texts("new"), channel.typing) == (["a"], set())


def test_a_replaced_attempt_reuses_the_first_message_and_removes_the_others():
    play(channel := FakeChannel(), prose(100), 2, (), 2, "again")
    assert list(channel.chats["chat"]) == ["1"] and channel.texts("chat") == ["again"]


def test_nothing_empty_is_written():
    play(channel := FakeChannel(), " ", 1, "\n```", 1, "\n```\n\n```")
    assert [call.page.text for call in channel.made(*WRITES)] == ["(The reply has no visible text.)"]


def test_buttons_do_not_outlast_their_reply():
    async def main():
        writer = Writer(channel, Ledger("prompt", HERE))
        running = asyncio.create_task(writer.run())
        writer.show(Reply((Notice("Run it?"),), buttons=(Button("Approve", "a"),)))
        await asyncio.sleep(1)
        writer.show(Reply((Notice("Run it?"),), finished=True))
        await running

    channel = FakeChannel(stream_mode="off")
    clock.run(main())
    assert [len(call.page.buttons) for call in channel.calls] == [1, 0]


def test_off_sends_once_and_types_until_then():
    play(channel := FakeChannel(stream_mode="off"), *streamed(prose(10), 1))
    assert [op for _, op in timeline(channel, set(Op))] == ["TYPING"] * 3 + ["SEND"]


def test_multi_message_sends_paragraphs_apart_and_types_only_before_more():
    channel = FakeChannel(stream_mode="multi_message", multi_message_delay_ms=2000)
    play(channel, "a\n\nb\n\nc", 3, "a\n\nb\n\nc d", 1, "a\n\nb\n\nc d\n\n", 9)
    assert channel.texts("chat") == ["a", "b", "c d"]
    assert timeline(channel, set(Op))[-4:] == [(0, "SEND"), (2, "SEND"), (3, "TYPING"), (4, "SEND")]


def test_slow_typing_does_not_delay_first_words_and_is_still_cleared():
    channel = StatusChannel()
    channel.faults[Op.TYPING] = [5.0, RateLimited(2), Unavailable()]
    play(channel, 0.1, "a", 1)
    assert timeline(channel) == [(0.1, "SEND")]
    assert len(channel.made(Op.TYPING)) == 4 and not channel.typing


def test_a_429_on_a_reaction_holds_back_only_reactions():
    async def main():
        made = [await react(channel, HERE, "question", "seen")]
        writer = Writer(channel, Ledger("reply", HERE))
        writer.show(Reply((Prose("a"),), finished=True))
        await writer.run()
        return [*made, await react(channel, HERE, "question", "done")]

    channel = FakeChannel(rules=RULES)
    channel.faults[Op.REACT] = [RateLimited(20)]
    assert clock.run(main()) == [False, True]
    assert timeline(channel, set(Op)) == [(0, "REACT"), (0.06, "SEND"), (20.06, "REACT")]


@pytest.mark.parametrize("interval", [1000, 60_000])
def test_a_native_draft_stays_up_through_a_long_tool_call_and_a_rollover(interval):
    channel, drafts = FakeChannel(native="draft", draft_update_interval_ms=interval), []
    watch = [5, lambda: drafts.append(channel.draft("chat"))] * 20
    tool = Activity("1", "shell")
    play(channel, prose(38), *watch, (Prose(prose(38)), tool), *watch)
    assert all(drafts) and drafts[-1].text == "🔧 shell"
    assert words(channel) == [*prose(38).split(), "🔧", "shell"] and not channel.drafts
    assert not channel.made(Op.TYPING, Op.EDIT)


def test_a_native_draft_is_drawn_again_after_the_model_starts_over():
    channel, drafts = FakeChannel(native="draft"), []
    play(channel, "a", 1, (), 60, "a", 1, lambda: drafts.append(channel.draft("chat").text))
    assert drafts == ["a"]


@pytest.mark.parametrize(("native", "op"), [("draft", Op.DRAFT), ("stream", Op.STREAM_APPEND)])
def test_a_refused_native_draft_falls_back_to_edits(native, op):
    channel = FakeChannel(native=native)
    channel.faults[op] = [Fatal("not offered")]
    assert play(channel, *streamed(prose(14), 1))
    assert channel.texts("chat") == [prose(14).strip()] and len(channel.made(Op.EDIT)) > 5


def test_only_the_first_message_refers_to_the_question():
    play(channel := FakeChannel(), prose(100), ledger=Ledger("reply", HERE, reply_to="question"))
    assert [call.page.reply_to for call in channel.made(Op.SEND)] == ["question", None, None]


STOP = Button("Stop", "stop")


def test_a_slow_draft_gets_a_stop_button_on_its_last_page_until_it_ends():
    channel, seen = FakeChannel(), []

    def look():
        seen.append([page.buttons for page in channel.chats["chat"].values()])

    play(channel, "a", 2.5, look, 1, look, prose(50), 3, look, stop_button=STOP)
    look()
    assert seen == [[()], [(STOP,)], [(), (STOP,)], [(), ()]]


@pytest.mark.parametrize("how", [{"native": "draft"}, {"native": "stream"}, {"stream_mode": "multi_message"}])
def test_only_a_draft_that_is_edited_gets_a_stop_button(how):
    play(channel := FakeChannel(**how), 4, *streamed(prose(20), 1), stop_button=STOP)
    assert not any(call.page.buttons for call in channel.made(*WRITES)) and not channel.made(Op.EDIT)


@pytest.mark.parametrize("mode", ["partial", "multi_message", "off"])
@pytest.mark.parametrize("crashes", [False, True])
def test_a_reply_that_is_cut_off_sends_no_more_pages(mode, crashes):
    channel, stored = FakeChannel(rules=RULES, guard="nonce", stream_mode=mode), []
    final = Reply((Prose(prose(900)),), finished=True)

    async def record(ledger):
        stored.append(ledger)

    async def main():
        writer = Writer(channel, Ledger("reply", HERE), record=record, asker="user")
        writer.show(final)
        running = asyncio.create_task(writer.run())
        await asyncio.sleep(2.5)
        before = channel.texts("chat")
        assert writer.cut_off()
        await writer.save()
        if crashes:
            running.cancel()
            writer = Writer(channel, stored[-1], resumed=True, asker="user")
            writer.show(final)
            running = writer.run()
        assert await running
        return before

    before = clock.run(main())
    assert channel.texts("chat") == [*before, "⏹ Stopped. The rest of the reply was not sent."]


@pytest.mark.parametrize("length", [0, 10, 200])
def test_a_new_reply_is_written_over_the_one_whose_ledger_it_is_handed(length):
    channel, stored = FakeChannel(guard="nonce"), []

    async def record(ledger):
        stored.append(ledger)

    play(channel, prose(100), record=record)
    play(channel, 1, prose(length, "x") or (), 1, ledger=stored[-1].handed_to("again"))
    assert words(channel) == prose(length, "x").split()
    assert list(channel.chats["chat"])[:1] == ["1"] * bool(length)


def test_what_follows_a_break_begins_a_new_message():
    play(channel := FakeChannel(), (Prose("a"), Break()), 2, (Prose("a"), Break(), Break(), Prose("b")))
    assert channel.texts("chat") == ["a", "b"]


def test_a_draft_is_built_only_when_it_is_about_to_be_shown():
    built = []

    async def main():
        writer = Writer(channel, Ledger("reply", HERE), asker="user")
        running = asyncio.create_task(writer.run())
        for n in range(300):
            writer.show(lambda n=n: built.append(n) or Reply((Prose(f"word {n}"),)))
            await asyncio.sleep(0.01)
        writer.show(Reply((Prose("end"),), finished=True))
        await running

    channel = FakeChannel()
    clock.run(main())
    assert len(built) <= 2 * len(channel.made(*WRITES)) <= 10


class Filtered(FakeChannel):
    async def carry_out(self, op, place, apply, page=None, message_id=None):
        if page and "w020" in page.text:
            raise Blocked("the filter said no")
        return await super().carry_out(op, place, apply, page, message_id)


def test_a_blocked_page_keeps_its_words_gains_a_notice_and_holds_up_no_other():
    channel = Filtered()
    assert not play(channel, *streamed(prose(70), 0.3), stop_button=STOP)
    first, second = channel.chats["chat"].values()
    assert first.text.startswith("w000") and first.text.endswith("missing here: the filter said no.")
    assert second.text.endswith("w069") and not first.buttons


def test_a_page_is_whole_again_if_what_was_blocked_is_taken_back():
    assert play(channel := Filtered(), "a", 2, "a w020", 2, "a b", 2)
    assert channel.texts("chat") == ["a b"]


def test_a_page_that_the_adapter_cannot_spell_goes_out_as_plain_text():
    channel = FakeChannel(DiscordDialect())
    channel.faults[Op.SEND] = [ValueError()]
    assert play(channel, "**a**") and channel.texts("chat") == ["a"]


class Unreachable(FakeChannel):
    """Drops every connection until `back_at`."""

    back_at = 0.0

    async def login(self):
        if now() < self.back_at:
            raise Uncertain()

    async def carry_out(self, *call, **how):
        await self.login()
        return await super().carry_out(*call, **how)


@pytest.mark.parametrize("seconds", [1, 5, 12, 60, 600])
@pytest.mark.parametrize("resumed", [False, True])
def test_an_outage_is_never_taken_for_a_delivery(seconds, resumed):
    channel = Unreachable()
    assert play(channel, lambda: setattr(channel, "back_at", now() + seconds), prose(60), resumed=resumed)
    assert words(channel) == prose(60).split()


def test_a_reply_resumes_as_soon_as_the_bot_is_receiving_again():
    channel = Unreachable()
    down, up = (
        (lambda: setattr(channel, "back_at", now() + 100)),
        (lambda: setattr(channel, "receiving", True)),
    )
    play(channel, down, "a", 100.5, up, 1)
    assert timeline(channel) == [(100.5, "SEND")]


class Trial:
    """One reply under random faults, with replaced attempts, a moderator and crashes."""

    def __init__(self, rng, guard, mode, native):
        self.rng, self.stored, self.crashes = rng, Ledger("reply", HERE), []
        self.interval = rng.choice([0, 1000, 2500])
        self.channel = StatusChannel(
            guard=guard,
            native=native,
            rules=RULES,
            limits=LIMITS,
            stream_mode=mode,
            draft_update_interval_ms=self.interval,
        )
        self.exact = guard != "none" or rng.random() < 0.7  # or else Telegram's doubt may arise
        for op in sorted(WRITES, key=str):
            faults = [RateLimited(rng.choice([0, 1, 30])), Unavailable(), rng.uniform(0.1, 5), *[None] * 6]
            if guard != "none" or not self.exact or op not in (Op.SEND, Op.STREAM_START):
                faults += ["lost", Uncertain()]
            self.channel.faults[op] = rng.choices(faults, k=12)
        refusal = rng.choice([BadMarkup(), TooLong(), None])
        self.channel.faults[rng.choice([Op.SEND, Op.EDIT])].insert(rng.randrange(6), refusal)
        self.channel.faults[Op.TYPING] = rng.choices([None, 3.0, "lost", RateLimited(2)], k=2)

    async def record(self, ledger):
        await asyncio.sleep(0.01)
        self.stored = ledger

    def start(self, resumed):
        self.writer = Writer(self.channel, self.stored, record=self.record, resumed=resumed, asker="user")
        self.running = asyncio.create_task(self.writer.run())

    async def stream(self, text):
        end = 0
        while end < len(text):
            await asyncio.sleep(self.rng.choice([0.01, 0.05, 0.3, 2, 6]))
            end += self.rng.randint(1, 60)
            self.writer.show(Reply((Prose(text[:end]),)))

    async def disturb(self):
        channel, kind = self.channel, self.rng.choice(["retry", "crash", "delete", "freeze", "move"])
        if kind == "crash" and (channel.DUPLICATE_GUARD != "none" or not self.exact):
            self.running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await self.running
            self.crashes.append(now())
            await asyncio.sleep(3)
            self.start(resumed=True)
        elif kind == "move":
            channel.moved["chat"] = "new"
        elif channel.settings.streaming == "partial":
            if kind == "delete":
                channel.chats["chat"].clear()
            elif kind == "freeze":
                channel.frozen.update(channel.chats["chat"])
                channel.faults[Op.DELETE][:] = [RateLimited(1)]
        self.writer.show(Reply())

    async def run(self, text):
        self.start(resumed=False)
        for attempt in "xy"[: self.rng.randint(0, 2)]:
            await self.stream(prose(self.rng.randint(1, 100), attempt))
            await asyncio.sleep(self.rng.choice([0, 0.04, 0.065, 1]))
            await self.disturb()
        await self.stream(text)
        self.finished_at = now()
        self.writer.show(Reply((Prose(text),), finished=True))
        return await self.running


@pytest.mark.parametrize(
    ("mode", "native"),
    [("partial", None), ("partial", "draft"), ("partial", "stream"), ("multi_message", None), ("off", None)],
)
@pytest.mark.parametrize("guard", ["none", "nonce", "lookup"])
@settings(max_examples=8, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_under_any_faults_the_chat_ends_up_equal_to_the_reply(guard, mode, native, seed):
    rng = random.Random(seed)
    trial, text = Trial(rng, guard, mode, native), prose(rng.randint(1, 120))
    channel = trial.channel
    assert clock.run(trial.run(text))
    chat = trial.stored.place.chat
    if trial.exact:
        assert words(channel, chat) == text.split()
        assert [e.message_id for e in trial.stored.entries if e.message_id] == list(channel.chats[chat])
    assert chat not in channel.typing
    assert not channel.limited
    calls = [call for call in channel.made(*WRITES) if call.chat == chat]
    for one, following in pairwise(calls):
        if isinstance(one.outcome, RateLimited) and not any(
            one.at <= at < one.at + 0.04 for at in trial.crashes
        ):
            assert following.at >= one.at + one.outcome.seconds
    edits = [call for call in calls if call.op is Op.EDIT and call.at < trial.finished_at]
    for one, following in pairwise(edits):
        if one.message_id == following.message_id and mode == "partial" and not trial.crashes:
            assert following.at - one.at >= trial.interval / 1000 - 0.5  # a slow call arrives late


@pytest.mark.parametrize(("held", "shown"), [("one two three", "one two three"), (None, "one two")])
def test_a_write_carries_the_text_that_its_source_held_back(held, shown):
    channel = FakeChannel()

    async def main():
        def release_text():
            if held:
                asyncio.get_running_loop().call_later(0.005, writer.show, Reply((Prose(held),)))
            return True

        writer = Writer(channel, Ledger("reply", HERE), asker="user", release_text=release_text)
        running = asyncio.create_task(writer.run())
        for text in ("one", "one two"):
            writer.show(Reply((Prose(text),)))
            await asyncio.sleep(0.6)
        running.cancel()

    clock.run(main())
    assert [call.page.text for call in channel.made(*WRITES)] == ["one", shown]


def test_each_message_is_listed_before_it_is_sent_at_the_cost_of_one_save():
    channel, saves = FakeChannel(), []

    async def record(ledger):
        saves.append((len(channel.made(Op.SEND)), len(ledger.entries)))

    play(channel, prose(200), record=record)
    pages = len(channel.texts("chat"))
    assert pages > 2
    assert saves == [(sent, min(sent + 1, pages)) for sent in range(1, pages + 1)]
