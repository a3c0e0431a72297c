"""The ranker as the engine sees it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, Evidence
from tagreuse_state.algorithms.adaptive.features import INDISCREET
from tagreuse_state.algorithms.adaptive.memory import TAGS_READ, Memory, new_memory
from tagreuse_state.algorithms.adaptive.network import Network, Pass, new_network
from tagreuse_state.algorithms.adaptive.steps import Answerer, Ranker, assess, recount
from tagreuse_state.algorithms.model import REASONS, Model, Scores
from tagreuse_state.changes import TITLE
from tagreuse_state.compiled.links import (
    Links,
    Numbers,
    check_descending,
    check_links,
    compacted,
    numbered,
    passing_over,
    require,
)
from tagreuse_state.compiled.table import Rows, filled, used, with_room
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.names import texts_of
from tagreuse_state.memory.words import MAX_WORDS, WORD, most_words, normalised
from tagreuse_state.posts import Posts, Texts
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question

_SWITCHES = {group: "titles" if group == "title" else group for group in REASONS}
_ROW_FOR_ROW = "users", "resources", "posts", "tags"
"""The tables that have a row for each of the folksonomy's."""
_LINKS: dict[str, Links] = {
    **{name: {"tags": "tags"} for name in ("users", "tags", "words", "everyone")},
    "resources": {"tags": "tags", "latest_post": "posts"},
    "posts": {"previous": "posts"},
    "user_words": {"key": ("users", "words")},
    "names": {"tag": "tags"},
}


class Adaptive(Model):
    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        ((self.column, choice),) = columns.items()
        self._hidden = [it for it, switch in _SWITCHES.items() if not choice.parameters[switch]]
        self.tables = new_memory()._asdict() | new_network(seed)._asdict()
        self._evidence = Evidence.for_tags(0)
        self._pass = Pass.blank(self._hidden)
        self._discreet_pass = Pass.blank(self._hidden, INDISCREET)

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        self._make_room(state, posts.titles, len(posts), int(posts.sizes.sum()))

    def visitor(self, state: Folksonomy, posts: Posts) -> Ranker:
        return self._ranker(state, normalised(posts.titles))

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        self._recount(state, posts, -1)

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        self._recount(state, posts, 1)

    def findings(self) -> dict[str, Any]:
        """Each group of factors' share of what spoke for the tags that people chose."""
        credit = self.tables["progress"].rows["credit"][1]
        shares = (credit / (credit.sum() or 1)).tolist()
        return {"contributions": dict(zip(REASONS, shares, strict=True))}

    def check(self, state: Folksonomy) -> None:
        tables = self.tables
        sized_as = {name: getattr(state, name) for name in _ROW_FOR_ROW}
        sized_as |= new_network(0)._asdict() | {"everyone": new_memory().everyone}
        require([used(tables[name]) == used(it) for name, it in sized_as.items()], "tables' sizes")
        for name, links in _LINKS.items():
            check_links(tables[name], links, state._asdict() | {"words": tables["words"]})
        check_descending(tables["posts"], "previous")

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        tables = self.tables
        own = numbers | {it: numbered(filled(tables[it])["key"]) for it in ("words", "user_words")}
        own["names"] = numbered(numbers["tags"][filled(tables["names"])["tag"]])
        own["everyone"] = numbered(np.arange(2))
        targets = own | {"posts": passing_over(numbers["posts"], tables["posts"], "previous")}
        tables |= {it: compacted(tables[it], own[it], _LINKS[it], targets) for it in _LINKS}

    def answerer(self, state: Folksonomy, clues: Clues, column: int) -> Answerer:
        return Answerer(self._ranker(state, clues.titles, clues.head["min_people"]), clues)

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        strengths = np.zeros((MAX_CANDIDATES, len(REASONS)))
        ranker = self._ranker(state, clues.titles, clues.head["min_people"])
        assess(ranker, state, clues, strengths)
        listed = self._evidence.candidates.head["listed"]
        tags = self._evidence.candidates.tags[:listed].copy()
        reasons = _true_reasons(self._evidence.of_tags[1 : listed + 1], strengths[:listed])
        return Scores(tags, ranker.run.chances[:listed].copy(), True, reasons)

    def _recount(self, state: Folksonomy, posts: NDArray[np.int32], step: int) -> None:
        # Taking a tag out can add a row too: another that is worded alike takes over its name.
        titles = texts_of(state.text, state.phrases, state.posts.rows["phrases"][posts, TITLE])
        self._make_room(state, titles, 0, int(state.posts.rows["size"][posts].sum()))
        recount(self._ranker(state, normalised(titles)), state, posts, step)

    def _make_room(self, state: Folksonomy, titles: Texts, posts: int, assignments: int) -> None:
        words = most_words(titles)
        needed = {"words": words, "user_words": words, "names": assignments}
        for name, extra in zip(_ROW_FOR_ROW, [posts, posts, posts, assignments], strict=True):
            needed[name] = used(getattr(state, name)) + extra - used(self.tables[name])
        for name, extra in needed.items():
            self.tables[name] = with_room(self.tables[name], extra)

    def _ranker(self, state: Folksonomy, titles: Texts, min_people: int = 0) -> Ranker:
        if len(self._evidence.candidates.places) < len(state.tags.rows):
            self._evidence = Evidence.for_tags(len(state.tags.rows))
        if "title" in self._hidden:
            titles = titles._replace(starts=np.zeros_like(titles.starts))
        return Ranker(
            self.column,
            self.seed,
            Memory(*(self.tables[name] for name in Memory._fields)),
            Network(*(self.tables[name] for name in Network._fields)),
            titles,
            np.zeros(MAX_WORDS, WORD),
            np.zeros(MAX_WORDS, WORD),
            self._evidence,
            self._discreet_pass if min_people > 1 else self._pass,
            np.zeros(TAGS_READ, np.int32),
            np.zeros(MAX_CANDIDATES, np.bool_),
            np.zeros((0, 0), np.int32),
        )


def _true_reasons(of_tags: Rows, strengths: NDArray[np.float64]) -> NDArray[np.float32]:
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
        "popular": of_tags["people"] >= 2,
    }
    facts = np.array([true[reason] for reason in REASONS]).T
    strengths = strengths * facts
    matters = strengths >= 0.2 * strengths.max(axis=1, keepdims=True)
    return np.where(matters, strengths, 0).astype(np.float32)
