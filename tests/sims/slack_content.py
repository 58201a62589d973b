"""How Slack reads a message: what it shows, what it refuses and whom it pings."""

import html
import re

from .platform import Refusal

_PING = re.compile(r"<!(channel|here|everyone|group|subteam)|<@[UW]")
_FENCED = re.compile(r"^```[^\n]*\n(.*?)(?:\n```$|\Z)", re.MULTILINE | re.DOTALL)
_INLINE = re.compile(
    r"""``\ (?P<wide>.+?)\ `` | `(?P<code>[^`\n]+)` | \\(?P<escaped>[!-/:-@\[-`{-~])
    | (?P<entity>&(?:amp|lt|gt);)
    | \[(?P<label>(?:\\.|[^\[\]\n\\])+)\]\((?:[^\s()]|\([^\s()]*\))+\)
    | (?P<star>(?<=\ )\*(?=\ )) | \* | ~~ | ^(?:>\ )?\#{1,6}\  | ^>\ """,
    re.VERBOSE | re.MULTILINE,
)


def read_markdown(source):
    """The words, without the marks."""
    parts = _FENCED.split(source)
    return "".join(part if n % 2 else _INLINE.sub(_read_mark, part) for n, part in enumerate(parts)).strip()


def _read_mark(match):
    if match["label"]:
        return _INLINE.sub(_read_mark, match["label"])
    if match["entity"]:
        return html.unescape(match["entity"])
    return match[match.lastgroup] if match.lastgroup else ""


def read_message(text, blocks):
    """What a reader sees of a post or an update, and its buttons."""
    words, buttons = [], {}
    for block in blocks:
        if block["type"] == "markdown":
            words.append(read_markdown(block["text"]))
        elif block["type"] == "section":
            words.append(html.unescape(block["text"]["text"]))
        elif block["type"] == "actions":
            buttons |= {button["text"]["text"]: button["value"] for button in block["elements"]}
    return "".join(words) if blocks else html.unescape(text), buttons


def check_message(text, blocks):
    markdown = "\n".join(block["text"] for block in blocks if block["type"] == "markdown")
    if len(text.encode()) > 4000 or len(markdown) > 12_000:
        raise Refusal("too_long")
    # Headings and code become blocks of their own, and so does the text between them.
    outside, fences = _FENCED.subn("\0", markdown)
    runs = re.split(r"(?m)(^#{1,6} .*$|\0)", outside) if fences or "# " in outside else []
    if sum(bool(run.strip()) for run in runs) + len(blocks) - 1 > 50:
        raise Refusal("msg_blocks_too_many")
    for block in blocks:
        ids = [button["action_id"] for button in block.get("elements", ())]
        section = block["text"]["text"] if block["type"] == "section" else "-"
        if len(ids) != len(set(ids)) or not 0 < len(section) <= 3000 or block.get("text") == "":
            raise Refusal("markup")
    if not (blocks or text.strip()):
        raise Refusal("empty")


def pings(args):
    markdown = [block["text"] for block in args.get("blocks", ()) if block["type"] == "markdown"]
    return any(_PING.search(text) for text in (args.get("text", ""), *markdown))


def streamed(chunks):
    """A stream's source, with each task card as a line where it first appeared."""
    parts = {}
    for n, chunk in enumerate(chunks):
        parts[chunk.get("id", n)] = chunk["text"] if "text" in chunk else f"🔧 `{chunk['title']}`\n"
    return re.sub(r"`\n\n\n", "`\n\n", "".join(parts.values()))
