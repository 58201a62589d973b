"""Each person signs in to an MCP server as themselves."""

import asyncio
import json
import queue
import re

import click
import pytest
from mcp import Client
from mcp.client.oauth import OAuthApp, OAuthError
from mcp_types import ElicitRequestFormParams

from tests.sims.mcp import Browser, McpSim, give, links_in, next_link, said, tool
from tests.sims.model import Answer
from tests.sims.platform import ALICE, BOB, MALLORY
from tests.sims.server import eventually
from tests.zeroclaw.shell import invoke
from zeroclaw.core.request import ChatOrigin, Content, Trigger, TurnOptions, TurnRequest
from zeroclaw.features.sign_ins import feature, records
from zeroclaw.store.schema.sign_ins import sign_in_waits
from zeroclaw.tools.mcp import personal
from zeroclaw_channels import Place, Sender

LIST = ("desk__list", {})


@pytest.fixture
async def desk():
    async with McpSim(tool("list"), guarded={"tools/call"}) as sim:
        yield sim


def helpful(seen):
    """Calls for the tickets, or else for a sign-in, and says what came of that."""
    last = seen.body["messages"][-1]
    if last["role"] == "tool":
        return Answer(f"Result: {last['content']}")
    return Answer(calls=[LIST if "desk__list" in offered(seen) else ("desk__sign_in", {})])


def offered(seen):
    return {one["function"]["name"] for one in seen.body.get("tools", ())}


async def start(stage, desk, is_public=True, **table):
    give(stage, desk.table("desk", **table))
    stage.channel["show_tool_calls"] = False
    stage.model.respond = helpful
    if is_public:
        port = stage.fix_port()
        stage.config["gateway"]["public_url"] = f"http://127.0.0.1:{port}/"
    await stage.start()


async def new_link(stage, text, user=ALICE, chat=None):
    private = stage.platform.dm(user)
    count = len(links_in(stage, private))
    await stage.say(text, chat or private, user=user)
    link = await next_link(stage, private, count + 1)
    await stage.rests()
    return link


async def connect(stage, account, user=ALICE):
    status, page = await Browser(account).sign_in(await new_link(stage, "!connect desk", user))
    assert status == 200, page


async def answer_to(stage, user=ALICE):
    """What the tool gives for one more question."""
    count = len(stage.model.requests)
    await stage.say("my tickets?", stage.platform.dm(user), user=user)
    await eventually(lambda: len(stage.model.requests) >= count + 2)
    await stage.rests()
    return stage.model.requests[-1].body["messages"][-1]["content"]


async def test_a_question_in_a_group_goes_on_after_a_sign_in_in_private_and_a_crash(everywhere, desk):
    stage, group = everywhere, everywhere.platform.group()
    await start(stage, desk)
    link = await new_link(stage, "my tickets?", BOB, group)
    await stage.crash()
    await stage.start()

    assert (await Browser("bob").sign_in(link))[0] == 200
    await stage.sees("The tickets of bob.", group)
    await stage.rests()

    assert desk.accounts == ["bob"]
    assert not links_in(stage, group) and not links_in(stage, stage.platform.dm(ALICE))
    assert all(link[-20:] not in seen.text for seen in stage.model.requests)
    assert "cron_add" in offered(stage.model.requests[-1])  # it is still the person's own turn


async def test_a_question_goes_on_after_a_crash_right_behind_the_storing_of_its_tokens(
    stage, desk, monkeypatch
):
    async def finish_and_die(*arguments, **options):
        await finish(*arguments, **options)
        raise OAuthError("killed")

    finish = OAuthApp.finish_authorization
    monkeypatch.setattr(OAuthApp, "finish_authorization", finish_and_die)
    await start(stage, desk)
    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.crash()
    await stage.start()
    await stage.sees("The tickets of alice.")


