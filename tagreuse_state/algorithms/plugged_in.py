"""A plug-in as one of the engine's models. What it learns is never stored, but learned again."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import plugins
from tagreuse_state.algorithms.model import Model, Scores
from tagreuse_state.algorithms.plugins import Plugin, PluginFailed, Post, best_of, blaming, fresh
from tagreuse_state.changes import TEXT, TITLE
from tagreuse_state.compiled.links import Numbers
from tagreuse_state.compiled.table import Rows, filled, used
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import look_up, strings_of
from tagreuse_state.memory.revision import uses_in
from tagreuse_state.posts import HELD_OUT, PRIVATE, SCORED
from tagreuse_state.ranking import Rankings
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question

_POSTS_AT_ONCE = 32_768
_MOST_OFFERED = 1_000

Listed = list[tuple[int, int, str, float | None]]
"""A post, a rank from 1, a tag and its score."""


class _Pupil:
    """One instance of a plug-in, which is taken through the posts in their order."""

    def __init__(self, plugin: Plugin, refit_growth: float, skipped: int) -> None:
        self.ranker, self._growth, self._skipped = fresh(plugin), refit_growth, skipped
        self._learn: Any = getattr(self.ranker, "learn", None)
        self._fit: Any = getattr(self.ranker, "fit", None)
        self._next, self._learned, self._due, self._fitted = 1, 0, 0, 0
        self._frame: Any = None
        self._unframed: list[Post] = []
        self._names = {
            name: np.zeros(0, object) for name in ("users", "resources", "tags", "phrases")
        }

    def follow(self, state: Folksonomy, asked: NDArray[np.int32], length: int) -> Listed:
        """Learn the posts that are new, and rank these among them first."""
        listed: Listed = []
        wanted, learn = set(asked.tolist()), self._learn
        for start in range(self._next, used(state.posts), _POSTS_AT_ONCE):
            rows = filled(state.posts)[start : start + _POSTS_AT_ONCE]
            posts = zip(itertools.count(start), rows["flags"].tolist(), self._posts(state, rows))
            for number, flags, post in posts:
                if flags & SCORED:  # Whichever shard scores it, so that they all fit alike.
                    self._note_question()
                    if number in wanted:
                        query = plugins.Query(post.user, post.resource, *post[3:])
                        best = self.answer(query, length)
                        listed += zip(itertools.repeat(number), itertools.count(1), *best)
                if post.tags and not flags & self._skipped:
                    self._learned += 1
                    if self._fit:
                        self._unframed.append(post)
                    if learn:
                        self._refit()
                        learn(post)
        self._next = used(state.posts)
        return listed

    def answer(self, query: plugins.Query, count: int) -> tuple[list[str], list[float | None]]:
        self._note_question()
        self._refit()
        knows_nothing = self._fit and not (self._fitted or self._learn)
        return best_of(None if knows_nothing else self.ranker.rank(query), count)

    def _note_question(self) -> None:
        if self._fit and self._learned > self._due * (1 + self._growth):
            self._due = self._learned

    def _refit(self) -> None:
        if self._fitted < self._due:
            import polars as pl

            kinds = pl.String, pl.String, pl.List(pl.String), pl.Float64, pl.String, pl.String
            new = pl.DataFrame(
                self._unframed, dict(zip(Post._fields, kinds, strict=True)), orient="row"
            )
            self._frame = (
                new if self._frame is None else pl.concat([self._frame, new], rechunk=True)
            )
            self._unframed, self._fitted = [], self._due
            self._fit(self._frame.head(self._due))

    def _posts(self, state: Folksonomy, rows: Rows) -> list[Post]:
        uses = state.assignments.rows[uses_in(rows)]
        tags = self._texts(state, "tags", uses["tag"])
        spans = itertools.pairwise([0, *rows["size"].cumsum().tolist()])
        columns = (
            self._texts(state, "users", rows["user"]),
            self._texts(state, "resources", rows["resource"]),
            [tags[start:stop] for start, stop in spans],
            state.assignments.rows["time"][rows["first_assignment"]].tolist(),
            [title or None for title in self._texts(state, "phrases", rows["phrases"][:, TITLE])],
            [it or None for it in strings_of(state.text, state.phrases, rows["phrases"][:, TEXT])],
        )
        return list(map(Post, *columns, strict=True))

    def _texts(self, state: Folksonomy, name: str, rows: Rows) -> list[Any]:
        """Each name is decoded once."""
        table, known = getattr(state, name), self._names[name]
        if len(known) < used(table):
            known = self._names[name] = np.concatenate([known, np.full(used(table), None)])
        new = np.unique(rows[np.equal(known[rows], None)])  # type: ignore[call-overload]
        known[new] = np.array(strings_of(state.text, table, new), object)
        texts: list[Any] = known[rows].tolist()
        return texts


class PluggedIn(Model):
    def __init__(self, column: int, name: str, refit_growth: float) -> None:
        super().__init__({}, 0)
        self.column, self.name, self._growth = column, name, refit_growth
        self.plugin: Plugin | None = None
        self.listed: Listed = []
        """The latest lists in words, as they may hold tags that the run has never seen."""
        self._pupils: dict[int, _Pupil] = {}

    def ranks(self, column: int) -> bool:
        return column == self.column

    def catch_up(self, state: Folksonomy, posts: range, rankings: Rankings) -> None:
        asked, self.listed = rankings.posts["post"], []
        if len(asked) or HELD_OUT in self._pupils or posts.start == 1:  # Relearning can wait.
            with blaming(self.name):
                self.listed = self._pupil(HELD_OUT).follow(state, asked, rankings.tags.shape[2])
        if self.listed:
            numbers, ranks, tags, _ = zip(*self.listed, strict=True)
            rows = look_up(state.text, state.tags, tags)
            places = np.searchsorted(asked, numbers), self.column, np.array(ranks) - 1
            rankings.tags[places] = np.where(rows, rows, -1)

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        self._pupils.clear()

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        self._pupils.clear()

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        # A resource that too few have tagged must seem as new to it as one that nobody has.
        hidden = clues.head["min_people"] > 1 and not clues.head["resource"]
        resource = "" if hidden else question.resource
        content = question.title or None, question.text or None
        query = plugins.Query(question.user, resource, question.time, *content)
        # It can't be trusted to keep a private post to its owner, so this instance sees none.
        skipped = HELD_OUT | PRIVATE
        with blaming(self.name):
            pupil = self._pupil(skipped)
            del self._pupils[skipped]  # Until it has come through whole.
            pupil.follow(state, np.zeros(0, np.int32), 0)
            self._pupils[skipped] = pupil
            tags, scores = pupil.answer(query, _MOST_OFFERED)
        rows = look_up(state.text, state.tags, tags)
        values = np.array([1 / rank if it is None else it for rank, it in enumerate(scores, 1)])
        return Scores(rows[rows > 0], values[rows > 0], ties_by_popularity=False)

    def _pupil(self, skipped: int) -> _Pupil:
        if self.plugin is None:
            raise PluginFailed(
                f"its code was not given. Name its file with --plugin or in {plugins.VARIABLE}, or "
                "list its class among a Recommender's algorithms"
            )
        if skipped not in self._pupils:
            self._pupils[skipped] = _Pupil(self.plugin, self._growth, skipped)
        return self._pupils[skipped]
