import json
from pathlib import Path

import click

from producers.options import LoadOptions
from tagreuse.cli.data_options import data_options
from tagreuse.cli.progress import progress_bar
from tagreuse.cli.run_options import json_option, run_options
from tagreuse_state.settings import Settings, check_run_name


@click.command()
@click.argument("data")
@run_options
@click.option(
    "--state",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the state in RocksDB in this folder, and resume from it.",
)
@click.option("--run", default="default", show_default=True, help="The run's name under --state.")
@json_option
@data_options
def command(
    data: str,
    settings: Settings,
    state: Path | None,
    run: str,
    as_json: bool,
    load_options: LoadOptions,
) -> None:
    """Score algorithms on a dataset, in this process.

    DATA is a file, a dataset's folder or archive, a dataset's name or sim:PRESET.
    """
    from producers.load import load
    from tagreuse import embedded
    from tagreuse_state.protocols import arrange
    from tagreuse_state.tally import summarise

    folder = state and state / check_run_name(run)
    dataset = load(data, load_options)
    stream = arrange(dataset.posts, settings.split)
    with progress_bar("Evaluating", len(stream)) as on_progress:
        engine = embedded.run(stream, settings, folder=folder, on_progress=on_progress)
    summary = {"data": dataset.name, "simulated": dataset.simulated}
    summary |= summarise(settings, [engine.tally()])
    if as_json:
        click.echo(json.dumps(summary, indent=2))
    else:
        import rich

        from tagreuse.cli.tables import results_table

        rich.print(results_table(summary, dataset.name + " (simulated)" * dataset.simulated))
