"""The whole daemon on a real homeserver."""

import asyncio
import json
import os
import random
import re
import subprocess
import sys

import pytest

from tests.sims.matrix_keys import verify
from tests.sims.model import Answer, ModelSim
from tests.sims.server import eventually
from tests.sims.stage import Stage
from tests.zeroclaw.test_cli_channel import run_channel_test

from . import synapse
from .relay import OllamaRelay
from .test_daemon_on_ollama import QUESTION, stored_reply

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]

KILLS = 20
WORD = re.compile(r"q\d+w\d+")


@pytest.fixture(scope="module")
def synapse_url(tmp_path_factory):
    with synapse.running(tmp_path_factory.mktemp("synapse")) as url:
        yield url


@pytest.fixture
async def stage(tmp_path, synapse_url):
    async with synapse.Homeserver(synapse_url) as server, ModelSim() as model:
        stage = Stage(tmp_path, server, model)
        try:
            yield stage
        finally:
            if stage.daemon:
                await stage.crash()
            if stage.process:
                await stage.kill()


async def lift_limit(stage):
    await stage.platform.lift_limit(stage.platform.bot)
    stage.channel |= {"rate_limits": {"events": {"calls": 20, "burst": 40}}, "draft_update_interval_ms": 150}


async def test_a_real_models_reply_streams_into_a_room_within_the_default_limit(stage, ollama_url):
    server = stage.platform
    async with OllamaRelay(ollama_url, tokens=2) as relay:
        stage.config["providers"] = {"models": {"ollama": {"main": relay.provider()}}}
        stage.risk["excluded_tools"] = ["*"]
        await stage.start()
        room = await server.room()
        await stage.say(QUESTION, room)
        await eventually(lambda: server.texts(room), "the first words", 300)
        relay.release()
        await asyncio.wait_for(stage.bot.idle(), 300)
    reply = await stored_reply(stage.home)
    await eventually(lambda: server.texts(room) == [reply], "the whole reply")
    assert server.edits and not stage.outbox.channel.budget.refusals
    notified = (await server.call("GET", "/_matrix/client/v3/notifications"))["notifications"]
    assert [entry["event"]["event_id"] for entry in notified] == [server.chats[room][0].id]


async def test_an_encrypted_conversation_goes_on_across_a_restart(stage):
    server = stage.platform
    await lift_limit(stage)
    long_text = "\n\n".join(["secret 漢字😀 <&>" * 200] * 8)
    (stage.workspace / "out.txt").write_text("a secret file")
    stage.risk["auto_approve"] = ["send_file"]
    stage.model.will(
        Answer("secret " * 60 + "end", words_per_sec=60),
        Answer(calls=[("send_file", {"path": "out.txt"})]),
        Answer(long_text),
    )
    await stage.start()
    room = await server.room(encrypted=True)
    await stage.ask("a secret question", "secret end", room)
    keys = await server.bot_keys()
    await stage.crash()
    server.alice.invalidate_outbound_session(room)  # so that a new key, too, is sent while the bot is down
    await server.send_encrypted_file(room, "in.txt", b"a secret attachment")
    await stage.start()
    await eventually(lambda: server.text(room).count("😀") == 1600, "the long reply", 120)

    assert "a secret attachment" in stage.model.requests[1].text
    assert await server.open_file(server.files[0]) == b"a secret file"
    assert server.edits and not server.undecrypted
    assert "secret" not in json.dumps(await server.stored_events(room))
    assert await server.bot_keys() == keys
    [device] = keys["device_keys"][server.bot].values()
    signer = keys["self_signing_keys"][server.bot]
    verify(device, server.bot, *signer["keys"])
    verify(signer, server.bot, *keys["master_keys"][server.bot]["keys"])


