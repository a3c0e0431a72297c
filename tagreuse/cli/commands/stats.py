import click

import tagreuse
from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.run_options import json_option, split_arguments, split_options
from tagreuse.cli.tables import format_option, print_json, print_tables
from tagreuse_state.settings import Split


@click.command()
@click.argument("data")
@split_options
@format_option
@json_option
@data_options
def command(data: str, split: Split, markup: str, as_json: bool, load_options: LoadOptions) -> None:
    """Count a dataset, and name its type of folksonomy.

    With --protocol paper, the counts are those of the paper's Table 1.
    """
    counted = tagreuse.stats(tagreuse.load(data, **vars(load_options)), **split_arguments(split))
    if as_json:
        print_json(counted.summary)
    else:
        print_tables([counted], markup)
