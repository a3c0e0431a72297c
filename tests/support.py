import os
from contextlib import suppress

import pytest

from tagreuse_state.algorithms.model import Scores
from tagreuse_state.compiled.binding import bound
from tagreuse_state.compiled.helper import idle_board
from tagreuse_state.content.lexicon import Lexicon
from tagreuse_state.content.words import Contents
from tagreuse_state.loop import blank_step
from tagreuse_state.posts import Texts
from tagreuse_state.ranking import Rankings
from tagreuse_state.suggesting.clues import Index
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.responder import _visit_each


def unavailable(reason):
    """Skip a test that lacks something, except in CI, where that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def traces(folder, secrets):
    """Those of the byte strings that any file under the folder holds."""
    found = set()
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            content = path.read_bytes()
            found |= {secret for secret in secrets if secret in content}
    return found


def scores_of(model, state, query, column):
    """The model's own scores, with nothing looked up for a threshold or a prefix."""
    clues = Index(Lexicon()).for_questions(state, Contents(*[Texts.blank(1)] * 4), 0)
    clues = clues._replace(given=query.given)
    clues.head["given"] = len(query.given)
    for name in "user", "resource", "time":
        clues.head[name] = getattr(query, name)
    if not model.explains:
        return model.suggest(state, clues, Question(), column)
    answerer, step = (
        model.answerer(state, clues, column),
        blank_step(Rankings.blank(0, 0, 0), idle_board()),
    )
    _visit_each(bound([answerer], state, step), state, step)
    offered = slice(clues.head["offered"])
    return Scores(clues.scratch.tags[offered], clues.scratch.scores[offered])
