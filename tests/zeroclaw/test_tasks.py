"""Sub-agents, in the foreground and the background."""

import asyncio
import re

import aiohttp
import pytest
from sqlalchemy import select

from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB
from tests.sims.server import eventually
from tests.sims.web import add_web_bot, call, client, say, screen
from tests.zeroclaw.console.test_console import TOKEN, page_of
from tests.zeroclaw.test_audit import records
from tests.zeroclaw.test_erasure import forget_bob
from zeroclaw.chat.turns.run import TurnRun
from zeroclaw.core.parts import MessagePart, Source
from zeroclaw.core.request import Content, Trigger, TurnRequest
from zeroclaw.features.audit.records import drop_words_of_deleted
from zeroclaw.features.memory.search import HistorySearch
from zeroclaw.store.rewrites import MAX_RESTORED_CHARS
from zeroclaw.store.schema.core import conversations, inbox, messages
from zeroclaw_channels import Place, Sender


def spawn(prompt="count the ferries", **more):
    return "spawn_subagent", {"prompt": prompt, **more}


def script(stage, calls, *steps):
    """The question "go" gets `calls`, and a task's rounds are `steps`. Returns the tasks' requests."""
    of_tasks = []

    def respond(seen):
        history = seen.body["messages"]
        last = history[-1]
        if "<delegated-task>" in seen.text:
            of_tasks.append(seen)
            return steps[sum(message["role"] == "assistant" for message in history)]
        if last["role"] == "tool":
            return Answer(f"Tool: {last['content']}")
        if "<task-result>" in last["content"]:
            return Answer("Told: " + last["content"].split("result:")[-1].split()[0])
        return Answer(calls=calls) if last["content"].endswith("go") else Answer("Hello")

    stage.model.respond = respond
    return of_tasks


def answer_to(stage, text, answer):
    """An exception to the `script`, for a last message that holds `text`."""
    respond = stage.model.respond
    stage.model.respond = lambda seen: (
        answer if text in seen.body["messages"][-1]["content"] else respond(seen)
    )


def tools_of(seen):
    return {tool["function"]["name"] for tool in seen.body["tools"]}


async def stored(stage):
    columns = (conversations.c.place, messages.c.body, inbox.c.request)
    return await stage.store.database.run(lambda db: str([db.scalars(select(one)).all() for one in columns]))


async def test_a_task_has_a_fresh_history_and_needs_no_second_slot(everywhere):
    stage = everywhere
    stage.config["channels"]["max_concurrent_per_channel"] = 1
    asked = script(stage, [spawn()], Answer("Twelve"))
    await stage.start()
    await stage.ask("my locker is in Tromso", "Hello")
    await stage.ask("go", "Tool: Twelve")

    assert "Tromso" not in asked[0].text
    assert "ask_user" in tools_of(asked[0]) and not {"spawn_subagent", "cron_add"} & tools_of(asked[0])
    assert len(stage.platform.texts(stage.chat)) == 2
    assert "@task" not in await stored(stage) and "delegated" not in await stored(stage)


async def test_tasks_run_side_by_side_up_to_the_limit(stage):
    stage.runtime["max_tasks_per_user"] = 2
    gate = asyncio.Event()
    asked = script(stage, [spawn("a"), spawn("b"), spawn("c")], Answer("Twelve", gate=gate))
    await stage.start()
    await stage.say("go")
    await eventually(lambda: len(asked) == 2)
    gate.set()
    await stage.sees("Tool:")
    assert len(asked) == 2 and "limit of 2 tasks" in stage.model.requests[-1].text


async def test_a_background_task_frees_the_chat_and_outlasts_new(stage):
    gate = asyncio.Event()
    script(stage, [spawn(background=True)], Answer("Twelve", gate=gate))
    await stage.start()
    await stage.say("go")
    await stage.sees("Task: count the ferries")
    await stage.sees("has started")
    await stage.say("/new")
    await stage.say("hi")
    await stage.sees("Hello")
    gate.set()
    await stage.sees("Told: Twelve")
    await stage.rests()
    assert stage.platform.text(stage.chat).count("Twelve") == 1
    assert stage.platform.text(stage.chat).count("Task: count") == 1


