"""Results as a table for the terminal."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from tagreuse_state.errors import printable


def results_table(summary: Mapping[str, Any], title: str, *, recent: bool = False) -> Table:
    """A row for each algorithm of a `summarise` result, with the best of each column in bold."""
    ndcg = "ndcg@10_paper" if summary["protocol"] == "paper" else "ndcg@10"
    columns = [(metric, summary["results"], metric) for metric in ("f1@5", ndcg)]
    if recent:
        columns += [(f"recent {m}", summary["recent"]["results"], m) for m in ("f1@5", ndcg)]
    else:
        others = "precision@5", "recall@5", "mrr@10", "coverage"
        columns += [(metric, summary["results"], metric) for metric in others]

    counts = ", ".join(f"{count:,} {name}" for name, count in summary["dataset"].items())
    table = Table(
        "algorithm",
        title=Text(printable(title)),
        caption=f"Protocol {summary['protocol']}: {summary['scored']:,} posts scored.\n{counts}.",
        title_justify="left",
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for heading, _, _ in columns:
        table.add_column(heading, justify="right")
    for algorithm in summary["results"]:
        cells = [_cell(results, algorithm, metric) for _, results, metric in columns]
        table.add_row(Text(algorithm), *cells)
    return table


def _cell(results: Mapping[str, Mapping[str, float]], algorithm: str, metric: str) -> Text:
    value = results[algorithm][metric]
    best = metric != "coverage" and 0 < value == max(row[metric] for row in results.values())
    return Text(f"{value:.4f}", style="bold" if best else "")
