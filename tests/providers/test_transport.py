"""Every ending of a request, through the real SDKs and sockets."""

import asyncio
import socket
from dataclasses import replace
from itertools import pairwise
from unittest.mock import Mock

import pytest
from aiohttp import StreamReader, web

from tests.sims.clock import run
from tests.sims.model import Answer
from tests.sims.model_client import QUESTION, ask, connect, reply
from tests.sims.model_wire import sse
from tests.sims.server import Server, drop_connection, eventually
from zeroclaw_providers import MessageStream, ProviderError, Usage, remote, transport

both_paths = pytest.mark.parametrize("streaming", [True, False])


async def ask_handler(model, handler, protocol="chat", **settings):
    server = Server()
    server.app.router.add_post("/{path:.*}", handler)
    async with server:
        return await ask(model, protocol, uri=server.url, **settings)


@both_paths
async def test_a_reply_arrives_whole_on_one_connection(model, protocol, streaming):
    answer = Answer("One two.", "Hm.", [("get_weather", {"city": "Rome"})])
    model.will(answer, Answer(status=500), answer)
    async with connect(model, protocol, streaming=streaming) as provider:
        message, *_ = [await reply(provider) for _ in range(3)]
    assert [block.type for block in message.content] == ["thinking", "text", "toolcall"]
    assert (message.text, message.calls[0].parse()) == ("One two.", {"city": "Rome"})
    assert (message.stop_reason, message.usage) == ("toolUse", Usage(10, 4))
    assert len({seen.port for seen in model.requests}) == 1
    assert model.requests[0].body.get("stream", "stream" in model.requests[0].path) is streaming
    assert provider.supports_streaming_tool_events == (streaming and protocol != "ollama")


@both_paths
async def test_endings(model, protocol, streaming):
    endings = {"length": "length", "cut": "retry", "refusal": "stop" if protocol == "ollama" else "refused"}
    for ending, outcome in endings.items():
        model.will(Answer("Half", ending=ending))
        message = await ask(model, protocol, streaming=streaming)
        assert (message.failure.kind if message.failure else message.stop_reason) == outcome


async def test_the_marker_ends_a_stream_that_is_held_open(model, protocol):
    model.will(Answer("All.", ending="held"))
    assert (await ask(model, protocol)).stop_reason == "stop"


async def test_a_finished_reply_does_not_wait_long_for_its_marker(model, monkeypatch):
    monkeypatch.setattr(remote, "LINGER_SECS", 0.02)
    last = sse({"choices": [{"delta": {"content": "All."}, "finish_reason": "stop"}]}).encode()
    model.will(Answer(raw=[last, *[b": still here\n\n"] * 50_000], words_per_sec=200))
    assert (await ask(model)).stop_reason == "stop"


async def test_an_error_in_the_stream_keeps_the_text(model, protocol):
    model.will(Answer("Half", error="Overloaded"))
    message = await ask(model, protocol)
    assert (message.text, message.failure.kind, message.failure.message) == ("Half", "retry", "Overloaded")


async def test_a_failure_is_not_retried(model, protocol):
    model.will(Answer(status=429, error="Slow down", retry_after=300))
    failure = (await ask(model, protocol)).failure
    assert (failure.kind, failure.retry_after, failure.status, len(model.requests)) == ("wait", 300, 429, 1)


@pytest.mark.parametrize(
    "settings", [{"idle_timeout_secs": 0.05}, {"streaming": False, "timeout_secs": 0.05}]
)
async def test_silence_times_out(model, protocol, settings):
    model.will(Answer("Half", ending="silent"))
    failure = (await ask(model, protocol, **settings)).failure
    assert (failure.kind, failure.message[-6:]) == ("retry", "0.05 s")


def test_every_byte_restarts_the_limit_on_silence():
    async def scenario():
        loop = asyncio.get_running_loop()
        content = StreamReader(Mock(_reading_paused=False), 1 << 16, loop=loop)
        body = transport.ResponseBody(Mock(content=content))
        body.limit_silence(90)
        start = loop.time()
        for minute in range(1, 61):
            loop.call_later(60 * minute, content.feed_data, b":")
        assert [await body.read() for _ in range(60)] == [b":"] * 60
        with pytest.raises(ProviderError, match="nothing for 90 s"):
            await body.read()
        return loop.time() - start

    assert run(scenario()) == pytest.approx(3600 + 90)


async def test_a_stream_outlives_the_limit_on_whole_requests(model):
    model.will(Answer("One two three.", words_per_sec=100))
    assert (await ask(model, timeout_secs=0.001)).stop_reason == "stop"


