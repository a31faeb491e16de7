import base64

import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    made = Receiver()
    yield made
    made.close()


@pytest.fixture
def endpoint(receiver):
    return {"url": receiver.url, "secret": "whsec_" + base64.b64encode(bytes(range(32))).decode()}