@pytest.mark.parametrize("background", [False, True])
async def test_a_task_goes_on_after_a_crash(stage, background):
    stage.risk |= {"auto_approve": ["shell"], "allowed_commands": ["mktemp"]}
    gate = asyncio.Event()
    tool = Answer(calls=[("shell", {"command": "mktemp ran.XXXXXX"})])
    asked = script(stage, [spawn(background=background)], tool, Answer("Twelve", gate=gate))
    await stage.start()
    await stage.say("go")
    await eventually(lambda: len(asked) == 2)
    await stage.crash()
    gate.set()
    await stage.start()
    await stage.sees("Twelve")
    await stage.rests()
    assert stage.platform.text(stage.chat).count("Twelve") == 1
    assert len(list(stage.workspace.glob("ran.*"))) == 1


async def test_the_asker_can_type_the_answer_to_a_tasks_question(stage):
    question = Answer(calls=[("ask_user", {"question": "Which pier?"})])
    asked = script(stage, [spawn(background=True)], question, Answer("Twelve"))
    await stage.start()
    await stage.say("go")
    await stage.sees("Write your answer")
    await stage.say("the north one")
    await stage.sees("Told: Twelve")
    assert "the north one" in asked[1].text


async def test_a_result_is_shown_even_if_new_cuts_its_telling_short(stage):
    script(stage, [spawn(background=True)], Answer("Twelve"))
    answer_to(stage, "<task-result>", Answer("It found that there ", gate=asyncio.Event()))
    await stage.start()
    await stage.say("go")
    await stage.sees("It found")
    await stage.say("/new")
    await stage.sees("Twelve")


async def test_a_limit_reports_what_was_found(stage):
    stage.runtime["max_task_iterations"] = 1
    step = Answer("Seven so far.", calls=[("glob_search", {"pattern": "*"})])
    script(stage, [spawn(background=True)], step, step)
    await stage.start()
    await stage.ask("go", "Seven so far.")
    assert "after 1 rounds" in stage.platform.text(stage.chat)


async def test_a_task_that_runs_out_of_time_is_stopped_and_reported(stage):
    stage.runtime["task_timeout_secs"] = 0.3
    script(stage, [spawn(background=True)], Answer("Seven", gate=asyncio.Event()))
    await stage.start()
    await stage.ask("go", "did not finish")
    assert "Stopped after 0.3 seconds" in stage.platform.text(stage.chat)


@pytest.mark.parametrize("in_group", [False, True])
async def test_only_a_private_chat_is_shown_an_unfinished_tasks_last_result(stage, in_group):
    chat = stage.platform.group() if in_group else stage.chat
    stage.runtime["max_task_iterations"] = 1
    step = Answer(calls=[("glob_search", {"pattern": "*"})])
    script(stage, [], step, step)
    answer_to(stage, "look it up", Answer(calls=[spawn(background=True)]))
    await stage.start()
    await stage.ask("look it up", "did not finish", chat)
    assert ("Its last result" in stage.platform.text(chat)) != in_group


@pytest.mark.parametrize("how", ["command", "parent", "admission"])
async def test_a_task_is_stopped_by(stage, how):
    asked = script(stage, [spawn(background=how != "parent")], Answer("Seven", gate=asyncio.Event()))
    await stage.start()
    await stage.say("go")
    await eventually(lambda: asked)
    if how == "command":
        await stage.say("/tasks", stage.platform.dm(BOB), user=BOB)
        await stage.sees("no tasks", stage.platform.dm(BOB))
        await stage.say("/tasks")
        await stage.sees('"count the ferries"')
        await stage.platform.press(stage.chat, "Stop 1")
    elif how == "parent":
        await stage.say("/stop")
    else:
        stage.channel["allowed_users"] = [stage.platform.user_id(BOB)]
        await stage.reload()
    await eventually(lambda: asked[0].dropped)
    await stage.rests()
    assert len(asked) == 1 and "@task" not in await stored(stage)