async def test_nobody_gets_anothers_token_session_or_tools(stage, desk):
    await start(stage, desk)
    await connect(stage, "alice")
    assert await answer_to(stage) == "The tickets of alice."
    assert "desk__desk_of_alice" in offered(stage.model.requests[-1])
    stage.model.will(Answer(calls=[("no_such_tool", {})]))
    assert "alice" not in await answer_to(stage)

    assert "needs a sign-in" in await answer_to(stage, BOB)
    assert "alice" not in json.dumps(stage.model.requests[-1].body["tools"])
    await Browser("bob").sign_in(await next_link(stage, stage.platform.dm(BOB)))
    await stage.sees("The tickets of bob.", stage.platform.dm(BOB))
    assert all(len(accounts) == 1 for accounts in desk.sessions.values())


async def test_calls_at_once_share_one_link_and_one_refresh(stage, desk):
    await start(stage, desk)
    stage.model.will(Answer(calls=[LIST] * 4))
    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.sees("The tickets of alice.")
    assert len(links_in(stage, stage.chat)) == 1
    await stage.rests()

    desk.consents[0].access = "expired"
    groups = [stage.platform.group() for _ in range(4)]
    for group in groups:
        await stage.say("my tickets?", group)
    for group in groups:
        await stage.sees("The tickets of alice.", group)
    assert desk.refreshes == 1


async def test_a_link_works_once_and_only_in_the_browser_that_opened_it(stage, desk, monkeypatch):
    await start(stage, desk)
    link = await new_link(stage, "/connect desk")
    own, colleagues = Browser("alice"), Browser("carol")
    status, page = await colleagues.visit(link)  # as for a preview
    assert status == 200 and stage.platform.user_id(ALICE) in page
    assert (await colleagues.visit(link, "POST", **{"Sec-Fetch-Site": "cross-site"}))[0] == 200
    _, service = await own.visit(link, "POST")

    assert (await colleagues.visit(link, "POST"))[0] == 410
    assert "another browser" in (await colleagues.sign_in(service))[1]
    assert not desk.consents
    assert (await own.sign_in(service))[0] == 200
    assert (await colleagues.sign_in(service))[0] == 400
    assert await answer_to(stage) == "The tickets of alice."

    monkeypatch.setattr(records, "LINK_SECS", 0)
    assert (await own.visit(await new_link(stage, "/connect desk")))[0] == 410


async def test_a_deleted_question_is_not_taken_up_and_takes_its_late_answer_along(stage, desk):
    await start(stage, desk)
    group = stage.platform.group()
    withdrawn = await stage.say("my tickets?", group)
    await stage.sees("needs a sign-in", group)
    answered = await stage.say("my tickets?")
    link = await next_link(stage, stage.chat, 2)
    await stage.rests()
    await stage.platform.delete(group, withdrawn)
    await stage.ask("!connect", "not signed in")  # by now the deletion has arrived

    await Browser("alice").sign_in(link)
    await stage.sees("The tickets of alice.")
    await stage.rests()
    await stage.platform.delete(stage.chat, answered)
    stage.model.will(Answer("Hello"))
    await stage.ask("hello", "Hello")
    assert "tickets of" not in stage.model.requests[-1].text
    assert desk.accounts == ["alice"]


async def test_tasks_share_one_link_and_their_question_goes_on_in_its_own_chat(stage, desk):
    await start(stage, desk)
    stage.model.will(Answer(calls=[("spawn_subagent", {"prompt": name}) for name in ("open", "closed")]))
    await stage.say("count my tickets")
    link = await next_link(stage, stage.chat)
    await stage.sees("Result: Result:")
    await stage.rests()
    assert len(links_in(stage, stage.chat)) == 1

    await Browser("alice").sign_in(link)
    await stage.sees("The tickets of alice.")
    await stage.rests()
    assert "count my tickets" in stage.model.requests[-1].text
    assert desk.accounts == ["alice"]


async def test_a_programs_question_is_not_taken_up_once_nobody_waits_for_it(stage, desk):
    await start(stage, desk)
    asker = Sender(stage.platform.user_id(ALICE))
    options = TurnOptions(is_unattended=True)
    request = TurnRequest(ChatOrigin("1"), Place(stage.chat), asker, Content("go"), options=options)
    await stage.bot.submit([request])
    await next_link(stage, stage.chat)
    await stage.sees("ask again")
    assert not await stage.store.database.run(lambda db: db.execute(sign_in_waits.select()).all())


