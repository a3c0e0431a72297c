"""`adaptive`: a ranker that learns from the stream how much each factor matters.

For each post `evidence` finds candidates and measures their `features`, from the folksonomy and
from the ranker's own `memory`. The `network` scores them, and then learns from the post's tags.
"""

from tagreuse_state.algorithms.adaptive.ranker import Adaptive, contributions

__all__ = ["Adaptive", "contributions"]
