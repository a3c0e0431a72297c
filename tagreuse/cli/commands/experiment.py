from pathlib import Path
from typing import Any

import click

import tagreuse
from tagreuse.cli.commands.replay import PACE
from tagreuse.cli.files import FIGURE_FILE, FRAME_FILE, OutputFile, refuse_overwriting
from tagreuse.cli.options import Options
from tagreuse.cli.output import format_option, json_option, log, print_json, print_tables
from tagreuse_state.algorithms.plugins import load_plugins


def number(name: str, about: str, kind: type = float) -> Options:
    """Its default and its range are the Python function's."""
    return click.option(name, type=kind, metavar="N" if kind is int else "X", help=about)


@click.command(short_help="Simulate what recommenders do to a site's tags.")
@click.argument("model")
@click.option(
    "--recommenders",
    metavar="A,B,...",
    help="Any algorithms, or a plug-in's class. none always runs.  [default: none,mp,adaptive]",
)
@click.option(
    "--plugin",
    "files",
    multiple=True,
    metavar="FILE.py",
    help="Load your own algorithms. Unless --recommenders chooses, all of them run.",
)
@number("--seeds", "How many sites to simulate.  [default: 5, or 1 if live]", int)
@number("--acceptance", "The chance of taking a first suggestion that was meant.  [default: 0.5]")
@number("--k", "How many suggestions are shown.  [default: 5]", int)
@number("--position-bias", "The chance falls with the rank to this power.  [default: 0.5]")
@number(
    "--persuasion", "What is left of it for a resource's tag that wasn't meant.  [default: 0.5]"
)
@number("--replacement", "The chance that such a tag displaces a meant one.  [default: 0.5]")
@number("--min-people", "Suggest another's tag once N have used it.  [default: 3]", int)
@click.option("--sensitivity", is_flag=True, help="Also try three other acceptance models.")
@click.option("--live", metavar="URL", help="Ask this worker, and post to TAGREUSE_BROKER.")
@click.option("--run", metavar="NAME", help="The live run's name.  [default: experiment]")
@click.option(
    "--speedup",
    type=PACE,
    metavar="X",
    help="Live, follow the simulated clock X times faster. Without it, go in lock-step.",
)
@click.option("--out", type=OutputFile(".html", ".htm"), help="Write one HTML page.")
@click.option("--plot", type=FIGURE_FILE, help="Draw the measures over time: .svg, .pdf or .png.")
@click.option("--over-time", type=FRAME_FILE, help="Write each seed's measures: .csv or .parquet.")
@format_option
@json_option
def command(
    model: str,
    recommenders: str | None,
    files: tuple[str, ...],
    out: Path | None,
    plot: Path | None,
    over_time: Path | None,
    markup: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Let the same simulated users post under each recommender, and compare what comes of it.

    MODEL is sim:PRESET, or sim:FILE.json from `tagreuse fit`, with any knobs. Users come with tags
    in mind, take some suggestions, and remember what they posted.
    """
    from tagreuse.experimenting.running import USUAL_ARMS, sort_out_arms

    refuse_overwriting([], [out, plot, over_time])
    if options["run"] and not options["live"]:
        raise click.UsageError("--run names a live run, so it needs --live")
    loaded = load_plugins(files)
    usual = [USUAL_ARMS, *(loaded if files else ())]
    given = {name: value for name, value in options.items() if value is not None}
    ours, own = sort_out_arms(usual if recommenders is None else recommenders, loaded)
    result = tagreuse.experiment(model, [*ours, own], **given)
    if as_json:
        print_json(result.summary)
    else:
        print_tables(result.tables(), markup)
    if out:
        result.save(out)
    if plot:
        result.plot().savefig(plot)
    if over_time:
        result.save_over_time(over_time)
    for path in filter(None, [out, plot, over_time]):
        log.info(f"Wrote {path}.")
