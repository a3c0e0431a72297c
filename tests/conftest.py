import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tagreuse_state.compiled import jit
from tests.browser import browser  # noqa: F401
from tests.streams.fixtures import broker, rig  # noqa: F401
from tests.support import unavailable

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
jit.EXAMINES_ALL = True


def pytest_collection_modifyitems(items):
    """The faults take minutes, which the other tests can share if they start first."""
    items.sort(key=lambda it: it.path.name != "test_faults.py")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds ml-10m, lastfm-2k and the other real datasets."""
    folder = os.environ.get("TAGREUSE_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        unavailable("TAGREUSE_TEST_DATA does not name a folder of real datasets")
    return Path(folder).resolve()
