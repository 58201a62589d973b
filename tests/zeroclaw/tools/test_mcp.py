import asyncio
import logging
import os
import signal
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import replace

import psutil
import pytest
import uvicorn
import uvloop
from aiohttp import web

from tests.sims.mcp import McpSim, said, tool
from tests.sims.server import drop_connection, eventually
from tests.zeroclaw.tools import mcp_server
from tests.zeroclaw.tools.bench import SECRET, STRANGER
from zeroclaw.tools.contract import valid_name
from zeroclaw.tools.mcp import link

ABOUT = valid_name("s__about.me")


@asynccontextmanager
async def connected(make, server, **risk):
    config = {"mcp": {"servers": [{"name": "s", **server}]}, "mcp_bundles": {"all": {"servers": ["s"]}}}
    bench = make(config=config, agent={"mcp_bundles": ["all"]}, **risk)
    await bench.box.mcp.start()
    try:
        yield bench
    finally:
        await bench.box.mcp.aclose()


@pytest.fixture
def port():
    """Bound for the whole test, so that nothing else can answer there while the server is down."""
    with socket.socket() as held:
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@asynccontextmanager
async def serving(transport, port):
    """Gives the Authorization headers that arrive."""
    built, seen = mcp_server.build(), set()
    inner = built.sse_app(sse_path="/mcp") if transport == "sse" else built.streamable_http_app()

    async def app(scope, receive, send):
        seen.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await inner(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    server.config.load()
    server.lifespan = server.config.lifespan_class(server.config)
    await server.startup([socket.create_server(("127.0.0.1", port), reuse_port=True)])
    try:
        yield seen
    finally:
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await server.shutdown()


def test_a_stdio_server_that_dies_in_a_call(make, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WITHHELD", "x")
    caplog.set_level(logging.INFO, "zeroclaw")
    server = {"command": sys.executable, "args": [mcp_server.__file__], "env": {"GIVEN": SECRET}}
    log = tmp_path / "calls"

    async def scenario():
        async with connected(make, server) as bench:
            await eventually(lambda: bench.box.mcp.status() == {"s": None})
            offered = bench.names()
            first, *environment = (await bench.run(ABOUT)).split()
            assert environment == ["[secret]", "None"]

            call = asyncio.create_task(bench.failure("s__hang", log=str(log)))
            await eventually(lambda: log.exists() and log.read_text())
            os.kill(int(first), signal.SIGKILL)
            assert "not repeated" in await call
            assert bench.box.mcp.status()["s"]
            assert bench.names() == offered
            second = int((await bench.run(ABOUT)).split()[0])
        assert not psutil.pid_exists(second)

    monkeypatch.setattr(link, "START_WAIT", 60)
    uvloop.run(scenario())
    assert log.read_text() == "called\n"
    assert "starting with [secret]" in caplog.text


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_a_remote_server_that_starts_late_and_restarts(make, port, transport, monkeypatch):
    monkeypatch.setattr(link, "MIN_PAUSE_SECS", 0.02)
    server = {
        "transport": transport,
        "url": f"http://127.0.0.1:{port}/mcp",
        "headers": {"Authorization": "k"},
    }
    async with connected(make, server) as bench:
        assert bench.box.mcp.status()["s"]
        async with serving(transport, port) as seen:
            await eventually(lambda: "s__add" in bench.names())
            assert await bench.run("s__add", a=1, b=2) == "3"
            assert seen == {b"k"}
        async with serving(transport, port):
            assert await bench.run("s__add", a=2, b=2) == "4"
        assert "Nothing was run" in await bench.failure("s__add", a=1, b=2)


async def test_a_server_that_closes_kept_connections_loses_no_call_and_no_session(make):
    server = McpSim(tool("slow"), tool("quick"))
    used = set()
    gate = asyncio.Event()

    @web.middleware
    async def close_kept(request, handler):
        if server.calls and request.transport in used:
            return drop_connection(request)
        used.add(request.transport)
        return await handler(request)

    async def slow(_):
        await gate.wait()
        return said("late")

    server.app.middlewares.append(close_kept)
    server.handlers = {"slow": slow, "quick": said("soon")}
    async with server, connected(make, server.table("s")) as bench:
        running = asyncio.create_task(bench.run("s__slow"))
        await eventually(lambda: server.calls)
        sessions = set(server.sessions)
        [quick] = await asyncio.gather(bench.run("s__quick"), return_exceptions=True)
        gate.set()
        assert (await running, quick) == ("late", "soon")
        assert set(server.sessions) == sessions


async def test_results_limits_and_the_check(make, port, tmp_path):
    server = {"transport": "http", "url": f"http://127.0.0.1:{port}/mcp"}
    async with serving("http", port):
        async with connected(make, server, auto_approve=["s__about.me"]) as bench:
            assert "no such ticket" in await bench.failure("s__fail")
            assert "image-1.png" in await bench.run("s__picture")
            assert "'b' is a required" in bench.refusal("s__add", a=1)
            assert bench.check("s__add", a=1, b=1).ask
            assert not bench.check(ABOUT).ask
        async with connected(make, server, level="readonly") as bench:
            assert [name for name in bench.names() if name.startswith("s__")] == ["s__add"]
        async with connected(make, server, allowed_tools=["file_read"]) as bench:
            assert {"file_read", "s__add", ABOUT} <= set(bench.names())
            assert bench.names(STRANGER) == ["file_read"]
        async with connected(make, server, allowed_tools=["s__about.me"]) as bench:
            assert bench.names() == [ABOUT]
        async with connected(make, server | {"tool_timeout_secs": 0.1}) as bench:
            assert "stopped after 0.1 s" in await bench.failure("s__hang", log=str(tmp_path / "calls"))
            assert bench.box.mcp.status() == {"s": None}


async def test_a_server_that_is_missing_or_mute_does_not_hold_up_the_start(make, tmp_path, monkeypatch):
    async with connected(make, {"command": str(tmp_path / "absent")}) as bench:
        assert "No such file" in bench.box.mcp.status()["s"]
    monkeypatch.setattr(link, "START_WAIT", 0.05)
    async with connected(make, {"command": "wc"}) as bench:
        assert bench.box.mcp.status() == {"s": "still connecting"}
        assert "file_read" in bench.names()


async def test_a_servers_progress_is_reported(make):
    server = {"command": sys.executable, "args": [mcp_server.__file__]}
    async with connected(make, server) as bench:
        reports = []
        bench.context = replace(bench.context, report_progress=reports.append)
        assert await bench.run("s__steps") == "done"
        await eventually(lambda: len(reports) == 2)
    assert reports == ["1 of 2", "nearly there"]


async def test_a_hung_server_is_replaced_after_one_timeout_and_a_slow_tool_is_not(
    make, tmp_path, monkeypatch
):
    monkeypatch.setattr(link, "START_WAIT", 60)
    server = {"command": sys.executable, "args": [mcp_server.__file__], "tool_timeout_secs": 1}
    async with connected(make, server, auto_approve=["*"]) as bench:
        pid = int((await bench.run(ABOUT)).split()[0])
        assert "stopped after" in await bench.failure("s__hang", log=str(tmp_path / "log"))
        assert int((await bench.run(ABOUT)).split()[0]) == pid
        monkeypatch.setattr(link, "HUNG_AFTER", 0.1)
        os.kill(pid, signal.SIGSTOP)
        assert "stopped after" in await bench.failure(ABOUT)
        await eventually(lambda: not psutil.pid_exists(pid), "the hung server's end", 20)
        await eventually(lambda: bench.box.mcp.status() == {"s": None}, "another server", 60)
        assert int((await bench.run(ABOUT)).split()[0]) != pid
