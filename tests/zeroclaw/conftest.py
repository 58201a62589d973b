import time
from functools import partial
from types import SimpleNamespace

import pytest

from tests.sims.stage import PLATFORMS, staged
from zeroclaw.features.usage.meter import UsageMeter
from zeroclaw.features.usage.values import DAY_SECS


@pytest.fixture(params=PLATFORMS)
async def everywhere(request, tmp_path):
    """A stage on each platform in turn."""
    async with staged(tmp_path, request.param) as stage:
        yield stage


@pytest.fixture
async def stage(tmp_path):
    async with staged(tmp_path, "discord") as stage:
        yield stage


@pytest.fixture
def usage_time(monkeypatch):
    """Usage is counted, limited and shown as of this one moment, so no midnight can fall within a test.

    It lies a day ahead, so that a limit does not lift by the real clock either.
    """
    now = time.time() + DAY_SECS
    monkeypatch.setattr("zeroclaw.features.usage.feature.UsageMeter", partial(UsageMeter, clock=lambda: now))
    monkeypatch.setattr("zeroclaw.features.usage.command.time", SimpleNamespace(time=lambda: now))
    return now
