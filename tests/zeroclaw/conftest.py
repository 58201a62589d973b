import pytest

from tests.sims.stage import PLATFORMS, staged


@pytest.fixture(params=PLATFORMS)
async def everywhere(request, tmp_path):
    """A stage on each platform in turn."""
    async with staged(tmp_path, request.param) as stage:
        yield stage


@pytest.fixture
async def stage(tmp_path):
    async with staged(tmp_path, "discord") as stage:
        yield stage
