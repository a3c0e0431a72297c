"""How anything that was stored opens in later releases.

All of it shares one version. Upgrades happen in memory as something is read. State then changes on
disk with its next checkpoint. That is one atomic write, so a crash leaves one version or the other.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tagreuse_state.errors import TagreuseError

VERSION = 2
_RENAMED_FIELDS = {"phrases": "title"}
"""By present name."""


class Versioned(msgspec.Struct):
    version: int


class Format(NamedTuple):
    codec: Any
    upgrades: Mapping[int, Callable[[Any], object]] = {}
    """By the version that each starts from. It changes plain lists and dicts in place."""

    def decode[T](self, raw: Any, kind: type[T], what: str, version: int | None = None) -> T:
        """Raise a ValueError if it is malformed. Unless it is given, `version` is a field."""
        if version is None:
            version = self.codec.decode(raw, type=Versioned).version
        if not 1 <= version <= VERSION:
            raise TagreuseError(
                f"{what} has format version {version}, and this release reads up to version "
                f"{VERSION}: upgrade tagreuse"
            )
        if not (upgrades := [it for start, it in self.upgrades.items() if start >= version]):
            return self.codec.decode(raw, type=kind)  # type: ignore[no-any-return]
        fields = self.codec.decode(raw)
        try:
            for upgrade in upgrades:
                upgrade(fields)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"it is not of version {version}") from error
        return msgspec.convert(fields, kind)


def upgraded_rows(rows: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """A table of an earlier version. Fields go by name, and what is new starts as zeros."""
    if rows.dtype == dtype:
        return rows
    upgraded, old_names = np.zeros(len(rows), dtype), rows.dtype.names or ()
    for name in dtype.names or ():
        if (old_name := name if name in old_names else _RENAMED_FIELDS.get(name)) in old_names:
            old, new = rows[old_name].reshape(len(rows), -1), upgraded[name]
            (new if new.ndim > 1 else new[:, None])[:, : old.shape[1]] = old
    return upgraded
