from functools import partial

import pytest

from tests.zeroclaw.tools.bench import Bench


@pytest.fixture
def make(tmp_path):
    return partial(Bench, tmp_path)


@pytest.fixture
def bench(make):
    return make()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """For tests that leave nothing behind."""
    return Bench(tmp_path_factory.mktemp("shared"), level="full", workspace_only=True)
