"""The image of docker/Dockerfile, against the simulators. `make test-image` sets ENGINE and BASE."""

import asyncio
import os
from contextlib import closing

import pytest

from tests.sims.model import Answer
from tests.sims.server import eventually
from tests.sims.stage import staged

from .containers import Buildah, Engine, build, output

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]


@pytest.fixture
def image(tmp_path):
    program = os.environ.get("ENGINE", "docker")
    build(program, os.environ.get("BASE"))
    config = tmp_path / "config.toml"
    config.touch()
    config.chmod(0o644)
    with closing(Buildah(config) if program == "buildah" else Engine(program, config)) as image:
        yield image


async def test_it_answers_stops_gracefully_and_keeps_its_data(image, tmp_path):
    async with staged(tmp_path, "discord") as stage:
        del stage.agent["workspace"]  # the default one is in the volume
        stage.risk |= {"auto_approve": ["shell", "file_write"], "allowed_commands": ["id", "git"]}
        await stage.spawn(image.start_command())

        calls = [
            ("shell", {"command": "id"}),
            ("shell", {"command": "git --version"}),
            ("file_write", {"path": "note.txt", "content": "Water the ferns."}),
        ]
        stage.model.will(Answer(calls=calls), Answer("Noted."))
        await stage.say("Take a note.")
        await stage.sees("Noted.")
        assert "uid=10001(zeroclaw)" in stage.model.requests[-1].text
        assert "git version" in stage.model.requests[-1].text

        assert "discord.main: receiving" in await asyncio.to_thread(output, *image.health_command())

        go_on = asyncio.Event()
        stage.model.will(Answer("One moment.", calls=[("shell", {"command": "id"})], gate=go_on))
        stage.model.will(Answer("Finished."))
        await stage.say("Take your time.")
        await stage.sees("One")
        image.terminate(stage.process)
        await eventually(lambda: "Stopping" in stage.log.read_text(), "the signal to arrive")
        go_on.set()
        assert await stage.process.wait() == 0, stage.log.read_text()
        assert "Finished." in stage.platform.text(stage.chat)

        await stage.spawn(image.start_command())
        stage.model.will(Answer(calls=[("file_read", {"path": "note.txt"})]), Answer("The ferns."))
        await stage.say("What was it?")
        await stage.sees("The ferns.")
        assert "Take a note." in stage.model.requests[-1].text
        assert "Water the ferns." in stage.model.requests[-1].body["messages"][-1]["content"]
        image.terminate(stage.process)
        assert await stage.process.wait() == 0
        assert "Traceback" not in stage.log.read_text()
