"""Suggestions for a person to read: completed, in their own spelling, with reasons.

They don't expose one person to another. A tag that isn't the user's own is neither offered nor
taken as context until `min_people` have used it in public, unless the vocabulary names it.
"""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry
from tagreuse_state.compiled.table import Table, find, pair_key
from tagreuse_state.content.packing import packed
from tagreuse_state.content.sentences import vector_of
from tagreuse_state.content.words import Contents
from tagreuse_state.engine import Engine
from tagreuse_state.limits import MIN_PEOPLE
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.posts import Texts
from tagreuse_state.ranking import NO_TAGS, Query
from tagreuse_state.suggesting.clues import Clues, investigate, offer
from tagreuse_state.suggesting.completion import TagRows
from tagreuse_state.suggesting.question import Answer, Question, Suggestion
from tagreuse_state.suggesting.reasons import WORDING, reasons_for
from tagreuse_state.suggesting.served import FALLBACK, make_list
from tagreuse_state.tags import normalise


def suggest(engine: Engine, question: Question, min_people: int = MIN_PEOPLE) -> Answer:
    """Nothing in the run changes, and no other thread may change it meanwhile."""
    state = engine.state
    algorithm, model, column = engine.suggester.find(question.algorithm)
    user = int(look_up(state.text, state.users, [question.user])[0])
    resource = int(look_up(state.text, state.resources, [question.resource])[0])
    given = _given_tags(state, user, min_people, question.given)
    index = engine.suggester.index
    clues = index.for_question(
        state, _contents(question, engine.settings.model), question.prefix, given, question.k
    )
    investigate(state, Query(user, resource, question.time, given, min_people), 0, clues)

    offered = model.suggest(state, clues, question, column)
    tags, scores = np.zeros(question.k, np.int32), np.zeros(question.k)
    count = _make_list(state, clues, *offered[:3], tags, scores)
    kept = np.flatnonzero(scores[:count] >= (question.min_score or -np.inf))
    tags = tags[kept]
    spellings = engine.suggester.spellings.of(state, tags, user, min_people)
    listed = zip(
        spellings, scores[kept].tolist(), reasons_for(state, clues, offered, tags), strict=True
    )
    return Answer(
        [Suggestion(*it, ", ".join(WORDING[key] for key in it[2])) for it in listed], algorithm
    )


def warm_up(engine: Engine) -> None:
    """Compile and index what this run's suggestions need."""
    engine.suggester.catch_up(engine.state)
    for algorithm in engine.settings.algorithms:
        suggest(engine, Question(algorithm=algorithm))
    suggest(engine, Question(algorithm=FALLBACK))


def _given_tags(state: Folksonomy, user: int, min_people: int, given: list[str]) -> TagRows:
    """An entry with commas is a list of tags, unless it is a tag itself."""

    def visible(spellings: list[str]) -> list[int]:
        tags = look_up(state.text, state.tags, map(normalise, spellings))
        named = state.tags.rows[tags]
        shared = (named["users"] >= min_people) | (named["public"] > 0)
        rows: list[int] = (tags * (shared | (_latest_uses(state, user, tags) > 0))).tolist()
        return rows

    if not given:
        return NO_TAGS
    tags = visible(given)
    if lists := [text for text, tag in zip(given, tags, strict=True) if not tag and "," in text]:
        tags += visible(",".join(lists).split(","))
    tags += state.tags.rows["main"][tags].tolist()
    # By name, as a tag's row would tell whether somebody else had used it first.
    named = sorted((text_of(state.text, state.tags, tag), tag) for tag in set(tags) - {0})
    return np.array([tag for _, tag in named], np.int32)


def _contents(question: Question, model: str | None) -> Contents:
    resource, title, text = (
        Texts.of([it]) for it in (question.resource, question.title, question.text)
    )
    meaning = packed(question.vector or vector_of(question, model))
    return Contents.read(resource, title, text, Texts.of_bytes([meaning]))


def _latest_uses(state: Folksonomy, user: int, tags: TagRows) -> NDArray[np.int32]:
    _to_latest_uses(state.user_tags, user, uses := tags.copy())
    return uses


@entry
def _to_latest_uses(user_tags: Table, user: int, tags: TagRows) -> None:
    for place, tag in enumerate(tags):
        tags[place] = user_tags.rows[find(user_tags, pair_key(user, tag))].latest_use


@entry
def _make_list(
    state: Folksonomy,
    clues: Clues,
    offered: TagRows,
    offered_scores: NDArray[np.float64],
    by_popularity: bool,
    tags: TagRows,
    scores: NDArray[np.float64],
) -> int:
    offer(clues, offered, offered_scores, by_popularity)
    return make_list(state, clues, tags, scores)
