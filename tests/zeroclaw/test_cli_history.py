import asyncio
import json

from click.testing import CliRunner

from tests.sims.model import API_KEY, Answer
from tests.sims.platform import BOB
from zeroclaw.cli import main


async def history(home, *words):
    return await asyncio.to_thread(CliRunner().invoke, main, ["history", *words, "--config-dir", str(home)])


async def test_conversations_are_listed_exported_and_deleted_beside_a_running_daemon(stage):
    bobs = stage.platform.dm(BOB)
    stage.model.will(Answer("Noted."), Answer("Hello, Bob."), Answer("No idea."))
    await stage.start()
    await stage.ask("my code is 暗号\x1b[2J", "Noted.")
    await stage.ask("hi", "Hello, Bob.", bobs, user=BOB)

    rows = [line.split()[:4] for line in (await history(stage.home, "list")).stdout.splitlines()[1:]]
    assert rows == [["1", "discord.main", stage.chat, "2"], ["2", "discord.main", bobs, "2"]]

    exported = json.loads((await history(stage.home, "export", "1")).stdout)
    question, answer = (message["content"][0]["text"] for message in exported["messages"])
    assert (exported["chat"], answer) == (stage.chat, "Noted.")
    assert "my code is 暗号\x1b[2J" in question

    assert (await history(stage.home, "delete", "1")).exit_code == 0
    left = (await history(stage.home, "export")).stdout.splitlines()
    assert [json.loads(line)["chat"] for line in left] == [bobs]
    await stage.ask("what is my code?", "No idea.")
    assert "my code is" not in stage.model.requests[-1].text


async def test_nothing_is_deleted_unless_all_can_be(stage):
    more = asyncio.Event()
    stage.model.will(Answer("One."), Answer("Two.", gate=more))
    await stage.start()
    await stage.ask("hi", "One.")
    await stage.say("hi", stage.platform.dm(BOB), user=BOB)
    await stage.sees("Two.", stage.platform.dm(BOB))

    unknown = await history(stage.home, "delete", "1", "9" * 30)
    live = await history(stage.home, "delete", "1", "2")

    assert (unknown.exit_code, live.exit_code) == (1, 1)
    assert "There is no conversation 999" in unknown.stderr
    assert "Conversation 2 is in the middle of a turn" in live.stderr
    assert len((await history(stage.home, "export")).stdout.splitlines()) == 2


async def test_looking_at_an_unused_folder_creates_nothing(tmp_path):
    listed, exported = await history(tmp_path, "list"), await history(tmp_path, "export")

    assert (listed.exit_code, len(listed.stdout.splitlines())) == (0, 1)
    assert (exported.exit_code, exported.stdout) == (0, "")
    assert not list(tmp_path.iterdir())


async def test_a_damaged_database_is_named(tmp_path):
    (tmp_path / "zeroclaw-py.db").write_text("not a database, but long enough to be read as one" * 9)

    result = await history(tmp_path, "list")

    assert result.exit_code == 1
    assert "Cannot open the database" in result.stderr


async def test_an_export_masks_a_secret_that_json_spells_with_escapes(stage):
    secret = 'a-"token"-with-a-\\-in-it-for-the-console'
    await stage.start()
    await stage.ask(f"it is {secret}", "ok")
    stage.config["gateway"]["console_token"] = secret
    stage.save()
    assert "it is [secret]" in (await history(stage.home, "export")).stdout


async def test_an_export_masks_the_configs_secrets(stage):
    await stage.start()
    await stage.ask(f"my key is {API_KEY}", "ok")
    exported = (await history(stage.home, "export")).stdout
    assert "my key is [secret]" in exported and API_KEY not in exported
