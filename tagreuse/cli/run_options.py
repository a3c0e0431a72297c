"""The options that say what a run scores, shared by the commands that start one."""

import functools
from collections.abc import Callable
from typing import Any

import click

from tagreuse_state.algorithms import ALGORITHMS, DEFAULT_ALGORITHMS, GROUPS, choose, with_decays
from tagreuse_state.algorithms.plugins import Plugins, load_plugins, sort_out
from tagreuse_state.settings import Protocol, Settings, Split, StudyMethod

Command = Callable[..., Any]


def algorithms_option(default: str = ",".join(DEFAULT_ALGORITHMS)) -> Callable[[Command], Command]:
    """Pass the command `algorithms`, which are ours, and `plugins`."""

    def decorate(command: Command) -> Command:
        @click.option(
            "--algorithms",
            metavar="A,B,...",
            help=f"Any of {', '.join(ALGORITHMS)}; a group: {', '.join(GROUPS)}; or a plug-in's "
            "class. Set a parameter as in bll:d=0.3.",
        )
        @click.option(
            "--plugin",
            "files",
            multiple=True,
            metavar="FILE.py",
            help="Load your own algorithms. Unless --algorithms chooses, all of them run.",
        )
        @functools.wraps(command)
        def with_algorithms(algorithms: str | None, files: tuple[str, ...], **others: Any) -> Any:
            loaded = load_plugins(files)
            ours, own = sort_out(
                [default, loaded if files else {}] if algorithms is None else algorithms, loaded
            )
            return command(algorithms=ours if own else choose(ours), plugins=own, **others)

        return with_algorithms

    return decorate


def chance_options(command: Command) -> Command:
    """Pass the command `shuffle_ties`, `sample_scored` and `seed`."""
    options = [
        click.option(
            "--shuffle-ties",
            is_flag=True,
            help="Put posts with equal times in random order, not the file's.",
        ),
        click.option(
            "--sample-scored",
            type=click.IntRange(1, 2**31),
            metavar="N",
            help="Score only N of the protocol's posts, drawn at random.",
        ),
        click.option(
            "--seed",
            type=click.IntRange(0, 2**31),
            default=0,
            metavar="N",
            help="Seeds shuffles, samples, intervals and the learning algorithms.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def split_options(command: Command, protocol: Protocol | None = "last") -> Command:
    """Pass the command a `split: Split`. With no default protocol, that is None unless asked."""

    @click.option(
        "--protocol",
        type=click.Choice(["last", "all", "paper"], case_sensitive=False),
        default=protocol,
        show_default=True,
        help="Score each user's last post, every post, or the paper's held-out posts.",
    )
    @click.option(
        "--validation",
        is_flag=True,
        help="Drop each user's last post first, to choose settings without seeing the test posts.",
    )
    @chance_options
    @functools.wraps(command)
    def with_split(
        protocol: Protocol | None,
        validation: bool,
        shuffle_ties: bool,
        sample_scored: int | None,
        seed: int,
        **others: Any,
    ) -> Any:
        if not protocol and (validation or shuffle_ties or sample_scored):
            raise click.UsageError(
                "--validation, --shuffle-ties and --sample-scored need a --protocol."
            )
        split = protocol and Split(protocol, validation, shuffle_ties, sample_scored, seed)
        return command(split=split, **others)

    return with_split


def split_arguments(split: Split) -> dict[str, Any]:
    """The split as the Python functions take it."""
    return {
        "protocol": split.protocol,
        "validation": split.validation,
        "shuffle_ties": split.shuffle_ties,
        "sample_scored": split.sample,
        "seed": split.seed,
    }


def run_options(command: Command) -> Command:
    """Pass the command `settings: Settings`, and its `plugins`."""

    @split_options
    @algorithms_option()
    @click.option("--decay", metavar="D,...", help="Run the BLL algorithms with each decay d.")
    @click.option("--study", flag_value="default", help="Also run the reuse study.")
    @click.option("--paper-study", "study", flag_value="paper", help="The same, as printed.")
    @click.option(
        "--min-people",
        type=click.IntRange(1, 2**31 - 1),
        metavar="N",
        help="Add the row `served`: the suggestions as users would see them under this threshold.",
    )
    @functools.wraps(command)
    def with_settings(
        split: Split,
        algorithms: tuple[str, ...],
        plugins: Plugins,
        decay: str | None,
        study: StudyMethod | None,
        min_people: int | None,
        **others: Any,
    ) -> Any:
        chosen = with_decays(algorithms, decay.split(",")) if decay else algorithms
        settings = Settings(split, chosen, study, min_people or 0, tuple(plugins))
        return command(settings=settings, plugins=plugins, **others)

    return with_settings


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
