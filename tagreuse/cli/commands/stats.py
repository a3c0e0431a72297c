from typing import Any

import click

import tagreuse
from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.output import format_option, json_option, print_json, print_tables
from tagreuse.cli.run_options import split_options


@click.command()
@click.argument("data")
@split_options()
@format_option
@json_option
@data_options
def command(data: str, markup: str, as_json: bool, load_options: LoadOptions, **split: Any) -> None:
    """Count a dataset, and name its type of folksonomy.

    With --protocol paper, the counts are those of the paper's Table 1.
    """
    counted = tagreuse.stats(tagreuse.load(data, **vars(load_options)), **split)
    if as_json:
        print_json(counted.summary)
    else:
        print_tables([counted], markup)
