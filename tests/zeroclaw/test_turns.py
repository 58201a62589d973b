import asyncio

from tests.sims.model import Answer


async def test_a_reply_streams_into_one_message_around_a_tool(everywhere):
    stage, more = everywhere, asyncio.Event()
    (stage.workspace / "a.txt").write_text("twelve")
    stage.model.will(
        Answer("Checking. ", calls=[("file_read", {"path": "a.txt"})], gate=more), Answer("It is 12.")
    )
    await stage.start()

    await stage.say("how many?")
    await stage.sees("Checking.")
    more.set()
    await stage.sees("It is 12.")
    await stage.rests()

    assert stage.platform.texts(stage.chat) == ["Checking.\n\n🔧 file_read a.txt\n\nIt is 12."]
    assert "twelve" in stage.model.requests[1].text
    assert not stage.platform.refusals
