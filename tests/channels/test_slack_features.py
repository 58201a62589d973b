"""Slack's own: cards and tables, shared channels, posts through apps, statuses and tags."""

import json

import pytest
from aiohttp import web

from tests.channels.listening import rigged
from tests.channels.test_slack_translation import heard
from tests.sims.platform import ALICE, BOB, Refusal
from tests.sims.server import Server, eventually
from tests.sims.slack import BOT
from zeroclaw_channels import Attachment, Place, Prose, Reply
from zeroclaw_channels.slack import events, files
from zeroclaw_channels.slack.inbound import as_quote
from zeroclaw_channels.slack.payloads import parse
from zeroclaw_channels.slack.setup import manifest
from zeroclaw_channels.slack.tags import spell_tags
from zeroclaw_channels.streaming.pages import Pager

THREAD = Place("C1", "1700000000.000100", group=True)


@pytest.fixture
async def rig():
    async with rigged("slack") as rig:
        yield rig


def page(rig, text):
    [only] = Pager(rig.channel.dialect(THREAD)).pages(Reply((Prose(text),), finished=True))
    return only


def mrkdwn(text):
    return {"type": "mrkdwn", "text": text}


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (
            {
                "attachments": [
                    {
                        "title": "Disk",
                        "text": "97% &amp; rising",
                        "fields": [{"title": "Host", "value": "db"}],
                    }
                ]
            },
            "preview\nDisk\n97% & rising\nHost: db",
        ),
        ({"attachments": [{"fallback": "only this"}]}, "preview\nonly this"),
        (
            {
                "blocks": [
                    {"type": "section", "text": mrkdwn("Down"), "fields": [mrkdwn("a"), mrkdwn("<@U2>")]}
                ]
            },
            "Down\na\n@Bob",
        ),
        (
            {"blocks": [{"type": "image", "alt_text": "load"}, {"type": "actions"}]},
            "[picture, not attached: load]",
        ),
    ],
)
def test_an_apps_post_is_read_whole(fields, text):
    [post] = parse([{"ts": "1.0", "bot_id": "B1", "text": "preview"} | fields])
    assert as_quote(post, {"U2": "Bob"}).text == text


def test_a_pasted_table_keeps_its_empty_cells_and_a_links_preview_is_left_out():
    rich = {
        "type": "rich_text",
        "elements": [{"type": "rich_text_section", "elements": [{"text": "4"}, {"text": "2"}]}],
    }
    rows = [[{"text": "a"}, {"text": "b"}, {"text": "c"}], [{"text": "x"}, None, rich]]
    cards = [{"fallback": "[no preview]", "blocks": [{"type": "table", "rows": rows}]}]
    cards.append({"from_url": "https://a.example", "title": "A page"})
    assert heard(text="sum", attachments=cards).text == "sum\na | b | c\nx |  | 42"


@pytest.mark.parametrize("author", ["a\0b", "a" * 3000], ids=["with a NUL", "too long"])
def test_a_forward_names_no_author_that_a_database_would_refuse(author):
    [forward] = heard(text="", attachments=[{"is_share": True, "author_id": author, "text": "see"}]).forwards
    assert (forward.author_id, forward.text) == ("", "see")


def test_every_forward_brings_its_words_and_its_files():
    cards = [
        {"is_share": True, "author_name": name, "text": "see", "files": [{"name": name, "url_private": "u"}]}
        for name in ("Eve", "Ivy")
    ]
    message = heard(text="", attachments=cards)
    forwards = [(forward.author, forward.text, forward.attachments[0].name) for forward in message.forwards]
    assert forwards == [("Eve", "see", "Eve"), ("Ivy", "see", "Ivy")]
    assert (message.text, message.attachments, message.quote) == ("", (), None)


async def test_a_file_in_a_shared_channel_is_looked_up(rig):
    sim = rig.sim
    await sim.say("C9", "", files=[("terms.txt", "text/plain", b"forty days")])
    stubs = [{"id": key, "file_access": "check_file_info"} for key in (*sim.file_details, "F404")]
    async with rig.listening():
        await sim.event(
            {"type": "message", "channel": "C1", "ts": "1.0", "user": "U11", "text": "see", "files": stubs}
        )
        found, hidden = (await rig.heard.holds("see")).attachments
    assert (found.name, await rig.channel.download(found, 100)) == ("terms.txt", b"forty days")
    assert hidden.kind == "other" and "no access" in hidden.name


async def test_the_token_follows_a_redirect_only_to_slacks_own_hosts(rig, monkeypatch):
    first, second, foreign, seen = Server(), Server(), Server(), []

    async def hop(request):
        seen.append("Authorization" in request.headers)
        if target := {"1": f"{second.url}/2", "2": f"{foreign.url}/3"}.get(request.match_info["n"]):
            raise web.HTTPFound(target)
        return web.Response(body=b"content")

    for server in (first, second, foreign):
        server.app.router.add_get("/{n}", hop)
    monkeypatch.setattr(files, "may_see_token", lambda url, _: not url.startswith(f"{foreign.url}/"))
    async with first, second, foreign:
        assert await rig.channel.download(Attachment("file", "a", f"{first.url}/1"), 100) == b"content"
    assert seen == [True, True, False]


