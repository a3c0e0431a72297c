"""From a file's bytes to its text."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from producers.reading.files import CHUNK_SIZE, File
from producers.reading.limits import HEADER_SEARCH, MAX_LINE_LENGTH
from producers.reading.table import Reading
from tagreuse_state.errors import TagreuseError

ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 latin-1"
UNDECODABLE = "\uffff"
"""Stands for bytes that are not text, until the row they are in is rejected."""
MARK = "tagreuse.mark"
codecs.register_error(MARK, lambda error: (UNDECODABLE, error.end))


@lru_cache(maxsize=4)
def _encoding(file: File) -> str:
    import chardet

    # Up to the first line that isn't ASCII, as one damaged row further on would rule UTF-8 out.
    start = next(re.finditer(rb"(?s:.{,32})[\0-\x7f]*.*", next(file.chunks(), b" ")))[0]
    found = chardet.detect(start, max_bytes=len(start), include_encodings=ENCODINGS.split())
    if not found["encoding"] and found["mime_type"] != "application/octet-stream":  # control codes
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: it holds {found['mime_type']} data, "
            "not a tag log. If it is an archive, unpack it first."
        )
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")


def pieces(file: File, reading: Reading, size: int = 0, errors: str = MARK) -> Iterator[str]:
    """The file's text, piece by piece."""
    encoding = reading.options.encoding or _encoding(file)
    if not encoding.lower().startswith("utf-8"):
        reading.note(f"{encoding} text")
    decoded = codecs.iterdecode(file.chunks(size or CHUNK_SIZE), encoding, errors)
    try:
        yield next(decoded, "").removeprefix("\ufeff")
        yield from decoded
    except UnicodeError as error:
        raise TagreuseError(f"{file.label} is not {encoding} text: {error}.") from error


def head(file: File, reading: Reading) -> str:
    """Enough of the text to tell its layout. Empty if the whole file is blank."""
    start = pieces(file, reading, 2**17)
    first = "".join(islice(start, 2))
    return first if first.strip() or any(map(str.strip, start)) else ""


def head_lines(head: str) -> list[str]:
    return head.split("\n" if "\n" in head else "\r", HEADER_SEARCH)[:HEADER_SEARCH]


def blocks(file: File, reading: Reading, errors: str = MARK) -> Iterator[str]:
    """The file's text in blocks of whole lines, each of which ends with a line feed."""
    rest, line_end = "", "\n" if "\n" in head(file, reading) else "\r"  # as old Mac programs do
    for piece in pieces(file, reading, errors=errors):
        text = rest + piece.replace(line_end, "\n")
        if _has_long_line(text):
            limit = f"{MAX_LINE_LENGTH:,} characters, which is the limit"
            raise TagreuseError(f"{file.label} has a line of more than {limit}.")
        end = text.rfind("\n") + 1
        rest = text[end:]
        if end:
            yield text[:end]
    if rest := rest.rstrip("\x1a"):  # DOS's end-of-file mark
        yield rest + "\n"


def _has_long_line(text: str) -> bool:
    """A line beyond the limit must cover one of its multiples."""
    starts = (text.rfind("\n", 0, place) + 1 for place in range(0, len(text), MAX_LINE_LENGTH))
    spans = ((start, start + MAX_LINE_LENGTH + 1) for start in starts)
    return any(end <= len(text) and text.find("\n", start, end) < 0 for start, end in spans)
