import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

gc.set_threshold(50_000, 50)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _freeze_imports():
    """The SDKs build millions of objects that live for ever. Collecting among them only costs time."""
    before = len(sys.modules)
    yield
    if len(sys.modules) > before + 20:
        gc.freeze()


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """Keep the developer's tokens, keys and proxies away from every test."""
    for name in os.environ:
        if name.upper().endswith(("_PROXY", "_API_KEY", "_TOKEN")) or name.startswith("ZEROCLAW_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _names_come_in_time(monkeypatch):
    """The daemon goes on without a name that a platform is slow to give, and a busy machine is as slow."""
    monkeypatch.setattr("zeroclaw.chat.turns.whereabouts.PATIENCE_SECS", 10)
    monkeypatch.setattr("zeroclaw_channels.slack.directory.PATIENCE_SECS", 10)
