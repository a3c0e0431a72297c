"""The list that a person sees, and the visitors that make it for a question or a scored post."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.binding import of_one_type
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.postings import add_posts
from tagreuse_state.memory.threshold import (
    first_use,
    in_vocabulary,
    main_tag,
    may_see,
    public_posts,
)
from tagreuse_state.ranking import NOT_OFFERED, Query, below_ties, select_best
from tagreuse_state.suggesting.clues import OWN, SHARED, Clues, investigate, list_own_tags, typed_of
from tagreuse_state.suggesting.completion import TagRows, completes
from tagreuse_state.suggesting.matching import AT_START, CLOSE, WITHIN


@of_one_type
class Asker(NamedTuple):
    clues: Clues

    @staticmethod
    @kernel
    def visit(self: Asker, state: Folksonomy, step: Step) -> None:
        if step.slot >= 0:
            user, resource, time, given = step.query[:4]
            query = Query(user, resource, time, given, self.clues.head.min_people, 0)
            investigate(state, query, step.index, self.clues)


@of_one_type
class Lister(NamedTuple):
    clues: Clues

    @staticmethod
    @kernel
    def visit(self: Lister, state: Folksonomy, step: Step) -> None:
        clues = self.clues
        if step.slot >= 0:
            _make_list(
                state, clues, step.rankings.tags[step.slot, -1], step.rankings.scores[step.slot, -1]
            )
        add_posts(state, clues.postings)


@kernel
def _make_list(state: Folksonomy, clues: Clues, tags: TagRows, scores: NDArray[np.float64]) -> int:
    """Fill the list from what was offered, and return its length.

    Tags that start with the prefix come before those that contain it. Failing both, it is taken
    to have a slip. Where the algorithm has too few, as for a new user, the tags that are named and
    the completions follow at score 0. A tag that has been typed whole is never left out.
    A synonym's place goes to its main tag.
    """
    head, scratch, given = clues.head, clues.scratch, clues.given[: clues.head.given]
    for tag in given:
        scratch.marks[main_tag(state, tag)] = 1
    count = 0
    for level in AT_START, WITHIN, CLOSE:
        if count == len(tags) or (count and level == CLOSE):
            break
        best = tags[count:], scores[count:]
        fitting = scratch.fitting[: _list_fitting(state, clues, level, best[1])]
        count += select_best(scratch, fitting, scratch.fitting_scores, head.by_popularity, *best)
        for tag in tags[:count]:
            scratch.marks[tag] = 1
        for it in clues.named[: head.named]:
            count = _append(state, clues, it.tag, level, count, tags, scores)
        if count < len(tags) and level == AT_START:
            list_own_tags(state, clues)
        for others in clues.completions[OWN], clues.completions[SHARED]:
            for tag in others:
                if not tag or count == len(tags):
                    break
                count = _append(state, clues, tag, level, count, tags, scores)
    if head.whole and not scratch.marks[main_tag(state, head.whole)]:
        scratch.marks[tags[count - 1]] = 0
        _append(state, clues, head.whole, AT_START, max(count - 1, 0), tags, scores)
    for listed in given, tags:
        for tag in listed:
            scratch.marks[main_tag(state, tag)] = 0
    return count


@inlined
def _list_fitting(state: Folksonomy, clues: Clues, level: int, best: NDArray[np.float64]) -> int:
    """Of the tags offered, but for many that can't be among the `best`, which is scratch here.

    Meanwhile `marks` has each one's place, negated.
    """
    head, scratch, count, floor = clues.head, clues.scratch, 0, NOT_OFFERED
    for place, tag in enumerate(scratch.tags[: head.offered]):
        score = scratch.scores[place]
        if score > floor and may_see(state, head, tag) and _fits(state, clues, tag, level):
            main = main_tag(state, tag)
            if not scratch.marks[main]:
                scratch.fitting[count], scratch.fitting_scores[count] = main, NOT_OFFERED
                if head.by_popularity:  # Otherwise even a poor synonym's place settles ties.
                    scratch.rows[main].posts = public_posts(state, head, main)
                    scratch.rows[main].first_use = first_use(state, head, main)
                    _insert(best, count, score)
                    floor = below_ties(best[-1]) if count >= len(best) else floor
                count += 1
                scratch.marks[main] = -count
            at = -scratch.marks[main] - 1
            scratch.fitting_scores[at] = max(scratch.fitting_scores[at], score)
    for tag in scratch.fitting[:count]:
        scratch.marks[tag] = 0
    return count


@inlined
def _insert(best: NDArray[np.float64], count: int, score: float) -> None:
    """Add a score to the best of so many."""
    place = min(count, len(best))
    while place and best[place - 1] < score:
        place -= 1
        if place + 1 < len(best):
            best[place + 1] = best[place]
    if place < len(best):
        best[place] = score


@kernel
def _append(
    state: Folksonomy,
    clues: Clues,
    tag: int,
    level: int,
    count: int,
    tags: TagRows,
    scores: NDArray[np.float64],
) -> int:
    if not (tag and count < len(tags) and _fits(state, clues, tag, level)):
        return count
    tags[count], scores[count] = main_tag(state, tag), 0
    clues.scratch.marks[tags[count]] = 1
    return count + 1


@inlined
def _fits(state: Folksonomy, clues: Clues, tag: int, level: int) -> bool:
    if clues.scratch.marks[main_tag(state, tag)] > 0 or not in_vocabulary(state, clues.head, tag):
        return False
    return completes(clues.blocks, tag, typed_of(clues), level)
