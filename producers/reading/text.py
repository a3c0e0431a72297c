"""From a file's bytes to its text."""

import codecs
from collections.abc import Iterator

from producers.reading.files import CHUNK_SIZE, File
from producers.reading.limits import HEADER_SEARCH, MAX_LINE_LENGTH
from producers.reading.table import Reading
from tagreuse_state.errors import TagreuseError

ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
]
UNDECODABLE = "\uffff"
"""Stands for bytes that are not text, until the row they are in is rejected."""
codecs.register_error("tagreuse.mark", lambda error: (UNDECODABLE, error.end))


def pieces(file: File, reading: Reading, size: int | None = None) -> Iterator[str]:
    """The file's text, piece by piece."""
    encoding, decoder = reading.options.encoding, None
    for chunk in file.chunks(size or CHUNK_SIZE):
        if not encoding and chunk.isascii() and b"\0" not in chunk:
            yield chunk.decode()  # says nothing yet about the encoding
        elif decoder:
            yield decoder.decode(chunk)
        else:
            encoding = encoding or _detect(file, chunk, reading)
            decoder = codecs.getincrementaldecoder(encoding)("tagreuse.mark")
            try:
                yield decoder.decode(chunk).removeprefix("\ufeff")
            except UnicodeError as error:
                raise TagreuseError(f"{file.label} is not {encoding} text: {error}.") from error
    if decoder:
        yield decoder.decode(b"", final=True)


def _detect(file: File, chunk: bytes, reading: Reading) -> str:
    # chardet would give up on UTF-8 at one bad byte, which would garble all the others.
    as_utf8 = chunk.decode(errors="ignore")
    broken = len(chunk) - len(as_utf8.encode())
    if len(as_utf8.encode()) - len(as_utf8) > broken and b"\0" not in chunk:
        return "utf-8"

    import chardet

    found = chardet.detect(
        chunk, max_bytes=len(chunk), include_encodings=ENCODINGS, prefer_superset=True
    )
    if not found["encoding"]:
        raise TagreuseError(
            f"{file.label} is the wrong kind of file: it holds {found['mime_type']} data, "
            "not a tag log. If it is an archive, unpack it first."
        )
    if not found["encoding"].lower().startswith("utf-8"):
        reading.note(f"{found['encoding']} text")
    return found["encoding"]


def head(file: File, reading: Reading) -> str:
    """Enough of the text to tell its layout. Empty if the whole file is blank."""
    quiet = Reading(reading.options)
    start = pieces(file, quiet, 2**16)
    first = next(start, "")
    return first if first.strip() or any(map(str.strip, start)) else ""


def head_lines(head: str) -> list[str]:
    return head.split("\n" if "\n" in head else "\r", HEADER_SEARCH)[:HEADER_SEARCH]


def blocks(file: File, reading: Reading) -> Iterator[str]:
    """The file's text in blocks of whole lines, each of which ends with a line feed."""
    rest = ""
    for piece in pieces(file, reading):
        if "\n" not in piece:
            piece = piece.replace("\r", "\n")  # as old Mac programs end lines
        text = rest + piece
        if _has_long_line(text):
            raise TagreuseError(
                f"{file.label} has a line of more than {MAX_LINE_LENGTH:,} characters, "
                "which is the limit."
            )
        end = text.rfind("\n") + 1
        rest = text[end:]
        if end:
            yield text[:end]
    if rest := rest.rstrip("\x1a"):  # DOS's end-of-file mark
        yield rest + "\n"


def _has_long_line(text: str) -> bool:
    """A line beyond the limit must cover one of its multiples."""
    for place in range(MAX_LINE_LENGTH, len(text), MAX_LINE_LENGTH):
        start = text.rfind("\n", 0, place) + 1
        if (
            len(text) - start > MAX_LINE_LENGTH
            and text.find("\n", start, start + MAX_LINE_LENGTH + 1) < 0
        ):
            return True
    return False