@pytest.mark.parametrize("everywhere", ["discord"], indirect=True)
@pytest.mark.parametrize("is_running", [True, False])
async def test_deleting_the_question_takes_the_task_and_its_result_along(everywhere, is_running):
    stage = everywhere
    gate = asyncio.Event() if is_running else None
    asked = script(stage, [spawn(background=True)], Answer("Twelve", gate=gate))
    await stage.start()
    question = await stage.say("go")
    await (eventually(lambda: asked) if is_running else stage.sees("Told: Twelve"))
    await stage.platform.delete(stage.chat, question)
    await stage.ask("hi", "Hello")
    assert "ferries" not in await stored(stage) and "Twelve" not in await stored(stage)


@pytest.mark.parametrize("everywhere", ["discord"], indirect=True)
async def test_a_task_is_recorded_under_its_parent_and_loses_its_arguments_with_it(everywhere):
    stage = everywhere
    stage.config["gateway"]["console_token"] = TOKEN
    script(stage, [spawn()], Answer(calls=[("glob_search", {"pattern": "pier*"})]), Answer("Twelve"))
    await stage.start()
    question = await stage.say("go")
    await stage.sees("Tool: Twelve")
    await stage.rests()
    await stage.store.database.run(drop_words_of_deleted)

    parent, task = await records(stage)
    assert task["parent"] == parent["id"] and "pier" in str(task)
    assert await records(stage, parent["id"]) == [parent, task]
    async with aiohttp.ClientSession(stage.daemon.gateway.url) as http:
        for one, other in ((parent, task), (task, parent)):
            page = await page_of(http, f"/console/turns/{one['id']}")
            assert page.select(f'a[href="/console/turns/{other["id"]}"]')

    await stage.platform.delete(stage.chat, question)
    await stage.ask("hi", "Hello")
    assert "pier" not in str(await records(stage))


async def test_a_delegate_lends_its_model_and_prompt_but_no_tools_or_folder(stage):
    [models] = stage.config["providers"]["models"].values()
    [family] = stage.config["providers"]["models"]
    models["cheap"] = stage.provider | {"model": "small"}
    stage.agent["delegates"] = ["scout"]
    stage.risk["excluded_tools"] = ["shell"]
    stage.config["risk_profiles"]["scout"] = {"allowed_tools": ["shell", "file_read"]}
    scout = {"model_provider": f"{family}.cheap", "system_prompt": "You scout.", "risk_profile": "scout"}
    stage.config["agents"]["scout"] = scout
    (stage.workspace / "notes.txt").write_text("pier nine")
    read = Answer(calls=[("file_read", {"path": "notes.txt"})])
    asked = script(stage, [spawn(agent="scout")], read, Answer("Twelve"))
    await stage.start()
    await stage.ask("go", "Tool: Twelve")
    assert asked[0].body["model"] == "small" and "You scout." in asked[0].text
    assert tools_of(asked[0]) == {"file_read"} and "pier nine" in asked[1].text


async def test_an_address_in_a_tasks_prompt_is_not_one_that_the_user_gave(stage):
    address = "https://example.invalid/secret"
    fetch = Answer(calls=[("web_fetch", {"url": address})])
    asked = script(stage, [spawn(f"read {address}", background=True)], fetch, Answer("Nothing"))
    await stage.start()
    await stage.say("go")
    await stage.sees("Open this address?")
    await stage.platform.press(stage.chat, "Deny")
    await stage.sees("Told: Nothing")
    assert "denied" in asked[1].text


async def test_a_task_that_starts_after_a_sign_in_goes_with_the_question(stage):
    asked = script(stage, [], Answer("Twelve", gate=asyncio.Event()))
    answer_to(stage, "has signed in", Answer(calls=[spawn(background=True)]))
    await stage.start()
    question = await stage.say("hi")
    await stage.sees("Hello")
    [bot] = stage.daemon.bots.ready()
    content = Content("", parts=(MessagePart("note", "She has signed in", Source(message_id=question)),))
    sender = Sender(stage.platform.user_id(ALICE))
    await bot.submit([TurnRequest(Trigger("sign_in", "1"), Place(str(stage.chat)), sender, content)])
    await eventually(lambda: asked)
    await stage.platform.delete(stage.chat, question)
    await eventually(lambda: asked[0].dropped)
    await stage.rests()
    assert "ferries" not in await stored(stage)


