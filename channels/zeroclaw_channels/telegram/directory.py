"""What updates have told of chats and people, since a bot can ask Telegram for little of it. No SDK."""

from dataclasses import dataclass, replace
from typing import Any

from ..channel import Storage
from ..chats import ChatInfo
from ..helpers import BoundedDict
from ..inbound import Sender
from .methods import Chat, User

MAX_REMEMBERED = 10_000


def sender_of(user: User) -> Sender:
    return Sender(str(user.id), " ".join(filter(None, [user.first_name, user.last_name])), user.username)


@dataclass(frozen=True, slots=True)
class Presence:
    """When somebody joined a chat, or else first spoke there."""

    since: float
    saw_them_join: bool = False


class Directory:
    """The groups that the bot has heard from, and the people that it has since it started."""

    def __init__(self) -> None:
        self.groups: BoundedDict[str, ChatInfo] = BoundedDict(MAX_REMEMBERED)
        self._people: BoundedDict[str, Sender] = BoundedDict(MAX_REMEMBERED)  # by id, and by @username
        self._present_since: BoundedDict[tuple[str, str], Presence] = BoundedDict(MAX_REMEMBERED)
        self._storage: Storage | None = None
        self._unsaved: dict[str, str | None] = {}

    async def load(self, storage: Storage, oldest_join: float) -> None:
        """Joins are stored too, or after a restart a newcomer could read what came before them."""
        self._storage = storage
        for name, value in (await storage.load()).items():
            match name.split(" "):
                case ["group", chat] if len(self.groups) < MAX_REMEMBERED or chat in self.groups:
                    self.groups.setdefault(chat, ChatInfo(chat, value))
                case ["joined", chat, user] if float(value) >= oldest_join:
                    self._present_since[chat, user] = Presence(float(value), saw_them_join=True)
                case _:
                    self._unsaved[name] = None

    async def save(self, with_joins: bool) -> None:
        """Only an archive needs the joins."""
        unsaved = dict(self._unsaved)
        changes = {k: v for k, v in unsaved.items() if with_joins or v is None or not k.startswith("joined ")}
        if self._storage and changes:
            await self._storage.save(changes)
        self._unsaved = dict(self._unsaved.items() - unsaved.items())

    def person(self, reference: str) -> Sender | None:
        """By id, or by @username."""
        return self._people.get(reference.lower())

    def present_since(self, chat: str, user: str) -> Presence | None:
        return self._present_since.get((chat, user))

    def note_group(self, chat: Chat) -> ChatInfo:
        """Only `getChat` tells the description."""
        known = self.groups.get(str(chat.id)) or ChatInfo(str(chat.id))
        self.groups[known.id] = replace(known, name=chat.title or "", topic=chat.description or known.topic)
        if self.groups[known.id].name != known.name:
            self._unsaved[f"group {known.id}"] = chat.title
        return self.groups[known.id]

    def note_message(self, message: dict[str, Any], own_id: int) -> None:
        chat = Chat.model_validate(message["chat"])
        if chat.type != "private":
            self.note_group(chat)
        if "from" in message:
            sender = sender_of(User.model_validate(message["from"]))
            self._people[sender.id] = sender
            if sender.username:
                self._people[f"@{sender.username.lower()}"] = sender
            self._present_since.setdefault((str(chat.id), sender.id), Presence(message["date"]))
        for newcomer in message.get("new_chat_members") or ():
            self.note_move(str(chat.id), str(newcomer["id"]), message["date"])
        if user := message.get("left_chat_member"):
            self.note_move(str(chat.id), str(user["id"]), None)
        if "migrate_to_chat_id" in message or (user and user["id"] == own_id):
            self.forget_group(str(chat.id))

    def forget_group(self, chat: str) -> None:
        self.groups.pop(chat, None)
        self._unsaved[f"group {chat}"] = None

    def note_move(self, chat: str, user: str, joined_at: float | None) -> None:
        """None means that they left."""
        if joined_at is None:
            self._present_since.pop((chat, user), None)
        else:
            self._present_since[chat, user] = Presence(joined_at, saw_them_join=True)
            self._unsaved[f"joined {chat} {user}"] = str(joined_at)
