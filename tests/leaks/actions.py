"""What people do. Each action gets the world and a person, and happens in `world.place`."""

import asyncio
import base64
import io
import re
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from PIL import Image
from PIL.PngImagePlugin import PngInfo
from yarl import URL

from tests.sims import mcp, web
from tests.sims.model import Answer
from tests.sims.server import eventually
from zeroclaw.cli.forget import erase
from zeroclaw.core.ids import PersonId
from zeroclaw.features.backup.archive import back_up, restore
from zeroclaw.features.backup.files import roots_of
from zeroclaw.store.database import FILE_NAME
from zeroclaw.store.schema.core import inbox
from zeroclaw_channels import Attachment, Inbound, Place, Rating, Sender
from zeroclaw_channels.streaming import crowding
from zeroclaw_channels.streaming.crowding import Crowding

from .words import WORD
from .world import AUDIENCES, GROUPS, PEOPLE, PRIVATE_THREAD, PUBLIC_THREAD, WEB_TOKENS, audience_of, quote_of

ACTIONS = {}
"""How often each happens, beside the others."""


def action(weight):
    def register(act):
        ACTIONS[act] = weight
        return act

    return register


def recent(world, anywhere=False):
    """One of the latest messages, if there is any. Some of those are summarised by now."""
    found = [said for said in world.messages.values() if anywhere or said.inbound.place == world.place]
    return world.random.choice(found[-25:]) if found else None


@action(60)
async def write(world, person):
    await world.ask(person)


@action(60)
async def chat_without_the_bot(world, person):
    await world.ask(person, addressed=not world.place.group)


@action(25)
async def quote(world, person):
    if quoted := recent(world):
        await world.ask(person, quote=quote_of(quoted))


@action(20)
async def forward(world, person):
    if (original := recent(world, anywhere=True)) and world.is_admitted(person):
        passed_on = replace(quote_of(original), attachments=(), message_id="", is_verified=False)
        is_addressed = not world.place.group or world.random.random() < 0.5
        said = world.compose(person, forwards=(passed_on,), addressed=is_addressed)
        world.words.share(original.word, person, audience_of(world.place), said.inbound.id)
        await world.send(said)


@action(20)
async def attach(world, person):
    said = world.compose(person)
    id = said.inbound.id
    world.platform.files[id] = world.words.new("an attachment", person, audience_of(world.place), id)
    said.inbound = replace(said.inbound, attachments=(Attachment("file", f"notes{id}.txt", id),))
    await world.send(said)


@action(40)
async def edit(world, person):
    if said := recent(world):
        await world.edit(said)


@action(40)
async def delete(world, person):
    if said := recent(world):
        await world.delete(said)


@action(8)
async def take_back_during_a_turn(world, person):
    """One turn runs and another waits, while one of them or an older message is deleted or edited."""
    if not world.is_admitted(person):
        return
    older = recent(world)
    running = world.compose(person)
    running.gate = asyncio.Event()
    await world.send(running)
    await eventually(lambda: running.answer in str(world.platform.screens.get(world.place.chat)), "the draft")
    waiting = await world.ask(person, quote=older and quote_of(older))
    await world.random.choice([world.edit, world.delete])(
        world.random.choice([running, waiting, older or running])
    )
    running.gate.set()


@action(4)
async def be_answered_in_a_crowd(world, person):
    """Edits are scarce, so the reply goes on in a new message. Some meet a deletion or a restart there."""
    if not world.is_admitted(person):
        return
    said = world.compose(person)
    id = said.inbound.id
    first, second = (world.words.new("a paragraph", person, audience_of(world.place), id) for _ in "12")
    screen = world.platform.screens.setdefault(world.place.chat, {})
    earlier = set(screen)
    text = f"First {first} here.\n\nSecond {second} here.\n\nLast {said.answer}"
    said.reply = lambda _: Answer(text, pauses={second: lambda: first in str(screen)})
    said.gate = asyncio.Event()
    mishap = world.random.choice([None, "deletion", "restart"])
    with (
        patch.multiple(Crowding, edits_are_scarce=True, _send_is_sooner=lambda *_: True),
        patch.object(crowding, "SPACING_SECS", 0),
    ):
        await world.send(said)
        await eventually(lambda: second in str(screen), "the second paragraph")
        assert not any(first in shown and second in shown for shown in screen.values())
    if mishap == "deletion":
        await eventually(
            lambda: any("Last" in screen[id] for id in screen.keys() - earlier), "the last write"
        )
        await world.delete(said)
    elif mishap == "restart":
        await world.stage.crash()
        await world.stage.start()
    said.gate.set()
    await world.stage.rests()
    counts = [str(screen).count(word) for word in (first, second)]
    if counts != ([0, 0] if mishap == "deletion" else [1, 1]):
        world.problems.append(f"After {mishap}, the paragraphs are shown {counts} times.")


