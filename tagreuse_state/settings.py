"""Everything besides the posts that a run's results depend on."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import asdict

from tagreuse_state.algorithms import DEFAULT_ALGORITHMS, Choice
from tagreuse_state.errors import TagreuseError

Protocol = Literal["last", "all", "paper"]
StudyMethod = Literal["default", "paper"]

REFIT_GROWTH = 0.1
SERVED = "served"
"""Names the results of the suggestions as users would have seen them."""


class Split(msgspec.Struct, frozen=True):
    """Which posts are scored, and in which order posts travel."""

    protocol: Protocol = "last"
    validation: bool = False
    """Drop each user's last post first, so that settings can be chosen without seeing it."""
    shuffle_ties: bool = False
    """Put posts with equal times in random order rather than in the file's."""
    sample: int | None = None
    """Score only this many of the protocol's posts, drawn at random."""
    seed: int = 0
    split_at: float | str | None = None
    """Test on the posts after this share of the stream, or from this date. See `cut_of`."""


def cut_of(given: object) -> float | str | None:
    """A share, as 0.8 or 80%, or a date, which comes out in ISO 8601 and UTC."""
    if given is None:
        return None
    text = str(given).strip()
    with suppress(ValueError):
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        if 0 < share < 1:
            return share
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        return moment.isoformat().removesuffix("T00:00:00")
    raise TagreuseError(
        f"a split is at a share of the posts, such as 0.8, or at a date, such as 2008-01-31; "
        f"not {text!r:.60}"
    )


class Settings(msgspec.Struct, frozen=True):
    split: Split = Split()
    algorithms: tuple[str, ...] = DEFAULT_ALGORITHMS
    """As `tagreuse_state.algorithms.choose` returns them, such as `bll` or `bll:d=0.3`."""
    study: StudyMethod | None = None
    """Also observe which tags are reused, for this method of the reuse study."""
    min_people: int = 0
    """Unless it is 0, also score the suggestions that users would see under this threshold."""
    plugins: tuple[str, ...] = ()
    """The names of further algorithms, whose code the run must be given."""
    refit_growth: float = REFIT_GROWTH
    """A plug-in's `fit` is called again once the earlier posts have grown by this share."""
    list_length: Literal[10, 20] = 10
    """Longer lists cost time and space, so only a run that needs a later cut-off has them."""
    model: str | None = None
    """A sentence model: `NAME@REVISION` on Hugging Face, or its folder's absolute path."""

    @property
    def choices(self) -> list[Choice]:
        return list(map(Choice.parse, self.algorithms))

    @property
    def names(self) -> tuple[str, ...]:
        """Of all that ranks, by column."""
        return *self.algorithms, *self.plugins

    @property
    def rows(self) -> tuple[str, ...]:
        """Of the results."""
        return (*self.names, SERVED) if self.min_people else self.names

    def differences(self, other: Settings) -> dict[str, object]:
        """These settings' own values, where the other's differ."""
        own, others = (asdict(it.split) | asdict(it) for it in (self, other))
        return {name: it for name, it in own.items() if name != "split" and it != others[name]}

    def check_takes_changes(self) -> None:
        if self.split.protocol == "paper":
            raise TagreuseError(
                "a `paper` run can't go live: it never learned its held-out posts. "
                "Build the run with --protocol last or all"
            )


LIVE_SETTINGS = Settings(Split("all"))
"""For a run that its first post creates."""


def check_run_name(name: str) -> str:
    """A run's name becomes a folder's, so it may hold nothing that a path gives meaning to."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", name):
        raise TagreuseError(
            f"{name!r:.60} can't name a run: use up to 100 letters, digits, dots, dashes and "
            "underscores, and start with a letter or digit"
        )
    return name
