"""The chat page in headless Chromium. Screenshots are left in `.cache/screenshots`."""

import asyncio
import contextlib
import json
import re
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.sims.model import Answer
from tests.sims.server import reserved_port
from tests.sims.stage import staged
from tests.sims.web import TOKENS, add_web_bot, address, say
from tests.zeroclaw.shell import execute, spawn, write_config

from .relay import OllamaRelay

pytestmark = [pytest.mark.real, pytest.mark.timeout(600)]

SCREENSHOTS = Path(__file__).parents[2] / ".cache/screenshots"
PATIENCE_MS = 120_000
REPORT = """Two services are over their **300 ms** budget:

| Service | p95 | Last week |
|---|---|---|
| checkout | **412 ms** | 268 ms |
| search | **335 ms** | 331 ms |

`checkout` is the new one. This lists its slowest queries:

```sql
SELECT query, mean_exec_time FROM pg_stat_statements ORDER BY 2 DESC LIMIT 5;
```"""
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


@pytest.fixture
def port():
    with reserved_port() as port:
        yield port


async def write(page, text):
    await expect(page.get_by_label("Message", exact=True)).to_be_focused(timeout=PATIENCE_MS)
    await page.keyboard.type(text)
    await page.keyboard.press("Enter")


@contextlib.asynccontextmanager
async def running(home):
    """`run --web`, which ends by `kill -9`. Gives its link."""
    process = await spawn(home, "run", "--web", stderr=None)
    try:
        yield re.search(r"http\S+", (await process.stdout.readline()).decode())[0]
    finally:
        process.kill()
        await process.wait()


async def test_a_real_models_reply_outlasts_a_reload_and_a_kill(page, tmp_path, ollama_url, port):
    reply = page.locator("article.bot")
    stop = page.get_by_role("button", name="Stop")
    async with OllamaRelay(ollama_url, tokens=12) as relay:
        write_config(
            tmp_path,
            gateway={"port": port},
            providers={"models": {"ollama": {"main": relay.provider()}}},
            risk_profiles={"default": {"excluded_tools": ["*"]}},
        )
        async with running(tmp_path) as link:
            await page.goto(link)
            await write(page, "Write a long story about a lighthouse keeper.")
            await expect(reply).to_contain_text(re.compile(r"(\w+\W+){3}"), timeout=PATIENCE_MS)
            message_id = await reply.get_attribute("id")
            await page.reload()
            await expect(reply).to_have_id(message_id)
            await expect(stop).to_be_visible()
        await expect(page.get_by_role("status")).to_have_text("Reconnecting…")
        before = await reply.inner_text()
        relay.release()
        async with running(tmp_path):
            await expect(page.get_by_role("status")).to_be_empty(timeout=PATIENCE_MS)
            await expect(reply).not_to_have_text(before, timeout=PATIENCE_MS)
            await expect(stop).to_be_hidden(timeout=3 * PATIENCE_MS)
    await expect(reply).to_have_id(message_id)
    [conversation] = map(json.loads, (await execute(tmp_path, "history", "export")).stdout.splitlines())
    stored = "".join(block["text"] for block in conversation["messages"][-1]["content"])
    words = re.compile("[a-z]{3,}").findall
    assert words(stored) and words(await reply.inner_text())[: len(words(stored))] == words(stored)


async def test_approvals_questions_files_and_markup(page, tmp_path):
    surprises = []
    page.on("dialog", lambda dialog: surprises.append(dialog.message))
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("console", lambda line: line.type == "error" and surprises.append(line.text))
    async with staged(tmp_path, "discord") as stage:
        add_web_bot(stage)
        stage.risk["auto_approve"] = ["file_read", "send_file", "ask_user"]
        (stage.workspace / "latency.csv").write_text("checkout,412")
        await stage.start()
        url = await address(stage)
        page.on("request", lambda request: url in request.url or surprises.append(request.url))
        for n, text in enumerate(("Draft the release notes", "Plan the March offsite")):
            await say(stage, f"old{n}", "m", text)
            await stage.rests()
        stage.model.will(
            Answer(calls=[("file_read", {"path": "latency.csv"})]),
            Answer(REPORT, calls=[("file_write", {"path": "findings.md", "content": "checkout: 412 ms"})]),
            Answer(calls=[("ask_user", {"question": "Send it?", "choices": ["Yes", "No"]})]),
            Answer(calls=[("send_file", {"path": "findings.md"})]),
            Answer(f"{MARKUP} ![a picture]({stage.model.url}/p.png) [a link](javascript:alert(3)) The end."),
            Answer("Never ending ", gate=asyncio.Event()),
        )
        await page.goto(f"{url}/chat")
        await page.get_by_label("Pairing code or token").fill(TOKENS["ada"])
        await page.keyboard.press("Enter")
        await write(page, "Which services are too slow? Save what you find.")
        approve = page.get_by_role("button", name="Approve")
        await expect(approve).to_be_visible(timeout=PATIENCE_MS)
        await expect(page.get_by_role("cell", name="412 ms")).to_be_visible()
        for name, scheme, width in (("phone", "dark", 360), ("desktop", "light", 1100)):
            await page.emulate_media(color_scheme=scheme)
            await page.set_viewport_size({"width": width, "height": 800})
            await page.screenshot(path=SCREENSHOTS / f"chat-{name}.png")
            assert await page.locator("#scroller").evaluate("it => it.scrollWidth <= it.clientWidth")

        await approve.press("Enter")
        await page.get_by_role("button", name="Yes").press("Enter")
        async with page.expect_download() as download:
            await page.get_by_role("button", name="findings.md").press("Enter")
        assert await asyncio.to_thread((await (await download.value).path()).read_text) == "checkout: 412 ms"
        await expect(page.get_by_role("log")).to_contain_text("The end.")
        await expect(page.get_by_role("log")).to_contain_text("<script>")
        await expect(page.locator("#log :is(script, img, [href^=javascript])")).to_have_count(0)

        notes = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"the walrus"}
        await page.locator("#files").set_input_files(notes)
        await page.locator("#text").focus()
        await write(page, MARKUP)
        await expect(page.get_by_role("log")).to_contain_text("Never ending", timeout=PATIENCE_MS)
        await page.keyboard.press("Escape")
        await expect(page.get_by_role("log")).to_contain_text("Stopped")
        assert "the walrus" in stage.model.requests[-1].text and not surprises
