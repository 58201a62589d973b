import asyncio
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.sims.model import API_KEY, Answer, ModelSim
from tests.sims.server import Server
from tests.sims.stage import staged
from tests.zeroclaw.shell import invoke, look_for_servers_at, models, write_config
from zeroclaw.cli.settings import load_settings
from zeroclaw.store import Database


def failures(result):
    found = [line.removeprefix("FAIL  ") for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert result.exit_code == bool(found), result.output
    return dict(line.split(": ", 1) for line in found)


@pytest.fixture
async def model(tmp_path):
    async with ModelSim() as sim:
        write_config(tmp_path, providers=models(sim))
        yield sim


async def test_it_passes_beside_a_daemon_that_goes_on_answering(everywhere):
    await everywhere.start()
    result = await invoke(everywhere.home, "doctor")
    assert not failures(result) and f"ok    {everywhere.platform.platform}.main token" in result.stdout
    assert [seen.body["stream"] for seen in everywhere.model.requests] == [True]
    assert not everywhere.platform.calls
    await everywhere.ask("hello", "ok")


async def test_a_rejected_token_is_named_and_not_shown(everywhere):
    token = everywhere.channel["bot_token"] = everywhere.channel["bot_token"] + "0"
    everywhere.save()
    result = await invoke(everywhere.home, "doctor")
    assert "token" in failures(result)[f"{everywhere.platform.platform}.main"] and token not in result.output


async def test_privacy_mode_is_a_warning_since_direct_messages_work(tmp_path):
    async with staged(tmp_path, "telegram", "ollama") as stage:
        stage.platform.privacy_mode = True
        stage.save()
        result = await invoke(tmp_path, "doctor")
    assert not failures(result)
    assert "warn  telegram.main privacy mode" in result.stdout and "/setprivacy" in result.stdout


async def test_every_fault_is_reported_in_one_run(tmp_path):
    async with staged(tmp_path, "discord", "ollama") as stage:
        stage.platform.application["flags"] = 0
        stage.model.will(Answer(status=401, error=f"wrong key {API_KEY}\x1b[2J"))
        (tmp_path / "hook.py").write_text("raise RuntimeError('oops')")
        (tmp_path / "zeroclaw-py.db").write_text("not a database " * 100)
        stage.agent |= {"hooks": ["hook.py"], "mcp_bundles": ["all"]}
        stage.config["mcp"] = {"servers": [{"name": "gone", "command": str(tmp_path / "missing")}]}
        stage.config["mcp_bundles"] = {"all": {"servers": ["gone"]}}
        stage.save()
        result = await invoke(tmp_path, "doctor")
    expected = {
        "database": "not a database",
        "model ollama.main": "wrong key [secret]",
        "discord.main message content intent": "Portal",
        "agent default hooks": "oops",
        "agent default MCP server gone": "`command`",
    }
    assert list(failures(result)) == list(expected)
    assert all(expected[subject] in fix for subject, fix in failures(result).items()), result.stdout
    assert "\x1b" not in result.output


@pytest.mark.parametrize(
    ("answer", "said"),
    [(Answer("a", gate=asyncio.Event()), "No answer within"), (Answer("a", ending="cut"), "Check `uri`")],
)
async def test_a_stream_must_end_properly_and_in_time(tmp_path, model, answer, said):
    model.will(answer)
    result = await invoke(tmp_path, "doctor", "--timeout", "0.3" if answer.gate else "30")
    assert said in failures(result)["model ollama.main"]


async def test_the_database_is_examined_and_left_as_it_is(tmp_path, model):
    path = tmp_path / "zeroclaw-py.db"
    assert not failures(await invoke(tmp_path, "doctor")) and not path.exists()
    path.touch()
    assert not failures(await invoke(tmp_path, "doctor"))
    with closing(sqlite3.connect(path)) as connection:
        assert not connection.execute("SELECT * FROM sqlite_master").fetchall()

    with closing(Database.of(load_settings(tmp_path))) as database:
        database.open()
    with closing(sqlite3.connect(path)) as connection:
        [(page,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'inbox'")
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "backup" in failures(await invoke(tmp_path, "doctor"))["database"]


async def test_a_bad_config_is_the_only_finding(tmp_path):
    write_config(tmp_path, gateway={"prot": 1})
    result = await invoke(tmp_path, "doctor")
    assert list(failures(result)) == ["config"] and "port" in result.stdout


async def test_with_no_model_configured_it_tries_what_would_stand_in(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    async with ModelSim() as ollama, Server() as nothing:
        look_for_servers_at(monkeypatch, ollama)
        assert not failures(await invoke(tmp_path, "doctor")) and len(ollama.requests) == 1
        look_for_servers_at(monkeypatch, nothing)
        assert "quickstart" in failures(await invoke(tmp_path, "doctor"))["model"]


async def test_a_bot_is_said_to_admit_nobody_only_until_somebody_is_bound(stage):
    stage.channel["allowed_users"] = []
    stage.save()
    assert "discord.main admits nobody" in (await invoke(stage.home, "doctor")).stdout
    await stage.start()
    await stage.store.admissions.admit(stage.bot.name, "42")
    result = await invoke(stage.home, "doctor")
    assert not failures(result) and "admits nobody" not in result.stdout
    assert not load_settings(stage.home).warnings  # which the daemon would log
