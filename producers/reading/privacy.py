"""The columns that say who may see a post, and what their values mean."""

from producers.reading.table import simplified

YES, NO = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
TRUTH = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
OPPOSITES = {word: not truth for word, truth in TRUTH.items()}
HIDING = ["private", "hidden", "secret", "protected", "restricted", "confidential", "unlisted"]
SHOWING = ["shared", "public", "visible"]
FEW = ["internal", "limited", "direct", "followers", "friends", "only me", "draft", "unpublished"]
ALL = ["public", "everyone", "everybody", "open", "publish", "published"]
CLOSED = dict.fromkeys([*HIDING, *FEW], True)
AUDIENCES = CLOSED | dict.fromkeys(ALL, False)
LEVELS = ["visibility", "privacy", "privacylevel", "privacystatus", "sharing", "accesslevel"]
PRIVACY = {
    **{start + name: AUDIENCES | TRUTH for name in HIDING for start in ("", "is")},
    **{start + name: AUDIENCES | OPPOSITES for name in SHOWING for start in ("", "is")},
    **dict.fromkeys([*LEVELS, "access", "audience"], AUDIENCES),
    "poststatus": AUDIENCES | dict.fromkeys(["pending", "future", "trash", "auto-draft"], True),
    **dict.fromkeys(["status", "scope"], CLOSED),  # their other values are about something else
}


def privacy_of(column: str) -> dict[str, bool]:
    """Whether each value that we know makes a post private. Empty for any other column."""
    return PRIVACY.get(simplified(column)) or PRIVACY.get(simplified(column.split(".")[-1]), {})
