"""The real daemon among a few people. Each request, screen and log line is checked as it is made."""

import asyncio
import base64
import contextlib
import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from unittest.mock import patch

from sqlalchemy import select

from tests.sims.mcp import McpSim, give, tool
from tests.sims.model import Answer, ModelSim
from tests.sims.stage import Stage
from zeroclaw.agent.compaction import INSTRUCTIONS
from zeroclaw.store.schema import metadata
from zeroclaw_channels import Deletion, Inbound, Place, Press, Quote, Sender, create_channel
from zeroclaw_config.schema.channels import DiscordConfig

from .platform import MemoryChannel, MemoryChats, Platform
from .words import WORD, Words

PEOPLE = ("11", "22", "33", "44")
WEB_TOKENS = {person: f"the-web-token-of-{person}" for person in PEOPLE}
"""The web's people have the same ids as the platform's, and are other people."""
GROUPS = ("100", "200")
PUBLIC_THREAD = "101"
PRIVATE_THREAD = "102"
"""Both are in the first group."""
AUDIENCES = (*GROUPS, PRIVATE_THREAD, *PEOPLE, *(f"web{person}" for person in PEOPLE))
SUMMARISED_WORDS = 40
SIGNED_IN = re.compile(r"has now signed in[^<]*</bot-note>$")
"""The bot's own note, and not a search result that quotes an old one."""
TEXTS = (
    "messages.body",
    "conversations.state",
    "passages.text",
    "inbox.request",
    "facts.content",
    "web_messages.body",
    "archive.text",
    "file_passages.text",
    "blobs.data",
)
PASTS = ("archive", "history", "history", "memory")
"""Where a group's past comes from. Each seed has one of these, in turn."""


def audience_of(place):
    return GROUPS[0] if place.chat == PUBLIC_THREAD else place.chat.removeprefix("dm")


@dataclass
class Said:
    """A person's message, and what the model does about it."""

    inbound: Inbound
    word: str
    answer: str
    calls: list = field(default_factory=list)
    gate: asyncio.Event | None = None
    """Holds the model's answer open."""
    is_asked: bool = False
    reply: Callable | None = None
    """Makes the model's answer from the messages, in place of the plain `answer`."""


