import json

import polars as pl
from click.testing import CliRunner

import tagreuse
from tagreuse.cli import main

SMALL = "sim:demo:scale=0.1"
AWKWARD = ["=1+1", "two words", "c#", "100%", "a:b", '"quoted", too', "(none)", "007", "é\u2003x"]


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def cli_json(*arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def dataset_of(posts):
    """From (user, resource, time, tags)."""
    return tagreuse.load(pl.DataFrame(posts, ["user", "resource", "time", "tags"], orient="row"))


def awkward_dataset():
    """Users, resources and tags that need escaping in one format or another."""
    return dataset_of(
        [
            (user, resource, 1_000_000_000 + 9 * place + number, AWKWARD[place * number % 7 :][:3])
            for place, resource in enumerate(AWKWARD[:5])
            for number, user in enumerate(AWKWARD)
        ]
    )
