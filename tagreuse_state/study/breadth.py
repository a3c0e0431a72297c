"""A folksonomy's type, from how many people tag each resource."""

from collections.abc import Mapping

MIXED_FROM, BROAD_FROM = 1.05, 3.0
"""Posts per resource. The paper's datasets lie at 1.0, from 1.1 to 1.5, and from 5.7."""


def posts_per_resource(counts: Mapping[str, int]) -> float:
    return counts["posts"] / max(counts["resources"], 1)


def folksonomy_type(counts: Mapping[str, int]) -> str:
    breadth = posts_per_resource(counts)
    return "narrow" if breadth < MIXED_FROM else "mixed" if breadth < BROAD_FROM else "broad"
