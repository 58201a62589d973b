import pytest

from .hunt import hunt


@pytest.mark.parametrize(("seed", "steps"), [(1, 400), (4, 250)], ids=["history", "archive"])
async def test_nothing_leaks_while_people_act_at_random(tmp_path, seed, steps):
    assert await hunt(tmp_path, seed, steps) == []
