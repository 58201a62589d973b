"""A feature that the config does not use is not imported, until a reload turns it on."""

import asyncio
import re
import signal
import sys
from subprocess import run
from types import SimpleNamespace

import aiohttp

from tests.sims.mcp import Browser, give
from tests.sims.model import Answer
from tests.sims.platform import ALICE
from tests.sims.server import eventually
from tests.zeroclaw.shell import invoke
from tests.zeroclaw.test_sign_ins import connect, desk, new_link, start  # noqa: F401 (a fixture)
from zeroclaw.features.sign_ins.feature import SignInsFeature

OPTIONAL = ("console", "knowledge", "sign_ins", "web")
JOINTS = {
    "console.feature",
    "knowledge.feature",
    "web.feature",
    "sign_ins.feature",
    "sign_ins.addresses",
    "sign_ins.keeper",
    "sign_ins.upkeep",
}
"""What joins these features to the core, and looks after the rows that they have left."""

_PROGRAM = """
import atexit, sys
from zeroclaw.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""
LISTING_ITS_MODULES = (sys.executable, "-c", _PROGRAM)


def imported_of(features, output):
    return set(re.findall(rf"zeroclaw\.features\.((?:{'|'.join(features)})\.\w+)", output))


async def test_a_daemon_imports_no_more_than_their_joints(stage):
    stage.model.will(Answer("Hello."))
    await stage.spawn((*LISTING_ITS_MODULES, "daemon"))
    await stage.say("hi")
    await stage.sees("Hello.")
    url = await stage.gateway_url()
    for path in ("sign-in/abc", "chat/", "console/"):
        async with aiohttp.request("GET", f"{url}/{path}") as response:
            assert response.status == 404
    await stage.kill(signal.SIGTERM)
    assert imported_of(OPTIONAL, stage.log.read_text()) == JOINTS


async def test_a_turn_in_the_terminal_imports_no_alerts_either(stage):
    stage.save()
    command = [*LISTING_ITS_MODULES, "agent", "-m", "hi", "--config-dir", stage.home]
    done = await asyncio.to_thread(run, command, input="", capture_output=True, text=True, check=True)
    assert imported_of((*OPTIONAL, "alerts"), done.stdout) == {*JOINTS, "alerts.feature"}


async def test_a_reload_turns_sign_ins_on(stage, desk):  # noqa: F811
    await start(stage, desk, oauth="off")
    give(stage, desk.table("desk"))
    await stage.reload()
    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.sees("The tickets of alice.")


async def test_a_reload_right_after_a_look_for_work_is_not_missed():
    reloaded = asyncio.Event()
    keeper = SimpleNamespace(is_in_use=False)

    def reload():
        keeper.is_in_use = True
        reloaded.set()
        reloaded.clear()

    async def read(_):
        asyncio.get_running_loop().call_soon(reload)
        return False

    feature = SimpleNamespace(_database=SimpleNamespace(read=read), keeper=keeper)
    async with asyncio.timeout(5):
        await SignInsFeature._until_needed(feature, SimpleNamespace(next_reload=reloaded.wait))


async def test_tokens_are_revoked_after_their_server_has_left_the_config(stage, desk, monkeypatch):  # noqa: F811
    monkeypatch.setattr("zeroclaw.features.sign_ins.records.REVOKE_AGAIN_SECS", 0)
    monkeypatch.setattr("zeroclaw.features.sign_ins.feature.IDLE_POLL_SECS", 0.05)
    await start(stage, desk)
    await connect(stage, "alice")
    desk.is_revoking = False
    await stage.ask("/disconnect desk", "has not confirmed")
    await stage.stop()
    desk.refused_revocations = 0
    stage.agent["mcp_bundles"] = []
    await stage.start()
    await eventually(lambda: desk.refused_revocations > 2, "several tries")
    desk.is_revoking = True
    await eventually(lambda: desk.consents[-1].is_revoked, "the revocation")


async def test_a_running_daemon_revokes_what_an_erasure_could_not(stage, desk, monkeypatch):  # noqa: F811
    monkeypatch.setattr("zeroclaw.features.sign_ins.records.REVOKE_AGAIN_SECS", 0)
    monkeypatch.setattr("zeroclaw.features.sign_ins.feature.IDLE_POLL_SECS", 0.05)
    monkeypatch.setattr("zeroclaw.features.sign_ins.feature.UNUSED_POLL_SECS", 0.05)
    await start(stage, desk)
    await connect(stage, "alice")
    await stage.stop()
    stage.agent["mcp_bundles"] = []
    await stage.start()
    desk.is_revoking = False
    assert (await invoke(stage.home, "history", "forget", f"discord:{ALICE}", "--yes")).exit_code == 0
    assert not desk.consents[-1].is_revoked
    desk.is_revoking = True
    await eventually(lambda: desk.consents[-1].is_revoked, "the revocation")
