"""Programs that some tests need and pip cannot install."""

import os

import pytest


def missing(program, how):
    """Skips on a developer's machine; fails in CI, where nothing may go untested."""
    message = f"{program} is not installed. To install it: {how}"
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
