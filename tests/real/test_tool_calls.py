"""A real model chooses tools and their arguments, through the daemon. The first run downloads 3.4 GB."""

from pathlib import Path

import pytest

from tests.sims.model import API_KEY
from tests.sims.server import eventually
from tests.sims.stage import staged

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1800)]

PATIENCE_SECS = 600


@pytest.fixture(scope="module")
def server():
    """The embedded model's engine. `make test` collects this file without the `local` extra."""
    import xllamacpp

    from zeroclaw.local.weights import smollm2
    from zeroclaw.local.worker import server_parameters

    parameters = server_parameters(smollm2("1.7B"), API_KEY, is_toy=False)
    parameters.chat_template = Path(__file__).with_name("smollm2-tools.jinja").read_text()
    parameters.use_jinja = True
    return xllamacpp.Server(parameters)


@pytest.fixture
async def stage(tmp_path, server):
    async with staged(tmp_path, "discord") as stage:
        model = {"uri": f"{server.listening_address}/v1", "api_key": API_KEY, "model": "smol"}
        model |= {"temperature": 0, "context_window": 4096, "max_tokens": 100}
        stage.config["providers"] = {"models": {"llamacpp": {"main": model}}}
        stage.risk["allowed_tools"] = ["file_read", "file_write"]  # more would confuse so small a model
        await stage.start()
        yield stage
        print(stage.platform.texts(stage.chat))  # shown after a failure


async def ends(stage):
    await eventually(lambda: stage.ended.outcomes, "the turn's end", PATIENCE_SECS)
    await stage.rests()
    assert list(stage.ended.outcomes.values()) == ["answered"]


async def asked_to_write(stage):
    await stage.say('Write "Water the ferns" to the file note.txt.')
    await eventually(
        lambda: stage.platform.buttons(stage.chat) or stage.ended.outcomes, "the question", PATIENCE_SECS
    )
    assert "Write this file?" in stage.platform.text(stage.chat)
    return stage.workspace / "note.txt"


async def test_it_answers_from_a_file_that_it_reads(stage):
    (stage.workspace / "door.txt").write_text("The code of the door is 7391.\n")
    await stage.say("Read the file door.txt. What is the code of the door?")
    await ends(stage)
    assert "7391" in stage.platform.text(stage.chat)


async def test_it_writes_a_file_once_that_is_approved(stage):
    note = await asked_to_write(stage)
    assert not note.exists()
    await stage.platform.press(stage.chat, "Approve")
    await ends(stage)
    assert "Water the ferns" in note.read_text()


async def test_it_writes_nothing_if_that_is_denied(stage):
    note = await asked_to_write(stage)
    await stage.platform.press(stage.chat, "Deny")
    await ends(stage)
    assert not note.exists()
