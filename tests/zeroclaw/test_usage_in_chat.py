"""What is recorded of real turns, and how it is shown and limited."""

import asyncio
import json
import time

from click.testing import CliRunner

from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY
from zeroclaw.cli import main

A_DOLLAR_A_THOUSAND = {"input_per_mtok": 1000, "output_per_mtok": 0}


def give_prices(stage):
    stage.config["cost"] = {"rates": {"providers": {"models": {"custom": {"sim": A_DOLLAR_A_THOUSAND}}}}}


async def usage(stage, *words):
    arguments = ["usage", *words, "--config-dir", str(stage.home)]
    return (await asyncio.to_thread(CliRunner().invoke, main, arguments, catch_exceptions=False)).stdout


async def rows(stage, by):
    return {row[by]: row for row in json.loads(await usage(stage, "--by", by, "--json"))}


async def test_usage_is_shown_by_person_model_and_day(stage, usage_time):
    give_prices(stage)
    bobs = stage.platform.dm(BOB)
    stage.model.will(Answer("One", input_tokens=1500), Answer("Two", input_tokens=250))
    await stage.start()
    await stage.ask("a", "One")
    await stage.ask("b", "Two", bobs, user=BOB)
    await stage.ask("/model other", "now uses other")
    await stage.ask("c", "ok")
    await stage.ask("/usage", "$1.50 plus")
    await stage.ask("/usage", "$0.25.", bobs, user=BOB)

    people = await rows(stage, "person")
    spent = [people[f"discord:{stage.platform.user_id(user)}"]["usd"] for user in (ALICE, BOB)]
    assert spent == [1.5, 0.25]
    models = await rows(stage, "model")
    assert (models["custom.main/sim"]["input_tokens"], models["custom.main/other"]["usd"]) == (1750, None)
    assert (await rows(stage, "day"))[time.strftime("%Y-%m-%d", time.gmtime(usage_time))]["requests"] == 3
    _, other, sim, total = (await usage(stage, "--by", "model")).splitlines()
    assert (other.split()[-1], sim.split()[-1], total.split()[:2]) == ("unknown", "$1.75", ["total", "3"])


async def test_a_summary_and_a_stopped_reply_are_recorded_too(stage):
    stage.model.will(Answer("A long answer"), Answer("Short"), Answer("So far", ending="silent"))
    await stage.start()
    await stage.ask("a", "A long answer")
    await stage.ask("/compact", "Summarised")
    await stage.say("b")
    await stage.sees("So far")
    await stage.ask("/stop", "Stopped")
    assert (await rows(stage, "trigger"))["chat"]["requests"] == 3


async def test_a_persons_limit_holds_across_a_reload_and_a_restart_and_spares_others(stage, usage_time):
    give_prices(stage)
    stage.model.will(Answer("Dear", input_tokens=2000))
    await stage.start()
    await stage.ask("a", "Dear")
    stage.runtime["max_usd_per_user_per_day"] = 2
    await stage.reload()
    await stage.ask("b", "You have used up your budget for today. The limit lifts at midnight UTC")
    await stage.stop()
    await stage.start()
    await stage.say("c")
    await stage.ask("/usage", "$2.00. The limit is $2.00.")
    await stage.ask("d", "ok", stage.platform.dm(BOB), user=BOB)
    assert len(stage.model.requests) == 2


async def test_an_unused_folder_has_no_usage(stage):
    assert (await usage(stage, "--json"), await usage(stage)) == (
        "[]\n",
        "No model has been asked in that time.\n",
    )


async def test_only_an_owner_is_shown_the_agents_use(stage):
    stage.channel["allowed_users"].append("*")
    guests = stage.platform.dm(MALLORY)
    await stage.start()
    await stage.ask("/usage", "This agent today")
    await stage.ask("/usage", "You today", guests, user=MALLORY)
    assert "agent" not in "".join(stage.platform.texts(guests))


async def test_a_request_is_counted_before_it_ends(stage):
    stage.model.will(Answer("Half", ending="silent"))
    await stage.start()
    await stage.say("hello")
    await stage.sees("Half")
    async with asyncio.timeout(30):
        while not (models := await rows(stage, "model")):
            await asyncio.sleep(0.02)
    assert models["custom.main/sim"]["input_tokens"] > 0
