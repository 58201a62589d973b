"""The keys that rows are found by. A change to one of these needs a migration."""

from functools import lru_cache
from urllib.parse import quote, unquote

from zeroclaw_channels import Place

from ..core.request import ChatOrigin, TurnRequest


def place_key(place: Place) -> str:
    """Such as `private/42`, `group/-100/7`, or with a lane `group/-100/@42`."""
    kind = "group" if place.group else "private"
    ids = [place.chat] if place.thread is None else [place.chat, place.thread]
    lane = [] if place.lane is None else [f"@{quote(place.lane, safe='')}"]
    return "/".join([kind, *(quote(id, safe="") for id in ids), *lane])


@lru_cache(maxsize=1024)
def place_from_key(key: str) -> Place:
    ids, has_lane, lane = key.partition("/@")
    kind, chat, *thread = map(unquote, ids.split("/"))
    return Place(chat, thread[0] if thread else None, kind == "group", unquote(lane) if has_lane else None)


def request_key(request: TurnRequest) -> str:
    """Equal for a request and its repeats. A chat's id is never empty, so no trigger passes for a message."""
    origin = request.origin
    if isinstance(origin, ChatOrigin):
        key = f"{request.place.chat}/{origin.message_id}"
        return f"{key}/{origin.correction}" if origin.correction else key
    return f"/{quote(origin.source, safe='')}/{quote(origin.key, safe='')}"
