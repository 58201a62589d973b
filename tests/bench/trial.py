"""One bot under one load on one platform, in a process of its own that also plays platform and model.

It prints a line once the bot is warm, waits for a line, and then prints its figures as JSON.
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
from zeroclaw_config.schema.channels import WebConfig

from . import nanobot
from .even_pace import EvenPace
from .loads import LOADS, ONE_WAY_SECS, Reply
from .replies import WORD

QUESTION = re.compile(r"question-(\d+)")
FIRST_USER = 5000
EDIT_INTERVAL_SECS = 1
WEB_EDIT_INTERVAL_SECS = WebConfig().draft_update_interval_ms / 1000
"""No platform's limit holds the page back, so it keeps its default."""


@dataclass
class Exchange:
    chat: str
    reply: Reply
    words: list[str]
    asked_at: float
    heard_at: float = math.inf


class Trial:
    def __init__(self, stage, load):
        self.stage, self.platform, self.load = stage, stage.platform, load
        self.is_web = self.platform.platform == "web"
        self.interval = WEB_EDIT_INTERVAL_SECS if self.is_web else EDIT_INTERVAL_SECS
        self.exchanges, self.written, self.shown = [], {}, {}
        self.deltas = 0
        self._first_reply, *self._replies = load.replies()
        stage.model.respond = self._respond
        stage.model.on_word = self._note_written
        stage.platform.on_write = self._note_shown

    def _respond(self, seen):
        numbers = QUESTION.findall(seen.text)
        if not numbers or not seen.body.get("stream"):
            return Answer("ok")  # a bot's own errand, such as a summary
        exchange = self.exchanges[int(numbers[-1])]
        exchange.heard_at = min(exchange.heard_at, seen.at)
        return Answer(exchange.reply.text, words_per_sec=exchange.reply.words_per_sec)

    def _note_written(self, delta):
        self.deltas += 1
        for word in WORD.findall(delta):
            self.written.setdefault(word, time.monotonic())

    def _note_shown(self, _chat, text):
        now = time.monotonic()
        for word in WORD.findall(text):
            self.shown.setdefault(word, now)

    async def start(self, bot):
        stage = self.stage
        users = [self.platform.user_id(FIRST_USER + number) for number in range(self.load.chats + 1)]
        stage.channel.update(allowed_users=users, draft_update_interval_ms=round(1000 * self.interval))
        if bot == "nanobot":
            await stage.spawn(nanobot.command(stage, self.interval), cwd=stage.home)
            return
        starting = asyncio.create_task(stage.spawn(cwd=stage.home))
        if self.is_web:
            await self.platform.connect(await stage.gateway_url())
        await starting

    async def ask(self, reply, group=False):
        number = len(self.exchanges)
        user = FIRST_USER + number
        chat = self.platform.group() if group else self.platform.dm(user)
        self.exchanges.append(Exchange(chat, reply, WORD.findall(reply.text), time.monotonic()))
        await self.platform.say(chat, f"question-{number}", user=user, mention=group)

    async def settle(self, give_up, quiet):
        """Wait until every reply's last word is shown and the bot has stopped writing, or the time is up."""
        while (now := time.monotonic()) < give_up and self.stage.process.returncode is None:
            writes = (call.at for call in reversed(self.platform.calls) if call.op not in ("typing", "react"))
            if now - next(writes, now) > quiet and not self.unfinished():
                return
            await asyncio.sleep(0.25)

    def unfinished(self):
        return sum(exchange.words[-1] not in self.shown for exchange in self.exchanges)

    def wrong(self):
        """How many of the finished replies are not exactly the model's words."""
        finished = (exchange for exchange in self.exchanges if exchange.words[-1] in self.shown)
        return sum(WORD.findall(self.platform.text(e.chat)) != e.words for e in finished)

    def usage(self):
        """CPU seconds and resident megabytes of the bot and its children."""
        assert self.stage.process.returncode is None, self.stage.log.read_text()[-3000:]
        bot = psutil.Process(self.stage.process.pid)
        family = [bot, *bot.children(recursive=True)]
        cpu = sum(sum(process.cpu_times()[:4]) for process in family)
        return cpu, sum(process.memory_info().rss for process in family) / 1e6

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
        await self.ask(self._first_reply)
        await self.settle(time.monotonic() + 60, quiet=1)
        assert not self.unfinished(), f"no reply to the first message:\n{self.stage.log.read_text()[-3000:]}"
        await self._catch_up_ended()
        self.platform.calls.clear()
        self.written.clear()
        self.deltas = 0

    async def _catch_up_ended(self):
        """A bot that has just started looks for missed messages, with calls that the load would share."""
        before = None
        while before != (before := self.platform.answers_begun):
            await asyncio.sleep(1)

    async def measure(self, patience):
        """Give up `patience` seconds after the even pace would have shown the last word."""
        word_times = [reply.word_times() for reply in self._replies]
        (cpu_before, idle_mb), began = self.usage(), time.monotonic()
        async with asyncio.TaskGroup() as asking:
            for reply in self._replies:
                await asyncio.sleep(began + reply.asked_after_secs - time.monotonic())
                asking.create_task(self.ask(reply, self.load.group))
        pace = EvenPace.on(self.platform, self.exchanges[-1].chat, self.exchanges[0].chat, self.interval)
        await self.settle(began + pace.end(word_times) + patience, quiet=pace.chat_gap + 0.5)
        cpu, busy_mb = self.usage()
        figures = self.waits() | {
            "even_pace_lag_ms": 1000 * (pace.mean_lag(word_times) + ONE_WAY_SECS),
            "unfinished_replies": self.unfinished(),
            "wrong_replies": self.wrong(),
            "refused_calls": len(self.platform.refusals),
            "cpu_us_per_delta": 1e6 * (cpu - cpu_before) / self.deltas,
            "idle_mb": idle_mb,
            "busy_mb": busy_mb,
            "measured_s": time.monotonic() - began,
        }
        if not (self.is_web or self.unfinished()):  # a page shows a reply's messages with no seam
            counts = (len(self.platform.texts(exchange.chat)) for exchange in self.exchanges[1:])
            figures["messages_per_reply"] = statistics.fmean(counts)
        return figures


async def run(home, load, platform, bot, patience):
    async with staged(home, platform, speed=1, latency=ONE_WAY_SECS) as stage:
        trial = Trial(stage, load)
        await trial.start(bot)
        await trial.warm_up()
        print("warm", flush=True)
        if await asyncio.to_thread(sys.stdin.readline):
            figures = await trial.measure(patience)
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
