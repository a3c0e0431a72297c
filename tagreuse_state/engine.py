"""The one engine. Faust agents, the command line, HTTP and Python all drive it."""

import itertools
import operator
import pkgutil
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from tagreuse_state.algorithms import SHARED_COUNTS, Choice
from tagreuse_state.algorithms.model import Model
from tagreuse_state.algorithms.plugged_in import PluggedIn
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.changes import (
    Change,
    DeletePost,
    DeleteResource,
    EraseUser,
    MergeTags,
    PassedOver,
    Post,
    RenameTags,
    Vocabulary,
)
from tagreuse_state.compiled.table import Table, filled, live, used
from tagreuse_state.content.lexicon import Lexicon
from tagreuse_state.content.sentences import with_meanings
from tagreuse_state.content.words import with_words
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import FREE_PAIRS, PAIRED_IF_WIDE, PAIRS_PER_ASSIGNMENT, WIDE_ABOVE
from tagreuse_state.loop import Visitors, advance
from tagreuse_state.memory import compaction, revision
from tagreuse_state.memory.folksonomy import Folksonomy, Room, make_room, new_folksonomy, pairs_in
from tagreuse_state.memory.names import look_up
from tagreuse_state.memory.vocabulary import StoredVocabulary
from tagreuse_state.outcomes import ScoredPosts, judge
from tagreuse_state.pacing import threads
from tagreuse_state.posts import KEEPS_PRIVACY, LIVE, PRIVATE, SCORED, YIELDS, Columns, Posts, Texts
from tagreuse_state.ranking import Rankings
from tagreuse_state.recent_ids import RecentIds
from tagreuse_state.settings import SERVED, Settings
from tagreuse_state.study.reuse import Reuse
from tagreuse_state.tags import normalise
from tagreuse_state.tally import Tally

if TYPE_CHECKING:
    from tagreuse_state.suggesting.suggester import Suggester

