import pytest

from tests.support.api import api_client


@pytest.fixture
def api(world):
    return api_client(world)
