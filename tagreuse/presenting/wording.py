"""The sentences that go with every table: what was scored, and what the metrics mean.

They are made from a run's summary, which is the JSON document that the commands print.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tagreuse_state.metrics import describe

Summary = Mapping[str, Any]

_MANY_TIES = 0.1
_PROTOCOLS = {
    "last": "each user's last post, predicted from all earlier posts",
    "all": "every post, predicted from all earlier posts",
    "paper": "the last post of each user with two or more, predicted from all other posts, "
    "later ones included",
}


def name_of(summary: Summary) -> str:
    return f"{summary['data']} (simulated)" if summary["simulated"] else str(summary["data"])


def listed(items: Sequence[str]) -> str:
    """`a, b and c`."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def headline_pair(protocol: str) -> tuple[str, str]:
    return "f1@5", "ndcg@10_paper" if protocol == "paper" else "ndcg@10"


def protocol_note(summary: Summary, with_count: bool = True) -> str:
    scored = _PROTOCOLS[summary["protocol"]]
    if summary.get("given_split") and not summary["validation"] and summary["protocol"] != "all":
        past = "the training posts" if summary["protocol"] == "paper" else "all earlier posts"
        scored = f"the test posts that came with the data, predicted from {past}"
    if summary.get("past_only"):
        scored = f"{scored.partition(', predicted')[0]}, here predicted from earlier posts alone"
    changes = {
        "validation": " Validation split: the test posts were removed first.",
        "shuffle_ties": f" Tied times were shuffled, with seed {summary.get('seed')}.",
        "sample": f" The scored posts are a sample, with seed {summary.get('seed')}.",
    }
    count = f" ({summary['scored']:,} scored)" * with_count
    changed = "".join(sentence for option, sentence in changes.items() if summary.get(option))
    return f"Protocol {summary['protocol']}: {scored}{count}.{changed}"


def counts_note(summary: Summary) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in summary["dataset"].items()) + "."


def metric_notes(metrics: Iterable[str]) -> list[str]:
    return [f"{metric}: {describe(metric)}." for metric in metrics]


def served_notes(summary: Summary) -> list[str]:
    if "served" not in summary:
        return []
    scored = summary["served"]["scored"]
    since = f", over the {scored:,} posts since the run went live" * (scored < summary["scored"])
    return [f"served: the suggestions as users see them, under the privacy threshold{since}."]


def tie_cautions(summary: Summary) -> list[str]:
    share = summary.get("tied_last_share", 0)
    if share < _MANY_TIES or summary["shuffle_ties"] or summary["given_split"]:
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


def tuning_cautions(summary: Summary) -> list[str]:
    """Several settings of one algorithm belong on the validation split."""
    metric = headline_pair(summary["protocol"])[1]
    settings: dict[str, dict[str, float]] = {}
    for algorithm, results in summary["results"].items():
        settings.setdefault(algorithm.partition(":")[0], {})[algorithm] = results[metric]
    best = [max(tried, key=tried.__getitem__) for tried in settings.values() if len(tried) > 1]
    if not best:
        return []
    if summary["validation"]:
        return [f"Best by {metric}, to run once without --validation: {', '.join(best)}."]
    return ["These settings were compared on the test posts. To choose one, use --validation."]
