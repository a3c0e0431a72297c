"""Suggestions for a person to read: completed, in their own spelling, with reasons.

They don't expose one person to another. A tag that isn't the user's own is neither offered nor
taken as context until `min_people` have used it in public, unless the vocabulary names it.
"""

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.compiled.jit import entry, unexamined
from tagreuse_state.content.packing import packed
from tagreuse_state.content.sentences import vector_of
from tagreuse_state.content.splitting import worded
from tagreuse_state.content.words import address_of
from tagreuse_state.engine import Engine
from tagreuse_state.limits import MIN_PEOPLE
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import row_of, text_of
from tagreuse_state.memory.threshold import may_see
from tagreuse_state.posts import Texts
from tagreuse_state.ranking import NO_TAGS, Query
from tagreuse_state.suggesting.matching import as_typed, letters_of
from tagreuse_state.suggesting.question import Answer, Question
from tagreuse_state.suggesting.responder import Asked
from tagreuse_state.suggesting.suggester import FALLBACK
from tagreuse_state.tags import normalise


def suggest(engine: Engine, question: Question, min_people: int = MIN_PEOPLE) -> Answer:
    """Nothing in the run changes, and no other thread may change it meanwhile."""
    state, typed = engine.state, letters_of(as_typed(question.prefix))
    contents = _contents(question, engine.settings.model)
    asked = Asked(_query(state, question, min_people), typed, contents)
    name, responder = engine.suggester.responder(state, question.algorithm, asked.needs(question.k))
    return Answer(responder.answer(state, question, asked), name)


def warm_up(engine: Engine) -> None:
    """Compile and index what this run's suggestions need."""
    engine.suggester.catch_up(engine.state)
    for algorithm in *engine.settings.algorithms, FALLBACK:
        suggest(engine, Question(algorithm=algorithm))


def _query(state: Folksonomy, question: Question, min_people: int) -> Query:
    """A given entry with commas is a list of tags, unless it is a tag itself."""

    def look_up(given: list[str]) -> list[int]:
        names = Texts.of([question.user, question.resource, *map(normalise, given)])
        _look_up(state, names, min_people, rows := np.zeros(2 + len(given), np.int32))
        return list(rows.tolist())

    user, resource, *tags = look_up(question.given)
    pairs = zip(question.given, tags, strict=True)
    if lists := [text for text, tag in pairs if not tag and "," in text]:
        tags += look_up(",".join(lists).split(","))[2:]
    given = NO_TAGS
    if any(tags):
        distinct = {*tags, *state.tags.rows["main"][tags].tolist()} - {0}
        # By name, as a tag's row would tell whether somebody else had used it first.
        by_name = sorted(distinct, key=lambda tag: text_of(state.text, state.tags, tag))
        given = np.array(by_name, np.int32)
    return Query(user, resource, float(question.time), given, min_people)


@unexamined
@entry
def _look_up(state: Folksonomy, names: Texts, min_people: int, rows: NDArray[np.int32]) -> None:
    """A user, a resource, and tags that the user may see."""
    rows[0] = row_of(state.text, state.users, names, 0)
    rows[1] = row_of(state.text, state.resources, names, 1)
    query = Query(np.int64(rows[0]), 0, 0.0, rows, min_people, 0)  # type: ignore[arg-type]
    for place in range(2, len(rows)):
        tag = row_of(state.text, state.tags, names, place)
        rows[place] = tag * may_see(state, query, tag)


def _contents(question: Question, model: str | None) -> Texts:
    address = address_of(question.resource.encode())
    words = worded(Texts.of_bytes([question.title.encode(), address, question.text.encode()]))
    vector = question.vector or vector_of(question, model)
    return Texts.of_bytes([*words.pieces(), packed(vector) if vector else b""])
