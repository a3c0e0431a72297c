import os
from contextlib import suppress

import pytest


def unavailable(reason):
    """Skip a test that lacks something, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def traces(folder, secrets):
    """Those of the byte strings that any file under the folder holds."""
    found = set()
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            content = path.read_bytes()
            found |= {secret for secret in secrets if secret in content}
    return found
