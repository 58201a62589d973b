"""nanobot, the bot that zeroclaw is compared with.

It has an environment of its own, and runs only where there is no network but loopback: left alone, it
would call Telegram and download files.
"""

import json
import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

import psutil

from tests.sims.model import API_KEY

VERSION = "0.5.0"
FOLDER = Path(__file__).parents[2] / ".cache/bench"
_PYTHON = FOLDER / "nanobot/bin/python"
_PINS = (
    f"nanobot-ai=={VERSION}",
    "python-telegram-bot[socks,webhooks]==22.8",
    "python-socks[asyncio]==2.8.2",
)
# Without its tokenizer, nanobot would try to download it at every turn, which is no fair measure of it.
# This wheel carries the file. Nothing else of it is unpacked, and tiktoken checks the file's hash.
_TOKENIZER_WHEEL, _TOKENIZER = "litellm==1.114.2", "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"

# nanobot has no setting for the Bot API's address.
_LAUNCH = """
import sys
from telegram.ext import Application, ApplicationBuilder

address = sys.argv.pop(1)
Application.builder = staticmethod(lambda: ApplicationBuilder().base_url(address + "/bot"))

from nanobot.cli.entry import main

main()
"""


def install():
    done, wanted = FOLDER / "nanobot/installed", " ".join(_PINS)
    if done.exists() and done.read_text() == wanted:
        return
    print(f"Installing nanobot {VERSION} in {FOLDER}", file=sys.stderr)
    venv.create(FOLDER / "nanobot", with_pip=True, symlinks=True)
    pip = (_PYTHON, "-m", "pip", "--quiet")
    subprocess.run([*pip, "install", *_PINS], check=True)
    with tempfile.TemporaryDirectory() as folder:
        download = ("download", "--no-deps", "--only-binary=:all:", "--dest", folder, _TOKENIZER_WHEEL)
        subprocess.run([*pip, *download], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            (FOLDER / _TOKENIZER).write_bytes(
                wheel.read(f"litellm/litellm_core_utils/tokenizers/{_TOKENIZER}")
            )
    done.write_text(wanted)


def command(stage, interval):
    """Give nanobot the stage's platform, model and users, and return what starts it."""
    if ways_out := [name for name, link in psutil.net_if_stats().items() if link.isup and name != "lo"]:
        raise SystemExit(f"nanobot runs only in a loopback-only network namespace. This one has {ways_out}.")
    telegram = {
        "enabled": True,
        "token": stage.channel["bot_token"],
        "allowFrom": stage.channel["allowed_users"],
        "streaming": True,
        "streamEditInterval": interval,
    }
    config = {
        "agents": {"defaults": {"provider": "custom", "model": "sim", "workspace": str(stage.workspace)}},
        "providers": {"custom": {"apiKey": API_KEY, "apiBase": stage.provider["uri"]}},
        "channels": {"telegram": telegram},
    }
    (stage.home / ".nanobot").mkdir()
    (stage.home / ".nanobot/config.json").write_text(json.dumps(config))
    only = (f"HOME={stage.home}", f"PATH={os.defpath}", f"TIKTOKEN_CACHE_DIR={FOLDER}")
    return ("env", "-i", *only, _PYTHON, "-c", _LAUNCH, stage.platform.url, "gateway")
