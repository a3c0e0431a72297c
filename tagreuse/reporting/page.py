"""The report as one HTML file, with its figures and their downloads inside it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tagreuse.evaluating import plots
from tagreuse.evaluating.figures import Plot
from tagreuse.presenting import published, wording
from tagreuse.presenting.pages import write_html
from tagreuse.presenting.side_by_side import by_dataset
from tagreuse.presenting.summary_tables import FEWEST_REUSES, LEAST_R2, counts_table
from tagreuse.reporting import sections, verdicts
from tagreuse.reporting.findings import Findings


def write_page(found: Sequence[Findings], out: Path, figure_folder: Path | None) -> None:
    papers, added = [findings.paper for findings in found], found[0].added
    figures: dict[str, Callable[..., Plot]] = {
        "reuse": partial(plots.reuse, [findings.study for findings in found]),
        "reuse-as-printed": partial(plots.reuse, [findings.printed_study for findings in found]),
        "accuracy": partial(plots.scores, papers),
        "precision-recall": partial(plots.precision_recall, papers, without=added),
        "by-history": partial(plots.breakdown, papers, "history", without=added),
        "over-time": partial(plots.breakdown, [it.timely for it in found], "time", without=added),
    }
    if all(result.summary.get("contributions") for result in papers):
        figures["factors"] = partial(plots.contributions, papers)
    files = {
        f"{name}.{kind}": content
        for name, draw in figures.items()
        for kind, content in draw().as_files().items()
    }
    known = {result.summary["known_as"] for result in papers}
    sources = by_dataset({it.name: wording.provenance_notes(it.paper.summary) for it in found})
    write_html(
        "reporting/page.html",
        out,
        title=f"Tag reuse in {wording.listed([findings.name for findings in found])}",
        found=found,
        credits=[text for name, text in published.CREDITS.items() if name in known],
        files=files,
        narrow={name: draw(narrow=True).as_files(["svg"])["svg"] for name, draw in figures.items()},
        simulated=any(result.summary["simulated"] for result in papers),
        counts=counts_table([result.summary for result in papers], "Table 1. The datasets"),
        cautions=by_dataset({findings.name: findings.cautions for findings in found}),
        sections=sections,
        verdicts=verdicts,
        wording=wording,
        bare=partial(replace, sources=()),
        stated=partial(replace, sources=sources),
        fewest_reuses=FEWEST_REUSES,
        least_r2=LEAST_R2,
    )
    if figure_folder:
        figure_folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (figure_folder / name).write_bytes(content)
