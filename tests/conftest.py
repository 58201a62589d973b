import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    """Keep the developer's tokens, keys and proxies away from every test."""
    for name in os.environ:
        if name.upper().endswith(("_PROXY", "_API_KEY", "_TOKEN")) or name.startswith("ZEROCLAW_"):
            monkeypatch.delenv(name)
