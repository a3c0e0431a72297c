import os

import pytest


def unavailable(reason):
    """Skip a test that lacks something, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)
