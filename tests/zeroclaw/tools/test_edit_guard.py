import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.zeroclaw.tools.bench import OWNER, STRANGER
from zeroclaw_providers.messages import AssistantMessage, Text, ToolCall

DOOMED = '{"path": "a.txt", "old_string": "one\\nX and much more", "new_string": ""}'


async def stream(guard, arguments, earlier=()):
    """Feed the arguments a character at a time. Gives what had arrived when the guard objected, if it did."""
    for end in range(len(arguments) + 1):
        message = AssistantMessage((*earlier, ToolCall("9", "file_edit", arguments[:end])))
        if reason := await guard.inspect(message, len(earlier)):
            assert "does not occur" in reason
            return arguments[:end]
    return None


async def test_it_objects_at_the_first_wrong_character(bench):
    bench.put("a.txt", "one\ntwo\n")
    assert (await stream(bench.box.edit_guard(OWNER), DOOMED)).endswith("one\\nX")


async def test_it_waits_for_the_whole_path(bench):
    bench.put("a", "something else")
    bench.put("a.txt", "one")
    assert not await stream(bench.box.edit_guard(OWNER), '{"old_string": "one", "path": "a.txt"}')
    assert (await stream(bench.box.edit_guard(OWNER), '{"old_string": "six", "path": "a.txt"}')).endswith(
        'txt"'
    )


async def test_it_reads_the_file_once(bench):
    path, guard = bench.put("a.txt", "one\nX and much more"), bench.box.edit_guard(OWNER)
    assert not await stream(guard, DOOMED[:36])
    path.write_text("")
    assert not await stream(guard, DOOMED)


@settings(max_examples=60)
@given(
    st.text('a"\\\n\té😀', min_size=1, max_size=8),
    st.permutations(["path", "old_string", "new_string"]),
    st.tuples(st.booleans(), st.booleans(), st.booleans(), st.booleans()),
)
def test_an_edit_that_would_succeed_is_never_stopped(shared, old, order, switches):
    bom, crlf_in_file, crlf_in_call, escaped = switches
    shared.put("a.txt", "\ufeff" * bom + f"<{old}>".replace("\n", "\r\n" if crlf_in_file else "\n"))
    passage = "\ufeff" * bom + "<" + old.replace("\n", "\r\n" if crlf_in_call else "\n")
    values = {"path": "a.txt", "old_string": passage, "new_string": "old_string"}

    async def scenario():
        arguments = json.dumps({key: values[key] for key in order}, ensure_ascii=escaped)
        assert not await stream(shared.box.edit_guard(OWNER), arguments)
        await shared.run("file_edit", **values)

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("earlier", "objects"),
    [
        (Text("Let me see."), True),
        (ToolCall("1", "file_read", '{"path": "a.txt"}'), True),
        (ToolCall("1", "file_write", '{"path": "b.txt"}'), True),
        (ToolCall("1", "file_write", '{"path": "./link"}'), False),
        (ToolCall("1", "file_edit", '{"path": "b.t'), False),
        (ToolCall("1", "shell", '{"command": "git pull"}'), False),
        (ToolCall("1", "server__tool", "{}"), False),
    ],
)
async def test_it_stands_down_after_a_call_that_could_change_the_file(bench, earlier, objects):
    (bench.workspace / "link").symlink_to(bench.put("a.txt", "one"))
    assert bool(await stream(bench.box.edit_guard(OWNER), DOOMED, [earlier])) == objects


@pytest.mark.parametrize(
    ("options", "caller"),
    [
        ({}, STRANGER),
        ({"level": "readonly"}, OWNER),
        ({"always_ask": ["*"]}, OWNER),
        ({"excluded_tools": ["file_read"]}, OWNER),
        ({"forbidden_paths": ["a.txt"]}, OWNER),
        ({"runtime": {"max_actions_per_hour": 0}}, OWNER),
    ],
)
async def test_it_tells_nothing_of_a_file_that_the_caller_could_not_read_unasked(make, options, caller):
    bench = make(**options)
    bench.put("a.txt", "one")
    assert not await stream(bench.box.edit_guard(caller), DOOMED)
