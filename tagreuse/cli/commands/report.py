from pathlib import Path
from typing import Any

import click

import tagreuse
from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.files import FOLDER, OutputFile, refuse_overwriting
from tagreuse.cli.output import log
from tagreuse.cli.run_options import algorithms_option, chance_options
from tagreuse_state.algorithms.plugins import Plugins


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--out", type=OutputFile(".html", ".htm"), required=True, help="The page to write.")
@click.option(
    "--figures", type=FOLDER, help="Also save each figure in this folder, as SVG and PDF."
)
@algorithms_option("all")
@chance_options
@data_options
def command(
    data: tuple[str, ...],
    out: Path,
    algorithms: tuple[str, ...],
    plugins: Plugins,
    load_options: LoadOptions,
    **options: Any,
) -> None:
    """Write the whole study as one HTML page.

    It follows the paper's protocol, and by default runs all algorithms. Each DATA is a file, a
    dataset's folder or archive, a dataset's name or sim:PRESET.
    """
    refuse_overwriting([*data], [out])
    datasets = [tagreuse.load(source, **vars(load_options)) for source in data]
    tagreuse.report(datasets, out, algorithms=[*algorithms, plugins], **options)
    log.info(f"Wrote {out}.")
