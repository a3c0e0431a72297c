"""What an engine keeps in order to suggest."""

from typing import Any

from tagreuse_state.algorithms import ALGORITHMS, FORMULAS, Choice
from tagreuse_state.algorithms.counting import Counting
from tagreuse_state.algorithms.model import Model
from tagreuse_state.changes import Vocabulary
from tagreuse_state.content.lexicon import Lexicon
from tagreuse_state.errors import TagreuseError
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.posts import Posts
from tagreuse_state.settings import Settings
from tagreuse_state.suggesting.clues import Index
from tagreuse_state.suggesting.responder import Needs, Responder
from tagreuse_state.suggesting.served import Asker, Lister
from tagreuse_state.suggesting.spellings import Spellings

FALLBACK = "bll_ac_mp_r"


class Suggester:
    """An engine's means of suggesting. It stores nothing."""

    def __init__(
        self, settings: Settings, models: list[Model], lexicon: Lexicon, vocabulary: Vocabulary
    ) -> None:
        self._names, self._plugins, self._models = settings.names, settings.plugins, models
        self._list_length = settings.list_length
        self._guest: tuple[str, Model] | None = None
        preferred = [str(it) for it in settings.choices if it.algorithm.suggests]
        self.default = next(iter([*preferred, *settings.plugins, FALLBACK]))
        self.index = Index(lexicon, bool(vocabulary.allowed))
        self._spellings = Spellings(vocabulary)
        self._responder: tuple[str, Responder] | None = None

    def note_change(self) -> None:
        """The state is about to change, which may replace any table."""
        self._responder = None

    def responder(self, state: Folksonomy, asked: str, needs: Needs) -> tuple[str, Responder]:
        """An algorithm's name, and what answers for it. It is kept until the state changes."""
        name, model, column = self.find(asked)
        kept = self._responder
        if not (kept and kept[0] == name and kept[1].meets(needs)):
            responder = Responder(state, model, column, self.index, self._spellings, needs)
            kept = self._responder = name, responder
        return kept

    def catch_up(self, state: Folksonomy) -> None:
        self.index.catch_up(state)
        self._spellings.catch_up(state)
        for model in self._models:
            model.index(state)

    def find(self, asked: str = "") -> tuple[str, Model, int]:
        """An algorithm's name, model and column.

        Counting needs only the folksonomy, so any run can do it. The others must have learned.
        """
        name = asked or self.default
        if name not in self._names:
            plugins = {it.lower(): it for it in self._plugins if it.lower() not in ALGORITHMS}
            name = plugins.get(name.lower()) or str(Choice.parse(name))
        if name in self._names:
            column = self._names.index(name)
            return name, next(it for it in self._models if it.ranks(column)), column
        if not (self._guest and self._guest[0] == name):
            choice = Choice.parse(name)
            if choice.name not in FORMULAS:
                raise TagreuseError(
                    f"this run was built without {name}, which must see every post; it has "
                    f"{', '.join(self._names)}, and can use any counting algorithm"
                )
            # Only one is kept: each has scratch for every tag, and parameters make them countless.
            self._guest = name, Counting({0: choice}, seed=0)
        return name, self._guest[1], 0

    def visitors(self, state: Folksonomy, posts: Posts, min_people: int) -> list[tuple[Any, ...]]:
        """They fill the rankings' last column, and must come before any that learn the post."""
        if self.default in self._plugins:  # It ranks after the loop, when the threshold has moved.
            return []
        _, model, column = self.find()
        clues = self.index.for_posts(state, posts, self._list_length)
        clues.head["min_people"] = min_people
        answerer = model.answerer(state, clues, column)
        return [Asker(clues), answerer, Lister(clues)]
