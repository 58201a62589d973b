"""Where a reply's messages end while many others are being written, on the virtual clock."""

import asyncio
import random
from functools import partial

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.sims import clock
from tests.sims.channel import FakeChannel, now
from zeroclaw_channels import Activity, Ledger, Notice, Place, Prose, Reply, Writer
from zeroclaw_channels.discord.dialect import DiscordDialect
from zeroclaw_channels.discord.limits import RULES as DISCORD_RULES
from zeroclaw_channels.errors import RateLimited, Unavailable, Uncertain
from zeroclaw_channels.markdown.blocks import Source, parse
from zeroclaw_channels.markdown.endings import finished_lines
from zeroclaw_channels.ratelimit.rules import Op, Rank
from zeroclaw_channels.reply import Break, Button
from zeroclaw_channels.slack.dialect import SlackDialect
from zeroclaw_channels.slack.limits import RULES as SLACK_RULES

HERE = Place("chat")


@pytest.mark.parametrize(
    ("markdown", "spare_chars", "finished"),
    [
        ("One.\n\nTwo.\n\nThr", 100, "One. Two."),
        ("One. Two", 100, ""),
        ("One. Two. Thr", 5, "One. Two."),
        ("第一句。第二句。第三", 0, "第一句。第二句。"),
        ('He said "stop." Then', 0, 'He said "stop."'),
        ("Ask Dr. Who, e.g. on 2. May", 0, ""),
        ("Run `make all. make test` or [see this. Now](http://a.example) and", 0, ""),
        ("One.\n\n# Heading\n\nTwo", 100, "One."),
        ("One.\n\nDo this:\n\n```\nfirst. line\n\nsecond. line", 0, "One."),
        ("```\ncode\n```\n\nThen", 100, "code"),
        ("- one\n- two. And\n  - below\n  - more", 0, "one"),
        ("one\ntwo\nthree", 0, ""),
        ("One. Two.", 0, "One. Two."),
        ("Ask Prof. Who or Mrs. Hall, see Fig. 3, pens, ink etc. and wait... then", 0, ""),
        ("Well done! 🎉 Now", 0, ""),
        ("هل أنت بخير؟ نعم أنا", 0, "هل أنت بخير؟"),
        ("यह ठीक है। अब हम", 0, "यह ठीक है।"),
        ("One.\n\n**Step two**\n\nThr", 100, "One."),
        ("One.\n\n> Two. Three.\n>\n> Four. Fi", 0, "One."),
        ("One.\n\n- two\n- three\n- fo", 100, "One."),
        ("---\n\nTwo", 100, ""),
        ("You need\n- one", 0, ""),
        ("One.\n\n| a | b |\n|---|---|\n| 1 | 2 |\n| 3 | 4 |", 0, "One."),
        ("One.\n\n| a | b | c | d |\n|-|-|-|-|\n| 1 | 2 | 3 | 4 |\n| 5 | 6 | 7 | 8 |", 0, "One."),
    ],
)
def test_a_message_may_end_only_where_a_reader_would_expect(markdown, spare_chars, finished):
    lines = finished_lines(parse(Source(markdown), "whole").settled, spare_chars)
    assert " ".join(line.text.strip() for line in lines) == finished