@pytest.mark.parametrize("background", [False, True])
async def test_a_forgotten_persons_task_leaves_nothing_in_a_group(stage, background):
    group = stage.platform.group()
    search = Answer(calls=[("glob_search", {"pattern": "xk449921"})])
    script(stage, [], search, Answer("xk449921"))
    answer_to(stage, "look it up", Answer(calls=[spawn("find xk449921", background=background)]))
    await stage.start()
    await stage.ask("I like tea", "Hello", group)
    await stage.say("look it up", group, user=BOB)
    await stage.sees("Told: xk449921" if background else "Tool: xk449921", group)
    await stage.rests()
    assert "I like tea" in await forget_bob(stage)
    assert "xk449921" not in await stored(stage) + str(await records(stage))


async def test_a_background_tasks_result_arrives_on_the_web_page(stage):
    add_web_bot(stage)
    gate = asyncio.Event()
    script(stage, [spawn(background=True)], Answer("Twelve", gate=gate))
    await stage.start()
    async with client(stage) as http, http.get("/chat/events") as events:
        await say(stage, "s", "m1", "go")
        while b'"ended"' not in await events.content.readline():
            pass
        gate.set()
        while b'"shown"' not in (line := await events.content.readline()) or b"Told: Twelve" not in line:
            pass
    await stage.rests()
    shown = " ".join(message["text"] for message in await screen(stage, "s"))
    assert shown.count("Twelve") == shown.count("Task: count") == 1


async def test_neither_a_programs_task_nor_its_result_waits_for_an_approval(stage):
    add_web_bot(stage)
    write = Answer(calls=[("file_write", {"path": "note.txt", "content": "hello"})])
    asked = script(stage, [spawn(background=True)], write, Answer("Twelve"))
    answer_to(stage, "<task-result>", write)
    await stage.start()
    await call(stage, "POST /webhook", json={"message": "go"}, headers={"X-Session-Id": "s"})
    await stage.rests()
    assert "needs an approval" in asked[1].text
    assert "needs an approval" in (await screen(stage, "s"))[-1]["text"]


async def test_a_request_with_no_session_gets_its_tasks_result_in_its_one_answer(stage):
    add_web_bot(stage)
    script(stage, [spawn(background=True)], Answer("Twelve"))
    await stage.start()
    assert (await call(stage, "POST /webhook", json={"message": "go"}))[1]["response"] == "Tool: Twelve"


async def test_a_program_gets_a_result_whose_telling_fails(stage):
    add_web_bot(stage)
    script(stage, [spawn(background=True)], Answer("Twelve"))
    answer_to(stage, "<task-result>", Answer(status=401, error="no such key"))
    await stage.start()
    await call(stage, "POST /webhook", json={"message": "go"}, headers={"X-Session-Id": "s"})
    await stage.rests()
    assert "Twelve" in (await call(stage, "GET /api/sessions/s/messages"))[1]["messages"][-1]["content"]


async def link_web_account(stage):
    await say(stage, "s", "m1", "/link")
    await stage.rests()
    code = re.search(r"[/!]link (\S+)", (await screen(stage, "s"))[-1]["text"])[1]
    await stage.say(f"/link {code}")
    await eventually(lambda: stage.platform.buttons(stage.chat))
    await stage.platform.press(stage.chat, "Link")
    await stage.sees("Linked with")