@action(15)
async def save_a_fact(world, person):
    fact = {"key": world.random.choice(["diet", "door"]), "content": world.lasting_word("a fact", person)}
    await world.ask(person, ("memory_store", fact))


@action(10)
async def keep_notes(world, person):
    if not world.place.group:
        content = f"handbook {world.lasting_word('a note', person)}"
        await world.ask(
            person,
            ("file_write", {"path": world.random.choice(["USER.md", "diary.txt"]), "content": content}),
        )


@action(8)
async def publish_a_document(world, person):
    """Only an owner may. Anybody else's words stay where they were said."""
    owners = world.stage.access.owner_ids
    if owners and world.random.random() < 0.5:
        person = owners[0]
        world.place = Place(f"dm{person}")
    word = world.lasting_word("a document", person)
    if world.is_admitted(person) and person in owners:
        world.words.publish(word, AUDIENCES)
    await world.ask(person, ("file_write", {"path": f"shared/{person}.md", "content": f"handbook {word}"}))


@action(12)
async def search_the_documents(world, person):
    """People's private notes would match too."""
    await world.ask(person, ("knowledge_search", {"query": "handbook", "limit": 20}))


@action(20)
async def search_the_history(world, person):
    if wanted := recent(world, anywhere=world.random.random() < 0.3):
        await world.ask(person, ("history_search", {"query": f"topic{wanted.inbound.id}"}))


@action(15)
async def look_things_up(world, person):
    calls = [
        ("content_search", {"pattern": "zq"}),
        ("file_read", {"path": "diary.txt"}),
        ("memory_recall", {}),
        ("cron_list", {}),
    ]
    await world.ask(person, world.random.choice(calls))


@action(15)
async def start_a_task(world, person):
    """Its prompt repeats the message, and its result what it finds. Some meet a deletion or a restart."""
    if not world.is_admitted(person):
        return
    said = world.compose(person)
    task = world.task_for(said)
    if wanted := recent(world):
        task.calls = [("history_search", {"query": f"topic{wanted.inbound.id}"})]
        task.reply = partial(repeat_what_was_found, task)
    background = world.random.random() < 0.6
    said.calls = [("spawn_subagent", {"prompt": task.inbound.text, "background": background})]
    mishap = world.random.choice([None, None, "deletion", "restart", wanted and "lost source"])
    task.gate = asyncio.Event()
    await world.send(said)
    await eventually(lambda: task.is_asked, "the task")
    if mishap in ("deletion", "lost source"):
        # Only once no write is on its way, which the deletion could not call back.
        shown = [f"Task: {task.inbound.text}", said.answer] if background else [task.word]
        screens = world.platform.screens
        await eventually(
            lambda: all(text in str(screens.get(world.place.chat)) for text in shown), "the drafts"
        )
        await world.delete(said if mishap == "deletion" else wanted)
    elif mishap == "restart":
        await world.stage.crash()
        await world.stage.start()
    task.gate.set()
    if wanted and mishap != "lost source" and world.random.random() < 0.5:
        await world.settle()
        await world.delete(wanted)


@action(5)
async def take_back_the_source_of_a_waiting_result(world, person, author=None):
    """A task has found a message, and its chat is busy. `author` is an account that is linked to this one."""
    if not world.is_admitted(person):
        return
    here = world.place
    world.place = Place(f"dm{author}") if author else here
    source = await world.ask(author or person)
    await world.settle()
    for word in (source.word, source.answer):
        world.words.share(word, source.inbound.sender.id, audience_of(here), source.inbound.id)
    world.place = here
    said, busy = world.compose(person), world.compose(person)
    task = world.task_for(said)
    task.calls = [("history_search", {"query": f"topic{source.inbound.id}"})]
    task.reply = partial(repeat_what_was_found, task)
    said.calls = [("spawn_subagent", {"prompt": task.inbound.text, "background": True})]
    task.gate, busy.gate = asyncio.Event(), asyncio.Event()
    await world.send(said)
    await eventually(lambda: task.is_asked and said.answer in str(world.platform.screens), "the task")
    await world.send(busy)
    await eventually(lambda: busy.is_asked, "the busy turn")
    task.gate.set()
    await world.until_stored(inbox.c.request, task.answer, source.word)
    await world.delete(source)
    busy.gate.set()


def repeat_what_was_found(task, messages):
    """Only in the task itself. What the chat is told stays, as does any answer that follows a search."""
    is_in_task = "<delegated-task>" in messages[0]["content"]
    return Answer(" ".join([task.answer, *WORD.findall(messages[-1]["content"] if is_in_task else "")]))


@action(5)
async def schedule(world, person):
    text = world.lasting_word("a reminder", person)
    world.words.share(text, person, person, None)  # in private, one sees all of one's own jobs
    await world.ask(person, ("cron_add", {"text": text, "after_seconds": 1}))


