"""Slack's messages as ours. Pure.

A message reads the same whether it came as `message`, as `app_mention` or from history, so nothing here
looks at a field that only one of them has.
"""

import re
from collections.abc import Mapping

from zeroclaw_config.schema.channels import SlackConfig

from ..inbound import Attachment, Inbound, Place, Quote, Sender, authors_of, claimed_id
from .content import attachment, card_text, full_text
from .payloads import MENTION, Card, Message

CUT_PASTE_LENGTH = 3500
"""Slack cuts a long paste into messages of up to 4,000 characters."""

_COMMAND_FOR = re.compile(r"([/!]\w+)@([\w.-]+)")


def is_group(chat: str) -> bool:
    return not chat.startswith("D")


def is_heard(chat: str, settings: SlackConfig) -> bool:
    return not (is_group(chat) and settings.channel_ids) or chat in settings.channel_ids


def place_of(chat: str, message: Message, settings: SlackConfig) -> Place:
    if message.in_thread:
        return Place(chat, message.thread_ts, is_group(chat))
    opens_thread = is_group(chat) and settings.thread_replies
    return Place(chat, message.ts if opens_thread else None, is_group(chat))


def translate(
    chat: str, message: Message, settings: SlackConfig, bot: Sender, names: Mapping[str, str]
) -> Inbound | None:
    """None for a command to another bot, and for a message that holds nothing at all."""
    mentioned = bot.id in MENTION.findall(message.text)
    forwards = _forwards(message, names)
    own = message.model_copy(
        update={
            "text": re.sub(rf"<@{bot.id}(?:\|[^<>]*)?>[:,]? ?", "", message.text),
            "attachments": [card for card in message.attachments if not card.is_forward],
            # A person's post through an app is read as a person's, unless it has only blocks.
            "bot_id": "" if message.text else message.bot_id,
        }
    )
    text = full_text(own, names, with_previews=False)  # they come and go afterwards
    if command := _COMMAND_FOR.match(text):
        if command[2].lower() != bot.name.lower():
            return None
        text = command[1] + text[command.end() :]
        mentioned = True
    if not (text or mentioned or forwards or message.files):
        return None
    others = dict.fromkeys(MENTION.findall(own.text))
    follows = message.in_thread and not settings.strict_mention_in_thread
    place = place_of(chat, message, settings)
    return Inbound(
        id=message.ts,
        place=place,
        sender=Sender(message.user, names.get(message.user, "")),
        text=text,
        addressed=mentioned or not is_group(chat) or (follows and message.parent_user_id == bot.id),
        follows_thread=follows,
        bundled=len(message.text) >= CUT_PASTE_LENGTH,
        attachments=_attachments(own),
        forwards=forwards,
        opens_thread=place.thread == message.ts,
        sent_at=float(message.ts),
        mentions=tuple(Sender(user, names.get(user, "")) for user in others),
    )


def as_quote(message: Message, names: Mapping[str, str]) -> Quote:
    author_id = message.user or message.bot_id
    author = names.get(message.user) or message.username or message.bot_profile.get("name") or author_id
    text = full_text(message, names)
    return Quote(
        author,
        text,
        _attachments(message),
        author_id,
        message_id=message.ts,
        sent_at=float(message.ts),
        forwarded_from=authors_of(_forwards(message, names)),
    )


def _forwards(message: Message, names: Mapping[str, str]) -> tuple[Quote, ...]:
    return tuple(_forward(card, names) for card in message.attachments if card.is_forward)


def _forward(card: Card, names: Mapping[str, str]) -> Quote:
    """Anybody can post a card that claims an author."""
    files = tuple(map(attachment, card.files))
    author_id = claimed_id(card.author_id)
    return Quote(card.author_name, card_text(card, names), files, author_id, is_verified=False)


def _attachments(message: Message) -> tuple[Attachment, ...]:
    files = [*message.files, *(file for card in message.attachments for file in card.files)]
    return tuple(map(attachment, files))
