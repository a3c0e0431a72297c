"""When two spellings are the same tag."""

import unicodedata
from collections.abc import Iterable


def normalise(spelling: str) -> str:
    """The tag that a spelling stands for. An empty result is no tag."""
    return unicodedata.normalize("NFC", spelling).strip().lower()


def distinct_tags(spellings: Iterable[str]) -> dict[str, str]:
    """Each tag with its first spelling, in the order listed, without empty ones."""
    tags: dict[str, str] = {}
    for spelling in spellings:
        if tag := normalise(spelling):
            tags.setdefault(tag, spelling.strip())
    return tags
