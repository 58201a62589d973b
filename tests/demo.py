"""Records a reply as the Telegram simulator receives it, and writes the README's animation.

python -m tests.demo http://127.0.0.1:8080/v1 > docs/streaming.svg
"""

import asyncio
import sys
import tempfile
import textwrap
import time
from html import escape
from pathlib import Path

from tests.sims.server import eventually
from tests.sims.stage import staged

QUESTION = "Why is the sky blue?"
WIDTH, COLUMNS, LINE_HEIGHT, PAUSE_SECS = 640, 70, 20, 3


async def record(url):
    """Each state of the message, with its seconds since the question."""
    with tempfile.TemporaryDirectory() as home:
        async with staged(Path(home), "telegram", speed=1) as stage:
            stage.provider["uri"], stage.risk["excluded_tools"] = url, ["*"]
            del stage.channel["draft_update_interval_ms"]
            await stage.start()
            asked = time.monotonic()
            await stage.say(QUESTION)
            await eventually(lambda: stage.platform.texts(stage.chat))
            await stage.rests()
            return [(c.at - asked, c.op, c.text) for c in stage.platform.calls if c.op in ("send", "edit")]


def wrap(text):
    return [line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, COLUMNS) or [""]]


def frame(number, at, until, op, text, total):
    lines, last, start, end = wrap(text), until == total, at / total, until / total
    rows = "".join(f'<text x="30" y="{94 + n * LINE_HEIGHT}">{escape(x)}</text>' for n, x in enumerate(lines))
    height = len(lines) * LINE_HEIGHT + 38
    # The last frame is the one that a viewer without animation shows.
    return (
        f'<g opacity="{int(last)}"><animate attributeName="opacity" calcMode="discrete" dur="{total:.2f}s" '
        f'repeatCount="indefinite" values="0;1;{int(last)}" keyTimes="0;{start:.4f};{end:.4f}"/>'
        f'<rect x="16" y="68" width="540" height="{height}" rx="14" fill="#fff"/>{rows}'
        f'<text x="542" y="{58 + height}" text-anchor="end" font-size="11" fill="#678">'
        f"write {number}: {op} at {at:.1f} s</text></g>"
    )


def animation(writes):
    total = writes[-1][0] + PAUSE_SECS
    ends = [at for at, _, _ in writes[1:]] + [total]
    frames = [frame(n + 1, at, ends[n], op, text, total) for n, (at, op, text) in enumerate(writes)]
    height = len(wrap(writes[-1][2])) * LINE_HEIGHT + 122
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="Helvetica, Arial, sans-serif" font-size="14">',
            f'<rect width="{WIDTH}" height="{height}" rx="10" fill="#dde6ee"/>',
            '<rect x="454" y="16" width="170" height="38" rx="14" fill="#d9fdc8"/>',
            f'<text x="470" y="40">{QUESTION}</text>',
            *frames,
            "</svg>",
        ]
    )


if __name__ == "__main__":
    print(animation(asyncio.run(record(sys.argv[1]))))
