"""Answering one question after another. All is bound once, as that takes longer than an answer."""

from typing import Any, NamedTuple

import numpy as np

from tagreuse_state.algorithms.model import Model
from tagreuse_state.compiled.binding import Bound, bound, of_one_type, visit
from tagreuse_state.compiled.helper import idle_board
from tagreuse_state.compiled.jit import entry, kernel, unexamined
from tagreuse_state.content.words import Contents
from tagreuse_state.loop import Step, blank_step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import Texts
from tagreuse_state.ranking import NO_TAGS, Query, Rankings
from tagreuse_state.suggesting.clues import Clues, Index, offer
from tagreuse_state.suggesting.matching import Letters
from tagreuse_state.suggesting.question import Question, Suggestion
from tagreuse_state.suggesting.reasons import Reasons, find_reasons, put_in_words
from tagreuse_state.suggesting.served import Asker, Lister
from tagreuse_state.suggesting.spellings import Poll, Spellings, find_spellings

_USUAL_ROOM = 4096


class Needs(NamedTuple):
    min_people: int
    room: int
    """For each of a question's lists."""


class Asked(NamedTuple):
    """A question, in the state's terms."""

    query: Query
    typed: Letters
    contents: Texts
    """One for each field of `Contents`."""

    def needs(self, k: int) -> Needs:
        room = max(k + len(self.query.given), len(self.typed), len(self.contents.data))
        return Needs(self.query.min_people, room)


class Responder:
    """For one algorithm and threshold, and a state that doesn't change."""

    def __init__(
        self,
        state: Folksonomy,
        model: Model,
        column: int,
        index: Index,
        spellings: Spellings,
        needs: Needs,
    ) -> None:
        room = max(2 * needs.room, _USUAL_ROOM)
        self._meets = Needs(needs.min_people, room)
        self._model, self._column, self._spellings = model, column, spellings
        self._contents = Texts(np.zeros(room, np.uint8), np.zeros(5, np.int64))
        data, starts = self._contents
        contents = Contents._make(Texts(data, starts[field:][:2]) for field in range(4))
        self._clues = clues = index.for_questions(state, contents, room)
        clues.head["min_people"] = needs.min_people
        self._reasons, self._poll = Reasons.blank(clues), spellings.poll(state)
        self._board = idle_board()

        self._visitors: list[Any] = [Asker(clues), Lister(clues)]
        if model.explains:
            answerer = model.answerer(state, clues, column)
            self._visitors.insert(1, answerer)
            self._visitors.append(model.explainer(answerer, self._reasons.strengths))
        self._visitors.append(_Presenter(clues, self._reasons, self._poll))
        self._bound = bound(self._visitors, state, blank_step(Rankings.blank(0, 0, 0), self._board))

    def meets(self, needs: Needs) -> bool:
        return needs.min_people == self._meets.min_people and needs.room <= self._meets.room

    def answer(self, state: Folksonomy, question: Question, asked: Asked) -> list[Suggestion]:
        self._write_down(asked, question.k)
        rankings, visitors = Rankings.blank(1, 1, question.k), self._bound
        step = Step(asked.query._replace(given=NO_TAGS), 0, 0, 0, rankings, self._board)
        if not self._model.explains:
            _visit_each(visitors[:1], state, step)
            offer(self._clues, *self._model.suggest(state, self._clues, question, self._column))
            visitors = visitors[1:]
        _visit_each(visitors, state, step)

        tags, scores = rankings.tags[0, 0].tolist(), rankings.scores[0, 0].tolist()
        spellings = self._spellings.of(state, list(filter(None, tags)), self._poll)
        reasons = map(put_in_words, self._reasons.chosen[: question.k].tolist())
        return [
            Suggestion(spelling, score, list(keys), why)
            for spelling, score, (keys, why) in zip(spellings, scores, reasons, strict=False)
            if score >= (question.min_score or -np.inf)
        ]

    def _write_down(self, asked: Asked, k: int) -> None:
        clues, given, typed = self._clues, asked.query.given, asked.typed
        head = clues.head
        head["given"], head["typed"], head["k"] = len(given), len(typed), k
        clues.given[: len(given)], clues.typed[: len(typed)] = given, typed
        self._contents.data[: len(asked.contents.data)] = asked.contents.data
        self._contents.starts[:] = asked.contents.starts


@of_one_type
class _Presenter(NamedTuple):
    clues: Clues
    reasons: Reasons
    poll: Poll

    @staticmethod
    @kernel
    def visit(self: _Presenter, state: Folksonomy, step: Step) -> None:
        tags, count = step.rankings.tags[0, 0], 0
        while count < len(tags) and tags[count]:
            count += 1
        find_reasons(state, self.clues, tags[:count], self.reasons)
        find_spellings(state, self.clues.head, tags[:count], self.poll)


@unexamined
@entry
def _visit_each(visitors: Bound, state: Folksonomy, step: Step) -> None:
    for visitor in range(len(visitors)):
        visit(visitors[visitor], state, step)
