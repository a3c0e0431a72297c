"""`adaptive`: a ranker that learns from the stream how much each factor matters.

For each post, `proposals` and `titles` find candidates in its `sources`. `measures` and `kinds`
give them their `features`, from the folksonomy and the ranker's own `memory`. The `network` scores
them, and then learns from the post's tags. `steps` puts these together, and `model` is what the
engine holds.
"""

from tagreuse_state.algorithms.adaptive.model import Adaptive

__all__ = ["Adaptive"]
