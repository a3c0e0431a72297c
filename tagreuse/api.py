"""The researcher's functions. The commands of the same names call these."""

from __future__ import annotations  # Or `help` would look up names that are never imported.

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import polars as pl

from producers.dataset import Dataset
from producers.load import load as read
from producers.options import LoadOptions
from tagreuse.evaluating import list_metrics
from tagreuse.evaluating.arranged import Arranged, Stats
from tagreuse.evaluating.list_metrics import Metrics
from tagreuse.evaluating.predictions import Predictions, read_predictions
from tagreuse.presenting import wording
from tagreuse.presenting.command import recorded
from tagreuse.presenting.progress import progress_bar
from tagreuse.presenting.side_by_side import read_summary, side_by_side
from tagreuse.presenting.tables import ResultTable
from tagreuse_state.algorithms import DEFAULT_ALGORITHMS, choose, with_decays
from tagreuse_state.algorithms.plugins import Algorithm, Plugins, sort_out
from tagreuse_state.errors import TagreuseError, printable
from tagreuse_state.metrics import LIST_LENGTH, parse
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import (
    REFIT_GROWTH,
    Protocol,
    Settings,
    Split,
    StudyMethod,
    check_run_name,
    cut_of,
)

if TYPE_CHECKING:  # These bring in numba, which loading and counting don't need.
    import pandas

    from tagreuse.evaluating.evaluation import Evaluation
    from tagreuse.evaluating.reuse_study import Study

type Data = Dataset | str | os.PathLike[str] | pl.DataFrame | pandas.DataFrame
type Cut = float | str | date | None
type Result = Evaluation | str | os.PathLike[str]


def load(data: Data, **options: Any) -> Dataset:
    """Read a file, folder or archive, a dataset's name, `sim:PRESET`, or a pandas or polars frame.

    The options are the command line's with underscores, such as `tag_column="labels"`.
    """
    if not isinstance(data, Dataset):
        return read(data, LoadOptions(**options))
    if options:
        raise TagreuseError(f"{data.name} is already loaded, so it takes no options")
    return data


@recorded
def stats(
    data: Data,
    *,
    protocol: Protocol = "last",
    validation: bool = False,
    split_at: Cut = None,
    shuffle_ties: bool = False,
    sample_scored: int | None = None,
    seed: int = 0,
) -> Stats:
    """Count users, resources, tags and posts, and name the folksonomy's type."""
    return Stats(
        arranged(
            data, Split(protocol, validation, shuffle_ties, sample_scored, seed, cut_of(split_at))
        )
    )


