"""The columns that say who may see a post, and what their values mean."""

TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], False
)
AUDIENCES = dict.fromkeys(["public", "everyone", "everybody", "open"], False) | dict.fromkeys(
    ["private", "hidden", "secret", "protected", "restricted", "internal", "limited", "direct",
     "unlisted", "followers", "friends", "only me"], True
)  # fmt: skip
HIDING = ["private", "hidden", "secret", "protected", "restricted", "confidential", "unlisted"]
SHOWING = ["shared", "public", "visible"]
LEVELS = ["visibility", "privacy", "privacylevel", "privacystatus", "sharing", "accesslevel"]
OPPOSITES = {word: not truth for word, truth in TRUTH.items()}
PRIVACY = {
    **{start + name: AUDIENCES | TRUTH for name in HIDING for start in ("", "is")},
    **{start + name: AUDIENCES | OPPOSITES for name in SHOWING for start in ("", "is")},
    **dict.fromkeys(LEVELS, AUDIENCES),
    "status": {"private": True},  # its other values are about something else
}
"""For each such column, whether each value that we know makes the post private."""
