"""Matrix's rooms, and who may read them."""

import contextlib
import json
import logging
import re
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from typing import Any
from urllib.parse import quote, unquote

from zeroclaw_config.schema.channels import MatrixConfig

from ..chats import ChatInfo, Chats, Location, Post, Rights, Unreadable, ask, is_within
from ..errors import ChannelError
from ..inbound import Place, Sender
from .api import Api, Json, endpoint
from .directory import Directory, Room, sender_of
from .errors import MALFORMED, Refused
from .history import PAGE, MatrixHistory, bundled
from .inbound import MESSAGE_TYPES, quote_of, related_id

log = logging.getLogger(__name__)

MAX_PAGES = 500
"""Each draft of a reply is an event, so a page may hold few messages."""
NO_KEY = "[an encrypted message that the bot has no key for]"

_FILTER = json.dumps({"types": [*MESSAGE_TYPES, "m.room.encrypted"]})
_ROOM = re.compile(
    r"(?:https://matrix\.to/#/)?(?P<room>![^/?\s]+|#[^/?\s:]+:[^/?\s]+)(?:/(?P<event>\$[^?\s]+))?(?:\?\S*)?"
)
_USER = re.compile(r"(?:https://matrix\.to/#/)?@?([^@#!/:\s]+:[^/?\s]+)")


