"""The error that users can act on."""


class TagreuseError(Exception):
    """Bad input or a bad situation. The message names the cause and needs no traceback."""


def printable(text: str) -> str:
    """Escape control characters, so that users' text can't steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
