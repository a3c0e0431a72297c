"""The ranker as the engine sees it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, POSTS_READ, Evidence
from tagreuse_state.algorithms.adaptive.explaining import Explainer
from tagreuse_state.algorithms.adaptive.features import INDISCREET
from tagreuse_state.algorithms.adaptive.judging import Hearing, Judge
from tagreuse_state.algorithms.adaptive.memory import TAGS_READ, Memory, new_memory
from tagreuse_state.algorithms.adaptive.network import Network, Pass, forget, new_network
from tagreuse_state.algorithms.adaptive.partners import Partners
from tagreuse_state.algorithms.adaptive.reading import Reader
from tagreuse_state.algorithms.adaptive.search import Search
from tagreuse_state.algorithms.adaptive.steps import Answerer, Desk, Ranker, recount
from tagreuse_state.algorithms.model import REASONS, Model
from tagreuse_state.compiled.binding import bound
from tagreuse_state.compiled.lanes import aligned_zeros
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
from tagreuse_state.compiled.table import filled, used, with_room
from tagreuse_state.content.mentions import Mentions, count_posts
from tagreuse_state.content.words import Contents
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import KEEPS_PRIVACY, PRIVATE, Posts, Texts
from tagreuse_state.prefetch import prefetched
from tagreuse_state.ranking import Rankings
from tagreuse_state.suggesting.clues import Clues

_SWITCHES = {group: "titles" if group == "title" else group for group in REASONS}
_SWITCHED_OFF = {
    "title": ["titles"],
    "text": ["texts"],
    "address": ["addresses"],
    "meaning": ["meanings"],
}
_POSTS_AT_ONCE = 4_000
_HEARING = Hearing(0, 0, 0, 0, 0, Rankings.blank(0, 0, 0))
_MAYBE_PRIVATE = PRIVATE | KEEPS_PRIVACY
_ROW_FOR_ROW = "users", "resources", "posts", "tags"
"""The tables that have a row for each of the folksonomy's."""
_LINKS: dict[str, Links] = {
    **{name: {"tags": "tags"} for name in ("users", "tags", "everyone")},
    "resources": {"tags": "tags", "latest_post": "posts"},
    "posts": {"previous": "posts"},
    "personal": {"key": "users"},
}


