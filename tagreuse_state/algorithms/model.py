"""What the engine asks of an algorithm."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms import Choice
from tagreuse_state.compiled.links import Numbers
from tagreuse_state.compiled.table import Table
from tagreuse_state.content.lexicon import Lexicon
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import Posts
from tagreuse_state.ranking import Rankings
from tagreuse_state.suggesting.clues import Clues
from tagreuse_state.suggesting.question import Question

REASONS = {
    "frequent": "your frequent tag",
    "recent": "you used it recently",
    "resource": "others gave it to this resource",
    "related": "related",
    "title": "in the title",
    "popular": "popular",
    "text": "in the text",
    "address": "in the address",
    "similar": "given to similar posts",
    "meaning": "close in meaning",
}
"""What can speak for a tag, and how to say so."""


class Scores(NamedTuple):
    """Candidates for one query, in no particular order."""

    tags: NDArray[np.int32]
    scores: NDArray[np.float64]
    ties_by_popularity: bool = True


class Model:
    """Fills one column of the rankings, or several if they share work.

    A model that reads the folksonomy as it was at each post supplies a `visitor`. One that needs
    only the recorded posts can instead work on many at once, in `catch_up`. Either way its results
    may depend on nothing but the posts so far and the seed: not on batches, shards or restarts.
    """

    lexicon: Lexicon
    """The engine's, which it sets."""
    works_aside = False
    """Whether its visitor may run in another thread, beside other models' for the same post."""
    hands_over = False
    """Whether its visitor has work for a `compiled.helper`."""
    explains = False
    """Whether it has an `explainer`. Questions then go to its `answerer`, and not to `suggest`."""

    def __init__(self, columns: dict[int, Choice], seed: int) -> None:
        self.columns = columns
        self.seed = seed
        self.tables: dict[str, Table] = {}
        """All that the model has learned. The engine checkpoints these, and swaps them on load."""

    @classmethod
    def create(cls, columns: dict[int, Choice], seed: int) -> Sequence[Model]:
        """The models for all the choices that name this class."""
        return [cls({column: choice}, seed) for column, choice in columns.items()]

    def ranks(self, column: int) -> bool:
        return column in self.columns

    def make_room(self, state: Folksonomy, posts: Posts) -> None:
        """Let `tables` take these posts. Another thread may be asking for a suggestion."""

    def visitor(self, state: Folksonomy, posts: Posts) -> tuple[Any, ...] | None:
        """What the compiled loop is to call for each of these posts.

        That is a NamedTuple of arrays and tables, with a static kernel `visit(self, state, step)`.
        It is called when the post has been recorded but not yet counted.
        """
        return None

    def catch_up(self, state: Folksonomy, posts: range, rankings: Rankings) -> None:
        """Rank and learn these rows of `state.posts`, which the folksonomy has already counted.

        `rankings.posts` says which are scored. No post was deleted or changed in between.
        """

    def withdraw(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        """These posts of one user are about to be deleted, made private or renamed in."""

    def reinstate(self, state: Folksonomy, posts: NDArray[np.int32]) -> None:
        """These posts, just withdrawn, have been made private or have had a tag renamed."""

    def note_new_tags(self, state: Folksonomy) -> None:
        """A vocabulary has added tags that no post carries."""

    def compact(self, state: Folksonomy, numbers: dict[str, Numbers]) -> None:
        """The folksonomy's tables, by name, are about to get these numbers."""

    def index(self, state: Folksonomy) -> None:
        """Derive what its next ranking would have to, if that can take long."""

    def findings(self) -> dict[str, Any]:
        """What an evaluation's summary is to say of it, by key."""
        return {}

    def check(self, state: Folksonomy) -> None:
        """Raise a ValueError if `tables`, just read from a backup, would lead a kernel astray."""

    def suggest(self, state: Folksonomy, clues: Clues, question: Question, column: int) -> Scores:
        """Score every candidate for `clues.query`, changing nothing."""
        raise NotImplementedError

    def answerer(self, state: Folksonomy, clues: Clues, column: int) -> tuple[Any, ...]:
        """A visitor that does `suggest` for each scored post, and hands that to `clues.offer`.

        Only an algorithm that suggests by default needs one.
        """
        raise NotImplementedError

    def explainer(self, answerer: Any, strengths: NDArray[np.float64]) -> tuple[Any, ...]:
        """A visitor that follows the list's making, and fills in `Reasons.strengths`."""
        raise NotImplementedError
