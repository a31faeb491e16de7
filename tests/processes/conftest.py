import pytest

from tests.support.processes import Installation


@pytest.fixture
def installation(tmp_path, database_url):
    made = Installation(tmp_path, database_url)
    yield made
    made.close()