async def test_headers_that_never_come_time_out(model):
    async def handler(request):
        await asyncio.Event().wait()

    message = await ask_handler(model, handler, idle_timeout_secs=0.05)
    assert message.failure.message == "the model sent nothing for 0.05 s"


async def test_aborting_closes_the_request_and_keeps_the_text(model, protocol):
    model.will(Answer("Half", gate=asyncio.Event()))
    async with connect(model, protocol) as provider:
        async with MessageStream(provider, QUESTION) as stream:
            await eventually(lambda: stream.message.text)
        message = await stream.result()
        assert (message.stop_reason, message.text) == ("aborted", "Half")
        await eventually(lambda: model.requests[0].dropped)


async def test_requests_do_not_queue_for_a_connection(model):
    gate = asyncio.Event()
    model.respond = lambda _: Answer("ok", gate=gate)
    async with connect(model) as provider:
        streams = [MessageStream(provider, QUESTION) for _ in range(105)]
        await eventually(lambda: len(model.requests) == 105)
        gate.set()
        assert {(await stream.result()).stop_reason for stream in streams} == {"stop"}


async def test_a_server_that_is_down(model, protocol):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        failure = (await ask(model, protocol, uri=f"http://me:secret@{host}/?key=secret")).failure
    assert (failure.kind, failure.message) == ("retry", f"could not reach {host}: connection refused")


@pytest.mark.parametrize("started", [False, True])
async def test_a_connection_that_breaks(model, started):
    async def handler(request):
        if started:
            await web.StreamResponse().prepare(request)
        return drop_connection(request)

    assert (await ask_handler(model, handler)).failure.kind == "retry"


class OneAnswerEach(Server):
    """Like llama.cpp after a stream, it offers to keep a connection, and closes it when it is used."""

    def __init__(self, together=1):
        super().__init__()
        self.app.router.add_post("/{path:.*}", self._answer)
        self.is_failing = False
        self.drops_when = None
        self.bodies = []
        self._together = together
        self._used = set()

    async def _answer(self, request):
        self.bodies.append(await request.read())
        if self.is_failing or request.transport in self._used:
            if self.drops_when:
                await self.drops_when.wait()
            return drop_connection(request)
        self._used.add(request.transport)
        await eventually(lambda: len(self._used) >= self._together)
        return web.json_response({"choices": [{"message": {"content": "All."}}]})


@both_paths
@pytest.mark.parametrize("kept", [1, transport.MAX_RESENDS])
async def test_a_request_is_sent_again_if_the_server_had_closed_a_kept_connection(model, streaming, kept):
    async with OneAnswerEach(kept) as server, connect(model, uri=server.url, streaming=streaming) as provider:
        await asyncio.gather(*(reply(provider) for _ in range(kept)))
        assert (await reply(provider)).text == "All."
    assert server.bodies == server.bodies[:1] * (2 * kept + 1)


@pytest.mark.parametrize(("kept", "sent"), [(0, 1), (1, 2), (20, 1 + transport.MAX_RESENDS)])
async def test_a_server_that_drops_every_request_is_not_asked_again_and_again(model, kept, sent):
    async with OneAnswerEach(kept) as server, connect(model, uri=server.url) as provider:
        await asyncio.gather(*(reply(provider) for _ in range(kept)))
        server.is_failing = True
        assert (await reply(provider)).failure.kind == "retry"
    assert len(server.bodies) == kept + sent


async def test_a_request_that_was_worked_on_is_not_sent_again(model, monkeypatch):
    monkeypatch.setattr(transport, "RESEND_WITHIN_SECS", 0.05)
    async with OneAnswerEach() as server, connect(model, uri=server.url) as provider:
        await reply(provider)
        server.drops_when = asyncio.Event()
        stream = MessageStream(provider, QUESTION)
        await eventually(lambda: len(server.bodies) == 2)
        await asyncio.sleep(0.1)
        server.drops_when.set()
        message = await stream.result()
    assert len(server.bodies) == 2
    assert message.failure.kind == "retry"


async def test_closing_a_provider_does_not_send_its_request_again(model):
    async with OneAnswerEach() as server, connect(model, uri=server.url) as provider:
        await reply(provider)
        server.drops_when = asyncio.Event()
        stream = MessageStream(provider, QUESTION)
        await eventually(lambda: len(server.bodies) == 2)
        await provider.aclose()
        message = await stream.result()
    assert len(server.bodies) == 2
    assert message.failure.kind == "retry"


def endless(piece, status=200):
    async def handler(request):
        response = web.StreamResponse(status=status)
        await response.prepare(request)
        with pytest.raises(ConnectionError):
            while True:
                await response.write(piece)
                await asyncio.sleep(0)
        return response

    return handler