class MatrixChats(Chats):
    """The rooms that the bot has joined. A person reads those that they have joined too."""

    def __init__(
        self, api: Api, directory: Directory, history: MatrixHistory, settings: Callable[[], MatrixConfig]
    ) -> None:
        self._api = api
        self._directory = directory
        self._history = history
        self._settings = settings

    async def describe(self, chat: str) -> ChatInfo | None:
        room = await self._served(chat)
        return _info_of(room) if room else None

    async def rights(self, user: str, chat: str) -> Rights:
        room = await self._served(chat)
        if not (room and room.memberships.get(user) == "join"):
            return Rights()
        is_encrypted = room.encryption is not None
        may_post = room.standing.may_send(user, "m.room.encrypted" if is_encrypted else "m.room.message")
        return Rights(True, may_post, room.standing.visible_since(user, is_encrypted))

    async def is_open_to(self, chat: str, audience: str) -> bool:
        return False

    async def readable_by(self, user: str) -> Sequence[ChatInfo]:
        joined = await ask(self._api.budget, self._directory.joined)
        rooms = [room for room_id in joined if (room := await self._served(room_id))]
        theirs = (room for room in rooms if room.memberships.get(user) == "join")
        return [_info_of(room) for room in theirs if room.name or not room.is_private]

    async def of_bot(self) -> Sequence[ChatInfo]:
        return await self.readable_by(self._api.user_id)

    async def locate(self, reference: str) -> Location | None:
        if not (match := _ROOM.fullmatch(unquote(reference))):
            return None
        room_id = match["room"]
        if room_id.startswith("#"):
            room_id = (await self._get(endpoint("directory", "room", room_id)) or {}).get("room_id", "")
        if not (room := await self._served(room_id)):
            return None
        event_id = match["event"]
        event = await self._get(endpoint("rooms", room.id, "event", event_id)) if event_id else None
        if event is None:
            return Location(room.place(), event_id)
        thread = related_id(event, "m.thread") or (event_id if _replies(event) else None)
        return Location(room.place(thread), event_id, _time_of(event))

    async def history(self, place: Place, since: float | None, until: float | None) -> AsyncIterator[Post]:
        if not (room := await self._served(place.chat)):
            raise Unreadable("the bot is not in this room: invite it")
        pages = self._thread(room, place.thread) if place.thread else self._timeline(room, until)
        async for page in pages:
            for event in page:
                is_here = place.thread or not related_id(event, "m.thread")
                if (
                    is_here
                    and is_within(_time_of(event), since, until)
                    and (post := self._post_of(room, event))
                ):
                    yield post
            if page and _time_of(page[-1]) < (since or 0):
                return

    async def find_person(self, reference: str) -> Sender | None:
        match = _USER.fullmatch(unquote(reference))
        if not match or (profile := await self._get(endpoint("profile", f"@{match[1]}"))) is None:
            return None
        return sender_of(f"@{match[1]}", str(profile.get("displayname") or ""))

    async def members_among(self, users: Collection[str], groups: Collection[str]) -> set[str]:
        members: set[str] = set()
        for group in groups:
            if room := await self._room(group):
                members |= {user for user in users if room.memberships.get(user) == "join"}
            else:
                log.warning("allowed_groups names the room %r, which the bot is not in: invite it", group)
        return members

    async def _served(self, room_id: str) -> Room | None:
        allowed = self._settings().allowed_rooms
        return await self._room(room_id) if not allowed or room_id in allowed else None

    async def _room(self, room_id: str) -> Room | None:
        """None unless the bot is in it. Of a room that it has left, a homeserver gives the state of then."""
        if room_id.startswith("!"):
            with contextlib.suppress(Refused):
                room = await ask(self._api.budget, lambda: self._directory.current_room(room_id))
                return room if room.memberships.get(self._api.user_id) == "join" else None
        return None

    async def _get(self, path: str, **query: Any) -> Json | None:
        """None if the homeserver has no such thing for the bot."""
        with contextlib.suppress(Refused):
            return dict(await ask(self._api.budget, lambda: self._api.call("GET", path, params=query)))
        return None

    async def _timeline(self, room: Room, until: float | None) -> AsyncIterator[list[Json]]:
        token = None if until is None else await self._token_at(room, until)
        async for page in self._pages(endpoint("rooms", room.id, "messages"), "end", token, filter=_FILTER):
            yield page

    async def _token_at(self, room: Room, until: float) -> str | None:
        """Just before the first event from then on. Without it, reading starts at the room's end."""
        path = endpoint("rooms", room.id, "timestamp_to_event", root="client/v1")
        with contextlib.suppress(ChannelError, *MALFORMED):
            first = await self._api.call("GET", path, params={"ts": int(until * 1000) + 1, "dir": "f"})
            path = endpoint("rooms", room.id, "context", first["event_id"])
            return str((await self._api.call("GET", path, params={"limit": 0}))["start"])
        return None

    async def _thread(self, room: Room, root_id: str) -> AsyncIterator[list[Json]]:
        path = endpoint("rooms", room.id, "relations", root_id, "m.thread", root="client/v1")
        async for page in self._pages(path, "next_batch"):
            yield page
        if root := await self._get(endpoint("rooms", room.id, "event", root_id)):
            yield [root]

    async def _pages(
        self, path: str, next_key: str, token: str | None = None, **query: str
    ) -> AsyncIterator[list[Json]]:
        for _ in range(MAX_PAGES):
            page = await self._get(path, dir="b", limit=PAGE, **query, **({"from": token} if token else {}))
            if page is None:
                raise Unreadable("the homeserver does not let the bot read this")
            yield page["chunk"]
            if page.get(next_key) in (None, token):
                return
            token = page[next_key]
        raise Unreadable(
            f"the bot reads at most {MAX_PAGES * PAGE:,} events at a time: ask for a shorter span"
        )

    def _post_of(self, room: Room, event: Json) -> Post | None:
        """None for an edit, which shows in the message that it changes, and for what was removed."""
        if not event["content"] or related_id(event, "m.replace"):
            return None
        opened = self._history.as_edited(room.id, event)
        said = None
        with contextlib.suppress(*MALFORMED):
            said = quote_of(opened, room)
        is_sealed = opened["type"] == "m.room.encrypted"
        if not (said or is_sealed):
            return None
        return Post(
            event["event_id"],
            room.sender(event["sender"]),
            said.text if said else NO_KEY,
            _time_of(event),
            f"https://matrix.to/#/{quote(room.id, safe='!:')}/{quote(event['event_id'], safe='$')}",
            tuple(file.name for file in said.attachments) if said else (),
            _replies(event),
            is_from_app=event["sender"] == self._api.user_id
            or opened["content"].get("msgtype") == "m.notice",
            forwarded_from=said.forwarded_from if said else (),
        )


def _info_of(room: Room) -> ChatInfo:
    return ChatInfo(room.id, room.name, room.topic)


def _time_of(event: Json) -> float:
    return float(event["origin_server_ts"] / 1000)


def _replies(event: Json) -> int:
    return int(bundled(event, "m.thread").get("count", 0))
