"""The sentences that go with every table: what was scored, and what the metrics mean.

They are made from a run's summary, which is the JSON document that the commands print.
"""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

from producers.provenance import Summary as Summary
from producers.provenance import provenance_notes as provenance_notes
from producers.provenance import qualifiers as qualifiers
from tagreuse_state.metrics import F1, METRICS, describe, parse
from tagreuse_state.protocol_notes import headline_pair as headline_pair
from tagreuse_state.protocol_notes import protocol_note as protocol_note
from tagreuse_state.protocol_notes import served_notes as served_notes

CATALOGUE, NOVELTY, DIVERSITY = "catalogue_coverage@{k}", "novelty@{k}", "diversity@{k}"
BEYOND_ACCURACY = {
    CATALOGUE: "share of the learned posts' distinct tags that is among the first {k} of any list "
    "(Ge et al., 2010)",
    NOVELTY: "mean of −log2 p over a list's first {k}, where p is the share of the learned "
    "posts that carry the tag (after Zhou et al., 2010), over the posts that got a list",
    DIVERSITY: "mean over the pairs among a list's first {k} of 1 − the Jaccard index of "
    "the two tags' learned posts (after Smyth & McClave, 2001), over the lists of two or more",
    "popularity_bias@{k}": "mean share of the learned posts that carry a tag of a list's first "
    "{k} (average recommendation popularity, after Abdollahpouri et al., 2019), over the posts "
    "that got a list",
}

_MANY_TIES = 0.1


def name_of(summary: Summary) -> str:
    return f"{summary['data']}{qualifiers(summary)}"


def told_apart(names: Sequence[str], sources: Sequence[str]) -> list[str]:
    """Datasets of one name get as much of their paths as differs, or else a number."""
    distinct = list(names)
    for name in {name for name in names if names.count(name) > 1}:
        paths = {at: PurePath(sources[at]).parts for at, it in enumerate(names) if it == name}
        for length in range(1, max(map(len, paths.values())) + 1):
            ends = {at: "/".join(parts[-length:]) or name for at, parts in paths.items()}
            if len(set(ends.values())) == len(ends):
                break
        else:
            ends = {at: f"{name} #{number}" for number, at in enumerate(paths, 1)}
        for at, end in ends.items():
            distinct[at] = end
    return distinct


def listed(items: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counts_note(summary: Summary) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in summary["dataset"].items()) + "."


def metric_notes(metrics: Iterable[str]) -> list[str]:
    return [f"{metric}: {_describe(metric)}." for metric in metrics]


def is_accuracy(metric: str) -> bool:
    """Only of these is the highest value surely the best."""
    return metric != "coverage" and parse(metric)[0] in (F1, *METRICS)


def _describe(metric: str) -> str:
    name, k = parse(metric)
    if name in (F1, *METRICS):
        return describe(metric)
    return BEYOND_ACCURACY.get(name, "mean of the caller's own metric").format(k=k)


def tie_cautions(summary: Summary) -> list[str]:
    share = summary.get("tied_last_share", 0)
    if share < _MANY_TIES or any(map(summary.get, ("shuffle_ties", "given_split", "split_at"))):
        return []
    return [
        f"For {share:.0%} of the users with several posts, the last two have the same time, so "
        "the file's order decides which is last. --shuffle-ties draws that order from --seed."
    ]


def overlap_cautions(summary: Summary, in_both: int) -> list[str]:
    effect = (
        "The algorithms have seen the training post's tags."
        if summary["protocol"] == "paper"
        else "The later of the two counts as an edit, and is not scored."
    )
    note = f"Test posts with the user and resource of a training post: {in_both:,}. {effect}"
    return [note] if in_both else []


def tuning_cautions(summary: Summary, ablations: Sequence[str] = ()) -> list[str]:
    """Several settings of one algorithm belong on the validation split."""
    metric = headline_pair(summary["protocol"])[1]
    settings: dict[str, dict[str, float]] = {}
    for algorithm, results in summary["results"].items():
        if algorithm not in ablations:
            settings.setdefault(algorithm.partition(":")[0], {})[algorithm] = results[metric]
    best = [max(tried, key=tried.__getitem__) for tried in settings.values() if len(tried) > 1]
    if not best:
        return []
    if summary["validation"]:
        return [f"Best by {metric}, to run once without --validation: {', '.join(best)}."]
    return [
        "Several settings of one algorithm were compared on the test posts, which flatters the "
        "best. To choose one, use --validation in evaluate."
    ]