async def test_reactions_quotes_threads_and_edits_work_in_an_encrypted_room(stage):
    server, model = stage.platform, stage.model
    await lift_limit(stage)
    words = " ".join(f"word{n}" for n in range(30))
    write = Answer(calls=[("file_write", {"path": "a.txt", "content": "x"})])
    model.will(
        write, Answer(words, words_per_sec=40), Answer("Because."), Answer("Anew."), Answer("Threaded.")
    )
    await stage.start()
    room = await server.room(encrypted=True)
    question = await stage.say("write it", room)
    [prompt] = await eventually(lambda: [m for m in server.chats[room] if "Approve" in m.buttons], "a prompt")
    await eventually(lambda: "👍" in server.marks(room, prompt.id), "its reactions")
    await server.react(room, prompt.id, "👍")
    await stage.sees(words, room)
    await eventually(lambda: server.marks(room, question) == {"✅"}, "the last mark alone")
    await eventually(lambda: not server.marks(room, prompt.id), "the prompt's reactions to go")
    assert (stage.workspace / "a.txt").read_text() == "x"

    [reply] = [message for message in server.chats[room] if words in message.text]
    why = await stage.say("why?", room, **{"m.relates_to": {"m.in_reply_to": {"event_id": reply.id}}})
    await stage.sees("Because.", room)
    await stage.rests()
    assert words in str(model.requests[-1].body["messages"][-1])

    edit = {"m.new_content": {"msgtype": "m.text", "body": "how?"}}
    edit["m.relates_to"] = {"rel_type": "m.replace", "event_id": why}
    await stage.ask("* how?", "Anew.", room, **edit)
    await stage.ask(
        "more", "Threaded.", room, **{"m.relates_to": {"rel_type": "m.thread", "event_id": reply.id}}
    )
    assert words in model.requests[-1].text and "how?" not in model.requests[-1].text

    channel = stage.outbox.channel
    assert (await channel.private_place(server.alice.user_id)).chat == room
    stranger = server.user_id("bob")
    await server.register(stranger)
    made = await channel.private_place(stranger)
    assert made.chat != room and await channel.private_place(stranger) == made
    assert not any(finding.fix for finding in await channel.diagnose())


async def test_twenty_kills_lose_and_double_nothing(stage):
    server, chance = stage.platform, random.Random(1)
    await lift_limit(stage)
    answers, expected, to_cut_off = [], {}, set()

    def respond(seen):
        number = int(re.findall(r"ask (\d+)", str(seen.body["messages"][-1]["content"]))[-1])
        if number in to_cut_off:
            to_cut_off.remove(number)
            return Answer(" ".join(answers[number][:-1]), words_per_sec=50, gate=asyncio.Event())
        return Answer(" ".join(answers[number]), words_per_sec=50)

    async def ask(room):
        answers.append([f"q{len(answers)}w{n}" for n in range(chance.randint(5, 40))])
        expected[room] += answers[-1]
        await server.say(room, f"ask {len(answers) - 1}")

    async def launch():
        command = [sys.executable, "-m", "zeroclaw", "daemon", "--config-dir", stage.home]
        with stage.log.open("ab") as log:
            stage.process = await asyncio.create_subprocess_exec(
                *command, env={"PATH": os.environ["PATH"]}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def shown():
        return {room: WORD.findall(server.text(room)) for room in expected}

    async def all_answered():
        await eventually(lambda: all(set(expected[r]) <= set(w) for r, w in shown().items()), "answers", 120)

    stage.model.respond = respond
    stage.save()
    await launch()
    expected |= {await server.room(encrypted): [] for encrypted in (False, True)}
    cut_off = 0
    for kill in range(KILLS):
        await all_answered()
        is_mid_reply = kill % 3 > 0  # otherwise before the first words, or just as they are sent
        if is_mid_reply:
            to_cut_off.add(len(answers) + len(expected) - 1)
        for room in expected:
            await ask(room)
        if is_mid_reply:
            await eventually(lambda: answers[-1][0] in shown()[room], "a draft", 120)  # noqa: B023
        await asyncio.sleep(chance.uniform(0, 0.2))
        await stage.kill()
        cut_off += shown() != expected
        await ask(chance.choice(list(expected)))
        await launch()
    await all_answered()
    await asyncio.sleep(2)
    assert shown() == expected and cut_off >= KILLS // 2
    assert sum(len(server.chats[room]) for room in expected) == len(answers)
    assert not server.undecrypted and "Traceback" not in stage.log.read_text()


async def test_the_channel_test_passes_beside_a_running_daemon(stage):
    await lift_limit(stage)
    await stage.start()
    result = await run_channel_test(stage, await stage.platform.room())
    assert result.exit_code == 0 and "skipped" not in result.output, result.output