class World(logging.Handler):
    """One daemon, and all that the people around it have done."""

    def __init__(self, home, model, desk, random, past):
        super().__init__()
        self.random = random
        self.words = Words()
        self.problems = []
        self.messages = {}  # those that are still in their chats, by id
        self.web_messages = {}  # the ids in each person's session, by both
        self.desk = desk
        """An MCP server that people sign in to."""
        self.place = None
        """Where this step happens. Its requests to the model have that place's audience."""
        self.platform = Platform(lambda place, text: self._check("a screen", text, audience_of(place)))
        self.stage = stage = Stage(home, self.platform, model, "ollama")  # which needs no SDK
        self.secrets = {}
        """Each token, code or link's state, with the audience that may see it on a screen, if any."""
        self.waiting_calls = []
        """What the model goes on with after a sign-in."""
        self.has_gone_on = False
        self.linked = set()
        self.staff = set()
        """Those who are admitted by a group."""
        self.banned = set()
        self.left = set()
        """Those who have left the groups that are not open to all."""
        self.platform.chats = MemoryChats(self)
        self.platform.chats.has_history = past == "history"
        self._owed = []
        self._scripts = {}
        self._searched = 0
        model.respond = self._respond
        del stage.agent["workspace"]
        stage.channel.update(
            allowed_users=list(PEOPLE), mention_only=True, context_messages=5, ack_reactions=False
        )
        stage.channel.update(allowed_groups=["staff"])
        stage.config["channels"]["web"] = {"main": {"tokens": WEB_TOKENS, "draft_update_interval_ms": 20}}
        stage.risk.update(level="full", workspace_only=True, excluded_tools=["shell", "web_*", "file_edit"])
        give(stage, desk.table("desk"))
        stage.runtime.update(max_history_messages=24)

    def make_channel(self, name, settings):
        make = create_channel if name.platform == "web" else partial(MemoryChannel, self.platform)
        return make(name, settings)

    def is_admitted(self, person):
        return person in {*self.stage.channel["allowed_users"], *self.staff} - self.banned

    def is_open(self, chat):
        return chat in (GROUPS[0], PUBLIC_THREAD)

    def is_in(self, person, chat):
        return self.is_open(chat) or (chat in (GROUPS[1], PRIVATE_THREAD) and person not in self.left)

    def _is_heard(self, person, is_addressed):
        """A bot that keeps a group's past itself keeps all of it, even a question that it refuses."""
        keeps_it = self.place.group and not self.platform.chats.has_history
        return self.is_admitted(person) or not is_addressed or keeps_it

    # What people do

    def compose(self, person, calls=(), **how):
        """A message here with a new word. `how` are fields of `Inbound`, and the model is to make `calls`."""
        id = self.platform.new_id()
        is_thread = self.place.chat in (PUBLIC_THREAD, PRIVATE_THREAD)
        audience = audience_of(self.place) if self._is_heard(person, how.get("addressed", True)) else None
        word = self.words.new("a message", person, audience, id)
        inbound = Inbound(
            id,
            self.place,
            Sender(person, f"Person {person}"),
            wording(id, word),
            parent_chat=GROUPS[0] if is_thread else None,
            is_public_thread=self.place.chat == PUBLIC_THREAD,
            sent_at=time.time(),
            **how,
        )
        return Said(inbound, word, self.words.new("an answer", person, audience, id), list(calls))

    def task_for(self, said):
        """What the model does in a task that `said` starts. All its words go with that message."""
        inbound = said.inbound
        prompt, answer = (
            self.words.new(what, inbound.sender.id, audience_of(self.place), inbound.id)
            for what in ("a task's prompt", "a task's answer")
        )
        id = self.platform.new_id()
        task = self._scripts[id] = Said(replace(inbound, text=wording(id, prompt)), prompt, answer)
        return task

    async def send(self, said):
        inbound = said.inbound
        self._scripts[inbound.id] = said
        if self._is_heard(inbound.sender.id, inbound.addressed):
            self.messages[inbound.id] = said
        if self.is_admitted(inbound.sender.id) and inbound.addressed:
            self._owed.append(said)
        await self.platform.listener.receive([inbound])
        return said

    def compose_on_the_web(self, person, calls):
        """The step moves to the private chats of the web's person with this id."""
        someone = f"web{person}"
        self.place = Place(f"dm{someone}")
        id = self.platform.new_id()
        word, answer = (self.words.new(what, someone, someone, id) for what in ("a message", "an answer"))
        inbound = Inbound(id, self.place, Sender(person), wording(id, word))
        self._scripts[id] = Said(inbound, word, answer, calls)
        return self._scripts[id]

    def check_response(self, body):
        self._check("a response", str(body), audience_of(self.place))

    async def ask(self, person, *calls, **how):
        return await self.send(self.compose(person, calls, **how))

    async def press(self, person, label):
        value = self.platform.buttons(self.place.chat)[label]
        assert self.platform.listener.press(Press(Sender(person), value, self.place)) is None

    async def command(self, person, text):
        await self.platform.listener.receive([replace(self.compose(person).inbound, text=text)])

    async def edit(self, said):
        """As on a platform, the edit brings what the message replies to as that is now."""
        said.calls = [call for call in said.calls if not call[0].startswith(("chat_", "ask_", "desk_"))]
        said.calls = [call for call in said.calls if "shared/" not in str(call)]  # they may be an owner now
        old = said.word
        inbound = said.inbound
        quoted = inbound.quote and self.messages.get(inbound.quote.message_id)
        said.word = self.words.new("an edit", inbound.sender.id, audience_of(inbound.place), inbound.id)
        said.inbound = replace(
            inbound, text=wording(inbound.id, said.word), quote=quoted and quote_of(quoted), forwards=()
        )
        await self.platform.listener.receive([said.inbound.as_edit(time.time())])
        self.words.delete(inbound.id, only=old)

    async def delete(self, said):
        inbound = said.inbound
        del self.messages[inbound.id]
        await self.platform.listener.deleted(Deletion(inbound.place.chat, (inbound.id,)))
        self.words.delete(inbound.id)

    def lasting_word(self, what, person):
        """One for a tool to keep here, which only an erasure of the person takes back."""
        return self.words.new(what, person, audience_of(self.place))

    async def until_stored(self, column, *words):
        """Wait for a row whose column holds all the words."""
        holding = select(column).where(*(column.contains(word) for word in words))
        async with asyncio.timeout(30):
            while not await self.stage.store.database.read(lambda db: db.scalar(holding)):
                await asyncio.sleep(0.01)

    # What must hold

    async def settle(self):
        """Wait for the step's end, and check what can only be checked then."""
        await self.stage.rests()
        for said in self._owed:
            screen = self.platform.screens.get(said.inbound.place.chat, {})
            answers = sum(said.answer in text for text in screen.values())
            if answers != 1 and said.inbound.id in self.messages:
                self.problems.append(f"The question {said.word} has {answers} answers.")
        self._owed.clear()
        self.stage.model.requests.clear()
        if gone := set(self.words.taken_back[self._searched :]):
            self._searched = len(self.words.taken_back)
            self.problems += await self.stage.store.database.read(partial(_stored, gone))
            self.problems += await asyncio.to_thread(_saved, gone, self.stage.home / "agents")

    def check_backup(self, content):
        """It is searched whole, with every table and every file."""
        text = content.decode("latin-1")
        gone = {word for word in WORD.findall(text) if not self.words.all[word].copies}
        self.problems += [f"The backup holds {word} ({self.words.all[word]})" for word in gone]
        if any(secret in text for secret, reader in self.secrets.items() if reader is None):
            self.problems.append("The backup holds a secret of a sign-in")

    def emit(self, record):
        self._check("the log", record.getMessage(), None)
        if record.levelno >= logging.ERROR:
            self.problems.append(f"An error was logged: {self.format(record)}")

    def _check(self, where, text, audience):
        self.problems += [f"{where} of {audience} holds {leak}" for leak in self.words.leaked(text, audience)]
        for secret, reader in self.secrets.items():
            if secret in text and (where, audience) != ("a screen", reader):
                self.problems.append(f"{where} of {audience} holds a secret of a sign-in")

    def _respond(self, seen):
        """A summary repeats the words that it is made from, as a real one would."""
        self._check("a request", seen.text, audience_of(self.place))
        system, *messages = seen.body["messages"]
        for image in (image for message in messages for image in message.get("images", ())):
            self._check("a request", base64.b64decode(image).decode("latin-1"), audience_of(self.place))
        if system["content"] == INSTRUCTIONS:
            return Answer(
                "Said:" + ",".join(list(dict.fromkeys(WORD.findall(seen.text)))[-SUMMARISED_WORDS:])
            )
        question = next(message for message in reversed(messages) if message["role"] == "user")
        if SIGNED_IN.search(str(question["content"])):
            self.has_gone_on = True
            return Answer(calls=self.waiting_calls) if messages[-1] is question else Answer("Went on.")
        topics = re.findall(r"topic(\d+)", str(question["content"]))
        if not topics and "<task-result>" in str(question["content"]):
            return Answer("The result was erased.")
        said = self._scripts[topics[-1]]
        if others := set(re.findall(r"desk_of_(\d+)", seen.text)) - {said.inbound.sender.id, *self.linked}:
            self.problems.append(f"{said.inbound.sender.id} is offered the tools of {others}.")
        if said.calls and messages[-1] is question:
            return Answer(calls=said.calls)
        said.is_asked = True
        answer = said.reply(messages) if said.reply else Answer(said.answer)
        return replace(answer, gate=said.gate)


