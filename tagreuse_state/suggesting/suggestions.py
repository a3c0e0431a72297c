"""Suggestions for a person to read: completed, in their own spelling, with reasons.

They don't expose one person to another. A tag that isn't the user's own is neither offered nor
taken as context until `min_people` have used it in public, and then only as normalised.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import COUNTING, Choice
from tagreuse_state.algorithms.counting import Counting
from tagreuse_state.algorithms.model import REASONS, Model, Scores
from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Table, find, pair_key
from tagreuse_state.engine import Engine
from tagreuse_state.errors import TagreuseError
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.ranking import Query, select_best
from tagreuse_state.suggesting.completion import AT_START, WITHIN, Completer, TagRows
from tagreuse_state.suggesting.question import MIN_PEOPLE, Answer, Question, Suggestion
from tagreuse_state.suggesting.reasons import WORDING, counted_reasons
from tagreuse_state.tags import normalise

_NO_TAGS = np.zeros(0, np.int32)
_SPARE_COMPLETIONS = 10
"""The algorithm gets this many more to choose from than were asked for."""
_TITLE_WORDS = 50


class _Pick(NamedTuple):
    tag: int
    score: float
    reasons: list[str]


def suggest(engine: Engine, question: Question, min_people: int = MIN_PEOPLE) -> Answer:
    """Nothing in the run changes, and no other thread may change it meanwhile."""
    state = engine.state
    algorithm, model, column = _find_algorithm(engine, question.algorithm)
    user = int(look_up(state.text, state.users, [question.user])[0])
    completer = Completer(engine, user, min_people, normalise(question.prefix))
    query = Query(
        user,
        int(look_up(state.text, state.resources, [question.resource])[0]),
        max(question.time, float(state.users.rows[user]["latest_time"])),
        _given_tags(completer, question.given),
        min_people,
    )

    @functools.cache
    def completions() -> TagRows:
        return completer.complete(question.k + len(query.given) + _SPARE_COMPLETIONS)

    @functools.cache
    def in_title() -> list[int]:
        words = re.findall(r"\w[\w+#]*", question.title)[:_TITLE_WORDS]
        phrases = [*words, *map(" ".join, itertools.pairwise(words))]
        return list(filter(None, completer.visible(phrases)))

    extra = completions() if question.prefix else _NO_TAGS
    scores = model.suggest(state, query, question.title, column, extra)

    def best_first() -> Iterator[_Pick]:
        scored = completer.levels(scores.tags)
        for level in AT_START, WITHIN:
            yield from _ranked(state, scores, scored == level, question.k + len(query.given))
            # A counting algorithm knows nothing of a new user, or of most completions.
            others = np.concatenate([np.array(in_title(), np.int32), completions()])
            for tag in others[completer.levels(others) == level].tolist():
                yield _Pick(tag, 0.0, [])

    picks = list(itertools.islice(_new(best_first(), set(query.given.tolist())), question.k))
    if unexplained := [pick for pick in picks if not pick.reasons]:
        tags = np.array([pick.tag for pick in unexplained], np.int32)
        for pick, reasons in zip(unexplained, counted_reasons(state, query, tags), strict=True):
            pick.reasons.extend(reasons + ["title"] * (pick.tag in in_title()))
    return Answer(list(_presented(state, user, picks)), algorithm)


def warm_up(engine: Engine) -> str:
    """Compile and index what this run's suggestions need, and name its default algorithm."""
    counted_reasons(engine.state, Query(0, 0, 0.0, _NO_TAGS, MIN_PEOPLE), _NO_TAGS)
    for algorithm in engine.settings.algorithms:
        suggest(engine, Question(algorithm=algorithm))
    return suggest(engine, Question(prefix="a")).algorithm


def _given_tags(completer: Completer, given: list[str]) -> TagRows:
    """An entry with commas is a list of tags, unless it is a tag itself."""
    if not given:
        return _NO_TAGS
    tags = completer.visible(given)
    lists = [text for text, tag in zip(given, tags, strict=True) if not tag and "," in text]
    if lists:
        tags += completer.visible(",".join(lists).split(","))
    return np.array(sorted(set(tags) - {0}), np.int32)


def _ranked(
    state: Folksonomy, scores: Scores, wanted: NDArray[np.bool_], count: int
) -> Iterator[_Pick]:
    tags, values = np.zeros(count, np.int32), np.zeros(count)
    candidates = scores.tags[wanted], scores.scores[wanted], scores.ties_by_popularity
    count = _select_best(state.tags, *candidates, tags, values)
    strengths: list[list[float]] = [[]] * count
    if count and scores.reasons is not None:
        strengths = scores.reasons[(scores.tags == tags[:count, None]).argmax(axis=1)].tolist()
    for tag, score, row in zip(tags.tolist(), values.tolist(), strengths, strict=False):
        reasons = sorted(zip(row, REASONS, strict=False), reverse=True)
        yield _Pick(tag, score, [key for strength, key in reasons if strength > 0])


def _new(picks: Iterable[_Pick], seen: set[int]) -> Iterator[_Pick]:
    for pick in picks:
        if pick.tag not in seen:
            seen.add(pick.tag)
            yield pick


def _presented(state: Folksonomy, user: int, picks: list[_Pick]) -> Iterator[Suggestion]:
    uses = np.array([pick.tag for pick in picks], np.int32)
    _to_latest_uses(state.user_tags, user, uses)
    spellings = state.assignments.rows["spelling"][uses].tolist()
    for pick, use, spelling in zip(picks, uses.tolist(), spellings, strict=True):
        names, name = (state.phrases, spelling) if spelling else (state.tags, pick.tag)
        reasons = pick.reasons or ["own" if use else "popular"]
        why = ", ".join(WORDING[reason] for reason in reasons)
        yield Suggestion(text_of(state.text, names, name), pick.score, reasons, why)


@entry
def _to_latest_uses(user_tags: Table, user: int, tags: TagRows) -> None:
    for place, tag in enumerate(tags):
        tags[place] = user_tags.rows[find(user_tags, pair_key(user, tag))].latest_use


@entry
def _select_best(
    known_tags: Table,
    tags: TagRows,
    scores: NDArray[np.float64],
    ties_by_popularity: bool,
    best_tags: TagRows,
    best_scores: NDArray[np.float64],
) -> int:
    return select_best(known_tags, tags, scores, ties_by_popularity, best_tags, best_scores)


_guests: WeakKeyDictionary[Engine, dict[str, Model]] = WeakKeyDictionary()


def _find_algorithm(engine: Engine, asked: str) -> tuple[str, Model, int]:
    """Counting needs only the folksonomy, so any run can do it. The others must have learned."""
    known = engine.settings.algorithms
    default = next((it for it in known if it.partition(":")[0] == "adaptive"), "bll_ac_mp_r")
    name = str(Choice.parse(asked)) if asked else default
    if name in known:
        column = known.index(name)
        return name, next(model for model in engine.models if column in model.columns), column
    guests = _guests.setdefault(engine, {})
    if name not in guests:
        choice = Choice.parse(name)
        if choice.name not in COUNTING:
            raise TagreuseError(
                f"this run was built without {name}, which must see every post; it has "
                f"{', '.join(known)}, and can use any counting algorithm"
            )
        guests.clear()  # Each has scratch for every tag, and parameters make them countless.
        guests[name] = Counting({0: choice}, seed=0)
    return name, guests[name], 0