_PAIRS_AT_ONCE = 500_000
_MOST_GROWTH = 8
_SINCE_VERSION_2 = SERVED, "ledger", "vocabulary", ".by_content", ".personal"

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
        self._choices = settings.choices
        self.state = new_folksonomy()
        self.plugged_in = [
            PluggedIn(column, name, settings.refit_growth)
            for column, name in enumerate(settings.plugins, len(settings.algorithms))
        ]
        self.models = [*_create_models(settings), *self.plugged_in]
        self.lexicon = Lexicon()
        for model in self.models:
            model.lexicon = self.lexicon
        self.outcomes = ScoredPosts("outcomes", len(settings.names), settings.list_length)
        self.min_people = settings.min_people
        """Unless it is 0, the next posts' suggestions under this threshold are scored too."""
        self.served = ScoredPosts(SERVED, 1, settings.list_length)
        self.has_spare_core = threads() > 1
        self.foreseen = 0
        """The position that it will reach, if that is known. Its indexes then grow less often."""
        self.vocabulary = StoredVocabulary()
        self._ids, self._ledger = RecentIds(), compaction.Ledger()

    @cached_property
    def suggester(self) -> Suggester:
        from tagreuse_state.suggesting.suggester import Suggester

        return Suggester(self.settings, self.models, self.lexicon, self.vocabulary.read(self.state))

    def keep_only_what_is_read(self) -> None:
        """For a new engine that will be neither stored nor asked for a suggestion."""
        if not (self.min_people or self.settings.study):
            read = {name for it in self._choices for name in it.algorithm.reads}
            for name in set(SHARED_COUNTS) - read:
                getattr(self.state, name).head["idle"] = True

    def plug_in(self, plugins: Plugins) -> None:
        """Give the run its plug-ins' code, which it needs only to rank."""
        for model in self.plugged_in:
            model.plugin = plugins.get(model.name)

    @property
    def position(self) -> int:
        """How many posts the stream has brought, edits and deleted ones included."""
        return used(self.state.posts) - 1 + self._ledger.dropped

    def process(self, posts: Posts, on_ranked: OnRanked | None = None) -> list[int]:
        """Take the stream's next posts, and return the places of any that were passed over.

        `on_ranked` sees the lists, which aren't kept.
        """
        self._note_change()
        passed_over, start = [], 0
        for piece in _pieces(self.read(with_meanings(posts, self.settings.model))):
            passed_over += [start + place for place in self._process(piece, on_ranked)]
            start += len(piece)
        return passed_over

    def read(self, posts: Posts) -> Posts:
        """With their words, if these are needed. Any thread may do this ahead of `process`."""
        needed = self.min_people or any(it.algorithm.reads_titles for it in self._choices)
        return with_words(posts) if needed else posts

    def prepare(self, posts: Posts) -> None:
        """Do ahead of `process` what can take it long: build larger tables beside full ones."""
        self._make_room(_pieces(posts)[0])

    def apply(self, changes: Iterable[Change]) -> list[PassedOver]:
        """Take changes from a live feed, and return those that were passed over."""
        self.settings.check_takes_changes()
        fresh, passed_over = [], []
        for number, change in enumerate(changes, 1):
            if self._ids.is_repeat(change):
                passed_over.append(PassedOver(number, "repeat"))
            else:
                fresh.append((number, change))
        for are_posts, run in itertools.groupby(fresh, lambda it: isinstance(it[1], Post)):
            numbers, alike = zip(*run, strict=True)
            if are_posts:
                older = self.process(Posts.of(alike))
                passed_over += [PassedOver(numbers[place], "older") for place in older]
            else:
                for change in alike:
                    self._revise(change)
                    self._compact_if_due()
        return sorted(passed_over, key=lambda it: it.change)

    def compact(self) -> None:
        """Give back what edited and deleted posts took. Any kept row may get a lower number."""
        if not (self._ledger.waste(self.state) or self.state.posts.head["wiped"]):
            return
        numbers = compaction.renumbering(self.state)
        state = compaction.compact(self.state, numbers)
        for model in self.models:
            model.compact(self.state, numbers)
        self.vocabulary.compact(numbers)
        self._ledger.note_compaction(used(self.state.posts) - used(state.posts))
        self.state = state
        self.lexicon.clear()  # These go by the old numbers.
        vars(self).pop("suggester", None)

    def tally(self) -> Tally:
        counts = {
            it: live(getattr(self.state, it)) for it in ("users", "resources", "tags", "posts")
        }
        counts["tags"] -= self.vocabulary.count_unused(self.state)
        return Tally(
            self.position,
            counts,
            self.outcomes.totals(),
            self.served.totals(),
            b"".join(model.pack() for model in self.models if isinstance(model, Reuse)),
        )

    def tables(self) -> dict[str, Table]:
        """Everything that a checkpoint holds, by name."""
        return self.state._asdict() | {
            prefix + name: table for prefix, held in self._holders() for name, table in held.items()
        }

    def restore(self, tables: dict[str, Table]) -> None:
        """Adopt stored tables. Only a new engine may. Those that version 1 lacked stay new."""
        tables = {
            name: it for name, it in self.tables().items() if name.endswith(_SINCE_VERSION_2)
        } | tables
        self.state = Folksonomy(*(tables[name] for name in Folksonomy._fields))
        for prefix, held in self._holders():
            held.update({name: tables[prefix + name] for name in held})

    def _holders(self) -> Iterator[tuple[str, dict[str, Table]]]:
        for holder in self.outcomes, self.served, self._ids, self._ledger, self.vocabulary:
            yield "", holder.tables
        for number, model in enumerate(self.models):
            yield f"model{number}.", model.tables

    def _make_room(self, posts: Posts) -> None:
        growth = min(self.foreseen / max(self.position, 1), _MOST_GROWTH)
        self.state = make_room(self.state, Room.needed_by(posts), growth)
        for model in self.models:
            model.make_room(self.state, posts)

    def _visitors(self, posts: Posts) -> tuple[Visitors, bool]:
        """And whether they fill a column for what is served."""
        self._make_room(posts)
        state = self.state
        serving = self.suggester.visitors(state, posts, self.min_people) if self.min_people else []
        models = sorted(self.models, key=lambda it: not it.works_aside)
        ranking = list(filter(None, (model.visitor(state, posts) for model in models)))
        aside = len(ranking) > 1 and models[0].works_aside
        aside = aside and not (serving and self.suggester.find()[1] is models[0])
        helped = self.has_spare_core and (aside or any(it.hands_over for it in models))
        each = [*ranking[:aside], *serving, *ranking[aside:]]
        return Visitors(each, aside, helped), bool(serving)

    def _process(self, posts: Posts, on_ranked: OnRanked | None) -> Iterator[int]:
        (visitors, serving), algorithms = self._visitors(posts), len(self.settings.names)
        batch = posts.columns._replace(flags=posts.columns.flags.copy())
        scored = int(np.count_nonzero(batch.flags & SCORED))
        blank = Rankings.blank(scored, algorithms + serving, self.settings.list_length)
        start = 0
        while start < len(posts):
            state, dropped = self.state, self._ledger.dropped
            first_row, shard = (
                used(state.posts),
                ((self.shard - dropped) % self.shards, self.shards),
            )
            start, slots, replaced = advance(state, visitors, batch, shard, start, blank)
            rankings, blank = blank.between(0, slots), blank.between(slots, len(blank.posts))
            for model in self.models:
                model.catch_up(state, range(first_row, used(state.posts)), rankings)
            hits = judge(state, rankings)
            self.outcomes.add(rankings.posts, hits[:, :algorithms], dropped)
            if serving:
                self.served.add(rankings.posts, hits[:, algorithms:], dropped)
            if on_ranked:
                on_ranked(rankings)
            if replaced:
                held, flags = self.tables().values(), state.posts.rows["flags"][replaced]
                made_private = False
                if not self._make_way(batch, start, replaced):
                    made_private = state.posts.rows["flags"][replaced] != flags
                    yield start
                    start += 1
                elif batch.flags[start] & (LIVE | YIELDS):  # An evaluation goes by row numbers.
                    self._compact_if_due()
                kept = all(map(operator.is_, held, self.tables().values(), strict=True))
                if made_private or not kept:  # Making a post private takes the batch's room.
                    visitors, _ = self._visitors(posts)

    def _compact_if_due(self) -> None:
        if self._ledger.is_due(self.state):
            self.compact()

    def _make_way(self, batch: Columns, index: int, replaced: int) -> bool:
        """Remove the post that an edit replaces, or return False to pass the edit over."""
        flags, rows = int(batch.flags[index]), np.array([replaced], np.int32)
        earlier = self.state.posts.rows[replaced]
        was_private = int(earlier["flags"]) & PRIVATE
        if flags & YIELDS and batch.times[index] < earlier["time"]:
            if flags & PRIVATE and not was_private:
                self._rewrite(rows, revision.make_private)
            return False
        # An edit is not scored.
        batch.flags[index] = flags & ~SCORED | (was_private if flags & KEEPS_PRIVACY else 0)
        self._delete(rows)
        return True

    def _note_change(self) -> None:
        if "suggester" in vars(self):
            self.suggester.note_change()

    def _revise(self, change: Change) -> None:
        self._note_change()
        state = self.state
        match change:
            case RenameTags():
                self._rename(self._posts_of(change.user), change)
            case MergeTags():
                tags = look_up(state.text, state.tags, map(normalise, change.tags))
                for user in revision.users_of(state, tags):
                    self._rename(revision.posts_of(self.state, user), change)
            case DeletePost():
                posts = self._posts_of(change.user)
                resource = look_up(state.text, state.resources, [change.resource])[0]
                self._delete(posts[state.posts.rows["resource"][posts] == resource])
            case DeleteResource():
                resource = look_up(state.text, state.resources, [change.resource])[0] or -1
                for post in np.flatnonzero(filled(state.posts)["resource"] == resource):
                    self._delete(np.array([post], np.int32))
            case EraseUser():
                self._delete(self._posts_of(change.user))
            case Vocabulary():
                self.state = self.vocabulary.replace(state, change)
                for model in self.models:
                    model.note_new_tags(self.state)
                vars(self).pop("suggester", None)
            case _:
                raise TagreuseError(f"{type(change).__name__} is no change that this release knows")

    def _posts_of(self, user: str) -> revision.PostRows:
        state = self.state
        return revision.posts_of(state, int(look_up(state.text, state.users, [user])[0]))

    def _delete(self, posts: revision.PostRows) -> None:
        if len(posts):
            self._ledger.note_revision(self.state, posts)
            for model in self.models:
                model.withdraw(self.state, posts)
            revision.delete(self.state, posts)

    def _rename(self, posts: revision.PostRows, change: RenameTags | MergeTags) -> None:
        tags = look_up(self.state.text, self.state.tags, map(normalise, change.tags))
        posts = revision.posts_with(self.state, posts, tags)
        if not len(posts):
            return
        tag, spelling = normalise(change.to), change.to.strip()
        to = Texts.of([tag, "" if spelling == tag else spelling])
        # Each tag of these posts is counted anew, and may form a new pair with the new name. In a
        # wide post, merging may also get tags paired that weren't.
        sizes = self.state.posts.rows["size"][posts]
        uses = int(sizes.sum())
        paired = pairs_in(np.minimum(sizes[sizes > PAIRED_IF_WIDE], WIDE_ABOVE))
        allowed = FREE_PAIRS + 2 * PAIRS_PER_ASSIGNMENT * used(self.state.assignments)
        moved = min(int(paired.sum()), allowed)
        self.state = make_room(self.state, Room(0, uses, uses + moved, len(to.data)))
        self._rewrite(posts, partial(revision.rename, tags=tags, to=to))

    def _rewrite(
        self, posts: revision.PostRows, how: Callable[[Folksonomy, revision.PostRows], None]
    ) -> None:
        self._ledger.note_revision(self.state, posts)
        for model in self.models:
            model.withdraw(self.state, posts)
        how(self.state, posts)
        for model in self.models:
            model.reinstate(self.state, posts)


