from pathlib import Path

import click

from tagreuse.cli.files import ANY_FOLDER


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=9092, show_default=True)
@click.option(
    "--data-dir",
    type=ANY_FOLDER,
    help="Where the topics are kept.  [default: tagreuse-broker/PORT]",
)
@click.option(
    "--override", multiple=True, metavar="KEY=VALUE", help="Set one of Kafka's broker settings."
)
def command(port: int, data_dir: Path | None, override: tuple[str, ...]) -> None:
    """Run a local Apache Kafka in the foreground.

    It listens on loopback only. It needs Java 25, and Maven to fetch Kafka once.
    """
    from streams.broker import become_broker

    if not all("=" in setting for setting in override):
        raise click.BadParameter("expected KEY=VALUE", param_hint="--override")
    overrides = dict(setting.split("=", 1) for setting in override)
    become_broker(port, data_dir or Path("tagreuse-broker", str(port)), overrides)