@pytest.mark.parametrize(
    ("piece", "limit"),
    [
        (b"x" * 100_000, "16 MiB"),
        (b"data: " + b"x" * 100_000 + b"\n", "16 MiB"),
        (b"{" * 100_000, "16 MiB"),
        (sse({"choices": [{"delta": {"content": "x" * 100_000}}]}).encode(), "4,000,000 characters"),
    ],
    ids=["line", "event", "whole", "reply"],
)
async def test_what_never_ends_is_refused(model, piece, limit):
    failure = (await ask_handler(model, endless(piece))).failure
    assert failure.kind == "fatal"
    assert limit in failure.message


async def test_an_endless_error_body_is_cut_short(model, protocol):
    failure = (await ask_handler(model, endless(b"Oops. " * 1000, 503), protocol)).failure
    assert (failure.kind, failure.status) == ("retry", 503)
    assert len(failure.message) < 350


async def test_an_error_body_that_stalls_is_not_waited_for(model, monkeypatch):
    monkeypatch.setattr(transport, "ERROR_BODY_SECS", 0.02)

    async def handler(request):
        await web.StreamResponse(status=429, headers={"Retry-After": "7"}).prepare(request)
        await asyncio.Event().wait()

    assert (await ask_handler(model, handler)).failure.retry_after == 7


async def test_a_redirect_is_not_followed(model, protocol):
    async def handler(request):
        raise web.HTTPTemporaryRedirect(model.url + request.path)

    failure = (await ask_handler(model, handler, protocol)).failure
    assert (failure.kind, model.requests) == ("fatal", [])
    assert "`uri`" in failure.message


async def test_a_web_page_is_not_a_reply(model):
    async def handler(request):
        return web.Response(text="<html>Log in</html>", content_type="text/html")

    assert "web page" in (await ask_handler(model, handler)).failure.message


async def test_a_server_that_will_not_stream_is_still_understood(model):
    async def handler(request):
        response = web.json_response({"choices": [{"message": {"content": "All."}}]})
        response.enable_compression()
        return response

    assert (await ask_handler(model, handler)).text == "All."


async def test_the_environments_proxy_is_used(model, monkeypatch):
    monkeypatch.setenv("http_proxy", model.url)
    assert (await ask(model, uri="http://127.0.0.1:1/v1")).text == "ok"
    assert model.requests[0].headers["Host"] == "127.0.0.1:1"


async def test_the_entrys_own_proxy_beats_the_environments(model, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    assert (await ask(model, uri="http://model.test/v1", proxy_url=model.url)).text == "ok"


@pytest.mark.parametrize("answers", [True, False])
async def test_a_socks_proxy(model, answers):
    body = b'{"choices": [{"message": {"content": "Through."}}]}'

    async def proxy(reader, writer):
        """It stands in for the model too."""
        if answers:
            await reader.read(100)
            writer.write(b"\5\0")
            assert b"model.test" in await reader.read(100)
            writer.write(b"\5\0\0\1" + bytes(6))
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            await reader.read()
        writer.close()

    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as server:
        address = f"socks5h://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        message = await ask(model, uri="http://model.test/v1", proxy_url=address)
    assert message.text == "Through." if answers else "through the proxy" in message.failure.message


async def test_an_empty_reply_may_have_null_for_content(model):
    model.will(Answer(raw=[b'{"type": "message", "content": null, "stop_reason": "max_tokens"}']))
    assert (await ask(model, "anthropic", streaming=False)).stop_reason == "length"


async def test_listing_models(model, protocol):
    model.models = ["a", "b"]
    async with connect(model, protocol) as provider:
        assert await provider.list_models() == ["a", "b"]
    async with connect(model, protocol, uri=f"{model.url}/wrong") as provider:
        with pytest.raises(ProviderError, match="404"):
            await provider.list_models()


async def test_half_a_character_in_the_history_does_not_stop_a_request(model, protocol):
    assert (await ask(model, protocol, replace(QUESTION, system="a\ud83d"))).text == "ok"
    assert "a?" in model.requests[0].text


async def test_a_burst_of_deltas_lets_other_tasks_run_between_its_parts(model):
    delta = sse({"choices": [{"delta": {"content": "é"}}]}).encode()
    last = sse({"choices": [{"delta": {}, "finish_reason": "stop"}]}).encode()
    model.will(Answer(raw=[delta * 20_000 + last]))
    lengths = [0]
    async with connect(model, "chat") as provider, MessageStream(provider, QUESTION) as stream:
        while lengths[-1] < 20_000 and not stream.message.failure:
            await asyncio.sleep(0)
            lengths.append(len(stream.message.text))
        assert (await stream.result()).text == "é" * 20_000
    most_at_once = max(after - before for before, after in pairwise(lengths))
    assert most_at_once * len(delta) < 100_000
