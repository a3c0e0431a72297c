"""GroupLens's datasets by name, downloaded on first use."""

import hashlib
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from producers.reading.files import File, contents
from tagreuse_state.errors import TagreuseError

GROUPLENS = "https://files.grouplens.org/datasets"
MOVIELENS_TERMS = "MovieLens is GroupLens's: for research, with credit; no commercial use"
HETREC_TERMS = "The HetRec 2011 data is by Cantador, Brusilovsky and Kuflik: no commercial use"


@dataclass(frozen=True)
class Published:
    address: str
    terms: str
    sha256: Mapping[str, str] = field(default_factory=dict)
    """Of the files that are read from it, where we know them. The one with the rows is first."""


NAMED = {
    "movielens": Published(
        "movielens/ml-10m.zip",
        MOVIELENS_TERMS,
        {
            "tags.dat": "2ac9b3706900ce183af8085a167635128234253ee6b82664184e7f55a962b6ec",
            "movies.dat": "a9ecf64cdb12d3af6dc32b45711d81c0cfded374bdd9a6d77efd0d3077381c16",
        },
    ),
    "lastfm": Published(
        "hetrec2011/hetrec2011-lastfm-2k.zip",
        HETREC_TERMS,
        {
            "user_taggedartists-timestamps.dat": (
                "ec753318e453b15356853674b687da44d9f8c7e1215e1e0ff27aaa5f52e322bd"
            ),
            "tags.dat": "e95175f259be4c0c47644ae23d66131cd6d5767142a1405000e79f5584691d70",
            "artists.dat": "c173881362c6b28551368fecb3c0be5a6a30a6cd859e1f5775413dfe46d48648",
        },
    ),
    # GroupLens replaces the two "latest" sets from time to time, so they have no fixed checksum.
    **{
        name: Published(f"movielens/{name}.zip", MOVIELENS_TERMS)
        for name in ("ml-latest-small", "ml-latest", "ml-20m", "ml-25m", "ml-32m")
    },
    "hetrec-delicious": Published("hetrec2011/hetrec2011-delicious-2k.zip", HETREC_TERMS),
    "hetrec-movielens": Published("hetrec2011/hetrec2011-movielens-2k-v2.zip", HETREC_TERMS),
}
ALIASES = {"ml-10m": "movielens", "lastfm-2k": "lastfm", "last.fm": "lastfm"}
IN_THE_PAPER = ("movielens", "lastfm")


def canonical(name: str) -> str | None:
    name = ALIASES.get(name.lower(), name.lower())
    return name if name in NAMED else None


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("TAGREUSE_CACHE") or platformdirs.user_cache_dir("tagreuse"))


def _differing(files: Iterable[File], name: str) -> list[str]:
    """Which of a dataset's known files are missing or not the published ones."""
    by_name = {file.name: file for file in files}

    def digest(file: File) -> str:
        running = hashlib.sha256()
        for chunk in file.chunks():
            running.update(chunk)
        return running.hexdigest()

    known = NAMED[name].sha256
    return [n for n in known if n not in by_name or digest(by_name[n]) != known[n]]


def identify(main: File, beside: Iterable[File]) -> str | None:
    """Which of the paper's datasets these files are, byte for byte."""
    files = {file.name: file for file in [*beside, main]}
    for name in IN_THE_PAPER:
        first, *_ = NAMED[name].sha256
        # The file of titles may be missing: the paper doesn't use it.
        if main.name == first and not files.keys() & _differing(files.values(), name):
            return name
    return None


def fetch(name: str) -> Path:
    """The dataset's archive in the cache, verified."""
    published = NAMED[name]
    path = cache_folder() / Path(published.address).name
    if path.exists():
        _verify(path, name, f"Delete {path} to download it again.")
        return path
    from producers.download import download

    url = f"{os.environ.get('TAGREUSE_MIRROR', GROUPLENS).rstrip('/')}/{published.address}"
    logging.getLogger("tagreuse").info(
        "Downloading %s to %s\n%s. The README in the archive has the licence.",
        url,
        path,
        published.terms,
    )
    download(url, path, lambda fetched: _verify(fetched, name, "Nothing was kept. Try again."))
    return path


def _verify(archive: Path, name: str, advice: str) -> None:
    try:
        with ExitStack() as opened:
            files = contents(archive, opened)
            differing = _differing(files or [], name)
    except TagreuseError:
        files = None
    if not files:
        raise TagreuseError(f"The download of {name} is cut off, or is not an archive. {advice}")
    if differing:
        raise TagreuseError(
            f"In the download of {name}, {differing[0]} fails its checksum. {advice}"
        )
