"""A platform in memory, with no limits and no delays, so that a step costs little."""

import asyncio
import itertools

from zeroclaw_channels import Place, Sender
from zeroclaw_channels.channel import Channel
from zeroclaw_channels.chats import ChatInfo, Chats, Location, Post, Rights
from zeroclaw_channels.inbound import authors_of, with_inline
from zeroclaw_channels.markdown.dialect import PlainDialect


class Platform:
    """What outlasts the daemon: the screens and the files. To the config, it is Discord."""

    platform = "discord"

    def __init__(self, on_write):
        self.on_write = on_write
        self.screens = {}  # the texts of the bot's messages, by chat and id
        self.files = {}
        self.listener = None
        self.nonces = {}
        self.chats = None
        self._buttons = {}  # by chat, message and label
        self._ids = map(str, itertools.count(1000))

    def new_id(self):
        return next(self._ids)

    def write(self, place, message_id, page):
        self.screens.setdefault(place.chat, {})[message_id] = page.text
        shown = {button.label: button.value for button in page.buttons}
        self._buttons.setdefault(place.chat, {})[message_id] = shown
        self.on_write(place, page.text)

    def buttons(self, chat):
        """Those of the messages on screen, by their labels. Of two with one label, the later counts."""
        there = (shown for id, shown in self._buttons.get(chat, {}).items() if id in self.screens[chat])
        return {label: value for shown in there for label, value in shown.items()}

    # What a `Stage` asks of a simulator

    def user_id(self, user):
        return "0"

    def table(self):
        return {"bot_token": "in-memory-token"}

    def dm(self):
        return None


class MemoryChannel(Channel):
    DUPLICATE_GUARD = "nonce"

    def __init__(self, platform, name, settings):
        super().__init__(name, settings)
        self._platform = platform

    @property
    def chats(self):
        return self._platform.chats

    async def login(self):
        return "1"

    async def listen(self, listener):
        self._platform.listener = listener
        self.receiving = True
        await asyncio.Future()

    async def private_place(self, user_id):
        return Place(f"dm{user_id}")

    async def download(self, attachment, max_bytes):
        return self._platform.files[attachment.source].encode()

    def dialect(self, place):
        return PlainDialect(4000)

    async def send(self, place, page, nonce):
        message_id = self._platform.nonces.setdefault(nonce, self._platform.new_id())
        self._platform.write(place, message_id, page)
        return message_id

    async def edit(self, place, message_id, page):
        self._platform.write(place, message_id, page)

    async def delete(self, place, message_id):
        self._platform.screens[place.chat].pop(message_id, None)

    async def send_file(self, place, path):
        self._platform.on_write(place, await asyncio.to_thread(path.read_text))

    async def start_typing(self, place):
        pass

    async def react(self, place, message_id, mark):
        pass


class MemoryChats(Chats):
    """What the platform says of the world's groups."""

    def __init__(self, world):
        self._world = world

    async def describe(self, chat):
        return ChatInfo(chat, f"room{chat}")

    async def rights(self, user, chat):
        is_in = self._world.is_in(user, chat)
        return Rights(read=is_in, post=is_in)

    async def is_open_to(self, chat, audience):
        return self._world.is_open(chat)

    async def readable_by(self, user):
        return []

    async def locate(self, reference):
        return Location(Place(reference, group=True))

    async def history(self, place, since, until):
        for said in reversed(list(self._world.messages.values())):
            inbound = said.inbound
            if inbound.place.chat == place.chat and inbound.sent_at >= (since or 0):
                text = with_inline(inbound, inbound.forwards).text
                authors = authors_of(inbound.forwards)
                yield Post(inbound.id, inbound.sender, text, inbound.sent_at, forwarded_from=authors)

    async def find_person(self, reference):
        return Sender(reference) if len(reference) == 2 else None

    async def members_among(self, users, groups):
        return self._world.staff.intersection(users)
