"""Tag suggestions inside a Python program."""

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from os import PathLike
from pathlib import Path
from time import time as now
from typing import Any, Self

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from producers.provenance import state_beside_export
from tagreuse_state.algorithms import choose
from tagreuse_state.algorithms.plugins import Algorithm, sort_out
from tagreuse_state.changes import PassedOver, make_change
from tagreuse_state.content.sentences import with_model
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MIN_PEOPLE
from tagreuse_state.settings import LIVE_SETTINGS, Settings, Split
from tagreuse_state.storage import archive
from tagreuse_state.storage.claim import AFTER_FORK
from tagreuse_state.storage.deletion import delete_run
from tagreuse_state.storage.export import surviving_posts
from tagreuse_state.storage.run import Run, is_run
from tagreuse_state.storage.tag_list import Page, TagCount, list_tags
from tagreuse_state.suggesting import suggestions
from tagreuse_state.suggesting.question import Suggestion, make_question
from tagreuse_state.tally import summarise

Time = float | str | datetime
FilePath = str | PathLike[str]
_PLAIN = str, int, float


class Recommender:
    """Learns posts, and suggests tags. Threads may share one; processes may not.

    >>> tags = Recommender()
    >>> tags.learn("ada", "https://example.org/a", ["Python", "streams"])
    >>> [it.tag for it in tags.suggest("ada", prefix="py")]
    ['Python']

    With a `folder` the state is kept in RocksDB, and each change is on disk when its call returns.
    Another person's tag is offered once `min_people` have used it. `algorithms` are those that a
    new run learns and scores, as for `evaluate`. A stored run must be given your own again. A
    sentence `model`, from Hugging Face or a folder, lets a new run compare posts by their meaning.
    """

    def __init__(
        self,
        folder: FilePath | None = None,
        *,
        min_people: int = MIN_PEOPLE,
        algorithms: Algorithm | Iterable[Algorithm] = LIVE_SETTINGS.algorithms,
        model: FilePath | None = None,
    ) -> None:
        if min_people < 1:
            raise TagreuseError(f"min_people must be 1 or more, not {min_people}")
        path = None if folder is None else Path(folder)
        if path and not is_run(path) and (run := min(filter(is_run, path.glob("*")), default=None)):
            raise TagreuseError(f"{path} holds runs, each in a folder; name one, as in {run}")
        ours, own = sort_out(algorithms)
        settings = Settings(LIVE_SETTINGS.split, ours if own else choose(ours), plugins=tuple(own))
        self._run = Run.live(path, with_model(settings, model), own, int(min_people))
        self._in_memory, self._process, self._lock = path is None, os.getpid(), threading.Lock()
        suggestions.warm_up(self._run.engine)

    def suggest(
        self,
        user: str | None = None,
        resource: str | None = None,
        *,
        title: str | None = None,
        text: str | None = None,
        vector: ArrayLike | None = None,
        prefix: str | None = None,
        given: Iterable[str] = (),
        k: int = 10,
        min_score: float = 0,
        time: Time | None = None,
        algorithm: str | None = None,
    ) -> list[Suggestion]:
        """Up to `k` tags, best first, that complete `prefix` and go with the `given` ones."""
        fields: dict[str, Any] = {"user": user, "resource": resource, "title": title}
        fields |= {
            "prefix": prefix,
            "given": _listed(given),
            "k": k,
            "min_score": min_score,
            "time": time,
        }
        question = make_question(
            _plain(fields | {"text": text, "vector": vector, "algorithm": algorithm})
        )
        with self._turn():
            engine = self._run.intact_engine()
            return suggestions.suggest(engine, question, engine.min_people).suggestions

    def learn(
        self,
        user: str,
        resource: str,
        tags: Iterable[str],
        time: Time | None = None,
        *,
        title: str | None = None,
        text: str | None = None,
        vector: ArrayLike | None = None,
        private: bool | None = None,
        id: str | int | None = None,
    ) -> list[PassedOver]:
        """Add a post, or replace this user's post on this resource.

        An edit that leaves `private` out keeps it as it was. The result is as for `apply`.
        """
        post = {"user": user, "resource": resource, "tags": _listed(tags), "time": time}
        post |= {"title": title, "text": text}
        return self.apply([post | {"vector": vector, "private": private, "id": id}])

    def delete(self, user: str, resource: str) -> None:
        """Take a post back."""
        self.apply([{"kind": "delete", "user": user, "resource": resource}])

    def rename(self, user: str, tags: str | Iterable[str], to: str) -> None:
        """Rename a tag in all of one user's posts, or merge several into one."""
        self.apply([{"kind": "rename", "user": user, "tags": _listed(tags), "to": to}])

    def erase(self, user: str) -> None:
        """Forget a user. `tagreuse purge` then removes what old files on disk still hold."""
        self.apply([{"kind": "erase", "user": user}])

    def merge(self, tags: str | Iterable[str], to: str) -> None:
        """Rename a tag in everybody's posts, or merge several into one."""
        self.apply([{"kind": "merge", "tags": _listed(tags), "to": to}])

    def delete_resource(self, resource: str) -> None:
        """Delete everybody's posts on it."""
        self.apply([{"kind": "delete_resource", "resource": resource}])

    def set_vocabulary(
        self,
        *,
        allowed: Iterable[str] = (),
        public: Iterable[str] = (),
        blocked: Iterable[str] = (),
        synonyms: Mapping[str, str] | None = None,
    ) -> None:
        """Say what may be offered, in place of all that was said before."""
        lists = {
            "allowed": _listed(allowed),
            "public": _listed(public),
            "blocked": _listed(blocked),
        }
        self.apply([{"kind": "vocabulary", **lists, "synonyms": synonyms or {}}])

    def vocabulary(self) -> dict[str, Any]:
        """The arguments of the last `set_vocabulary`."""
        with self._turn():
            engine = self._run.intact_engine()
            return engine.vocabulary.read(engine.state).fields()

    def tags(self) -> list[TagCount]:
        """The tags of the public posts and of the vocabulary, the most used first."""
        with self._turn():
            return list_tags(self._run.intact_engine().state, Page(limit=2**31)).tags

    def apply(self, changes: dict[str, Any] | Iterable[dict[str, Any]]) -> list[PassedOver]:
        """Take changes as the HTTP API does, in one write. If one is invalid, none is taken.

        Return those that were passed over: edits that are older than their post, and repeated ids.
        """
        listed = [changes] if isinstance(changes, dict) else list(changes)
        if strays := [type(it).__name__ for it in listed if not isinstance(it, Mapping)]:
            raise TagreuseError(f"a change is a dict, not a {strays[0]}")
        checked = [make_change(_plain(fields), now()) for fields in listed]
        with self._turn(), self._run.changing():
            return self._run.apply(checked)

    def learn_from(self, data: object) -> int:
        """Learn history, oldest first: a dataset, or anything that `tagreuse.load` reads.

        Return how many posts were passed over, as the run has a later one in their place.
        """
        self._check_process()  # After a fork, loading could wait for threads that are gone.
        from producers.load import Dataset, load
        from tagreuse_state.protocols import arrange

        dataset = data if isinstance(data, Dataset) else load(data)
        stream = arrange(dataset.posts, Split("all"))

        with self._turn(), self._run.changing() as engine:
            self._run.note.simulated |= dataset.simulated
            self._run.apply([dataset.vocabulary] if dataset.vocabulary else [])
            return sum(len(engine.process(posts)) for posts in stream.batches(on_top=True))

    def metrics(self) -> dict[str, Any]:
        """How well each algorithm foresaw the posts so far, as in `tagreuse evaluate --json`."""
        with self._turn():
            engine = self._run.intact_engine()
            source = {key: it for key, it in asdict(self._run.note.source).items() if it}
            return source | summarise(engine.settings, [engine.tally()])

    def export(self, path: FilePath, user: str | None = None) -> None:
        """Write the surviving posts, everyone's or one user's, as JSON Lines."""
        with self._turn():
            lines = surviving_posts(self._run.intact_engine(), self._run.note.simulated, user)
        with archive.private_file(Path(path)) as file:
            file.writelines(lines)
        state_beside_export(Path(path), asdict(self._run.note.source), user)

    def backup(self, path: FilePath) -> None:
        """Write all that was learned to one file, for `tagreuse restore`."""
        with self._turn():
            if self._in_memory and Path(path).parent.is_dir():
                self._run.lists.add(Path(path).parent.resolve())
            backup = archive.Backup(
                self._run.intact_engine(), self._run.note.simulated, self._run.origin()
            )
        with archive.private_file(Path(path)) as file:
            backup.write(file)

    def delete_run(self) -> None:
        """Forget everything, remove the run's folder, and close. Backups stay."""
        with self._turn():
            if self._run.closed:  # The folder may be another run's by now.
                raise TagreuseError("the run is closed; open it again to delete it")
            self._run.failure = "the run was deleted"
            self._run.close()
            if store := self._run.store:
                delete_run(store.folder)

    def close(self) -> None:
        """Let go of the folder. A forked process has no hold on it."""
        if self._process == os.getpid():
            with self._lock:
                self._run.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _turn(self) -> AbstractContextManager[bool]:
        self._check_process()  # First, as a fork may have copied the lock while it was held.
        return self._lock

    def _check_process(self) -> None:
        if self._process != os.getpid():
            raise TagreuseError(
                f"a Recommender can't be used in a process forked from its own. {AFTER_FORK}"
            )


def _listed(tags: object) -> list[object]:
    """A string is one tag, not a tag for each letter."""
    if isinstance(tags, Iterable) and not isinstance(tags, str):
        return list(tags)
    return [] if tags is None else [tags]


def _plain(value: Any) -> Any:
    """Values taken from a frame are numpy's, which msgspec refuses."""
    if value is None or type(value) in _PLAIN:
        return value
    if isinstance(value, dict):
        return {key: _plain(it) for key, it in value.items()}
    if isinstance(value, list | np.ndarray):
        return [_plain(it) for it in value]
    return value.item() if isinstance(value, np.number | np.str_ | np.bool_) else value
