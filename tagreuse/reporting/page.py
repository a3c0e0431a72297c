"""The report as one HTML file, with its figures and their downloads inside it."""

import base64
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import jinja2

from tagreuse.evaluating import plots
from tagreuse.presenting import published, wording
from tagreuse.presenting.summary_tables import counts_table
from tagreuse.reporting import sections
from tagreuse.reporting.findings import Findings
from tagreuse.statistics.resampling import RESAMPLES
from tagreuse_state.algorithms import ALGORITHMS

_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


def write_page(found: Sequence[Findings], out: Path, figure_folder: Path | None) -> None:
    papers = [findings.paper for findings in found]
    figures = {
        "reuse": plots.reuse([findings.study for findings in found]),
        "reuse-as-printed": plots.reuse([findings.printed_study for findings in found]),
        "accuracy": plots.scores(papers),
        "precision-recall": plots.precision_recall(papers),
        "by-history": plots.breakdown(papers, "history"),
        "over-time": plots.breakdown([findings.timely for findings in found], "time"),
    }
    if papers[0].summary.get("contributions"):
        figures["factors"] = plots.contributions(papers)
    files = {
        f"{name}.{kind}": content
        for name, figure in figures.items()
        for kind, content in figure.as_files().items()
    }
    known = {result.summary["known_as"] for result in papers}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["data_url"] = _data_url
    page = environment.get_template("page.html").render(
        title=f"Tag reuse in {wording.listed([findings.name for findings in found])}",
        found=found,
        credits=[text for name, text in published.CREDITS.items() if name in known],
        files=files,
        simulated=any(result.summary["simulated"] for result in papers),
        counts=counts_table([result.summary for result in papers], "Table 1. The datasets"),
        sections=sections,
        algorithms=ALGORITHMS,
        title_readers={it.name for it in papers[0].settings.choices if it.algorithm.reads_titles},
        resamples=RESAMPLES,
        version=_version(),
    )
    out.write_text(page, encoding="utf-8")
    if figure_folder:
        figure_folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (figure_folder / name).write_bytes(content)


def _data_url(content: bytes | str, kind: str) -> str:
    encoded = base64.b64encode(content.encode() if isinstance(content, str) else content)
    return f"data:{_MEDIA_TYPES.get(kind, 'text/plain;charset=utf-8')};base64,{encoded.decode()}"


def _version() -> str:
    try:
        return metadata.version("tagreuse")
    except metadata.PackageNotFoundError:  # run from a checkout
        return ""
