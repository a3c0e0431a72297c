"""The one engine. Faust agents, the command line, HTTP and Python all drive it."""

import itertools
import pkgutil
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tagreuse_state.algorithms import ALGORITHMS, Choice
from tagreuse_state.algorithms.model import Model
from tagreuse_state.changes import Change, DeletePost, EraseUser, Post, RenameTags
from tagreuse_state.compiled.table import Table, live, used
from tagreuse_state.loop import advance
from tagreuse_state.memory import revision
from tagreuse_state.memory.folksonomy import Folksonomy, Room, make_room, new_folksonomy
from tagreuse_state.memory.names import look_up
from tagreuse_state.outcomes import Scorebook
from tagreuse_state.posts import SCORED, Posts, Texts
from tagreuse_state.ranking import Rankings
from tagreuse_state.recent_ids import RecentIds
from tagreuse_state.settings import Settings
from tagreuse_state.study.reuse import Reuse
from tagreuse_state.tags import normalise
from tagreuse_state.tally import WINDOW, Tally

_PAIRS_AT_ONCE = 500_000

OnRanked = Callable[[Rankings], None]


class Engine:
    """Predicts each scored post, then learns it.

    Results depend on the settings and the order of the posts, and on nothing else. Every shard
    learns every post, and scores those whose place in the stream is its own modulo `shards`.

    One thread at a time may use an engine, except that a second may suggest from it or copy it
    while the first is in `prepare`, in `tally` or capturing a checkpoint.
    """

    def __init__(self, settings: Settings, shard: int = 0, shards: int = 1) -> None:
        self.settings, self.shard, self.shards = settings, shard, shards
        self.state = new_folksonomy()
        self.models = list(_create_models(settings))
        self.outcomes = Scorebook(len(settings.algorithms))
        self._ids = RecentIds()

    @property
    def position(self) -> int:
        """How many posts the stream has brought, edits and deleted ones included."""
        return used(self.state.posts) - 1

    def process(self, posts: Posts, on_ranked: OnRanked | None = None) -> None:
        """Take the stream's next posts. `on_ranked` sees the lists, which aren't kept."""
        for piece in _pieces(posts):
            self._process(piece, on_ranked)

    def prepare(self, posts: Posts) -> None:
        """Do ahead of `process` what can take it long: build larger tables beside full ones."""
        self._make_room(_pieces(posts)[0])

    def apply(self, changes: Iterable[Change]) -> int:
        """Take changes from a live feed, and return how many weren't repeats."""
        self.settings.check_takes_changes()
        fresh = [change for change in changes if not self._ids.is_repeat(change)]
        posts: list[Post] = []
        for change in fresh:
            if isinstance(change, Post):
                posts.append(change)
                continue
            if posts:
                self.process(Posts.of(posts))
                posts = []
            self._revise(change)
        if posts:
            self.process(Posts.of(posts))
        return len(fresh)

    def tally(self) -> Tally:
        recent = self.outcomes.rows[-WINDOW:]
        counted = "users", "resources", "tags", "posts"
        return Tally(
            position=self.position,
            dataset={name: live(getattr(self.state, name)) for name in counted},
            scored=len(self.outcomes.rows),
            sums=self.outcomes.sums().tolist(),
            recent=[recent["post"].tolist(), recent["size"].tolist(), *recent["hits"].T.tolist()],
            pools=b"".join(model.pack() for model in self.models if isinstance(model, Reuse)),
        )

    def tables(self) -> dict[str, Table]:
        """Everything that a checkpoint holds, by name."""
        return self.state._asdict() | {
            prefix + name: table for prefix, held in self._holders() for name, table in held.items()
        }

    def restore(self, tables: dict[str, Table]) -> None:
        """Adopt stored tables. Only a new engine may."""
        self.state = Folksonomy(*(tables[name] for name in Folksonomy._fields))
        for prefix, held in self._holders():
            held.update({name: tables[prefix + name] for name in held})

    def _holders(self) -> Iterator[tuple[str, dict[str, Table]]]:
        yield "", self.outcomes.tables
        yield "", self._ids.tables
        for number, model in enumerate(self.models):
            yield f"model{number}.", model.tables

    def _make_room(self, posts: Posts) -> None:
        self.state = make_room(self.state, Room.needed_by(posts))
        for model in self.models:
            model.make_room(self.state, posts)

    def _process(self, posts: Posts, on_ranked: OnRanked | None) -> None:
        self._make_room(posts)
        state = self.state
        ours = (self.position + np.arange(len(posts))) % self.shards == self.shard
        scored = ours & (posts.columns.flags & SCORED > 0)
        blank = Rankings.blank(int(scored.sum()), len(self.settings.algorithms))
        visitors = tuple(filter(None, (model.visitor(state, posts) for model in self.models)))
        start = 0
        while start < len(posts):
            first_row = used(state.posts)
            start, slots, replaced = advance(state, visitors, posts.columns, scored, start, blank)
            rankings, blank = blank.between(0, slots), blank.between(slots, len(blank.posts))
            for model in self.models:
                model.catch_up(state, range(first_row, used(state.posts)), rankings)
            self.outcomes.add(state, rankings)
            if on_ranked:
                on_ranked(rankings)
            if replaced:
                scored[start] = False  # An edit is not scored.
                self._delete(np.array([replaced], np.int32))

    def _revise(self, change: DeletePost | RenameTags | EraseUser) -> None:
        state = self.state
        user = int(look_up(state.text, state.users, [change.user])[0])
        posts = revision.posts_of(state, user)
        if isinstance(change, RenameTags):
            self._rename(user, posts, change)
            return
        if isinstance(change, DeletePost):
            resource = look_up(state.text, state.resources, [change.resource])[0]
            posts = posts[state.posts.rows["resource"][posts] == resource]
        if len(posts):
            self._delete(posts)

    def _delete(self, posts: revision.PostRows) -> None:
        for model in self.models:
            model.withdraw(self.state, posts)
        revision.delete(self.state, int(self.state.posts.rows[posts[0]]["user"]), posts)

    def _rename(self, user: int, posts: revision.PostRows, change: RenameTags) -> None:
        tags = look_up(self.state.text, self.state.tags, map(normalise, change.tags))
        posts = revision.posts_with(self.state, posts, tags)
        if not len(posts):
            return
        tag, spelling = normalise(change.to), change.to.strip()
        to = Texts.of([tag, "" if spelling == tag else spelling])
        # Each tag of these posts is counted anew, and may form a new pair with the new name.
        uses = int(self.state.posts.rows["size"][posts].sum())
        state = self.state = make_room(self.state, Room(0, uses, uses, len(to.data)))
        for model in self.models:
            model.withdraw(state, posts)
        revision.rename(state, user, posts, tags, to)
        for model in self.models:
            model.reinstate(state, posts)


def _pieces(posts: Posts) -> list[Posts]:
    """Room is made for the worst case, and pairs grow with the square of a post's tags."""
    shares = np.cumsum(posts.sizes**2 // 2) // _PAIRS_AT_ONCE
    cuts = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(posts)]
    return [posts.slice(*cut) for cut in itertools.pairwise(cuts)] if len(cuts) > 2 else [posts]


def _create_models(settings: Settings) -> Iterator[Model]:
    by_class: dict[str, dict[int, Choice]] = {}
    for column, choice in enumerate(map(Choice.parse, settings.algorithms)):
        by_class.setdefault(ALGORITHMS[choice.name].model, {})[column] = choice
    # Sorted, so that the order in which algorithms are listed needs no new compilation.
    for path, columns in sorted(by_class.items()):
        model: type[Model] = pkgutil.resolve_name(f"tagreuse_state.algorithms.{path}")
        yield from model.create(columns, settings.split.seed)
    if settings.study:
        yield Reuse(as_in_paper=settings.study == "paper")


def warm_up() -> None:
    """Compile, or load from the cache, what a run with the default settings needs."""
    posts = [Post("user", "resource", [tag], 0.0) for tag in ("first", "edited")]
    Engine(Settings()).apply([*posts, EraseUser("user")])
