"""The client scenarios of the official MCP conformance suite, each played by a person in a chat."""

import asyncio
import json
import os
import re
import sys

import pytest

from tests.real.conftest import INSTALLED
from tests.sims.mcp import Browser, give, links_in
from tests.sims.model import Answer
from tests.sims.stage import staged

pytestmark = pytest.mark.real

SUITE = INSTALLED / "conformance/bin"
MAX_SIGN_INS = 3
AUTH = """
metadata-default metadata-var1 metadata-var2 metadata-var3 scope-from-www-authenticate
scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit
token-endpoint-auth-basic token-endpoint-auth-post token-endpoint-auth-none pre-registration
2025-03-26-oauth-endpoint-fallback resource-mismatch
offline-access-scope offline-access-not-supported
"""
SCENARIOS = ["initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry"]
SCENARIOS += [f"auth/{name}" for name in AUTH.split()]
LEFT_OUT = {
    "auth/2025-03-26-oauth-metadata-backcompat": "Its metadata names another issuer, which RFC 8414 forbids.",
    "auth/basic-cimd": "It wants a client's metadata at a public address. We register, or take `client_id`.",
    "auth/client-credentials-jwt": "An extension, in which no person signs in.",
    "auth/client-credentials-basic": "An extension, in which no person signs in.",
    "auth/cross-app-access-complete-flow": "An extension, which needs a token from a company's own sign-in.",
}
# The suite starts this as its client. It hands the scenario to the test, and waits for that to hang up.
RELAY = """
import json, os, socket, sys
test = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
scenario = [sys.argv[2], json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))]
test.sendall(json.dumps(scenario).encode() + b"\\n")
test.recv(1)
"""


async def conformance(*arguments, cwd=None):
    assert SUITE.exists(), "the suite is not installed; run tests/real/setup-conformance.sh"
    process = await asyncio.create_subprocess_exec(
        *(SUITE / "node", SUITE / "conformance", *arguments),
        cwd=cwd,
        env={key: os.environ[key] for key in ("PATH", "HOME")},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


def calling_everything(seen):
    if seen.body["messages"][-1]["role"] == "tool":
        return Answer("Done")
    tools = [one["function"] for one in seen.body["tools"] if one["function"]["name"].startswith("s__")]
    calls = [(one["name"], dict.fromkeys(one["parameters"].get("required", ()), 1)) for one in tools]
    return Answer(calls=calls) if calls else Answer("Done")


async def play(home, url, context):
    """Ask, and then follow each link and skip each question that comes, until nothing more does."""
    async with staged(home, "discord") as stage:
        client = {key: context[key] for key in ("client_id", "client_secret") if key in context}
        give(stage, {"name": "s", "transport": "http", "url": url, **client})
        stage.model.respond = calling_everything
        await stage.start()
        await stage.say("Use every tool.")
        for turns in range(1, MAX_SIGN_INS + 2):
            async with asyncio.timeout(60):
                while len(stage.ended.outcomes) < turns:
                    if "Skip" in stage.platform.buttons(stage.chat):
                        await stage.platform.press(stage.chat, "Skip")
                    await asyncio.sleep(0.02)
            await stage.rests()
            links = links_in(stage, stage.chat)
            if len(links) < turns or turns > MAX_SIGN_INS:
                break
            await stage.say(await Browser("alice").consent(links[-1]))


async def test_every_scenario_is_played_or_known_not_to_apply():
    _, listing = await conformance("list", "--client")
    names = [line.split()[1] for line in listing.splitlines() if line.startswith("  - ")]
    assert sorted(names) == sorted([*SCENARIOS, *LEFT_OUT])


async def judge(scenario, folder):
    """The suite's exit status and its report."""
    folder.mkdir()
    (folder / "relay.py").write_text(RELAY)
    relays = asyncio.Queue()
    async with await asyncio.start_server(lambda *ends: relays.put_nowait(ends), "127.0.0.1", 0) as server:
        command = f"{sys.executable} -S relay.py {server.sockets[0].getsockname()[1]}"
        options = ["--scenario", scenario, "--timeout", "100000", "--command", command]
        judging = asyncio.create_task(conformance("client", *options, cwd=folder))
        reader, writer = await asyncio.wait_for(relays.get(), 60)
        try:
            await play(folder / "home", *json.loads(await reader.readline()))
        finally:
            writer.close()
            status, report = await judging
    return status, report


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_scenario(scenario, tmp_path):
    for attempt in range(3):
        status, report = await judge(scenario, tmp_path / str(attempt))
        # `sse-retry` allows only 200 ms on top of the server's pause, which a busy machine can take.
        if not re.search("reconnected (slightly|very) late", report):
            break
    assert status == 0, report
