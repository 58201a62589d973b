"""Images are stored apart from their messages, so that loading a conversation does not load them.

In a stored message, an image's data is `blob:<SHA-256>`, which no Base64 text can be. A blob belongs to one
conversation, and is deleted with it.
"""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar, cast

from sqlalchemy import Connection, bindparam, select

from zeroclaw_providers import Image, Message, ToolResult, UserMessage
from zeroclaw_providers.history import images_of

from ..core.conversation import Body
from ..core.parts import UserInput
from .schema.core import blobs

M = TypeVar("M", bound=Message | UserInput)

SCHEME = "blob:"
_DATA = select(blobs.c.data).filter_by(conversation=bindparam("conversation"), digest=bindparam("digest"))


def digests_of(message: Message) -> set[str]:
    return {image.data.removeprefix(SCHEME) for image in images_of(message)}


def has_references(message: Message) -> bool:
    return any(image.data.startswith(SCHEME) for image in images_of(message))


def detach(message: Body) -> tuple[Body, dict[str, bytes]]:
    """The message with references in place of its images' data, and that data by its digest."""
    found = {}

    def reference(data: str) -> str:
        if data.startswith(SCHEME):
            return data
        content = base64.b64decode(data)
        digest = hashlib.sha256(content).hexdigest()
        found[digest] = content
        return SCHEME + digest

    return _with_image_data(message, reference), found


def attach(db: Connection, conversation: int, message: Message) -> Message:
    """The message with its images' data in place of references."""

    def load(data: str) -> str:
        if not data.startswith(SCHEME):
            return data
        content = db.scalar(_DATA, {"conversation": conversation, "digest": data.removeprefix(SCHEME)})
        return base64.b64encode(content or b"").decode()

    return _with_image_data(message, load)


def _with_image_data(message: M, change: Callable[[str], str]) -> M:
    def changed(image: Image) -> Image:
        return replace(image, data=change(image.data))

    match message:
        case ToolResult(images=images) if images:
            return cast(M, replace(message, images=tuple(map(changed, images))))
        case UserMessage(content=content):
            blocks = (changed(block) if isinstance(block, Image) else block for block in content)
            return cast(M, replace(message, content=tuple(blocks)))
        case UserInput(parts=parts):
            new = (replace(part, image=changed(part.image)) if part.image else part for part in parts)
            return cast(M, replace(message, parts=tuple(new)))
    return message