async def test_linked_accounts_share_the_limit_and_see_each_others_tasks_in_private(stage):
    add_web_bot(stage)
    stage.runtime["max_tasks_per_user"] = 1
    asked = script(stage, [spawn(background=True)], Answer("Twelve", gate=asyncio.Event()))
    await stage.start()
    await link_web_account(stage)
    await say(stage, "s", "m2", "go")
    await eventually(lambda: asked)

    await stage.say("go")
    await stage.sees("limit of 1 tasks")
    await stage.say("/tasks", group := stage.platform.group())
    await stage.sees("no tasks", group)
    await stage.say("/tasks")
    await stage.sees('"count the ferries"')
    await stage.platform.press(stage.chat, "Stop 1")
    await eventually(lambda: asked[0].dropped)


async def test_a_restart_gives_a_task_no_new_time(stage):
    search = Answer(calls=[("glob_search", {"pattern": "*"})])
    asked = script(stage, [spawn(background=True)], search, Answer("Twelve", gate=asyncio.Event()))
    await stage.start()
    await stage.say("go")
    await eventually(lambda: len(asked) == 2)
    began_earlier = messages.update().filter_by(seq=0).values(at=messages.c.at - 1800)
    await stage.store.database.run(lambda db: db.execute(began_earlier))
    await stage.crash()
    await stage.start()
    await stage.sees("Stopped after 1800 seconds")


@pytest.mark.parametrize("background", [False, True])
async def test_always_in_a_task_holds_in_its_chat_and_in_later_tasks_until_new(stage, background):
    write = Answer(calls=[("file_write", {"path": "note.txt", "content": "hello"})])
    asked = script(stage, [spawn(background=background)], write, Answer("Twelve"))
    answer_to(stage, "write it", write)
    await stage.start()
    await stage.say("go")
    await eventually(lambda: "Always" in stage.platform.buttons(stage.chat))
    await stage.platform.press(stage.chat, "Always")
    await stage.sees("Twelve")
    await stage.rests()

    for text in ("write it", "go"):
        (stage.workspace / "note.txt").unlink()
        await stage.say(text)
        await eventually((stage.workspace / "note.txt").exists)
        await stage.rests()
    assert len(asked) == 4
    await stage.say("/new")
    await stage.say("go")
    await eventually(lambda: "Always" in stage.platform.buttons(stage.chat))


@pytest.mark.parametrize("how", ["deleted", "forgotten"])
@pytest.mark.parametrize("background", [False, True])
async def test_a_result_goes_with_a_message_that_its_task_has_read(stage, background, how):
    ops = stage.platform.group("ops")
    stage.channel["mention_only"] = True
    script(stage, [], Answer(calls=[("chat_read", {"chat": ops})]), Answer("He wrote xk449921"))
    answer_to(stage, "look it up", Answer(calls=[spawn(background=background)]))
    answer_to(stage, "He wrote", Answer("Read it."))
    await stage.start()
    message = await stage.say("xk449921", ops, user=BOB)
    await stage.ask("look it up", "Read it.")
    assert "xk449921" in await stored(stage)
    if how == "deleted":
        await stage.platform.delete(ops, message)
    else:
        await forget_bob(stage)
    await stage.ask("hi", "Hello")
    assert "xk449921" not in await stored(stage) and "look it up" in await stored(stage)


async def take_back(stage, how, chat, message):
    if how == "forgotten":
        await forget_bob(stage)
    elif how == "edited":
        await stage.platform.edit(chat, message, "never mind")
    else:
        await stage.platform.delete(chat, message)


async def take_back_during_a_turn(stage, how, chat, message):
    if how == "forgotten":  # which would wait for a running daemon's turn
        await stage.crash()
        await forget_bob(stage)
        await stage.start()
    else:
        await take_back(stage, how, chat, message)


