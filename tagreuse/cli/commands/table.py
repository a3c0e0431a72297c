from pathlib import Path

import click

import tagreuse
from tagreuse.cli.files import EXISTING_FILE
from tagreuse.cli.output import format_option, print_tables
from tagreuse_state.errors import TagreuseError


@click.command()
@click.argument("results", nargs=-1, required=True, type=EXISTING_FILE)
@click.option("--metrics", default="", metavar="M,...", help="Show these, such as ndcg@5,f1@10.")
@click.option("--intervals", is_flag=True, help="Show the scores' intervals too.")
@format_option
@click.option("--label", metavar="KEY", help="LaTeX's \\label for the table.")
@click.option("--caption", metavar="LATEX", help="Your own caption.")
@click.option(
    "--name",
    "names",
    nargs=2,
    multiple=True,
    metavar="NAME LATEX",
    help="Write an algorithm, metric or dataset in your own LaTeX.",
)
def command(
    results: tuple[Path, ...],
    metrics: str,
    intervals: bool,
    markup: str,
    label: str | None,
    caption: str | None,
    names: tuple[tuple[str, str], ...],
) -> None:
    """Set several datasets' results side by side.

    Each of RESULTS is a file that holds what evaluate or watch printed with --json.
    """
    if (label or caption or names) and markup != "latex":
        raise click.UsageError("--label, --caption and --name need --format latex.")
    table = tagreuse.table(results, metrics, intervals=intervals)
    known = dict.fromkeys([*(row[0].text for row in table.rows), *table.headings, *table.spans[1:]])
    if unknown := [name for name, _ in names if name not in known]:
        raise TagreuseError(f"--name: the table has no {unknown[0]!r}, only {', '.join(known)}.")
    print_tables([table], markup, label=label, caption=caption, names=dict(names))
