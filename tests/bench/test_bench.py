import statistics
from types import SimpleNamespace
from xml.etree import ElementTree

import psutil
import pytest

from tests.bench import nanobot, report
from tests.bench.even_pace import EvenPace
from tests.bench.loads import LOADS, Load
from tests.bench.replies import WORD
from tests.bench.trial import Trial
from tests.sims.stage import simulator, staged


def row(load, bot="zeroclaw", **figures):
    usual = dict.fromkeys(report.COLUMNS, 500) | dict.fromkeys(report.FAULTS, 0)
    return {"load": load, "platform": "telegram", "bot": bot} | usual | figures


@pytest.mark.parametrize(
    ("platform", "chats", "is_group", "seconds"),
    [
        ("telegram", 1, False, 1),
        ("telegram", 1, True, 3),
        ("telegram", 100, False, 100 / 30),
        ("discord", 100, False, 2),
        ("slack", 1, False, 1.2),
        ("slack", 20, False, 24),
        ("web", 100, False, 1),
    ],
)
async def test_the_even_pace_follows_from_the_tightest_limit(platform, chats, is_group, seconds):
    sim = simulator(platform)
    pace = EvenPace.on(sim, sim.group() if is_group else sim.dm(1), sim.dm(2), interval=1)
    steady = [number * seconds / 37 for number in range(2000)]

    assert pace.mean_lag([steady] * chats) == pytest.approx(seconds / 2, rel=0.05)


def test_a_finished_reply_leaves_its_share_of_the_even_pace_to_the_others():
    pace = EvenPace(chat_gap=1, shared_gap=1)
    replies = [[0], [0, 1, 2, 3]]

    assert pace.mean_lag(replies) == 1 / 5
    assert pace.end(replies) == 3


def test_a_crowd_is_varied_and_the_same_every_time_and_repeats_no_word():
    replies = LOADS["crowd"].replies()
    texts = [reply.text for reply in replies[1:]]
    words = WORD.findall(" ".join(reply.text for reply in replies))
    word_lengths = [statistics.fmean(map(len, WORD.findall(text))) for text in texts]

    assert replies == LOADS["crowd"].replies()
    assert len(set(words)) == len(words)
    assert min(map(len, texts)) < 2000 and max(map(len, texts)) > 4096
    assert min(word_lengths) < 6 and max(word_lengths) > 8
    assert all(text[-1] in ".?!" for text in texts)
    for mark in ("\n- ", "\n1. ", "\n## ", "\n```"):
        assert 0 < sum(mark in text for text in texts) < len(texts) / 2


async def test_a_trial_follows_every_word_to_the_chat_page(tmp_path):
    async with staged(tmp_path, "web") as stage:
        trial = Trial(stage, Load(1, ("web",), words=15))
        await trial.start("zeroclaw")
        await trial.warm_up()
        figures = await trial.measure(patience=60)

    assert figures["unfinished_replies"] == figures["wrong_replies"] == 0
    assert trial.written and all(trial.shown[word] > at for word, at in trial.written.items())


def test_nanobot_is_not_started_where_it_could_reach_out(monkeypatch):
    monkeypatch.setattr(psutil, "net_if_stats", lambda: {"eth0": SimpleNamespace(isup=True)})

    with pytest.raises(SystemExit, match="loopback-only"):
        nanobot.command(None, 1)


def test_publishing_replaces_only_the_figures_and_shows_an_unfinished_run_as_such(tmp_path):
    page = tmp_path / "evidence.md"
    page.write_text(f"Before.\n{report.BEGIN}\nstale\n{report.END}\nAfter.\n")
    given_up = row("crowd", "nanobot", unfinished_replies=60, word_lag_ms=30_000, refused_calls=1200)
    del given_up["last_word_ms"]
    first = {"machine": "old", "results": [row("solo"), row("long"), given_up]}
    rerun = {"machine": "new", "results": [row("long", cpu_us_per_delta=400)]}

    report.publish(tmp_path, report.merge([first, rerun]))

    text = page.read_text()
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n") and "stale" not in text
    assert "| Telegram, crowd | nanobot | >30,000 | 500 | 500 | – |" in text
    assert "| Telegram, long | zeroclaw | 500 | 500 | 500 | 500 | 500.0 | 400 | 500 |" in text
    assert "zeroclaw had no refused calls, no wrong replies and no unfinished replies." in text
    assert "nanobot had refused calls (1,200 in Telegram, crowd), no wrong replies and unfinished" in text
    assert "unfinished" in ElementTree.parse(tmp_path / report.PLOT).getroot().itertext()


def test_the_readme_gets_the_headline_figures_between_its_markers(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text(f"Before.\n{report.README_BEGIN}\nstale\n{report.README_END}\nAfter.\n")
    results = [row("solo"), row("crowd"), row("crowd", "nanobot", unfinished_replies=1, word_lag_ms=48_100)]

    report.publish_headlines(readme, {"machine": "new", "results": results})

    text = readme.read_text()
    assert text.startswith("Before.\n") and text.endswith("\nAfter.\n") and "stale" not in text
    assert "| The same with 100 chats at once | 0.50 s | over 48 s |" in text
