"""The ranker as the engine sees it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, Evidence
from tagreuse_state.algorithms.adaptive.memory import TAGS_READ, Memory, new_memory
from tagreuse_state.algorithms.adaptive.network import Network, Pass, new_network
from tagreuse_state.algorithms.adaptive.steps import Ranker, assess, recount
from tagreuse_state.algorithms.adaptive.words import MAX_WORDS, WORD, normalised
from tagreuse_state.algorithms.model import MAX_EXTRA_TAGS, REASONS, Model, Scores
from tagreuse_state.compiled.table import Rows, used, with_room
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import text_of
from tagreuse_state.posts import Posts, Texts
from tagreuse_state.ranking import Query

_SWITCHES = {group: "titles" if group == "title" else group for group in REASONS}


class Adaptive(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        ((self.column, choice),) = columns.items()
        self._hidden = [it for it, switch in _SWITCHES.items() if not choice.parameters[switch]]
        self.tables = new_memory()._asdict() | new_network(seed)._asdict()
        self._evidence = Evidence.for_tags(0)
        self._run = Pass.blank(self._hidden)

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        self._make_room(state, posts.columns.titles, len(posts), int(posts.sizes.sum()))

    def visitor(self, state: Folksonomy, posts: Posts) -> Ranker:
        return self._ranker(state, posts.columns.titles)

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        recount(self._ranker(state, _titles_of(state, posts)), state, posts, -1)

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        titles = _titles_of(state, posts)
        self._make_room(state, titles, 0, int(state.posts.rows["size"][posts].sum()))
        recount(self._ranker(state, titles), state, posts, 1)

    def score(self, state: Folksonomy, query: Query, title: str, column: int) -> Scores:
        return self.suggest(state, query, title, column, np.zeros(0, np.int32))

    def suggest(
        self, state: Folksonomy, query: Query, title: str, column: int, extra: NDArray[np.int32]
    ) -> Scores:
        given = np.array([tag for tag in dict.fromkeys(query.given.tolist()) if tag], np.int32)
        strengths = np.zeros((MAX_CANDIDATES, len(REASONS)))
        assess(
            self._ranker(state, Texts.of([title])),
            state,
            query._replace(given=given[:TAGS_READ]),
            np.array(extra[:MAX_EXTRA_TAGS], np.int32),
            strengths,
        )
        listed = self._evidence.candidates.head["listed"]
        tags = self._evidence.candidates.tags[:listed]
        shared = state.tags.rows["users"][tags] >= query.min_people
        reasons = _true_reasons(self._evidence.of_tags[1 : listed + 1], shared, strengths[:listed])
        offered = np.flatnonzero((tags[:, None] != given).all(axis=1))
        return Scores(tags[offered], self._run.chances[offered], True, reasons[offered])

    def _make_room(self, state: Folksonomy, titles: Texts, posts: int, assignments: int) -> None:
        words = int(np.minimum((np.diff(titles.starts) + 1) // 2, MAX_WORDS).sum())
        needed = {"words": words, "user_words": words, "names": assignments}
        for name, extra in (
            ("users", posts),
            ("resources", posts),
            ("posts", posts),
            ("tags", assignments),
        ):
            needed[name] = used(getattr(state, name)) + extra - used(self.tables[name])
        for name, extra in needed.items():
            self.tables[name] = with_room(self.tables[name], extra)

    def _ranker(self, state: Folksonomy, titles: Texts) -> Ranker:
        if len(self._evidence.candidates.places) < len(state.tags.rows):
            self._evidence = Evidence.for_tags(len(state.tags.rows))
        if "title" in self._hidden:
            titles = titles._replace(starts=np.zeros_like(titles.starts))
        return Ranker(
            self.column,
            self.seed,
            Memory(*(self.tables[name] for name in Memory._fields)),
            Network(*(self.tables[name] for name in Network._fields)),
            normalised(titles),
            np.zeros(MAX_WORDS, WORD),
            np.zeros(MAX_WORDS, WORD),
            self._evidence,
            self._run,
            np.zeros(TAGS_READ, np.int32),
            np.zeros(MAX_CANDIDATES, np.bool_),
        )


def contributions(models: Iterable[Model]) -> dict[int, dict[str, float]]:
    """By column: each group of factors' share of what spoke for the tags that people chose."""
    shares = {}
    for model in models:
        if isinstance(model, Adaptive):
            credit = model.tables["progress"].rows["credit"][1]
            shares[model.column] = dict(
                zip(REASONS, (credit / (credit.sum() or 1)).tolist(), strict=True)
            )
    return shares


def _titles_of(state: Folksonomy, posts: NDArray[np.int32]) -> Texts:
    titles = state.posts.rows["title"][posts]
    return Texts.of(text_of(state.text, state.phrases, title) for title in titles)


def _true_reasons(
    of_tags: Rows, shared: NDArray[np.bool_], strengths: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Keep the reasons that matter, where their wording is true of the tag."""
    named = of_tags["in_title"] > 0
    title, related = map(list(REASONS).index, ["title", "related"])
    strengths[:, related] += strengths[:, title] * ~named
    true = {
        "frequent": of_tags["uses"] >= 2,
        "recent": of_tags["closeness"] >= 0.05,
        "resource": of_tags["resource_count"] > 0,
        "related": strengths[:, related] > 0,
        "title": named,
        "popular": shared & (of_tags["people"] >= 2),
    }
    facts = np.array([true[reason] for reason in REASONS]).T
    strengths = strengths * facts
    matters = strengths >= 0.2 * strengths.max(axis=1, keepdims=True)
    return np.where(matters, strengths, 0).astype(np.float32)