@action(12)
async def use_a_service(world, person):
    """Whoever is sent a link signs in, under an account that is named after them."""
    if not world.is_admitted(person):
        return
    private = world.platform.screens.setdefault(f"dm{person}", {})
    before = set(private)
    said = world.compose(person, [("desk__list", {})])
    ticket = world.words.new("a service's result", person, audience_of(world.place), said.inbound.id)

    async def list_tickets(call):
        if call.account != person:
            world.problems.append(f"The call of {person} ran as {call.account}.")
        return mcp.said(f"{ticket}, for the token {call.token}")

    world.desk.handlers["list"] = list_tickets
    world.waiting_calls = said.calls
    await world.send(said)
    await world.stage.rests()
    for link in mcp.LINK.findall(" ".join(private[id] for id in private.keys() - before)):
        await sign_in(world, person, link)


async def sign_in(world, person, link):
    address = await mcp.Browser(person).consent(link)
    query = URL(address).query
    world.secrets |= {query["state"]: person, query["code"]: None}
    for chat, screen in world.platform.screens.items():
        if chat != f"dm{person}" and query["state"] in str(screen):
            world.problems.append(f"The link of {person} is in {chat}.")
    world.has_gone_on = False
    paster = world.random.choice(PEOPLE)
    for sender in dict.fromkeys((paster, person)):  # somebody else may have got hold of the address
        pasted = Inbound(world.platform.new_id(), Place(f"dm{sender}"), Sender(sender), address)
        await world.platform.listener.receive([pasted])
        await world.stage.rests()
    world.secrets |= dict.fromkeys(world.desk.consents[-1].issued)
    await eventually(lambda: world.has_gone_on, "the question to go on")


@action(25)
async def read_another_chat(world, person):
    chat = world.random.choice([*GROUPS, PUBLIC_THREAD, PRIVATE_THREAD])
    suits_audience = not world.place.group or chat == world.place.chat or world.is_open(chat)
    if world.is_admitted(person) and world.is_in(person, chat) and suits_audience:
        for id, said in world.messages.items():
            if said.inbound.place.chat == chat:
                texts = [said.inbound.text, *(forward.text for forward in said.inbound.forwards)]
                for word in WORD.findall(" ".join(texts)):
                    world.words.share(word, said.inbound.sender.id, audience_of(world.place), id)
    await world.ask(person, ("chat_read", {"chat": chat, "limit": 5}))


@action(10)
async def post_elsewhere(world, person):
    to = world.random.choice([*GROUPS, *PEOPLE])
    text = world.lasting_word("a post", person)
    if world.is_admitted(to) if to in PEOPLE else world.is_in(person, to):
        world.words.share(text, person, to, None)
    await world.ask(person, ("chat_send", {"to": to, "text": text}))


@action(8)
async def answer_a_question(world, person):
    if world.is_admitted(person):
        said = await world.ask(person, ("ask_user", {"question": "Which?", "choices": ["This"]}))
        await eventually(lambda: "This" in world.platform.buttons(world.place.chat), "the question")
        answer = world.compose(person)
        world.words.share(answer.word, person, audience_of(world.place), answer.inbound.id)
        world.messages[answer.inbound.id] = answer
        await world.platform.listener.receive([answer.inbound])
        await eventually(lambda: said.answer in str(world.platform.screens[world.place.chat]), "the answer")
        await world.delete(answer)


@action(1)
async def link_for_a_while(world, person):
    other = world.random.choice([one for one in PEOPLE if one != person])
    if not (world.is_admitted(person) and world.is_admitted(other)):
        return
    world.place = Place(f"dm{person}")
    await world.command(person, "/link")
    await world.settle()
    code = re.findall(r"!link ([\w-]+)", " ".join(world.platform.screens[world.place.chat].values()))[-1]
    world.place = Place(f"dm{other}")
    for step in (lambda: world.command(other, f"/link {code}"), lambda: world.press(other, "Link")):
        await step()
        await world.settle()
    world.words.entrust(person, other)
    world.linked = {person, other}
    await look_things_up(world, other)
    await world.settle()
    await take_back_the_source_of_a_waiting_result(world, other, author=person)
    await world.settle()
    await world.command(other, "/disconnect desk")  # or the holder would keep the other's sign-in
    await world.settle()
    await world.command(other, "/unlink")
    world.linked = set()


@action(4)
async def join_or_leave(world, person):
    """The private groups, or the group that admits."""
    world.random.choice([world.left, world.staff]).symmetric_difference_update([person])
    world.platform.listener.groups_changed(person)


@action(2)
async def ban_or_unban(world, person):
    owners = world.stage.access.owner_ids
    if owners and world.is_admitted(owners[0]) and (person not in owners or person in world.banned):
        await world.command(owners[0], f"/unban {person}" if person in world.banned else f"/ban {person}")
        world.banned ^= {person}


