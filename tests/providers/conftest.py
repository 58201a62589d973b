import pytest

from tests.sims.model import PROTOCOLS, ModelSim


@pytest.fixture
async def model():
    async with ModelSim() as model:
        yield model


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    return request.param