class Scene:
    """One reply, beside others that keep a few edits waiting."""

    def __init__(self, channel=None, others=20):
        self.channel = channel or FakeChannel(SlackDialect(), rules=SLACK_RULES, guard="lookup")
        self.others = others
        self.stored = Ledger("reply", HERE)
        self.parts = ()

    def play(self, script):
        async def main():
            crowd = asyncio.create_task(self._crowd())
            await asyncio.sleep(10)
            self.start()
            await script(self)
            self.finished_at = now()
            self.writer.show(Reply(self.parts, finished=True))
            assert await self.running
            crowd.cancel()

        clock.run(main())
        return self.channel.texts("chat")

    def start(self, resumed=False):
        how = {"record": self._record, "resumed": resumed, "stop_button": Button("Stop", "stop")}
        self.writer = Writer(self.channel, self.stored, asker="user", **how)
        self.running = asyncio.create_task(self.writer.run())

    def show(self, *parts):
        self.parts = parts
        self.writer.show(Reply(parts))

    async def stream(self, text, chars_per_sec=100):
        for end in range(20, len(text) + 20, 20):
            self.show(Prose(text[:end]))
            await asyncio.sleep(20 / chars_per_sec)

    async def _record(self, ledger):
        await asyncio.sleep(0.01)
        self.stored = ledger

    async def _crowd(self):
        budget = self.channel.budget
        while True:
            for other in range(self.others):
                budget.note_growth(Place(str(other)), now())
            while budget.waiting < min(self.others, 5):
                budget.request(Op.EDIT, Place(f"other{now()}{budget.waiting}"), Rank.URGENT, since=now() - 9)
            await asyncio.sleep(0.5)


def essay(paragraphs, tag="w"):
    def sentence(first):
        return " ".join(f"{tag}{n:04d}" for n in range(first, first + 8)) + "."

    return "\n\n".join(
        f"{sentence(24 * n)} {sentence(24 * n + 8)} {sentence(24 * n + 16)}" for n in range(paragraphs)
    )


def test_messages_end_with_paragraphs_and_need_no_edit_or_button():
    scene, text = Scene(), essay(12)
    texts = scene.play(lambda scene: scene.stream(text))
    assert len(texts) == 4 and "\n\n".join(texts) == text
    assert not [call for call in scene.channel.calls if call.page and call.page.buttons]
    assert scene.channel.made(Op.SEND)[-1].at - scene.finished_at < 0.1


def test_a_code_block_and_a_numbered_list_come_through_whole():
    code = "```python\n" + "".join(f"print({n})\n" for n in range(90)) + "```"
    steps = "\n".join(f"{n}. Take step number {n} with great care." for n in range(1, 21))
    texts = Scene().play(lambda scene: scene.stream(f"{essay(1)}\n\nRun this:\n\n{code}\n\n{steps}"))
    assert len(texts) > 2
    assert any(f"Run this:\n\n{code}" in text for text in texts)
    assert "\n".join(texts).endswith(steps)


def test_text_that_is_held_back_for_long_is_seldom_built():
    builds = []

    def draft():
        builds.append(now())
        return Reply((Prose("```\n" + "print()\n" * len(builds)),))

    async def script(scene):
        for _ in range(400):
            scene.writer.show(draft)
            await asyncio.sleep(0.05)

    Scene().play(script)
    assert len(builds) < 60


def test_a_tool_is_shown_while_it_runs():
    async def script(scene):
        scene.show(Prose("Let me look.\n\n"), Activity("1", "shell", "ls"))
        await asyncio.sleep(2)
        assert "shell" in scene.channel.texts("chat")[0]
        scene.show(Prose("Let me look.\n\n"), Activity("1", "shell", "ls", "done"), Prose("Nothing there."))

    assert Scene().play(script)[-1] == "Nothing there."


def test_a_whole_paragraph_does_not_wait_for_the_next():
    async def script(scene):
        scene.show(Prose("I will ask you first.\n\n"))
        await asyncio.sleep(0.1)
        assert scene.channel.texts("chat") == ["I will ask you first."]

    Scene().play(script)


def test_half_a_sentence_is_shown_in_the_end_if_the_model_stalls():
    async def script(scene):
        scene.show(Prose("Well, I"))
        await asyncio.sleep(5)
        assert not scene.channel.texts("chat")
        scene.others = 0
        await asyncio.sleep(5)
        assert scene.channel.texts("chat") == ["Well, I"]

    Scene().play(script)


def test_once_the_crowd_has_gone_the_newest_message_grows_in_place():
    async def script(scene):
        asyncio.get_running_loop().call_later(2, setattr, scene, "others", 0)
        await scene.stream(essay(20))

    assert len(Scene().play(script)) <= 2


