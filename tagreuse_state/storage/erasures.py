"""The list of erasures, which keeps a restore from bringing anyone back.

It holds no id. An entry is a hash of one, keyed by the run's *lineage*: a name that the run and its
backups share, and that a restored run inherits. The list is JSON Lines, and lies both in the run's
folder and beside it, so that it outlasts the folder.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from tagreuse_state.formats import VERSION, Format

FILE_NAME = "tagreuse-erasures"
_FORMAT = Format(msgspec.json)
VERSION_ONE = ""
"""The lineage of every backup of version 1, which had none."""
NOBODY = ""


class Source(msgspec.Struct, frozen=True):
    """The dataset that a run was built from, under the keys of its summary."""

    data: str | None = None
    given_split: bool = False
    provenance: dict[str, Any] | None = None


class Origin(msgspec.Struct, frozen=True):
    """Where a backup comes from."""

    lineages: Annotated[list[str], msgspec.Meta(min_length=1)] = msgspec.field(
        default_factory=lambda: [VERSION_ONE]
    )
    moment: float = 0
    """When it was made: a Unix time, or on Kafka the number of the run's next step."""
    folder: str | None = None
    topic: str | None = None
    """One of these two says where the run's erasures are listed."""
    source: Source = Source()


class Erasure(msgspec.Struct):
    digest: str
    moment: float
    version: int = VERSION


def digest(lineage: str, user: str) -> str:
    return hashlib.blake2b(f"{lineage}\n{user}".encode(), digest_size=16).hexdigest()


def append(folder: Path, erasures: Iterable[Erasure]) -> None:
    file = os.open(folder / FILE_NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    with os.fdopen(file, "ab") as lines:
        # A crash may have left half a line.
        lines.write(b"\n" + b"\n".join(map(msgspec.json.encode, erasures)))
        lines.flush()
        os.fsync(file)


def lists_in(folders: Iterable[Path]) -> list[Path]:
    return sorted({path for it in folders if (path := it.resolve() / FILE_NAME).is_file()})


def parse(lines: Iterable[bytes]) -> Iterator[Erasure]:
    for line in lines:
        with suppress(msgspec.DecodeError, UnicodeError):  # Half a line was never acknowledged.
            yield _FORMAT.decode(line, Erasure, "the list of erasures")


def erased_since(origin: Origin, erasures: Iterable[Erasure], users: Iterable[str]) -> list[str]:
    """Someone who was erased before the backup, and is in it all the same, had come back."""
    digests = {erasure.digest for erasure in erasures if erasure.moment >= origin.moment}
    return (
        [user for user in users if digest(origin.lineages[0], user) in digests] if digests else []
    )
