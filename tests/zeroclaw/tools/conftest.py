from functools import partial

import pytest

from tests.zeroclaw.tools.bench import Bench


@pytest.fixture
def make(tmp_path):
    return partial(Bench, tmp_path)


@pytest.fixture
def bench(make):
    return make()