class Adaptive(Model):
    hands_over = explains = True

    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        super().__init__(columns, seed)
        ((self.column, choice),) = columns.items()
        self._hidden = [it for it, switch in _SWITCHES.items() if not choice.parameters[switch]]
        self.tables = new_memory()._asdict() | new_network(seed)._asdict()
        self._mentions = Mentions.empty()
        self._size_scratch(0)
        self._pass = Pass.blank(self._hidden)
        self._discreet_pass = Pass.blank(self._hidden, INDISCREET)

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        needed = {"personal": int(np.count_nonzero(posts.columns.flags & _MAYBE_PRIVATE))}
        for name in _ROW_FOR_ROW:
            extra = int(posts.sizes.sum()) if name == "tags" else len(posts)
            needed[name] = used(getattr(state, name)) + extra - used(self.tables[name])
        for name, extra in needed.items():
            self.tables[name] = with_room(self.tables[name], extra)

    def visitor(self, state: Folksonomy, posts: Posts) -> Ranker:
        return self._ranker(state, self._expected(state, self.lexicon.read(state, posts)))

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        self._recount(state, posts, -1)
        user, personal = state.posts.rows["user"][posts[0]], self.tables["personal"]
        if len(posts) == state.users.rows["posts"][user]:
            forget(personal, int(user))

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        self._recount(state, posts, 1)
        self._partners.forget()

    def note_new_tags(self, state: Folksonomy) -> None:
        self._recount(state, np.zeros(0, np.int32), 1)

    def findings(self) -> dict[str, Any]:
        """Each group of factors' share of what spoke for the tags that people chose."""
        credit = self.tables["progress"].rows["credit"][1]
        shares = (credit / (credit.sum() or 1)).tolist()
        return {"contributions": dict(zip(REASONS, shares, strict=True))}

    def check(self, state: Folksonomy) -> None:
        tables = self.tables
        sized_as = {name: getattr(state, name) for name in _ROW_FOR_ROW}
        sized_as |= new_network(0)._asdict() | {"everyone": new_memory().everyone}
        del sized_as["personal"]
        require([used(tables[name]) == used(it) for name, it in sized_as.items()], "tables' sizes")
        for name, links in _LINKS.items():
            check_links(tables[name], links, state._asdict())
        check_descending(tables["posts"], "previous")

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        tables = self.tables
        own = numbers | {"personal": numbered(numbers["users"][filled(tables["personal"])["key"]])}
        own["everyone"] = numbered(np.arange(2))
        targets = own | {"posts": passing_over(numbers["posts"], tables["posts"], "previous")}
        tables |= {it: compacted(tables[it], own[it], _LINKS[it], targets) for it in _LINKS}
        self._mentions = Mentions.empty()
        self._partners.forget()

    def answerer(self, state: Folksonomy, clues: Clues, column: int) -> Answerer:
        ranker = self._ranker(
            state, self._expected(state, clues.contents), clues.head["min_people"]
        )
        return Answerer(ranker, clues, self._partners)

    def explainer(self, answerer: Answerer, strengths: NDArray[np.float64]) -> Explainer:
        return Explainer(answerer.ranker.desk.judge, strengths, np.zeros(len(REASONS)))

    def _recount(self, state: Folksonomy, posts: NDArray[np.int32], step: int) -> None:
        self.make_room(state, Posts.of([]))
        self.index(state)
        recount(state, self._memory, posts, step)
        self._count_words(state, posts, step)

    def _expected(self, state: Folksonomy, contents: Contents) -> Contents:
        self.index(state)
        self._mentions = self._mentions.with_room(contents)
        return contents

    def index(self, state: Folksonomy) -> None:
        if used(self._mentions.owners) < used(state.posts):
            self._count_words(
                state, np.arange(used(self._mentions.owners), used(state.posts), dtype="i4"), 1
            )

    def _count_words(self, state: Folksonomy, posts: NDArray[np.int32], step: int) -> None:
        def read(numbers: NDArray[np.int32]) -> Contents:
            return self._heeded(Contents.stored(state, state.posts.rows[numbers]))

        parts = [posts[at : at + _POSTS_AT_ONCE] for at in range(0, len(posts), _POSTS_AT_ONCE)]
        worded = prefetched(map(read, parts)) if len(parts) > 1 else map(read, parts)
        for numbers, contents in zip(parts, worded, strict=True):
            if step > 0:  # An edit's batch may be under way, in the present tables.
                self._mentions = self._mentions.with_room(contents)
            count_posts(state, self._mentions, numbers, contents, step, self._search.terms)

    def _heeded(self, contents: Contents) -> Contents:
        hidden = [field for group in self._hidden for field in _SWITCHED_OFF.get(group, ())]
        return contents._replace(
            **{it: Texts.blank(len(contents.titles.starts) - 1) for it in hidden}
        )

    @property
    def _memory(self) -> Memory:
        return Memory(*(self.tables[name] for name in Memory._fields))

    def _size_scratch(self, tags: int) -> None:
        self._evidence = Evidence.for_tags(tags), Evidence.for_tags(tags)
        self._partners = Partners.for_tags(tags)
        self._search, self._cases = Search.for_tags(tags), aligned_zeros(1, np.int64)
        self._histories = np.zeros((min(tags // 8 + 1, 1 << 15), POSTS_READ), np.int32)

    def _ranker(
        self, state: Folksonomy, contents: Contents, min_people: int | None = None
    ) -> Ranker:
        """With a threshold, even of 0, it is for answering only."""
        self.index(state)
        if len(self._evidence[0].rows) < len(state.tags.rows):
            self._size_scratch(len(state.tags.rows))
        wordings, heeded = self.lexicon.covering(state), self._heeded(contents)
        network = Network(*(self.tables[name] for name in Network._fields))
        run = self._discreet_pass if (min_people or 0) > 1 else self._pass
        right, has_words = np.zeros(MAX_CANDIDATES, np.bool_), any(len(it.data) for it in heeded)

        def desk(evidence: Evidence) -> Desk:
            judge = Judge(self.column, network, wordings.tags.rows, evidence, run, right)
            reader = Reader(wordings, self._mentions, heeded, self._search, evidence)
            judges, readers = [judge] if min_people is None else [], [reader] if has_words else []
            return Desk(judge, bound(judges, state, _HEARING), bound(readers, state, 0))

        first = desk(self._evidence[0])
        return Ranker(
            self.seed,
            self._memory,
            wordings,
            self._mentions,
            heeded,
            self._search,
            first,
            desk(self._evidence[1]) if min_people is None else first,
            self._cases,
            self._histories,
            np.zeros(TAGS_READ, np.int32),
            np.zeros((0, 0), np.int32),
        )
