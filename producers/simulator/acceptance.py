"""What a user does with a list of suggestions. No tag log can tell these numbers."""

from typing import NamedTuple

from tagreuse_state.errors import TagreuseError
from tagreuse_state.metrics import LIST_LENGTH


class Acceptance(NamedTuple):
    """Of the first `k` suggestions, each is taken with chance acceptance · rank^−bias · fit."""

    acceptance: float = 0.5
    k: int = 5
    position_bias: float = 0.5
    persuasion: float = 0.5
    """The fit of a tag that the user had not meant, but that others gave the resource."""
    replacement: float = 0.5
    """The chance that such a tag displaces one that was meant, rather than joining them."""

    def checked(self) -> Acceptance:
        for name, value in self._asdict().items():
            lowest, highest = {"k": (1, LIST_LENGTH), "position_bias": (0, 5)}.get(name, (0, 1))
            is_number = isinstance(value, int if name == "k" else int | float)
            if not (is_number and lowest <= value <= highest):
                kind = "whole number" if name == "k" else "number"
                raise TagreuseError(
                    f"{name} must be a {kind} from {lowest} to {highest}, not {value!r:.40}"
                )
        return Acceptance(*map(float, self))._replace(k=self.k)  # type: ignore[arg-type]