async def test_a_mention_waits_for_the_copy_with_its_files_but_not_for_ever(rig, monkeypatch):
    monkeypatch.setattr(events, "TWIN_SECS", 3600)
    said = {"channel": "C1", "ts": "1.0", "user": "U11", "text": f"<@{BOT}> see"}
    async with rig.listening():
        await rig.sim.event(said | {"type": "app_mention"})
        await rig.sim.event(said | {"type": "message", "files": [{"name": "a.txt", "url_private": "u"}]})
        await eventually(lambda: not rig.sim.unacknowledged)
        monkeypatch.setattr(events, "TWIN_SECS", 0.01)
        await rig.sim.event(said | {"type": "app_mention", "ts": "2.0"})
        await eventually(lambda: not rig.sim.unacknowledged)
    assert [(message.id, len(message.attachments)) for message in rig.heard.messages] == [
        ("1.0", 1),
        ("2.0", 0),
    ]


async def test_a_person_is_heard_through_an_app_and_an_app_is_not(rig):
    rig.sim.apps.add(rig.sim.user_id(BOB))
    async with rig.listening():
        await rig.sim.say("C1", "an app's", user=BOB, bot_id="B8")
        await rig.sim.say("C1", "a person's", user=ALICE, bot_id="B8")
        await rig.heard.holds("a person's")
    assert rig.heard.texts == ["a person's"]


async def test_a_post_through_an_app_outlasts_a_lost_connection(rig):
    users_info = rig.sim._users_info

    async def lost_once(*_):
        rig.sim._users_info = users_info
        raise Refusal("lost")

    async with rig.listening():
        rig.sim._users_info = lost_once
        await rig.sim.say("C1", "a person's", user=ALICE, bot_id="B8")
        await rig.heard.holds("a person's")
    assert rig.heard.texts == ["a person's"]


def test_a_post_through_an_app_may_have_only_blocks():
    assert heard(text="", bot_id="B8", blocks=[{"type": "section", "text": mrkdwn("hi")}]).text == "hi"


def test_a_name_stays_text():
    spelled = spell_tags("&lt;@U1> or &lt;@U2|Bo Lee> or &lt;@U3>", {"U1": "*Ann* <!here>"})
    assert spelled == r"@\*Ann\* &lt;!here> or @Bo Lee or @U3"


async def test_a_status_that_one_channel_refuses_is_still_set_in_others(rig):
    rig.sim.errors["agents.sessions.setStatus"] = "not_authorized"
    await rig.channel.start_typing(Place("C2", "1.0", True))
    rig.sim.errors.clear()
    await rig.channel.start_typing(THREAD)
    assert rig.sim.statuses == {("C1", THREAD.thread): "processing"}


async def test_a_stream_names_the_askers_team_and_its_end_keeps_the_status(rig):
    rig.configure(native_drafts=True)
    async with rig.listening():
        await rig.sim.say("C1", "hi", user_team="T0GUEST")
        await rig.heard.holds("hi")
    await rig.channel.start_typing(THREAD)
    draft = rig.channel.native_draft(THREAD, "n", "U11")
    await draft.write(page(rig, "Ask <@U22> now"), last=False)
    await draft.write(page(rig, "Ask <@U22> now"), last=True)
    assert (rig.sim.recipient_teams, rig.sim.text("C1")) == (["T0GUEST"], "Ask @Bob now")
    assert rig.sim.statuses == {("C1", THREAD.thread): "processing"}


async def test_a_models_tags_show_as_names_and_ping_nobody(rig):
    await rig.channel.send(THREAD, page(rig, "Ask <@U22> in <#C0123|it_help-desk>, not `<@U11>`."), "n")
    [shown] = rig.sim.chats["C1"]
    assert shown.text.replace("\u200b", "") == "Ask @Bob in #it_help-desk, not <@U11>."
    assert "app_redirect?channel=C0123" in shown.raw["blocks"][0]["text"]
    assert "U22" not in json.dumps(shown.raw) and not shown.pings


async def test_without_the_scopes_to_list_chats_the_doctor_advises_and_the_rest_are_listed(rig):
    sim = rig.sim
    sim.scopes -= {"channels:read", "im:write"}
    await rig.channel.login()
    findings = [(f.subject, f.is_advice) for f in await rig.channel.diagnose() if f.fix]
    assert findings == [("scope im:write", True), ("scope channels:read", True)]
    rig.heard.started_at = 1.0
    await sim.say(sim.dm(), "direct")
    async with rig.listening():
        await rig.heard.holds("direct")
    assert await rig.channel.private_place("U11") == Place(sim.dm())


def test_the_manifest_locks_no_guest_out():
    assert "agent_view" not in manifest("bot")["features"]