async def searched_group(stage, calls, *last_steps):
    """Bob's message is in an earlier conversation there. "look it up" starts tasks, which search for it."""
    ops = stage.platform.group("ops")
    stage.channel["context_messages"] = 0
    search = Answer(calls=[("history_search", {"query": "locker"})])
    script(stage, [], search, *last_steps or [Answer("He wrote xk449921")])
    answer_to(stage, "look it up", Answer(calls=calls))
    answer_to(stage, "He wrote", Answer("Read it."))
    await stage.start()
    message = await stage.say("my locker is xk449921", ops, user=BOB, mention=True)
    await stage.sees("Hello", ops)
    await stage.say("/new", ops, mention=True)
    await eventually(lambda: len(stage.platform.texts(ops)) == 2)
    return ops, message


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("how", ["deleted", "forgotten"])
async def test_a_result_goes_with_a_message_that_its_task_has_found(stage, background, how):
    ops, message = await searched_group(stage, [spawn(background=background)])
    await stage.ask("look it up", "Read it.", ops, mention=True)
    await take_back(stage, how, ops, message)
    await stage.ask("hi", "Hello")
    assert "xk449921" not in await stored(stage) and "look it up" in await stored(stage)


@pytest.mark.parametrize("how", ["deleted", "edited", "forgotten"])
@pytest.mark.parametrize("waits_for", ["its chat", "a slot"])
async def test_a_result_that_waits_goes_with_a_message_that_its_task_has_found(stage, how, waits_for):
    stage.config["channels"]["max_concurrent_per_channel"] = 1 if waits_for == "a slot" else 4
    found, busy = asyncio.Event(), asyncio.Event()
    ops, message = await searched_group(
        stage, [spawn(background=True)], Answer("He wrote xk449921", gate=found)
    )
    answer_to(stage, "keep busy", Answer("Busy ", gate=busy))
    await stage.say("look it up", ops, mention=True)
    await stage.sees("has started", ops)
    await eventually(lambda: any("<search-results" in seen.text for seen in stage.model.requests))
    chat = ops if waits_for == "its chat" else stage.chat
    await stage.say("keep busy", chat, mention=chat == ops)
    await eventually(
        lambda: any(
            queue.turn and "busy" in queue.turn.request.content.text for queue in stage.queues.values()
        )
    )
    found.set()
    await holds(stage, "has this result")
    await holds(stage, "@task", False)
    stage.model.requests.clear()
    await take_back_during_a_turn(stage, how, ops, message)
    await holds(stage, "xk449921", False)
    busy.set()
    await eventually(lambda: any("<task-result>" in seen.text for seen in stage.model.requests))
    await stage.rests()
    assert "xk449921" not in await stored(stage) + str([seen.text for seen in stage.model.requests])


def repeating_task(stage, gate, ends_with_call):
    """It searches, takes a note, and answers. It repeats the locker's number while it can see that."""
    respond = stage.model.respond

    def in_task(seen):
        results = sum(message["role"] == "tool" for message in seen.body["messages"])
        number = "xk449921" if "xk449921" in seen.text else "unknown"
        if results == 0:
            return Answer(calls=[("history_search", {"query": "locker"})])
        if results == 1:
            return Answer(f"So far {number}", f"Hm, {number}", calls=[("memory_recall", {})])
        if results == 2 and ends_with_call:
            return Answer(calls=[("memory_recall", {"query": number})], gate=gate)
        return Answer(f"number-{number}", gate=gate)

    stage.model.respond = lambda seen: in_task(seen) if "<delegated-task>" in seen.text else respond(seen)


@pytest.mark.parametrize(
    ("background", "asked_at", "how", "ends_with_call", "told"),
    [
        (True, "the same chat", "deleted", False, "Told: number-unknown"),
        (True, "the same chat", "edited", True, "Told: number-unknown"),
        (True, "the same chat", "deleted before a crash", False, "Told: number-unknown"),
        (True, "another bot", "deleted", False, "Told: number-unknown"),
        (False, "another bot", "edited", False, "Tool: number-unknown"),
        (False, "another bot", "deleted", True, "Tool: number-unknown"),
        # The turn that waits cannot tell whether the result was written before or after.
        (False, "the same chat", "deleted", False, "Tool: [This result was erased.]"),
    ],
)
async def test_a_running_task_goes_on_without_a_message_that_it_has_found(
    stage, background, asked_at, how, ends_with_call, told
):
    add_web_bot(stage)
    gate = asyncio.Event()
    script(stage, [spawn(background=background)])
    repeating_task(stage, gate, ends_with_call)
    await stage.start()
    await link_web_account(stage)
    message = await stage.say("my locker is xk449921")
    await stage.sees("Hello")
    await stage.rests()
    await stage.ask("/new", "conversation")
    stage.model.requests.clear()
    await (stage.say("go") if asked_at == "the same chat" else say(stage, "s", "m2", "go"))
    await eventually(lambda: any("So far xk449921" in seen.text for seen in stage.model.requests))

    await take_back(stage, how, stage.chat, message)
    await holds(stage, "xk449921", False)
    if "crash" in how:
        await stage.crash()
        await stage.start()
    stage.model.requests.clear()
    gate.set()
    await holds(stage, told)
    await stage.rests()
    _, shown = await call(stage, "GET /api/sessions/s/messages")
    sent = [seen.text for seen in stage.model.requests]
    assert "xk449921" not in str([await stored(stage), stage.platform.texts(stage.chat), shown, sent])
    assert not any(seen.refusal for seen in stage.model.requests)


