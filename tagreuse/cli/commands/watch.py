import json
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import click

from tagreuse.cli.output import json_option, log
from tagreuse_state.settings import check_run_name

Report = dict[str, Any]

QUIET_SECONDS = 10


@click.command()
@click.argument("name")
@click.option("--once", is_flag=True, help="Show the metrics so far, as for a live run, and exit.")
@json_option
def command(name: str, once: bool, as_json: bool) -> None:
    """Follow a run's metrics until it ends.

    It may start before or after the run. TAGREUSE_BROKER names the broker.
    """
    from streams.kafka.session import connect
    from streams.kafka.watch import follow

    check_run_name(name)
    with connect() as session:
        reports = with_results(follow(session, name), name)
        if once:
            session.run(name)
            reports = islice(reports, 1)
        if as_json:
            click.echo(json.dumps(deque(reports, maxlen=1).pop(), indent=2))
        else:
            from tagreuse.cli.live_table import show_live

            show_live(reports)


def with_results(reports: Iterable[Report | None], name: str) -> Iterator[Report]:
    quiet = 0
    for report in reports:
        quiet = 0 if report else quiet + 1
        if quiet == QUIET_SECONDS:
            log.info(
                f"Waiting for news of {name}. That takes posts (`tagreuse replay`) "
                "and a worker (`faust -A streams.app worker`)."
            )
        if report and "results" in report:
            yield report
