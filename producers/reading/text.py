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

ENCODINGS = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252"
"""Given all that it knows, chardet takes short Western text for other code pages."""
XML_DECLARES = re.compile(rb"""\A<\?xml[^>]*\sencoding=["']([\w-]+)""")
UNDECODABLE = "\uffff"
"""Stands for bytes that are not text, until the row they are in is rejected."""
MARK = "tagreuse.mark"
codecs.register_error(MARK, lambda error: (UNDECODABLE, error.end))


@lru_cache(maxsize=4)
def _encoding(file: File) -> str:
    import chardet

    start = next(file.chunks(), b"")
    allowed = [*ENCODINGS.split(), *map(bytes.decode, XML_DECLARES.findall(start))]
    try:
        found = chardet.detect(start, max_bytes=len(start) + 1, include_encodings=allowed)
    except ValueError as error:
        cause = f"declares the unknown encoding {allowed[-1]}"
        raise TagreuseError(f"{file.label} {cause}. Name another with --encoding.") from error
    if not (encoding := found["encoding"]):
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: it holds {found['mime_type']} data, not a "
            "tag log. If it is an archive, unpack it first. If it is text, pass --encoding."
        )
    if encoding == "Windows-1252":
        _refuse_damaged_utf8(file, start)
    return encoding.replace("ascii", "utf-8")


def _refuse_damaged_utf8(file: File, start: bytes) -> None:
    """One bad byte makes UTF-8 pass for Windows-1252, which is seldom valid UTF-8 by chance."""
    readable = start.decode(errors="ignore")
    sound = len(readable) - len(readable.encode("ascii", "ignore"))
    if sound * 4 >= len(start) - len(readable.encode()) > 0:
        raise TagreuseError(
            f"{file.label} is partly UTF-8, but has bytes that are not. Pass --encoding utf-8 if "
            "it is damaged, or else --encoding cp1252."
        )


def pieces(
    file: File, reading: Reading, size: int = CHUNK_SIZE, errors: str = MARK
) -> Iterator[str]:
    """The file's text, piece by piece."""
    encoding = reading.options.encoding or _encoding(file)
    if not encoding.lower().startswith("utf-8"):
        reading.note(f"{encoding} text")
    decoded = codecs.iterdecode(file.chunks(size), encoding, errors)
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


def blocks(
    file: File, reading: Reading, size: int = CHUNK_SIZE, errors: str = MARK
) -> Iterator[str]:
    """The file's text in blocks of whole lines, each of which ends with a line feed."""
    rest, line_end = "", "\n" if "\n" in head(file, reading) else "\r"  # as old Mac programs do
    for piece in pieces(file, reading, min(size, CHUNK_SIZE), errors):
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
