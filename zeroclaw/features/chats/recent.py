"""What a group has said since the bot last answered in this conversation, as context for a mention."""

import asyncio
import logging
from collections.abc import AsyncIterator
from typing import Protocol

from zeroclaw_channels import ChannelError, Place
from zeroclaw_channels.chats import Post

from ...core.caller import Caller
from ...core.conversation import Snapshot
from ...core.ids import PersonId
from ...core.parts import MessagePart, Source, UserInput, gap
from ...core.text import clipped
from ...core.zones import in_words
from .reading import this_chat

log = logging.getLogger(__name__)

MAX_CHARS = 2000
"""Of one message."""
MAX_COUNTED = 100
"""Of the messages that are left out. Counting more would cost the reply more calls."""
PATIENCE_SECS = 3
OVERLAP_SECS = 60
"""The platform's clock is not ours, and a question may have waited for its turn."""


class Talk(Protocol):
    """Where a group's messages come from."""

    async def start_here(self, place: Place) -> float:
        """The time before which the place of the question is hidden from its asker."""

    def others_posts(self, place: Place, since: float) -> AsyncIterator[Post]:
        """Newest first, without the bot's own."""


def most_read(shown: int) -> int:
    """How many messages it takes to show so many, and to count the rest beside a question."""
    return shown + MAX_COUNTED + 2


async def recent_parts(
    talk: Talk, conversation: Snapshot, question: UserInput, caller: Caller, most: int
) -> list[MessagePart]:
    assert caller.place
    place = this_chat(caller) if caller.opens_thread else caller.place.without_lane
    try:
        async with asyncio.timeout(PATIENCE_SECS):
            start, unseen = await asyncio.gather(
                talk.start_here(place),
                _unseen(talk, place, conversation, question, most_read(most)),
            )
    except (ChannelError, TimeoutError) as error:
        log.warning("%s: could not read a group's recent messages: %r", caller.bot, error)
        return [gap("overheard", "This chat's recent messages could not be read.")]
    posts = [post for post in unseen if post.sent_at >= start]
    parts = [_part(post, caller) for post in reversed(posts[:most])]
    if left_out := len(posts) - len(parts):
        count = f"Over {MAX_COUNTED}" if left_out > MAX_COUNTED else left_out
        parts.insert(0, gap("overheard", f"{count} earlier messages are left out here."))
    return parts


async def _unseen(
    talk: Talk, place: Place, conversation: Snapshot, question: UserInput, most: int
) -> list[Post]:
    """Newest first."""
    since = conversation.state.started_over_at
    asked = [entry for entry in conversation.entries if entry.speaker]
    earlier = [entry.body for entry in conversation.entries if isinstance(entry.body, UserInput)]
    seen = {part.source.message_id for message in (*earlier, question) for part in message.parts}
    last_question = asked[-1].speaker.message_id if asked and asked[-1].speaker else None
    if asked:
        since = max(since, (asked[-1].at or 0) - OVERLAP_SECS)
    elif conversation.state.summary:
        return []
    posts: list[Post] = []
    async for post in talk.others_posts(place, since):
        if post.id == last_question or len(posts) == most:
            break
        if post.id not in seen:
            posts.append(post)
    return posts


def _part(post: Post, caller: Caller) -> MessagePart:
    author = PersonId.of(caller.bot.platform, post.author.id) if post.author.id else None
    forwarded_from = tuple(PersonId.of(caller.bot.platform, user) for user in post.forwarded_from)
    return MessagePart(
        "overheard",
        clipped(post.text, MAX_CHARS),
        Source(author, post.author.name, post.id, is_quoted=True, forwarded_from=forwarded_from),
        label=", ".join(post.files),
        sent_at=in_words(post.sent_at, caller.zone),
    )