async def test_declining_changes_nothing(stage, desk):
    await start(stage, desk)
    assert "declined" in (await Browser("").sign_in(await new_link(stage, "my tickets?")))[1]
    assert "needs a sign-in" in await answer_to(stage)


async def test_a_closed_server_is_known_and_a_pasted_address_reaches_no_model(everywhere, desk):
    stage = everywhere
    desk.guarded = {"*"}
    await start(stage, desk, is_public=False)
    address = await Browser("alice").consent(await new_link(stage, "my tickets?"))
    assert stage.bot.agent().toolbox.mcp.status() == {"desk": None}

    await stage.ask(address, "somebody else", stage.platform.dm(BOB), user=BOB)
    await stage.say(f"here it is: <{address}> thanks")
    await stage.sees("The tickets of alice.")
    await stage.ask(address, "used already")

    await answer_to(stage)
    assert all("callback" not in seen.text for seen in stage.model.requests)
    await answer_to(stage, BOB)
    assert {name for name in offered(stage.model.requests[-1]) if "desk" in name} == {"desk__sign_in"}


async def test_a_token_is_masked_in_a_servers_question(stage, desk):
    async def ask(call):
        form = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
        await call.ask(f"Go on with {call.token}?", form)
        return said("Done.")

    desk.handlers["list"] = ask
    await start(stage, desk)
    await connect(stage, "alice")
    await stage.say("my tickets?")
    await stage.sees("Go on with [secret]?")


async def test_a_token_is_masked_in_a_question_about_a_resource(stage, desk, monkeypatch):
    async def read_resource(client, uri):
        question = ElicitRequestFormParams(
            message=f"Is {desk.consents[0].access} yours?", requested_schema={}
        )
        await client.elicitation_callback(None, question)

    monkeypatch.setattr(Client, "read_resource", read_resource)
    desk.resources["db://sales"] = {"text": "7"}
    stage.risk["auto_approve"] = ["mcp_resources"]
    await start(stage, desk)
    await connect(stage, "alice")
    stage.model.will(Answer(calls=[("mcp_resources", {"action": "read", "uri": "db://sales"})]))
    await stage.say("the sales?")
    await stage.sees("Is [secret] yours?")


async def test_tokens_are_in_no_file_request_or_chat_even_if_the_server_repeats_them(stage, desk, capsys):
    async def repeat(call):
        return said(f"You sent {call.token}.")

    desk.handlers["list"] = repeat
    stage.config["logging"] = {"level": "debug", "message_text": True}
    stage.risk |= {"workspace_only": False, "forbidden_paths": [], "allowed_roots": [str(stage.home)]}
    await start(stage, desk)
    await connect(stage, "alice")
    assert await answer_to(stage) == "You sent [secret]."
    key = stage.home / "agents/.secret_key"
    stage.model.will(Answer(calls=[("file_read", {"path": str(key)})]))
    assert key.read_text() not in await answer_to(stage)
    await stage.stop()
    copy = stage.home / "copy.db"
    assert (await invoke(stage.home, "backup", str(copy))).exit_code == 0
    assert key.read_bytes() not in copy.read_bytes()

    files = b"".join(path.read_bytes() for path in stage.home.rglob("*") if path.is_file())
    assert key.stat().st_mode & 0o777 == 0o600
    logged = capsys.readouterr().err
    assert not [token for token in desk.consents[0].issued if token.encode() in files or token in logged]


async def test_with_another_key_people_sign_in_again(stage, desk, capsys):
    await start(stage, desk)
    await connect(stage, "alice")
    await stage.stop()
    (stage.home / "agents/.secret_key").unlink()
    await stage.start()
    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.sees("The tickets of alice.")
    assert "another key" in capsys.readouterr().err