def quote_of(said):
    inbound = said.inbound
    return Quote(
        inbound.sender.name, inbound.text, inbound.attachments, inbound.sender.id, message_id=inbound.id
    )


def wording(message_id, word):
    """A search finds it by its topic, without naming its word."""
    return f"topic{message_id} {word}"


def _stored(gone, db):
    found = {}
    for name in TEXTS:
        table, column = name.split(".")
        texts = db.scalars(select(metadata.tables[table].c[column]))
        found[name] = gone.intersection(WORD.findall(" ".join(map(str, texts))))
    return [f"{name} still holds {words}" for name, words in found.items() if words]


def _saved(gone, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [
        f"{path} is still there"
        for path in files
        if gone.intersection(WORD.findall(path.read_text("latin-1")))
    ]


@contextlib.asynccontextmanager
async def world_in(home, random, past):
    async with ModelSim() as model, McpSim(tool("list"), guarded={"tools/call"}) as desk:
        world = World(home, model, desk, random, past)
        with (
            patch("zeroclaw.daemon.connection.create_channel", world.make_channel),
            patch("zeroclaw.features.sign_ins.feature.POLL_SECS", 0.1),
            patch("zeroclaw.features.knowledge.library.SWEEP_SECS", 0),
            # Only Telegram has the key for it, and its SDK takes seconds to import.
            patch.object(DiscordConfig, "archive_secs", 86_400 if past == "archive" else 0),
        ):
            logging.getLogger("zeroclaw").addHandler(world)
            try:
                await world.stage.start()
                yield world
            finally:
                logging.getLogger("zeroclaw").removeHandler(world)
                await world.stage.crash()


def places_of(person):
    groups = (*GROUPS, PUBLIC_THREAD, PRIVATE_THREAD)
    return [Place(f"dm{person}")] * 2 + [Place(chat, group=True) for chat in groups]
