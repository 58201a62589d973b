"""One bot under one load on one platform, in a process of its own that also plays platform and model.

It prints a line once the bot is warm, waits for a line, and then prints its figures as JSON.
Every word of every reply is unique, so a word that is lost, doubled or late is found under any markup.
"""

import asyncio
import json
import logging
import math
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import uvloop

from tests.sims.model import Answer
from tests.sims.stage import staged

from . import nanobot
from .loads import ARRIVAL_SECS, EDIT_INTERVAL_SECS, LOADS, ONE_WAY_SECS, WORDS_PER_SEC

WORD, QUESTION = re.compile(r"w\d{6}"), re.compile(r"question-(\d+)")
FIRST_USER = 5000
PARAGRAPH_WORDS = 50
SETTLED_SECS = 3.5
"""Longer than a group's gap between edits, so that the last edit is counted."""


@dataclass
class Exchange:
    chat: str
    words: list[str]
    asked_at: float
    heard_at: float = math.inf


class Trial:
    def __init__(self, stage):
        self.stage, self.platform = stage, stage.platform
        self.exchanges, self.written, self.shown = [], {}, {}
        self._words_made = 0
        stage.model.respond = self._respond
        stage.model.on_word = lambda word: self.written.setdefault(word, time.monotonic())
        stage.platform.on_write = self._note_shown

    def _respond(self, seen):
        numbers = QUESTION.findall(seen.text)
        if not numbers or not seen.body.get("stream"):
            return Answer("ok")  # a bot's own errand, such as a summary
        exchange = self.exchanges[int(numbers[-1])]
        exchange.heard_at = min(exchange.heard_at, seen.at)
        starts = range(0, len(exchange.words), PARAGRAPH_WORDS)
        paragraphs = (" ".join(exchange.words[start : start + PARAGRAPH_WORDS]) for start in starts)
        return Answer("\n\n".join(paragraphs), words_per_sec=WORDS_PER_SEC)

    def _note_shown(self, _chat, text):
        now = time.monotonic()
        for word in WORD.findall(text):
            self.shown.setdefault(word, now)

    async def ask(self, length, group=False):
        number, first = len(self.exchanges), self._words_made
        self._words_made += length
        user, words = FIRST_USER + number, [f"w{n:06}" for n in range(first, first + length)]
        chat = self.platform.group() if group else self.platform.dm(user)
        self.exchanges.append(Exchange(chat, words, time.monotonic()))
        await self.platform.say(chat, f"question-{number}", user=user, mention=group)

    async def settle(self, seconds, quiet=SETTLED_SECS):
        """Wait until every reply's last word is shown and the bot is quiet, or the time is up."""
        give_up = time.monotonic() + seconds
        while (now := time.monotonic()) < give_up and self.stage.process.returncode is None:
            writes = (call.at for call in reversed(self.platform.calls) if call.op != "typing")
            if now - next(writes, now) > quiet and not self.unfinished():
                return
            await asyncio.sleep(0.25)

    def unfinished(self):
        return sum(exchange.words[-1] not in self.shown for exchange in self.exchanges)

    def usage(self):
        """CPU seconds and resident megabytes of the bot and its children."""
        assert self.stage.process.returncode is None, self.stage.log.read_text()[-3000:]
        bot = psutil.Process(self.stage.process.pid)
        family = [bot, *bot.children(recursive=True)]
        cpu = sum(sum(process.cpu_times()[:4]) for process in family)
        return cpu, sum(process.memory_info().rss for process in family) / 1e6

    def edit_gap(self, load):
        """The least time between one chat's edits that the platform's limits allow all the chats."""
        limits = self.platform.limits("edit", self.exchanges[-1].chat)
        shared = self.platform.limits("edit", self.exchanges[0].chat)
        gaps = (
            secs / calls * (load.chats if key in shared else 1) for key, (calls, secs, _) in limits.items()
        )
        return max(EDIT_INTERVAL_SECS, *gaps)

    def waits(self):
        """In the mean, a word that never appeared counts as appearing now, which flatters the bot."""
        now, exchanges = time.monotonic(), self.exchanges[1:]
        lags = [self.shown.get(word, now) - at for word, at in self.written.items()]

        def wait_for(word, since):
            return self.shown[word] - since if word in self.shown else math.inf

        def median_lag(position):
            words = (exchange.words[position] for exchange in exchanges)
            return 1000 * statistics.median(wait_for(word, self.written.get(word)) for word in words)

        return {
            "to_model_ms": 1000 * statistics.median(e.heard_at - e.asked_at for e in exchanges),
            "first_word_ms": median_lag(0),
            "word_lag_ms": 1000 * statistics.fmean(lags),
            "worst_lag_ms": 1000 * max(lags),
            "last_word_ms": median_lag(-1),
            "whole_reply_s": statistics.median(wait_for(e.words[-1], e.asked_at) for e in exchanges),
        }

    async def warm_up(self):
        await self.ask(20)
        await self.settle(60, quiet=1)
        assert not self.unfinished(), f"no reply to the first message:\n{self.stage.log.read_text()[-3000:]}"
        await self._catch_up_ended()
        self.platform.calls.clear()
        self.written.clear()

    async def _catch_up_ended(self):
        """A bot that has just started looks for missed messages, with calls that the load would share."""
        before = None
        while before != (before := self.platform.answers_begun):
            await asyncio.sleep(1)

    async def measure(self, load, patience):
        (cpu_before, idle_mb), began = self.usage(), time.monotonic()
        for number in range(load.chats):
            await asyncio.sleep(began + ARRIVAL_SECS * number / load.chats - time.monotonic())
            await self.ask(load.words, load.group)
        gap = self.edit_gap(load)
        await self.settle(load.words / WORDS_PER_SEC + 2 * gap + patience)
        cpu, busy_mb = self.usage()
        return self.waits() | {
            "even_pace_lag_ms": 1000 * (gap / 2 + ONE_WAY_SECS),
            "unfinished_replies": self.unfinished(),
            "wrong_replies": sum(WORD.findall(self.platform.text(e.chat)) != e.words for e in self.exchanges),
            "refused_calls": len(self.platform.refusals),
            "cpu_us_per_delta": 1e6 * (cpu - cpu_before) / len(self.written),
            "idle_mb": idle_mb,
            "busy_mb": busy_mb,
            "measured_s": time.monotonic() - began,
        }