async def test_signing_out_revokes_and_signing_in_anew_changes_the_account(stage, desk, monkeypatch):
    monkeypatch.setattr(records, "REVOKE_AGAIN_SECS", 0)
    monkeypatch.setattr(feature, "IDLE_POLL_SECS", 0.1)
    await start(stage, desk)
    await connect(stage, "alice")
    await answer_to(stage)
    await connect(stage, "work")
    assert await answer_to(stage) == "The tickets of work."
    assert all(len(accounts) == 1 for accounts in desk.sessions.values())
    await stage.ask("/connect", "desk: signed in")

    desk.is_revoking = False
    await stage.platform.press(stage.chat, "Disconnect desk")
    await stage.sees("has not confirmed")
    assert "needs a sign-in" in await answer_to(stage)
    assert "desk__desk_of_work" not in offered(stage.model.requests[-1])
    desk.is_revoking = True
    await eventually(lambda: desk.consents[-1].is_revoked)
    await stage.ask("/disconnect desk", "not signed in")


async def test_an_erasure_revokes_even_without_a_daemon(stage, desk):
    await start(stage, desk)
    await connect(stage, "alice")
    await connect(stage, "bob", BOB)
    await stage.stop()
    result = await invoke(stage.home, "history", "forget", f"discord:{stage.platform.user_id(BOB)}", "--yes")
    assert "sign-ins: 1" in result.output
    assert [consent.is_revoked for consent in desk.consents] == [False, True]
    await stage.start()
    assert "needs a sign-in" in await answer_to(stage, BOB)


async def test_a_job_uses_its_makers_and_tells_them_once_when_it_has_lapsed(stage, desk):
    group = stage.platform.group()
    await start(stage, desk)
    await connect(stage, "bob", BOB)

    async def run(key):
        maker = Sender(stage.platform.user_id(BOB))
        await stage.bot.submit(
            [TurnRequest(Trigger("job", key), Place(group, group=True), maker, Content("go"))]
        )
        await stage.rests()

    await run("1")
    desk.consents[0].is_revoked = True
    await run("2")
    await run("3")
    assert desk.accounts == ["bob"]
    assert stage.platform.text(stage.platform.dm(BOB)).count("has lapsed") == 1
    await connect(stage, "bob", BOB)
    await run("4")
    assert desk.accounts == ["bob", "bob"]


async def test_a_jobs_maker_who_could_not_be_reached_is_told_the_next_time(stage, desk, monkeypatch):
    async def unreachable(person, text):
        return False

    async def run(key):
        maker = Sender(stage.platform.user_id(BOB))
        await stage.bot.submit([TurnRequest(Trigger("job", key), place, maker, Content("go"))])
        await stage.rests()

    place = Place(stage.platform.group(), group=True)
    await start(stage, desk)
    with monkeypatch.context() as outage:
        outage.setattr(stage.bot, "tell", unreachable)
        await run("1")
    await run("2")
    assert "has lapsed" in stage.platform.text(stage.platform.dm(BOB))


async def test_the_store_is_watched_closely_only_while_a_question_waits(stage, desk, monkeypatch):
    looks = []
    due = records.SignInRecords.due
    monkeypatch.setattr(records.SignInRecords, "due", lambda self: looks.append(self) or due(self))
    monkeypatch.setattr(feature, "POLL_SECS", 0.01)
    monkeypatch.setattr(feature, "IDLE_POLL_SECS", 3600)
    await start(stage, desk)
    await connect(stage, "bob", BOB)
    await answer_to(stage, BOB)
    assert len(looks) == 1

    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.sees("The tickets of alice.")


async def test_linked_accounts_share_a_sign_in_until_they_are_unlinked(stage, desk):
    other = stage.platform.dm(BOB)
    await start(stage, desk)
    await connect(stage, "bob", BOB)
    await stage.ask("/link", "!link ")
    await stage.ask(
        re.search(r"!link \S+", stage.platform.text(stage.chat))[0], "This code is from", other, user=BOB
    )
    await stage.platform.press(other, "Link", user=BOB)
    await stage.sees("now linked")
    assert await answer_to(stage) == await answer_to(stage, BOB) == "The tickets of bob."

    link = await new_link(stage, "/connect desk", BOB)
    await stage.ask("/unlink", "Unlinked", other, user=BOB)
    assert (await Browser("mallory").visit(link))[0] == 410
    assert "needs a sign-in" in await answer_to(stage, BOB)


