"""What a message holds: its words, whom they address, and its files. Pure."""

from typing import Any

from pydantic import ValidationError

from ..inbound import Attachment
from .methods import Me
from .rich import flatten
from .sdk import types
from .styles import as_markdown

_UNUSABLE = ("sticker", "animation", "video", "video_note", "story", "paid_media", "game")
_UNREADABLE = "unreadable_content"
"""Our own mark on a message from which something had to be left out."""


def decode(raw: dict[str, Any]) -> types.Message:
    """The message, without any part that is too new for aiogram."""
    fields = _with_plain_text(raw)
    try:
        return types.Message.model_validate(fields)
    except ValidationError as error:
        odd = {problem["loc"][0] for problem in error.errors()}
        known = {name: value for name, value in fields.items() if name not in odd}
        return types.Message.model_validate(known | {_UNREADABLE: True})


def _with_plain_text(raw: dict[str, Any]) -> dict[str, Any]:
    fields = dict(raw)
    if rich := fields.pop("rich_message", None):
        fields |= flatten(rich) | {_UNREADABLE: True}
    if replied := fields.get("reply_to_message"):
        fields["reply_to_message"] = _with_plain_text(replied)
    return fields


def entities(message: types.Message) -> list[types.MessageEntity]:
    return message.entities or message.caption_entities or []


def command(message: types.Message) -> str | None:
    """The `/name` or `/name@bot` that the message begins with."""
    first = next((e for e in entities(message) if e.type == "bot_command" and e.offset == 0), None)
    return first.extract_from(_text(message)) if first else None


def read(message: types.Message, me: Me) -> tuple[str, bool]:
    """The text as Markdown, without mentions of the bot, and whether it had any."""
    text, mentioned = as_markdown(_text(message), entities(message), me, styled=not command(message))
    return "\n".join(filter(None, [text.strip(), _described(message)])), mentioned


def _described(message: types.Message) -> str:
    """In words, what is neither text nor a file."""
    if spot := message.location or (message.venue and message.venue.location):
        name = f"{message.venue.title}, {message.venue.address}, at " if message.venue else ""
        return f"[Location: {name}latitude {spot.latitude}, longitude {spot.longitude}]"
    if contact := message.contact:
        name = " ".join(filter(None, [contact.first_name, contact.last_name]))
        return f"[Contact: {name}, {contact.phone_number}]"
    if poll := message.poll:
        options = (f"- {option.text} ({option.voter_count} votes)" for option in poll.options)
        return "\n".join([f"Poll: {poll.question}", *options])
    if checklist := message.checklist:
        tasks = (f"- [{'x' if task.completion_date else ' '}] {task.text}" for task in checklist.tasks)
        return "\n".join([f"Checklist: {checklist.title}", *tasks])
    return f"[{message.dice.emoji} {message.dice.value}]" if message.dice else ""


def _text(message: types.Message) -> str:
    return message.text or message.caption or ""


def attachment(message: types.Message | types.ExternalReplyInfo) -> Attachment | None:
    """A message has one at most. An animation also poses as a document, so the unusable come first."""
    if kind := next((name for name in _UNUSABLE if getattr(message, name)), None):
        return Attachment("other", kind.replace("_", " "), "")
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width * size.height)
        return Attachment("image", "photo.jpg", photo.file_id, "image/jpeg", photo.file_size)
    if sound := message.voice or message.audio:
        name = (message.audio.file_name or "audio.mp3") if message.audio else "voice.ogg"
        media_type = sound.mime_type or ("audio/mpeg" if message.audio else "audio/ogg")
        return Attachment("voice", name, sound.file_id, media_type, sound.file_size, sound.duration)
    if file := message.document:
        name = file.file_name or "file"
        media_type = file.mime_type or ""
        image = media_type in ("image/jpeg", "image/png", "image/webp", "image/gif")
        return Attachment("image" if image else "file", name, file.file_id, media_type, file.file_size)
    is_empty = isinstance(message, types.Message) and not _text(message).strip()
    if is_empty and getattr(message, _UNREADABLE, False):
        return Attachment("other", "message of an unknown kind", "")
    return None