def _pieces(posts: Posts) -> list[Posts]:
    """Room is made for the worst case, in which every pair of a post's tags is new."""
    shares = np.cumsum(pairs_in(posts.sizes)) // _PAIRS_AT_ONCE
    cuts = [0, *(np.flatnonzero(np.diff(shares)) + 1).tolist(), len(posts)]
    return [posts.slice(*cut) for cut in itertools.pairwise(cuts)] if len(cuts) > 2 else [posts]


def _create_models(settings: Settings) -> Iterator[Model]:
    by_class: dict[str, dict[int, Choice]] = {}
    for column, choice in enumerate(settings.choices):
        by_class.setdefault(choice.algorithm.model, {})[column] = choice
    # Stored tables are named by a model's place in this order.
    for path, columns in sorted(by_class.items()):
        model: type[Model] = pkgutil.resolve_name(f"tagreuse_state.algorithms.{path}")
        yield from model.create(columns, settings.split.seed)
    if settings.study:
        yield Reuse(as_in_paper=settings.study == "paper")


def warm_up(min_people: int = 0) -> Engine:
    """Compile, or load from the cache, what a run with the default settings needs."""
    posts = [Post("user", "resource", [tag], 0.0, title=tag) for tag in ("first", "edited")]
    engine = Engine(Settings(min_people=min_people))
    engine.apply(posts)
    engine.compact()
    return engine