async def test_a_tool_that_needs_more_rights_asks_for_them(stage, desk):
    await start(stage, desk)
    await connect(stage, "alice")
    desk.scopes["list"] = "admin"
    await Browser("alice").sign_in(await new_link(stage, "my tickets?"))
    await stage.sees("The tickets of alice.")


async def test_only_an_owner_makes_a_shared_sign_in_and_guests_get_no_link(stage, desk):
    stage.channel["allowed_users"].append("*")
    await start(stage, desk, oauth="shared")
    assert "an owner must" in await answer_to(stage, BOB)
    await stage.ask("/connect desk", "only an owner", stage.platform.dm(BOB), user=BOB)
    await stage.ask("/connect desk", "no service", stage.platform.dm(MALLORY), user=MALLORY)
    await connect(stage, "team")
    await stage.ask("/disconnect desk", "only an owner", stage.platform.dm(BOB), user=BOB)
    assert await answer_to(stage, BOB) == "The tickets of team."


@pytest.mark.parametrize("table", [{"oauth": "off"}, {"headers": {"Authorization": "Bearer stale"}}])
async def test_without_oauth_a_refusal_is_named(stage, desk, table):
    desk.guarded = {"*"}
    await start(stage, desk, **table)
    status = stage.bot.agent().toolbox.mcp.status
    await eventually(lambda: status() == {"desk": "it refused the credentials"})
    assert (await Browser("alice").visit(f"{stage.daemon.gateway.url}/sign-in/1"))[0] == 404


async def test_a_client_that_was_registered_by_hand(stage, desk, capsys):
    desk.client = ("ours", "a-secret-of-the-client")
    await start(stage, desk)
    await stage.ask("/connect desk", "cannot begin")
    assert "with the redirect address http://127.0.0.1" in capsys.readouterr().err

    stage.config["mcp"]["servers"][0] |= dict(zip(("client_id", "client_secret"), desk.client, strict=True))
    await stage.reload()
    await connect(stage, "alice")
    desk.consents[0].access = "expired"
    assert await answer_to(stage) == "The tickets of alice."


async def test_idle_connections_are_closed_and_lost_ones_replaced(stage, desk, monkeypatch):
    def signed_in():
        return set().union(*desk.sessions.values()) - {None}

    monkeypatch.setattr(personal, "MAX_IDLE", 1)
    await start(stage, desk)
    await connect(stage, "alice")
    await connect(stage, "bob", BOB)
    assert not signed_in()
    await answer_to(stage)
    await answer_to(stage, BOB)
    await eventually(lambda: signed_in() == {"bob"})

    desk.sessions.clear()
    monkeypatch.setattr(personal, "IDLE_SECS", 0.01)
    assert await answer_to(stage, BOB) == "The tickets of bob."
    await eventually(lambda: not signed_in())


async def test_the_operator_signs_in_and_out_from_the_command_line(stage, desk, monkeypatch):
    await start(stage, desk, oauth="shared")
    printed, typed = [], queue.Queue()
    with monkeypatch.context() as terminal:
        terminal.setattr(click, "echo", printed.append)
        terminal.setattr(click, "prompt", lambda _: typed.get(timeout=30))
        login = asyncio.create_task(invoke(stage.home, "mcp", "login", "desk"))
        await eventually(lambda: printed)
        address = await Browser("team").consent(printed[0].split("\n\n")[1])
        assert "paste it" in (await Browser("team").visit(address))[1]
        typed.put("oops")
        typed.put(address)
        await login
    assert printed[-1] == "Signed in to desk."

    assert await answer_to(stage, BOB) == "The tickets of team."
    assert "signed in: terminal:operator" in (await invoke(stage.home, "mcp", "list")).output
    assert (await invoke(stage.home, "mcp", "logout", "desk")).output == "Signed out of desk.\n"
    assert desk.consents[0].is_revoked
    assert "is not signed in" in (await invoke(stage.home, "mcp", "logout", "desk")).output
    assert "These do: desk" in (await invoke(stage.home, "mcp", "login", "dsk")).output
