"""Groups' latest messages, where neither the platform nor the archive has them. They stay in memory."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

from zeroclaw_channels import Inbound, Place, Sender
from zeroclaw_channels.chats import Post
from zeroclaw_channels.helpers import BoundedDict
from zeroclaw_channels.inbound import authors_of, with_inline

from ...core.retraction import Retraction

MAX_PLACES = 500


@dataclass(slots=True)
class _Heard:
    at: float
    """By our own clock."""
    post: Post


class Overheard:
    """What one bot has heard, in the few hundred places that were most recently active."""

    def __init__(self) -> None:
        self._places = BoundedDict[tuple[str, str | None], dict[str, _Heard]](MAX_PLACES)

    def add(self, message: Inbound, most: int) -> None:
        """Keeps it among its place's `most` newest."""
        key = message.place.chat, message.place.thread
        heard = self._places[key] = self._places.get(key, {})
        heard.setdefault(message.id, _Heard(time.time(), _post(message)))
        for id in list(heard)[:-most]:
            heard.pop(id, None)

    def forget(self, user: str) -> None:
        for heard in self._places.values():
            for id, message in list(heard.items()):
                if user in (message.post.author.id, *message.post.forwarded_from):
                    heard.pop(id, None)

    def retract(self, retraction: Retraction) -> None:
        """Any thread may call it."""
        for (chat, _), heard in list(self._places.items()):
            for id in retraction.message_ids if chat == retraction.chat else ():
                if retraction.wording is None:
                    heard.pop(id, None)
                elif message := heard.get(id):
                    message.post = replace(message.post, text=retraction.wording.with_forwards)

    def heard_in(self, place: Place, since: float) -> list[Post]:
        """Oldest first."""
        heard = list(self._places.get((place.chat, place.thread), {}).values())
        return [message.post for message in heard if message.at >= since]


@dataclass(frozen=True)
class OverheardTalk:
    """What was overheard, as a `Talk`: without those who have been shut out since."""

    overheard: Overheard
    ignores: Callable[[Sender], bool]

    async def start_here(self, place: Place) -> float:
        return 0

    async def others_posts(self, place: Place, since: float) -> AsyncIterator[Post]:
        for post in reversed(self.overheard.heard_in(place, since)):
            if not self.ignores(post.author):
                yield post


def _post(message: Inbound) -> Post:
    whole = with_inline(message, message.forwards)
    return Post(
        message.id,
        message.sender,
        whole.text,
        message.first_sent_at or message.sent_at or time.time(),
        files=tuple(file.name or file.kind for file in whole.attachments),
        forwarded_from=authors_of(message.forwards),
    )
