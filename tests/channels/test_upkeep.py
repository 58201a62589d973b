import asyncio

from zeroclaw_channels.upkeep import Recent, Tasks


def test_what_was_written_longest_ago_is_forgotten():
    recent = Recent(2)
    recent["a"] = recent["b"] = recent["a"] = 0
    recent.setdefault("c", 0)
    assert list(recent) == ["a", "c"]


async def test_a_chore_that_fails_is_logged_and_the_rest_end_with_their_owner(caplog):
    async def fail():
        raise KeyError("odd")

    chores = Tasks()
    endless = chores.spawn(asyncio.Event().wait())
    await asyncio.wait([chores.spawn(fail())])
    assert (len(chores), endless.done()) == (1, False)
    assert "odd" in caplog.text
    await chores.aclose()
    assert (len(chores), endless.cancelled()) == (0, True)