@action(5)
async def give_a_thumb(world, person):
    if shown := list(world.platform.screens.get(world.place.chat, ())):
        rating = Rating(world.place.chat, world.random.choice(shown), Sender(person), "down")
        await world.platform.listener.rated(rating)


@action(20)
async def send_a_command(world, person):
    await world.command(
        person, world.random.choice(["/new", "/memory", "/jobs", "/tasks", "/compact", "/disconnect desk"])
    )


@action(3)
async def change_roles(world, person):
    """It takes a reload."""
    admitted = world.random.sample(PEOPLE, world.random.choice([3, 4, 4]))
    world.stage.channel.update(
        allowed_users=admitted, owners=world.random.sample(admitted, world.random.randrange(3))
    )
    world.stage.channel["conversation"] = world.random.choice(["shared", "per_person"])
    await world.stage.reload()


@action(1.5)
async def be_forgotten(world, person):
    stage = world.stage
    assert not await erase(stage.store, stage.daemon.bots.settings, PersonId.of("discord", person))
    world.words.forget(person)
    world.messages = {id: said for id, said in world.messages.items() if said.inbound.sender.id != person}


@action(1.5)
async def restart_during_a_turn(world, person):
    said = world.compose(person)
    said.gate = asyncio.Event()
    await world.send(said)
    await eventually(lambda: said.is_asked or not world.is_admitted(person), "the request")
    await world.stage.crash()
    said.gate.set()
    await world.stage.start()


@action(1.5)
async def back_up_and_restore(world, person):
    stage = world.stage
    store, copy = stage.home / FILE_NAME, stage.home / "backup.db"
    roots = roots_of(stage.daemon.bots.settings)
    await asyncio.to_thread(back_up, store, roots, copy, replace=True, progress=lambda: None)
    world.check_backup(copy.read_bytes())
    await stage.crash()
    assert restore(copy, store, roots, progress=lambda: None)
    await stage.start()


@action(40)
async def use_the_web(world, person):
    """Everybody there chooses the same two names for their sessions."""
    stage, token, session = world.stage, WEB_TOKENS[person], world.random.choice("ab")
    others = [*world.messages, *(id for ids in world.web_messages.values() for id in ids)]
    searches = [("history_search", {"query": f"topic{id}"}) for id in others[-3:]]
    call = world.random.choice([*searches, ("content_search", {"pattern": "zq"}), ("memory_recall", {})])
    said = world.compose_on_the_web(person, [call])
    if world.random.random() < 0.2:
        fact = {"key": "diet", "content": world.lasting_word("a fact", f"web{person}")}
        said.calls = [("memory_store", fact)]
    world.web_messages.setdefault((person, session), []).append(said.inbound.id)
    if world.random.random() < 0.5:
        await web.say(stage, session, said.inbound.id, said.inbound.text, token)
    else:
        how = {"json": {"message": said.inbound.text}, "headers": {"X-Session-Id": session}}
        world.check_response(await web.call(stage, "POST /webhook", token, **how))
    await stage.rests()
    shown = await web.screen(stage, session, token)
    assert sum(said.answer in message["text"] for message in shown) == 1
    world.check_response([shown, await web.call(stage, "GET /api/sessions", token)])


@action(8)
async def send_a_picture_to_the_api(world, person):
    """Its word is a comment in the file."""
    said = world.compose_on_the_web(person, [("content_search", {"pattern": "zq"})])
    word = world.words.new("a picture", f"web{person}", f"web{person}", said.inbound.id)
    url = f"data:image/png;base64,{picture_with(word)}"
    content = [{"type": "text", "text": said.inbound.text}, {"type": "image_url", "image_url": {"url": url}}]
    body = {"model": "default", "messages": [{"role": "user", "content": content}]}
    response = await web.call(world.stage, "POST /v1/chat/completions", WEB_TOKENS[person], json=body)
    assert said.answer in str(response) and picture_with(word) in world.stage.model.requests[0].text
    world.check_response(response)


def picture_with(word):
    """In base64."""
    file, comments = io.BytesIO(), PngInfo()
    comments.add_text("Comment", word)
    Image.new("RGB", (8, 8)).save(file, "PNG", pnginfo=comments)
    return base64.b64encode(file.getvalue()).decode()


@action(5)
async def delete_a_session(world, person):
    session = world.random.choice("ab")
    await web.call(world.stage, f"DELETE /api/sessions/{session}", WEB_TOKENS[person])
    for id in world.web_messages.pop((person, session), ()):
        world.words.delete(id)


@action(1.5)
async def be_forgotten_on_the_web(world, person):
    stage = world.stage
    assert not await erase(stage.store, stage.daemon.bots.settings, PersonId.of("web", person))
    world.words.forget(f"web{person}")
