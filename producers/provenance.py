"""Where a result came from: enough to make it again, and to see that the data is the same."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from tagreuse_state.errors import printable
from tagreuse_state.files import replacing
from tagreuse_state.settings import Split

Summary = Mapping[str, Any]
"""A result, as the commands print it with `--json`."""
_MOST_BYTES = 1 << 24


class Provenance(msgspec.Struct, frozen=True):
    """It is part of a replay's plan, and so holds pairs where a dict would be unhashable."""

    command: str
    release: str
    source: str
    sha256: tuple[tuple[str, str], ...]
    """By file or, for posts that came from no file, of the `posts` themselves."""
    sample_users: float = 1.0
    sample_seed: int = 0
    p_core: tuple[int, int, int] | None = None
    skipped: tuple[tuple[str, int], ...] = ()
    cut_before: str = ""
    """How the source was sampled or pruned when tagreuse wrote it."""

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields | {"sha256": dict(self.sha256), "skipped": dict(self.skipped)}


def statement(summary: Summary) -> str:
    """What a file says of itself, as JSON."""
    keys = "data", "simulated", *Split.__struct_fields__
    return json.dumps({key: summary[key] for key in keys if key in summary} | summary["provenance"])


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.provenance")


def state_beside(path: Path, summary: Summary, mode: int = 0o666) -> None:
    """For a format that has no place for it. Named `.json`, it would be loaded with its folder."""
    beside = _beside(path)
    if summary.get("provenance"):
        with replacing(beside, mode) as file:
            file.write(f"{statement(summary)}\n".encode())
    else:  # It would speak of the file that this one has replaced.
        beside.unlink(missing_ok=True)


def state_beside_export(path: Path, source: Summary, user: str | None) -> None:
    """One user's posts are for that user, to whom the operator's command is no concern."""
    origin = source.get("provenance") if user is None else None
    since = {
        "export": "the surviving posts of the run that this built, with any live changes since"
    }
    state_beside(path, {"data": source.get("data"), "provenance": origin and origin | since}, 0o600)


def cut_of_file(path: Path) -> str:
    """What a file of ours says of its own sampling. Other files say nothing."""
    said = b""
    with suppress(OSError), _beside(path).open("rb") as beside:
        said = beside.read(_MOST_BYTES)
    if not said and path.suffix.lower() == ".parquet" and path.is_file():
        import polars as pl

        with path.open("rb") as file, suppress(pl.exceptions.PolarsError):
            said = pl.read_parquet_metadata(file).get("provenance", "").encode()
    with suppress(msgspec.DecodeError, RecursionError):
        return printable(
            "; ".join(_cuts(msgspec.structs.asdict(msgspec.json.decode(said, type=_Cut))))[:300]
        )
    return ""


class _Cut(msgspec.Struct):
    sample_users: float = 1.0
    sample_seed: int = 0
    p_core: tuple[int, int, int] | None = None
    cut_before: str = ""


def _cuts(origin: Summary) -> list[str]:
    found = [before] if (before := origin.get("cut_before")) else []
    if (share := origin.get("sample_users", 1)) < 1:
        found.append(f"{100 * share:g}% of the users, sample seed {origin['sample_seed']}")
    if levels := origin.get("p_core"):
        found.append(f"p-core {','.join(map(str, levels if len(set(levels)) > 1 else levels[:1]))}")
    return found


def qualifiers(summary: Summary) -> str:
    """What keeps a dataset's name from being taken for all of some real data."""
    found = ["simulated"] * bool(summary.get("simulated")) + _cuts(summary.get("provenance") or {})
    return f" ({'; '.join(found)})" if found else ""


def provenance_notes(summary: Summary) -> list[str]:
    """The command, the checksums, and what was sampled or skipped."""
    if not (origin := summary.get("provenance")):
        return []
    sampled = (
        [f"{summary['sample']:,} scored posts at most, with seed {summary['seed']}"]
        if summary.get("sample")
        else []
    )
    if origin["sample_users"] < 1:
        sampled.insert(
            0, f"{100 * origin['sample_users']:g}% of the users, with seed {origin['sample_seed']}"
        )
    if before := origin.get("cut_before"):
        sampled.insert(0, f"{before}, as its file was written")
    skipped = "; ".join(f"{count:,} {what}" for what, count in origin["skipped"].items())
    return [
        f"Made with tagreuse {origin['release']} by: {origin['command']}",
        *(f"SHA-256 of {name}: {digest}" for name, digest in origin["sha256"].items()),
        f"Sampled: {'; '.join(sampled) or 'nothing'}. Skipped: {skipped or 'nothing'}.",
    ]
