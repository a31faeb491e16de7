from types import SimpleNamespace

import pytest

from console.web import double_clicks


@pytest.fixture
def read_it(monkeypatch):
    """Stops a person's time. Each call lets as much pass as it takes to read a page."""
    now = [1e9]
    monkeypatch.setattr(double_clicks, "time", SimpleNamespace(time=lambda: now[0]))
    return lambda: now.append(now.pop() + double_clicks.SETTLE_S)
