import json
from typing import Any

import click

from producers.provenance import qualifiers
from tagreuse.cli.commands.replay import shards_option
from tagreuse.cli.options import model_option
from tagreuse.cli.output import json_option, log
from tagreuse.cli.run_options import algorithms_option
from tagreuse_state.algorithms.plugins import Plugins
from tagreuse_state.errors import TagreuseError, printable
from tagreuse_state.settings import LIVE_SETTINGS, Settings, check_run_name


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List, create, end, delete or recover the runs on Kafka."""
    context.default_map = {"list": {"as_json": as_json}}
    if context.invoked_subcommand is None:
        context.invoke(list_runs, as_json=as_json)


@command.command("list")
@json_option
def list_runs(as_json: bool) -> None:
    """List the runs with their progress (the default)."""
    from streams.kafka.session import connect
    from streams.kafka.watch import progress

    with connect() as session:
        registry, reports = session.registry(), session.latest_reports()
        held = session.held_back().messages
    rows = [
        progress(name, run, reports.get(name), held.get(name, 0))
        for name, run in registry.runs.items()
    ]
    if as_json:
        click.echo(
            json.dumps({"runs": rows, "rejected": registry.rejected, "held_back": held}, indent=2)
        )
        return
    if rows:
        print_runs(rows)
    elif not held:
        click.echo("There are no runs. Start one with `tagreuse replay`.")
    for name, count in held.items():
        click.echo(printable(f"{name}: an open transaction holds back {count:,} of its messages."))


@command.command()
@click.argument("name")
@algorithms_option()
@model_option
@shards_option
def create(
    name: str, algorithms: tuple[str, ...], plugins: Plugins, model: str | None, shards: int
) -> None:
    """Start a live run. Its first post would too, with the default settings."""
    from streams.kafka.records import Plan
    from streams.kafka.session import connect
    from tagreuse_state.content.sentences import with_model

    check_run_name(name)
    settings = with_model(Settings(LIVE_SETTINGS.split, algorithms, plugins=tuple(plugins)), model)
    with connect() as session:
        session.start(name, Plan(settings, shards))
        log.info(f"Send JSON posts to {session.cluster.topic('posts')}, with the key {name}.")


@command.command()
@click.argument("name")
def end(name: str) -> None:
    """Mark a live run as finished, so that `watch` ends. A further post reopens it."""
    from streams.kafka.records import End
    from streams.kafka.session import connect

    with connect() as session:
        if session.run(name).replaying:
            raise TagreuseError(f"The run {name} ends with its replay's last post.")
        session.send(name, End()).get()
    log.info(f"Marked the run {name} as finished.")


@command.command()
@click.argument("name")
def delete(name: str) -> None:
    """Delete a run and its state on the workers. Its records stay in Kafka's topics."""
    from streams.kafka.records import Delete
    from streams.kafka.session import connect

    with connect() as session:
        session.run(name)
        session.send(name, Delete()).get()
    log.info(f"Deleted the run {name}.")


@command.command("recover")
def recover_runs() -> None:
    """Keep the runs, and go on in a posts topic that was deleted and created again.

    What no worker had read from the old one is lost. Stop the workers first.
    """
    from streams.kafka.recover import recover
    from streams.kafka.session import connect

    with connect() as session:
        if recover(session):
            log.info("The runs go on from the start of the new posts topic. Start the workers.")
        else:
            log.info("There is nothing to recover.")


def print_runs(rows: list[dict[str, Any]]) -> None:
    import rich
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    counts = ["sent", "applied", "total", "rejected", "shards"]
    table = Table(
        *(Column(heading, overflow="fold") for heading in ("run", "status", "data", "protocol")),
        *(Column(heading, justify="right", no_wrap=True) for heading in counts),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in rows:
        data = (row["data"] or "live") + qualifiers(row)
        cells = [row["run"], row["status"], data, row["protocol"], *(f"{row[c]:,}" for c in counts)]
        table.add_row(*(Text(printable(cell)) for cell in cells))
    rich.print(table)
    for row in rows:
        if row["error"]:
            click.echo(printable(f"{row['run']}: {row['error']}"))