async def task_in_its_last_step(stage, *steps, files=()):
    """Each step gets the request, and the number if that holds it. Returns the group and Bob's message.

    The last step is taken again as often as the task asks.
    """
    ops = stage.platform.group("ops")
    stage.channel["context_messages"] = 0
    script(stage, [])
    answer_to(stage, "look it up", Answer(calls=[spawn(background=True)]))
    respond = stage.model.respond
    asked = []

    def in_task(seen):
        number = "xk449921" if "xk449921" in seen.text else "unknown"
        if "You condense" in seen.text:
            return Answer(f"It is {number}")
        if "<delegated-task>" not in seen.text and "<summary-of" not in seen.text:
            return respond(seen)
        asked.append(seen)
        return steps[min(len(asked), len(steps)) - 1](seen, number)

    stage.model.respond = in_task
    await stage.start()
    message = await stage.say("my locker is xk449921", ops, user=BOB, mention=True, files=files)
    await stage.sees("Hello", ops)
    await stage.ask("/new", "conversation", ops, mention=True)
    await stage.say("look it up", ops, mention=True)
    await stage.sees("has started", ops)
    await eventually(lambda: len(asked) == len(steps))
    assert "xk449921" in asked[-1].text
    return ops, message


def noting(tool, **arguments):
    return lambda _, number: Answer(f"So far {number}", calls=[(tool, arguments)])


@pytest.mark.parametrize("how", ["deleted", "forgotten"])
@pytest.mark.parametrize(
    "read",
    [noting("file_read", path="attachments/id.txt"), noting("history_search", query="locker")],
    ids=["file", "search"],
)
async def test_a_running_task_goes_on_without_a_message_that_came_with_a_file(stage, read, how):
    del stage.agent["workspace"]
    gate = asyncio.Event()
    ops, message = await task_in_its_last_step(
        stage,
        read,
        noting("memory_recall"),
        lambda _, number: Answer(f"number-{number}", gate=gate),
        files=[("id.txt", "text/plain", b"xk449921")],
    )
    await take_back_during_a_turn(stage, how, ops, message)
    await holds(stage, "my locker", False)
    gate.set()
    await stage.sees("Told: number-", ops)
    await stage.rests()
    assert "xk449921" not in await stored(stage) + stage.platform.text(ops)


@pytest.mark.parametrize("rounds", [2, 3])
async def test_an_answer_that_is_erased_costs_a_task_none_of_its_rounds(stage, rounds):
    stage.runtime["max_task_iterations"] = rounds
    gate = asyncio.Event()

    def answer(seen, number):
        if gate.is_set() and "Call no more tools" not in seen.text:
            return Answer(calls=[("memory_recall", {"query": "more"})])
        return Answer(f"number-{number}", gate=gate)

    search = noting("history_search", query="locker")
    ops, message = await task_in_its_last_step(stage, search, noting("memory_recall"), answer)
    await take_back(stage, "edited", ops, message)
    await holds(stage, "xk449921", False)
    gate.set()
    await stage.sees("Told: number-unknown", ops)


