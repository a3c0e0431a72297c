"""The error that users can act on."""


class TagreuseError(Exception):
    """Bad input or a bad situation. The message names the cause and needs no traceback."""


def check_version(version: int, newest: int, what: str) -> None:
    """Every release reads all the versions of a stored format before its own."""
    if not 1 <= version <= newest:
        raise TagreuseError(
            f"{what} has format version {version}, and this release reads up to version {newest}: "
            "upgrade tagreuse"
        )


def printable(text: str) -> str:
    """Escape control characters, so that users' text can't steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
