"""One suite for all five decoders, on recorded and on simulated bodies."""

import json
import random
import re
from itertools import pairwise
from pathlib import Path

import pytest

from tests.sims import model_wire
from tests.sims.model import PROTOCOLS, Answer
from tests.sims.model_client import decode
from zeroclaw_providers import Thinking
from zeroclaw_providers.diagnosis import http_error

RECORDINGS = Path(__file__).with_name("recordings")
ROUTES = {"native": "ollama", "chat": "chat", "messages": "anthropic", "responses": "responses"}

PARIS = "The capital of France is Paris."
SAYS = ("", PARIS, [], "stop")
CUT_SHORT = ("", PARIS, [], "length")
THINKS = ("The user asks about France.", "It is Paris.", [], "stop")
CALLS = ("", "", [("get_weather", {"city": "Paris"})], "toolUse")
RECORDED = {
    "llamacpp-chat-reasoning.sse": THINKS,
    "llamacpp-chat-text.sse": CUT_SHORT,
    "llamacpp-chat-tool.sse": CALLS,
    "llamacpp-messages-thinking.sse": THINKS,
    "llamacpp-messages-tool.sse": CALLS,
    "llamacpp-responses-text.sse": SAYS,
    "llamacpp-responses-tool.sse": CALLS,
    "ollama-chat-reasoning.sse": THINKS,
    "ollama-chat-tool.sse": CALLS,
    "ollama-messages-tool.sse": CALLS,
    "ollama-native-text.ndjson": CUT_SHORT,
    "ollama-native-thinking.ndjson": THINKS,
    "ollama-native-tool.ndjson": CALLS,
    "ollama-responses-tool.sse": CALLS,
}
AWKWARD = Answer("Café 😀 a\u2028b <i> [1]", "Hmm, é.", [("get_weather", {"city": "Köln"}), ("now", {})])


def simulated(protocol):
    spelling = getattr(model_wire, protocol)(AWKWARD, 1)
    body = "".join(frame for frame, _ in spelling.frames) + spelling.ending
    return re.sub(r"(?<!\\)\\u(00e9|2028)", lambda found: chr(int(found[1], 16)), body).encode()


CASES = {
    name: (ROUTES[name.split("-")[1]], (RECORDINGS / name).read_bytes(), expected)
    for name, expected in RECORDED.items()
} | {p: (p, simulated(p), (AWKWARD.thinking, AWKWARD.text, AWKWARD.calls, "toolUse")) for p in PROTOCOLS}
every_body = pytest.mark.parametrize(("protocol", "body", "expected"), CASES.values(), ids=CASES)


def gist(message):
    thinking = "".join(block.text for block in message.content if isinstance(block, Thinking))
    return thinking.strip(), message.text, [(c.name, c.parse()) for c in message.calls], message.stop_reason


def frames(protocol, body):
    return re.findall(rb"(?s).+?\n" if protocol == "ollama" else rb"(?s).+?\n\n", body)


@every_body
def test_whole(protocol, body, expected):
    message = decode(protocol, [body])
    assert gist(message) == expected
    assert len({call.id for call in message.calls}) == len(message.calls)


@every_body
def test_split_at_random_bytes(protocol, body, expected):
    dice = random.Random(0)
    for count in (1, 7, 100, len(body) - 1):
        cuts = [0, *sorted(dice.sample(range(1, len(body)), count)), None]
        assert gist(decode(protocol, [body[a:b] for a, b in pairwise(cuts)])) == expected


@every_body
@pytest.mark.parametrize("newline", [b"\r\n", b"\r"])
def test_other_line_ends_and_a_bom(protocol, body, expected, newline):
    body = b"\xef\xbb\xbf" + body.replace(b"\n", newline)
    assert gist(decode(protocol, [body])) == expected
    assert gist(decode(protocol, [body[n : n + 2] for n in range(0, len(body), 2)])) == expected


@every_body
def test_keep_alives_unknown_events_and_trailing_junk(protocol, body, expected):
    noise = (
        b'\n{"new": 1}\n'
        if protocol == "ollama"
        else b': hi\n\ndata:\n\nevent: ping\ndata: ping\n\nid: 1\ndata: {"type":\ndata: "new"}\n\n'
    )
    assert (
        gist(decode(protocol, [noise + noise.join(frames(protocol, body)) + b"data: junk\n\n"])) == expected
    )


@every_body
def test_the_last_line_need_not_end(protocol, body, expected):
    assert gist(decode(protocol, [body.rstrip()])) == expected


@every_body
def test_cut_at_every_event_and_inside_it(protocol, body, expected):
    parts = frames(protocol, body)
    for count, following in enumerate(parts):
        start = b"".join(parts[:count])
        for cut in (start, start + following[:-6]):
            message = decode(protocol, [cut])
            if protocol == "chat" and re.search(rb'"finish_reason": ?"', start):
                assert gist(message) == expected
            else:
                assert (message.stop_reason, message.failure.kind) == ("error", "retry")
                assert expected[1].startswith(message.text)


@pytest.mark.parametrize("junk", [b'{"unfinished', b"[1]", b"7", b"null", b"\xff\xfe", b"[" * 5000])
def test_a_malformed_chunk_is_one_error(protocol, junk):
    parts = frames(protocol, simulated(protocol))
    frame = junk + b"\n" if protocol == "ollama" else b"data: " + junk + b"\n\n"
    message = decode(protocol, [*parts[:3], frame, *parts[3:]])
    assert message.failure.kind == "retry"
    assert "could not be read" in message.failure.message


@every_body
def test_a_value_of_the_wrong_type_never_gets_past_the_decoder(protocol, body, expected):
    values = list(re.finditer(rb'(?<=":) ?("(?:[^"\\]|\\.)*"|\d+)', body))
    for found in random.Random(0).sample(values, min(len(values), 20)):
        for wrong in (b"null", b"[7]", b"7"):
            message = decode(protocol, [body[: found.start()] + wrong + body[found.end() :]])
            assert isinstance(message.text, str)
            assert isinstance(message.usage.total, int)
            assert all(isinstance(v, str) for c in message.calls for v in (c.id, c.name, c.arguments))


def test_recorded_failures():
    def failure(name, status):
        return http_error(status, {}, (RECORDINGS / name).read_bytes(), 0).failure

    assert failure("llamacpp-chat-overflow.json", 400).kind == "too_long"
    assert failure("ollama-native-overflow-error.json", 400).kind == "too_long"
    missing = failure("ollama-native-no-model.json", 404)
    assert (missing.kind, missing.message) == (
        "fatal",
        "model 'absent' not found (HTTP 404; check `model` and `uri`)",
    )
    silent = (RECORDINGS / "ollama-native-overflow-silent.ndjson").read_bytes()
    assert decode("ollama", [silent], window=1024).failure.kind == "too_long"


def test_every_recorded_stream_is_in_the_suite():
    listed = [json.loads(line)["file"] for line in (RECORDINGS / "requests.jsonl").read_text().splitlines()]
    assert {name for name in listed if not re.search("overflow|no-model", name)} == set(RECORDED)