@recorded
def evaluate(
    data: Data,
    algorithms: Algorithm | Iterable[Algorithm] = DEFAULT_ALGORITHMS,
    *,
    protocol: Protocol = "last",
    validation: bool = False,
    split_at: Cut = None,
    shuffle_ties: bool = False,
    sample_scored: int | None = None,
    seed: int = 0,
    metrics: Metrics = (),
    average: Literal["posts", "users"] = "posts",
    list_length: Literal[10, 20] | None = None,
    decay: float | Sequence[float] = (),
    predictions: Predictions | Sequence[Predictions] = (),
    refit_growth: float = REFIT_GROWTH,
    state: str | os.PathLike[str] | None = None,
    run: str = "default",
    study: StudyMethod | None = None,
    min_people: int | None = None,
    model: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Score algorithms on a dataset.

    Args:
        algorithms: Names and groups as on the command line (`"bll:d=0.3"`, `"paper"`), and your
            own classes or instances, alone or as `{"label": algorithm}`.
        protocol: Score each user's `last` post, `all` posts, or those that the `paper` held out.
        validation: Drop the test posts first, to choose settings without seeing them.
        split_at: Score the posts after this share of the stream, or from this date.
        shuffle_ties: Put posts with equal times in random order, not the file's.
        sample_scored: Score only this many of the protocol's posts, drawn at random.
        seed: Seeds shuffles, samples and the learning algorithms.
        metrics: Those to show, by name or as your own functions of a list and the post's tags.
        average: Whether all scored `posts` or all their `users` weigh the same.
        list_length: 10 or 20. It is 10 unless one of the metrics has a later cut-off.
        decay: Run the BLL algorithms with each of these decays.
        predictions: Rankings that another program made, as files or frames.
        refit_growth: Call your `fit` again once the earlier posts have grown by this share.
        state: Keep the state in RocksDB in this folder, under the name `run`, and resume from it.
        study: Also run the reuse study, into `summary["study"]`.
        min_people: Add the row `served`: suggestions as users would see them under this threshold.
        model: A sentence model, from Hugging Face or a folder, by which `adaptive` compares posts.
    """
    from tagreuse.evaluating.evaluation import Evaluation
    from tagreuse.evaluating.ranked import Ranked
    from tagreuse_state.content.sentences import with_model

    if min_people is not None and not 1 <= min_people < 2**31:
        raise TagreuseError(f"min_people must be 1 or more, not {min_people}")
    if average not in ("posts", "users") or list_length not in (None, 10, 20):
        raise TagreuseError("average must be posts or users, and list_length 10 or 20")
    shown = list_metrics.sort_out(metrics)
    # A stored run's settings don't follow what is shown of it.
    longer = state is None and any(parse(name)[1] > LIST_LENGTH for name in shown)
    decays = [decay] if isinstance(decay, int | float) else decay
    if isinstance(predictions, str) or not isinstance(predictions, Sequence):
        predictions = [predictions]
    chosen, own = _chosen(algorithms, len(predictions) > 0)
    chosen = with_decays(chosen, decays) if chosen and len(decays) else chosen
    theirs = [read_predictions(source) for source in predictions]
    folder = None if state is None else Path(state) / check_run_name(run)
    posts = arranged(
        data, Split(protocol, validation, shuffle_ties, sample_scored, seed, cut_of(split_at))
    )
    settings = Settings(
        posts.split,
        chosen,
        study and _method(study),
        int(min_people or 0),
        tuple(own),
        float(refit_growth),
        list_length or (20 if longer else 10),
    )
    settings = with_model(settings, model)
    with progress_bar("Evaluating", len(posts.stream)) as on_progress:
        ours = Ranked(_scorable(posts), settings, own, on_progress, folder)
    if not len(ours.scored):
        raise TagreuseError(f"every test post of {posts.dataset.name} repeats a training post")
    for path in (Path(it) for it in predictions if isinstance(it, str | os.PathLike)):
        if path.is_file():  # A pipe can't be read again.
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            ours.summary["provenance"]["sha256"][f"the predictions {printable(str(path))}"] = digest
    stale = [label for label, it in own.items() if hasattr(it, "fit") and not hasattr(it, "learn")]
    if stale and refit_growth and protocol != "paper":
        ours.summary["notes"].append(
            f"Refitted only when the posts had grown by {refit_growth * 100:g}%, and so blind to "
            f"the latest ones: {', '.join(stale)}."
        )
    named = [{name: own} if own else name for name, own in shown.items()]
    return Evaluation(ours, theirs, named, by_user=average == "users")


@recorded
def table(
    results: Sequence[Result] | Mapping[str, Result],
    metrics: Metrics = (),
    *,
    intervals: bool = False,
) -> ResultTable:
    """Set several datasets' results side by side: evaluations, or files that `--json` wrote.

    A dict gives the datasets other names.
    """
    if not isinstance(results, list | tuple | Mapping) or not results:
        raise TagreuseError("give a list or a dict of one or more results")
    summaries = []
    for result in results.values() if isinstance(results, Mapping) else results:
        if isinstance(result, str | os.PathLike):
            summaries.append(read_summary(result))
        elif hasattr(result, "per_user"):
            result.table(metrics)  # which works them out
            summaries.append(result.summary)
        else:
            raise TagreuseError(f"a {type(result).__name__} is no result of evaluate")
    sources = [(it.get("provenance") or {}).get("source", "") for it in summaries]
    names = list(results) if isinstance(results, Mapping) else [it["data"] for it in summaries]
    names = wording.told_apart(list(map(str, names)), sources)
    names = [f"{name}{wording.qualifiers(it)}" for name, it in zip(names, summaries, strict=True)]
    # What the first result holds beyond our metrics is the caller's own, and may go by name.
    held: Mapping[str, Any] = next(iter(summaries[0]["results"].values()), {})
    shown = list(list_metrics.sort_out(metrics, dict.fromkeys(held)))
    return side_by_side(
        dict(zip(names, summaries, strict=True)),
        shown or wording.headline_pair(summaries[0]["protocol"]),
        intervals,
    )


@recorded
def study(
    data: Data,
    *,
    method: StudyMethod = "default",
    protocol: Protocol | None = None,
    validation: bool = False,
    split_at: Cut = None,
    shuffle_ties: bool = False,
    sample_scored: int | None = None,
    seed: int = 0,
) -> Study:
    """Fit the chance that a user reuses a tag to its frequency, its recency and its context.

    `method="paper"` repeats the printed Figure 1, and makes `paper` the default protocol in place
    of `last`. The other arguments are those of `evaluate`.
    """
    from tagreuse.evaluating.reuse_study import Study

    protocol = protocol or ("paper" if _method(method) == "paper" else "last")
    split = Split(protocol, validation, shuffle_ties, sample_scored, seed, cut_of(split_at))
    return Study(arranged(data, split), _method(method))


@recorded
def report(
    data: Data | Sequence[Data],
    out: str | os.PathLike[str],
    *,
    algorithms: Algorithm | Iterable[Algorithm] = "all",
    shuffle_ties: bool = False,
    sample_scored: int | None = None,
    seed: int = 0,
    figures: str | os.PathLike[str] | None = None,
) -> None:
    """Write the whole study of one or more datasets as one HTML page that opens offline.

    `figures` names a folder in which each figure is also saved as SVG and PDF. The other
    arguments are those of `evaluate`.
    """
    from tagreuse.reporting.findings import investigate
    from tagreuse.reporting.page import write_page

    split = Split("paper", False, shuffle_ties, sample_scored, seed)
    chosen, own = _chosen(algorithms)
    sources = data if isinstance(data, list | tuple) else [data]
    if not sources:
        raise TagreuseError("name at least one dataset")
    if not Path(out).parent.is_dir():
        raise TagreuseError(f"can't write {out}: there is no folder {Path(out).parent}")
    datasets = [_scorable(arranged(source, split)) for source in sources]
    paths = [it.dataset.loaded.source if it.dataset.loaded else "" for it in datasets]
    names = wording.told_apart([it.dataset.name for it in datasets], paths)
    datasets = [
        replace(it, dataset=replace(it.dataset, name=printable(name)))
        for it, name in zip(datasets, names, strict=True)
    ]
    found = investigate(datasets, chosen, own)
    write_page(found, Path(out), None if figures is None else Path(figures))


def arranged(data: Data, split: Split) -> Arranged:
    if split.protocol not in get_args(Protocol):
        raise TagreuseError(f"unknown protocol {split.protocol!r}; choose last, all or paper")
    if split.seed < 0 or (split.sample is not None and split.sample < 1):
        raise TagreuseError("the seed must be at least 0, and sample_scored at least 1")
    dataset = load(data)
    return Arranged(dataset, split, arrange(dataset.posts, split))


def _method(method: StudyMethod) -> StudyMethod:
    if method not in get_args(StudyMethod):
        raise TagreuseError(f"unknown method {method!r}; choose default or paper")
    return method


def _chosen(algorithms: object, predictions: bool = False) -> tuple[tuple[str, ...], Plugins]:
    ours, own = sort_out(algorithms)
    return ours if own or predictions else choose(ours), own


def _scorable(posts: Arranged) -> Arranged:
    if not posts.scored:
        raise TagreuseError(
            f"the protocol {posts.split.protocol} scores no post of {posts.dataset.name}: "
            "it needs a user with two or more posts"
        )
    return posts