def test_a_stopped_reply_begins_no_new_message_for_its_text():
    async def script(scene):
        await scene.stream(essay(2))
        assert scene.writer.cut_off()
        await scene.stream(essay(9))

    assert len(Scene().play(script)) == 1


def test_a_last_sentence_does_not_wait_for_another():
    async def script(scene):
        scene.show(Prose("Which of them do you mean?"))
        await asyncio.sleep(5)
        assert scene.channel.texts("chat") == ["Which of them do you mean?"]

    Scene().play(script)


def test_a_native_stream_begins_at_once_or_is_not_used():
    """Its start is chosen while there is room for one, so it must not then wait while others take that."""
    scene = Scene(FakeChannel(SlackDialect(append_only=True), rules=SLACK_RULES, native="stream"))

    async def script(scene):
        for other in range(5):
            scene.channel.budget.request(Op.STREAM_START, Place(str(other)), Rank.URGENT)
        scene.show(Prose("Here it is "))
        await asyncio.sleep(0.2)
        assert scene.channel.made(Op.STREAM_START)

    scene.play(script)


def test_a_status_is_not_cut_at_its_sentences():
    status = "⏳ The model is busy. Trying again in 40 s…"

    async def script(scene):
        scene.show(Notice(status))
        await asyncio.sleep(40)
        assert scene.channel.texts("chat") == [status]

    Scene().play(script)


def test_what_a_tool_prints_stays_with_its_line():
    async def script(scene):
        scene.show(Activity("1", "shell", "make"))
        await asyncio.sleep(1)
        scene.show(Activity("1", "shell", "make", output="compiling"))
        await asyncio.sleep(60)
        [text] = scene.channel.texts("chat")
        assert "compiling" in text

    Scene().play(script)


def test_a_tool_that_fails_leaves_the_text_below_it_in_its_message():
    async def script(scene):
        first, second = Activity("1", "shell", "ls"), Activity("2", "fetch")
        scene.show(first)
        await asyncio.sleep(5)
        scene.show(first, second)
        await asyncio.sleep(5)
        scene.show(Activity("1", "shell", "ls", "failed"), second)

    scene = Scene()
    assert scene.play(script) == ["⚠️ `shell` `ls`", "🔧 `fetch`"]
    assert not scene.channel.made(Op.DELETE)


def test_the_answer_after_a_failed_tool_still_ends_without_an_edit():
    async def script(scene):
        scene.show(Activity("1", "shell", "ls"))
        await asyncio.sleep(5)
        failed = Activity("1", "shell", "ls", "failed")
        scene.show(failed, Prose("It failed.\n\n"))
        await asyncio.sleep(30)
        scene.show(failed, Prose("It failed.\n\nSorry."))

    scene = Scene()
    assert scene.play(script)[-1] == "Sorry."


def test_a_new_attempt_is_not_cut_where_the_last_one_ended():
    async def script(scene):
        scene.show(Prose("Of course\n\n"))
        await asyncio.sleep(5)
        scene.show(Prose("Of course\n\nFirst this.\n\n"))
        await asyncio.sleep(1)
        assert len(scene.channel.texts("chat")) == 2
        scene.show(Prose("Of course I can."))

    assert Scene().play(script) == ["Of course I can."]


def test_a_new_attempt_may_end_its_messages_early_too():
    async def script(scene):
        await scene.stream(essay(12, "x"))
        scene.show()
        await asyncio.sleep(5)
        await scene.stream(essay(30))

    scene = Scene()
    texts = scene.play(script)
    assert 2 < len(texts) <= 4 and "\n\n".join(texts) == essay(30)


def test_text_from_before_an_approval_stays_above_it():
    before = "First this.\n\nThen I will run"

    async def script(scene):
        scene.show(Prose(before))
        await asyncio.sleep(2)
        scene.show(Prose(before), Break())
        await asyncio.sleep(30)
        assert scene.channel.texts("chat") == [before]
        scene.show(Prose(before), Break(), Prose("Done."))

    assert Scene().play(script) == [before, "Done."]


