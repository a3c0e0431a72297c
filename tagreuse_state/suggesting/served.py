"""The list that a person sees, and the visitors that make it for each scored post."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import ALGORITHMS, FORMULAS, Choice
from tagreuse_state.algorithms.counting import Counting
from tagreuse_state.algorithms.model import Model
from tagreuse_state.changes import Vocabulary
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.content.lexicon import Lexicon
from tagreuse_state.errors import TagreuseError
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
from tagreuse_state.posts import Posts
from tagreuse_state.ranking import NOT_OFFERED, Query, select_best
from tagreuse_state.settings import Settings
from tagreuse_state.suggesting.clues import OWN, SHARED, Clues, Index, investigate
from tagreuse_state.suggesting.completion import TagRows, completes
from tagreuse_state.suggesting.matching import AT_START, CLOSE, WITHIN
from tagreuse_state.suggesting.spellings import Spellings

FALLBACK = "bll_ac_mp_r"


class Suggester:
    """An engine's means of suggesting. It stores nothing."""

    def __init__(
        self, settings: Settings, models: list[Model], lexicon: Lexicon, vocabulary: Vocabulary
    ) -> None:
        self._names, self._plugins, self._models = settings.names, settings.plugins, models
        self._list_length = settings.list_length
        self._guest: tuple[str, Model] | None = None
        preferred = [str(it) for it in settings.choices if it.algorithm.suggests]
        self.default = next(iter([*preferred, *settings.plugins, FALLBACK]))
        self.index = Index(lexicon, bool(vocabulary.allowed))
        self.spellings = Spellings(vocabulary)

    def catch_up(self, state: Folksonomy) -> None:
        self.index.catch_up(state)
        self.spellings.catch_up(state)
        for model in self._models:
            model.index(state)

    def find(self, asked: str = "") -> tuple[str, Model, int]:
        """An algorithm's name, model and column.

        Counting needs only the folksonomy, so any run can do it. The others must have learned.
        """
        name = asked or self.default
        if name not in self._names:
            plugins = {it.lower(): it for it in self._plugins if it.lower() not in ALGORITHMS}
            name = plugins.get(name.lower()) or str(Choice.parse(name))
        if name in self._names:
            column = self._names.index(name)
            return name, next(it for it in self._models if it.ranks(column)), column
        if not (self._guest and self._guest[0] == name):
            choice = Choice.parse(name)
            if choice.name not in FORMULAS:
                raise TagreuseError(
                    f"this run was built without {name}, which must see every post; it has "
                    f"{', '.join(self._names)}, and can use any counting algorithm"
                )
            # Only one is kept: each has scratch for every tag, and parameters make them countless.
            self._guest = name, Counting({0: choice}, seed=0)
        return name, self._guest[1], 0

    def visitors(self, state: Folksonomy, posts: Posts, min_people: int) -> list[tuple[Any, ...]]:
        """They fill the rankings' last column, and must come before any that learn the post."""
        if self.default in self._plugins:  # It ranks after the loop, when the threshold has moved.
            return []
        _, model, column = self.find()
        clues = self.index.for_posts(state, posts, self._list_length)
        clues.head["min_people"] = min_people
        answerer = model.answerer(state, clues, column)
        return [_Asker(clues), answerer, _Lister(clues)]


class _Asker(NamedTuple):
    clues: Clues

    @staticmethod
    @kernel
    def visit(self: _Asker, state: Folksonomy, step: Step) -> None:
        if step.slot >= 0:
            user, resource, time, given = step.query[:4]
            query = Query(user, resource, time, given, self.clues.head.min_people, 0)
            investigate(state, query, step.index, self.clues)


class _Lister(NamedTuple):
    clues: Clues

    @staticmethod
    @kernel
    def visit(self: _Lister, state: Folksonomy, step: Step) -> None:
        clues = self.clues
        if step.slot >= 0:
            make_list(
                state, clues, step.rankings.tags[step.slot, -1], step.rankings.scores[step.slot, -1]
            )
        add_posts(state, clues.postings)


@kernel
def make_list(state: Folksonomy, clues: Clues, tags: TagRows, scores: NDArray[np.float64]) -> int:
    """Fill the list from what was offered, and return its length.

    Tags that start with the prefix come before those that contain it. Failing both, it is taken
    to have a slip. Where the algorithm has too few, as for a new user, the tags that are named and
    the completions follow at score 0. A tag that has been typed whole is never left out.
    A synonym's place goes to its main tag.
    """
    head, scratch = clues.head, clues.scratch
    for tag in clues.given:
        scratch.marks[main_tag(state, tag)] = 1
    count = 0
    for level in AT_START, WITHIN, CLOSE:
        if count == len(tags) or (count and level == CLOSE):
            break
        fitting, best = (
            scratch.fitting[: _list_fitting(state, clues, level)],
            (tags[count:], scores[count:]),
        )
        count += select_best(scratch, fitting, scratch.fitting_scores, head.by_popularity, *best)
        for tag in tags[:count]:
            scratch.marks[tag] = 1
        for it in clues.named[: head.named]:
            count = _append(state, clues, it.tag, level, count, tags, scores)
        for others in clues.completions[OWN], clues.completions[SHARED]:
            for tag in others:
                count = _append(state, clues, tag, level, count, tags, scores)
    if head.whole and not scratch.marks[main_tag(state, head.whole)]:
        scratch.marks[tags[count - 1]] = 0
        _append(state, clues, head.whole, AT_START, max(count - 1, 0), tags, scores)
    for listed in clues.given, tags:
        for tag in listed:
            scratch.marks[main_tag(state, tag)] = 0
    return count


@inlined
def _list_fitting(state: Folksonomy, clues: Clues, level: int) -> int:
    """Of the tags offered. Meanwhile `marks` has each one's place, negated."""
    head, scratch, count = clues.head, clues.scratch, 0
    for place, tag in enumerate(scratch.tags[: head.offered]):
        if may_see(state, head, tag) and _fits(state, clues, tag, level):
            main = main_tag(state, tag)
            if not scratch.marks[main]:
                scratch.fitting[count], scratch.fitting_scores[count] = main, NOT_OFFERED
                scratch.rows[main].posts = public_posts(state, head, main)
                scratch.rows[main].first_use = first_use(state, head, main)
                count += 1
                scratch.marks[main] = -count
            at = -scratch.marks[main] - 1
            scratch.fitting_scores[at] = max(scratch.fitting_scores[at], scratch.scores[place])
    for tag in scratch.fitting[:count]:
        scratch.marks[tag] = 0
    return count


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
    return completes(clues.blocks, tag, clues.typed, level)
