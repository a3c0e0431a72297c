"""Printing results, and notes beside them."""

import io
import json
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tagreuse.presenting.tables import Tabular

log = logging.getLogger("tagreuse")

format_option = click.option(
    "--format",
    "markup",
    type=click.Choice(["text", "markdown", "latex"], case_sensitive=False),
    default="text",
    show_default=True,
    help="How to print the tables.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def print_tables(tables: Sequence[Tabular], markup: str, **latex: Any) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # A pipe on Windows can't take a minus sign.
    for table in tables:
        if markup == "text":
            if table is not tables[-1]:  # The same sources need not follow each one.
                table = replace(table.table(), sources=())
            click.echo(table.to_text(colour=sys.stdout.isatty()))
        else:
            click.echo(table.to_markdown() if markup == "markdown" else table.to_latex(**latex))


def print_json(summary: Mapping[str, Any]) -> None:
    for note in summary["notes"]:
        log.info(note)
    click.echo(json.dumps(summary, indent=2))