@pytest.mark.parametrize("platform", ["slack", "discord"])
@settings(max_examples=25, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_under_faults_retries_and_crashes_the_messages_add_up_to_the_reply(platform, seed):
    rng = random.Random(seed)
    discord = FakeChannel(DiscordDialect(), rules=DISCORD_RULES, guard="nonce")
    scene = Scene() if platform == "slack" else Scene(discord, others=100)
    for op in (Op.SEND, Op.EDIT):
        faults = [RateLimited(1), Unavailable(), Uncertain(), "lost", 2.0, *[None] * 10]
        scene.channel.faults[op] = rng.choices(faults, k=8)
    text = essay(rng.randint(1, 30))

    async def script(scene):
        tags = rng.sample("wxy", rng.randint(0, 2))
        for tag in tags:
            await scene.stream(essay(rng.randint(1, 20), tag), 300)
            if (disturbance := rng.choice(["retry", "crash", "delete"])) == "crash":
                scene.running.cancel()
                await asyncio.sleep(3)
                scene.start(resumed=True)
            elif disturbance == "delete" and "w" not in tags:  # a message that needs no edit is not missed
                scene.channel.chats["chat"].clear()
            scene.show()
        await scene.stream(text, rng.choice([50, 300]))

    assert " ".join(scene.play(script)).split() == text.split()
    assert [entry.message_id for entry in scene.stored.entries if entry.message_id] == list(
        scene.channel.chats["chat"]
    )


class CountingDialect(DiscordDialect):
    renders = 0

    def render(self, lines):
        self.renders += 1
        return super().render(lines)


def answer_a_crowd(channel, texts, repeats=1):
    """Streams each text into a chat of its own. Half of them show each draft `repeats` times."""

    async def answer(chat, text):
        writer = Writer(channel, Ledger(chat, Place(chat)), asker="user")
        running = asyncio.create_task(writer.run())
        for end in range(40, len(text), 40):
            for _ in range(repeats if int(chat) % 2 else 1):
                writer.show(partial(Reply, (Prose(text[:end]),)))
                await asyncio.sleep(0.4)
        writer.show(Reply((Prose(text),), finished=True))
        assert await running

    async def main():
        await asyncio.gather(*(answer(str(chat), text) for chat, text in enumerate(texts)))

    clock.run(main())


def test_in_a_long_queue_a_draft_is_rendered_once_for_each_call():
    dialect = CountingDialect()
    channel = FakeChannel(dialect, rules=DISCORD_RULES, guard="nonce")
    answer_a_crowd(channel, [essay(8)] * 150)
    assert dialect.renders < 1.2 * len(channel.calls)


def test_in_a_long_queue_no_turn_goes_to_a_draft_that_has_not_changed():
    channel = FakeChannel(DiscordDialect(), rules=DISCORD_RULES, guard="nonce")
    tickets = []
    request = channel.budget.request
    channel.budget.request = lambda *args, **options: tickets.append(request(*args, **options)) or tickets[-1]
    answer_a_crowd(channel, [essay(8), essay(1)] * 75, repeats=12)
    assert sum(not ticket.granted.cancelled() for ticket in tickets) == len(channel.calls)


@pytest.mark.parametrize("seed", range(3))
def test_in_a_long_queue_faults_lose_no_word(seed):
    rng = random.Random(seed)
    channel = FakeChannel(DiscordDialect(), rules=DISCORD_RULES, guard="nonce")
    for op in (Op.SEND, Op.EDIT):
        channel.faults[op] = rng.choices([Unavailable(), Uncertain(), "lost", 2.0, *[None] * 20], k=400)
    texts = [essay(rng.randint(1, 25)) for _ in range(120)]
    answer_a_crowd(channel, texts)
    for chat, text in enumerate(texts):
        assert " ".join(channel.texts(str(chat))).split() == text.split()
