"""From a room's events, decrypted, to what people said. Pure. A malformed event raises one of `MALFORMED`."""

import re
from collections.abc import Mapping
from typing import Literal
from urllib.parse import unquote

from ..inbound import Attachment, Inbound, Quote, Sender, claimed_id
from .api import Json
from .directory import Room

MESSAGE_TYPES = ("m.room.message", "m.sticker")
_FILE_KINDS: Mapping[str, Literal["image", "voice", "file"]] = {
    "m.image": "image",
    "m.sticker": "image",
    "m.audio": "voice",
    "m.video": "file",
    "m.file": "file",
}
_FORWARD_KEYS = ("m.forwarded", "com.famedly.app.forwarded")
"""From MSC2723. Most clients mark a forward in no way."""
_USER_ID = re.compile(r"@[^\s:@]{1,255}:[\w.-]*\w(?::\d+)?")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@.*\n(?:>.*\n)*\n")
"""Older clients begin a reply with a copy of the message that it answers."""


def relation_of(event: Json) -> Json:
    relation = event["content"].get("m.relates_to")
    return relation if isinstance(relation, dict) else {}


def related_id(event: Json, kind: str) -> str | None:
    """The event that this one edits (`m.replace`), reacts to (`m.annotation`) or follows (`m.thread`)."""
    relation = relation_of(event)
    return _event_id(relation.get("event_id")) if relation.get("rel_type") == kind else None


def replied_id(event: Json) -> str | None:
    """A message in a thread poses as a reply for clients that know no threads. That does not count."""
    relation = relation_of(event)
    reply = relation.get("m.in_reply_to")
    if relation.get("is_falling_back") or not isinstance(reply, dict):
        return None
    return _event_id(reply.get("event_id"))


def redacted_id(event: Json) -> str | None:
    """The event that this one removes. Room version 11 moved its id into the content."""
    if event["type"] != "m.room.redaction":
        return None
    return _event_id(event.get("redacts") or event["content"].get("redacts"))


def with_edit(original: Json, edit: Json) -> Json | None:
    """The original as it reads after the edit. None if the edit is not valid, which no homeserver checks."""
    content = edit["content"].get("m.new_content")
    is_by_author = edit["sender"] == original["sender"] and edit["type"] == original["type"]
    if not (is_by_author and isinstance(content, dict) and original["content"]):
        return None
    if related_id(original, "m.replace") or related_id(edit, "m.replace") != original["event_id"]:
        return None
    return original | {"content": content | {"m.relates_to": relation_of(original)}}


def message_of(event: Json, room: Room, me: str, quote: Quote | None, opens_threads: bool) -> Inbound | None:
    """`me` is the bot's user id. None if the event says nothing, or is a notice, which only bots send."""
    content = event["content"]
    if event["type"] not in MESSAGE_TYPES or not content or content.get("msgtype") == "m.notice":
        return None
    text = _text_of(event)
    attachments = _attachments_of(event, room)
    if not (text or attachments):
        return None
    forwards: tuple[Quote, ...] = ()
    if (author := _forwarded_author(content)) is not None:
        forwards = (Quote(room.names.get(author, author), text, attachments, author, is_verified=False),)
        text, attachments = "", ()
    is_mentioned = not forwards and _mentions(content, me)
    thread = related_id(event, "m.thread")
    # A message that has a relation of its own cannot be the root of a thread.
    opens_thread = opens_threads and not room.is_private and "rel_type" not in relation_of(event)
    return Inbound(
        id=event["event_id"],
        place=room.place(event["event_id"] if opens_thread else thread),
        sender=room.sender(event["sender"]),
        text=_without_mention(text, me, room.names.get(me, "")) if is_mentioned else text,
        addressed=room.is_private or is_mentioned or (quote is not None and quote.author_id == me),
        follows_thread=thread is not None,
        attachments=attachments,
        quote=quote,
        forwards=forwards,
        opens_thread=opens_thread,
        mentions=() if forwards else _others_mentioned(content, room, me),
        sent_at=event["origin_server_ts"] / 1000,
    )