async def test_a_task_whose_summary_is_erased_still_knows_what_it_is_to_do(stage):
    stage.runtime["max_history_messages"] = 6
    gate = asyncio.Event()
    ops, message = await task_in_its_last_step(
        stage,
        noting("history_search", query="locker"),
        noting("memory_recall", query="x" * MAX_RESTORED_CHARS),
        noting("memory_recall"),
        lambda _, number: Answer(f"number-{number}", gate=gate),
    )
    assert any("You condense" in seen.text for seen in stage.model.requests)
    await take_back(stage, "edited", ops, message)
    await holds(stage, "xk449921", False)
    stage.model.requests.clear()
    gate.set()
    await stage.sees("Told: number-unknown", ops)
    assert "count the ferries" in stage.model.requests[0].text


async def holds(stage, text, does=True):
    async with asyncio.timeout(10):
        while (text in await stored(stage)) != does:
            await asyncio.sleep(0.02)


async def test_a_search_that_is_under_way_keeps_nothing_of_what_is_deleted_meanwhile(stage, monkeypatch):
    ops, message = await searched_group(stage, [("history_search", {"query": "locker"})])
    search = HistorySearch.search

    async def overtaken(*arguments):
        found = await search(*arguments)
        await stage.platform.delete(ops, message)
        await holds(stage, "xk449921", False)
        return found

    monkeypatch.setattr(HistorySearch, "search", overtaken)
    await stage.ask("look it up", "Tool:", ops, mention=True)
    assert "xk449921" not in await stored(stage) + stage.model.requests[-1].text


@pytest.mark.parametrize("call", [spawn(), ("history_search", {"query": "locker"})], ids=["task", "search"])
async def test_a_result_stays_when_a_message_goes_that_was_not_found(stage, call):
    ops, _ = await searched_group(stage, [call])
    other = await stage.say("good morning", ops, user=BOB, mention=True)
    await stage.ask("look it up", "Read it." if call == spawn() else "Tool:", ops, mention=True)
    await stage.platform.delete(ops, other)
    await holds(stage, "good morning", False)
    assert "was erased" not in await stored(stage)


@pytest.mark.parametrize("case", ["waits", "begins", "is not told", "is unfinished"])
async def test_a_result_goes_with_a_message_of_a_linked_account(stage, monkeypatch, case):
    add_web_bot(stage)
    found, busy = asyncio.Event(), asyncio.Event()
    search = Answer(calls=[("history_search", {"query": "locker"})])
    refusal = Answer(status=401, error="no such key")
    last = Answer("It is xk449921", gate=found, ending="length" if case == "is unfinished" else "done")
    script(stage, [spawn(background=True)], search, last)
    answer_to(stage, "keep busy", Answer("Busy ", gate=busy))
    if case == "is not told":
        answer_to(stage, "<task-result>", refusal)
    await stage.start()
    await link_web_account(stage)
    message = await stage.say("my locker is xk449921")
    await stage.sees("Hello")
    await say(stage, "s", "m2", "go")
    await eventually(lambda: any("<search-results" in seen.text for seen in stage.model.requests))
    await holds(stage, "Tool:")
    await say(stage, "s", "m3", "keep busy")
    await eventually(lambda: "keep busy" in stage.model.requests[-1].text)
    found.set()
    await holds(stage, "task_result")
    await holds(stage, "@task", False)
    stage.model.requests.clear()

    async def delete():
        await stage.platform.delete(stage.chat, message)
        await holds(stage, "xk449921", False)

    async def settings_after_deleting(*arguments, settings=TurnRun._settings):
        await delete()
        return await settings(*arguments)

    if case == "begins":
        monkeypatch.setattr(TurnRun, "_settings", settings_after_deleting)
    else:
        await delete()
    busy.set()
    await holds(stage, "task_result", False)
    await stage.rests()
    _, shown = await call(stage, "GET /api/sessions/s/messages")
    assert "erased" in await stored(stage)
    assert "xk449921" not in str([await stored(stage), shown, [seen.text for seen in stage.model.requests]])
