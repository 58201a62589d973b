"""Reads the body of a request to `/v1/chat/completions`. Pure."""

import base64
import hashlib
import json
import mimetypes
import re
from dataclasses import dataclass, replace

from ...core.text import digest
from .said import MAX_FILES, File, Said
from .wire import Refused, json_object

MAX_TEXT_MIB = 4
MODEL_PREFIX = "zeroclaw/"
LEFT_OUT = "[A file was here, which is left out.]"
_DATA_URL = re.compile(r"data:([^;,]{0,200})(?:;[^;,]{0,200}){0,8};base64,", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class CompletionRequest:
    """What a client asks for."""

    id: str
    """Equal for equal requests."""
    agent: str
    earlier: list[Said]
    question: Said
    """Instructions count as the asker's words, and begin it."""
    is_streamed: bool
    wants_usage: bool


def read_request(data: bytes) -> CompletionRequest:
    body = json_object(data)
    *earlier, question = _conversation(body.get("messages"))
    question.check_files()
    options = body.get("stream_options")
    return CompletionRequest(
        digest(json.dumps(body, sort_keys=True)),
        str(body.get("model") or "").removeprefix(MODEL_PREFIX),
        _with_newest_files(earlier, MAX_FILES - len(question.files)),
        question,
        bool(body.get("stream")),
        isinstance(options, dict) and bool(options.get("include_usage")),
    )


def _conversation(messages: object) -> list[Said]:
    if not (isinstance(messages, list) and all(isinstance(message, dict) for message in messages)):
        raise Refused(400, "`messages` must be a list of messages.")
    said = [_said(str(message.get("role")), message.get("content")) for message in messages]
    if sum(one.text_bytes for one in said) > MAX_TEXT_MIB << 20:
        raise Refused(413, f"The messages may have at most {MAX_TEXT_MIB} MiB of text together.")
    instructions = [one.text for one in said if one.role in ("system", "developer")]
    said = [one for one in said if one.role in ("user", "assistant") and (one.text.strip() or one.files)]
    if not said or said[-1].role != "user":
        raise Refused(400, "The last message must be the user's, and have some text or a picture.")
    return [*said[:-1], replace(said[-1], text="\n\n".join([*instructions, said[-1].text]))]


def _said(role: str, content: object) -> Said:
    parts = [_part(one) for one in (content if isinstance(content, list) else [content])]
    text = "\n".join(part for part in parts if isinstance(part, str))
    files = tuple(part for part in parts if isinstance(part, File))
    return Said(text.encode(errors="replace").decode(), files, role)


def _part(part: object) -> str | File:
    match part:
        case None:
            return ""
        case str(text) | {"type": "text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text
        case {"type": "image_url", "image_url": str(url) | {"url": str(url)}}:
            return _file(url)
        case {"type": "file", "file": {"file_data": str(url)} as file}:
            return _file(url, str(file.get("filename") or ""))
    raise Refused(400, "A message's parts may be `text`, `image_url`, or `file` with `file_data`.")


def _file(url: str, name: str = "") -> File:
    """A picture is named for its content, so that it is saved once however often a client sends it."""
    if not (head := _DATA_URL.match(url)):
        raise Refused(400, "Send a picture or a file as `data:TYPE;base64,DATA`. No address is fetched.")
    try:
        content = base64.b64decode("".join(url[head.end() :].split()), validate=True)
    except ValueError:
        raise Refused(400, "A picture or a file is not valid base64.") from None
    media_type = head[1].lower()
    name = name or hashlib.sha256(content).hexdigest()[:8] + (mimetypes.guess_extension(media_type) or "")
    return File(name.encode(errors="replace").decode(), media_type, content)


def _with_newest_files(earlier: list[Said], room: int) -> list[Said]:
    """A client sends every picture of a conversation again with each question."""
    kept = []
    for one in reversed(earlier):
        files = one.files[:room]
        room -= len(files)
        text = one.text if len(files) == len(one.files) else f"{one.text}\n{LEFT_OUT}"
        kept.append(replace(one, text=text, files=files))
    return kept[::-1]