def quote_of(event: Json, room: Room) -> Quote | None:
    if event["type"] not in MESSAGE_TYPES or not event["content"]:
        return None
    sender = room.sender(event["sender"])
    author = _forwarded_author(event["content"])
    return Quote(
        sender.name,
        _text_of(event),
        _attachments_of(event, room),
        sender.id,
        message_id=event["event_id"],
        forwarded_from=(author,) if author else (),
    )


def _forwarded_author(content: Json) -> str | None:
    """None unless it is marked as a forward, and empty if the mark names nobody."""
    origin = next((content[key] for key in _FORWARD_KEYS if isinstance(content.get(key), dict)), None)
    return claimed_id(_clean(str(origin.get("sender", "")))) if origin else None


def _event_id(value: object) -> str | None:
    is_id = isinstance(value, str) and value.startswith("$") and value.isascii() and value.isprintable()
    return str(value) if is_id else None


def _clean(text: str) -> str:
    """JSON can hold half a character, which nothing else can."""
    return text.encode(errors="replace").decode().strip()


def _file_kind(event: Json) -> Literal["image", "voice", "file"] | None:
    return _FILE_KINDS.get(event["content"].get("msgtype", event["type"]))


def _text_of(event: Json) -> str:
    content = event["content"]
    body = content.get("body", "")
    if _file_kind(event) and content.get("filename", body) == body:
        return ""  # the body is the file's name, and no caption
    if "m.in_reply_to" in relation_of(event) and (fallback := _REPLY_FALLBACK.match(body)):
        body = body[fallback.end() :]
    if content.get("msgtype") == "m.location":
        body = f"{body} ({content['geo_uri']})"
    return _clean(body)


def _attachments_of(event: Json, room: Room) -> tuple[Attachment, ...]:
    """The source is the event, because the address of an encrypted file comes with its key."""
    content = event["content"]
    if not (kind := _file_kind(event)):
        return ()
    info = content.get("info") or {}
    size = info.get("size")
    milliseconds = info.get("duration")
    attachment = Attachment(
        kind,
        name=_clean(content.get("filename") or content.get("body") or "file"),
        source=f"{room.id} {event['event_id']}",
        media_type=_clean(info.get("mimetype") or ""),
        size=size if isinstance(size, int) else None,
        duration_secs=milliseconds / 1000 if isinstance(milliseconds, int) else None,
    )
    return (attachment,)


def _id_pattern(user_id: str) -> str:
    return rf"{re.escape(user_id)}(?![\w-]|\.\w|:\d)"


def _mentions(content: Json, me: str) -> bool:
    """Clients list whom they mention. Older ones only link to the user, and people also type the id."""
    mentions = content.get("m.mentions")
    if isinstance(mentions, dict) and me in list(mentions.get("user_ids") or ()):
        return True
    text = _REPLY_FALLBACK.sub("", content.get("body", ""))
    if mentions is None:
        markup = str(content.get("formatted_body", "")).rpartition("</mx-reply>")[2]
        text += " " + markup.replace("%40", "@").replace("%3A", ":")
    return re.search(_id_pattern(me), text) is not None


def _others_mentioned(content: Json, room: Room, me: str) -> tuple[Sender, ...]:
    """The members whose ids or links are in the text. `m.mentions` also lists whom a reply answers."""
    markup = str(content.get("formatted_body", "")).rpartition("</mx-reply>")[2]
    text = f"{_REPLY_FALLBACK.sub('', content.get('body', ''))} {unquote(markup)}"
    users = dict.fromkeys(_USER_ID.findall(text))
    return tuple(room.sender(user) for user in users if user != me and user in room.memberships)


def _without_mention(text: str, me: str, name: str) -> str:
    """In the plain text, a mention is the bot's display name, its id, or a Markdown link to it."""
    user_id = _id_pattern(me)
    link = rf"\[[^\[\]]{{0,256}}\]\(https://matrix\.to/#/{re.escape(me)}\)"
    leading_name = rf"^@?{re.escape(name)}(?=[:,]| [!/]|$)" if name else user_id
    return re.sub(rf"(?:{link}|{user_id}|{leading_name})[:,]? ?", "", text).strip()