async def run(home, load, platform, bot, patience):
    async with staged(home, platform, speed=1, latency=ONE_WAY_SECS) as stage:
        users = [stage.platform.user_id(FIRST_USER + number) for number in range(load.chats + 1)]
        stage.channel.update(allowed_users=users, draft_update_interval_ms=1000 * EDIT_INTERVAL_SECS)
        trial, began = Trial(stage), time.monotonic()
        await (stage.spawn(nanobot.command(stage), cwd=home) if bot == "nanobot" else stage.spawn(cwd=home))
        ready = time.monotonic() - began
        await trial.warm_up()
        print("warm", flush=True)
        if await asyncio.to_thread(sys.stdin.readline):
            figures = {"ready_s": ready} | await trial.measure(load, patience)
            known = {name: round(value, 1) for name, value in figures.items() if value < math.inf}
            print(json.dumps(known), flush=True)
        logging.disable()  # the simulators would complain of calls that killing the bot cuts off


def forget_credentials():
    for name in os.environ:
        if name.upper().endswith(("_PROXY", "_API_KEY", "_TOKEN")) or name.startswith("ZEROCLAW_"):
            del os.environ[name]


def main(load, platform, bot, patience):
    forget_credentials()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    with tempfile.TemporaryDirectory() as home:
        uvloop.run(run(Path(home), LOADS[load], platform, bot, float(patience)))


if __name__ == "__main__":
    main(*sys.argv[1:])
