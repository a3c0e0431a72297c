"""`tagreuse.experiment`."""

from collections.abc import Callable, Iterable
from typing import Any

from producers.simulator.acceptance import Acceptance
from producers.simulator.crowd import Crowd, OnProgress
from producers.simulator.knobs import RANGES, Model
from producers.simulator.presets import parse
from tagreuse.experimenting.measures import measure
from tagreuse.experimenting.results import NONE, Arms, Design, Experiment
from tagreuse.presenting.command import recorded
from tagreuse.presenting.progress import progress_bar
from tagreuse_state.algorithms.plugins import Algorithm, Plugins, sort_out
from tagreuse_state.errors import TagreuseError
from tagreuse_state.limits import MIN_PEOPLE

MAX_SEEDS = 1_000
USUAL_ARMS = "none,mp,adaptive"
_USUAL = Acceptance()


@recorded
def experiment(
    model: str,
    recommenders: Algorithm | Iterable[Algorithm] = USUAL_ARMS,
    *,
    acceptance: float = _USUAL.acceptance,
    seeds: int | None = None,
    k: int = _USUAL.k,
    position_bias: float = _USUAL.position_bias,
    persuasion: float = _USUAL.persuasion,
    replacement: float = _USUAL.replacement,
    min_people: int | None = None,
    sensitivity: bool = False,
    live: str | None = None,
    run: str = "experiment",
    speedup: float | None = None,
) -> Experiment:
    """Let the same simulated users post under each recommender, and compare what comes of it.

    Args:
        model: `sim:PRESET` or `sim:FILE.json`, with any knobs.
        recommenders: As `evaluate` takes its algorithms. `none` always runs, to compare with.
        acceptance: The chance that a user takes the first suggestion if they had meant it.
        seeds: How many sites to simulate, from the model's seed on: 5, or 1 if `live`.
        k: How many suggestions are shown.
        position_bias: The chance falls with the rank to this power.
        persuasion: What is left of the chance for a tag of the resource that was not meant.
        replacement: The chance that such a tag displaces one that was meant.
        min_people: Another's tag is suggested once this many have used it: 3, as when serving.
        sensitivity: Also run under other acceptance models, to see which findings hold.
        live: A worker's URL. Users then ask it for suggestions, and post to Kafka.
        run: The live run's name, or the start of their names if there are several.
        speedup: Follow the simulated clock this many times faster, rather than in lock-step.
    """
    habits = Acceptance(acceptance, k, position_bias, persuasion, replacement).checked()
    ours, plugins = sort_out_arms(recommenders)
    names = [*ours, *plugins]
    site = _model(model)
    count = (1 if live else 5) if seeds is None else seeds
    first = int(site.knobs.seed)
    if (
        not (isinstance(count, int) and 1 <= count <= MAX_SEEDS)
        or first + count - 1 > RANGES["seed"][1]
    ):
        raise TagreuseError(
            f"seeds must be a whole number from 1 to {MAX_SEEDS:,}, not {count!r:.40}"
        )
    if min_people is not None and not (isinstance(min_people, int) and 1 <= min_people < 2**31):
        raise TagreuseError(f"min_people must be 1 or more, not {min_people!r:.40}")
    if speedup is not None and not (live and 0 < speedup < float("inf")):
        raise TagreuseError("speedup must be above 0, and paces only a live experiment")
    if live and sensitivity:
        raise TagreuseError("sensitivity is not for a live experiment: its results are the same")
    seed_range, load = range(first, first + count), dict[str, Any]()

    def embedded(crowd: Crowd, name: str, seed: int, on_progress: OnProgress) -> None:
        crowd.use(name, plugins, threshold, on_progress)

    def through_workers(crowd: Crowd, name: str, seed: int, on_progress: OnProgress) -> None:
        load[runs[name, seed]] = workers.host(crowd, runs[name, seed], name, plugins, on_progress)

    threshold = min_people or MIN_PEOPLE
    if live:
        from streams.live_users import Workers, run_names

        runs = run_names(run, names, seed_range)
        workers = Workers(live, speedup, runs.values(), min_people)
        threshold = workers.min_people

    variants = _variants(habits) if sensitivity else {}
    total = site.knobs.n_posts * count * len(names) * (1 + len(variants))
    with progress_bar("Simulating", total) as on_progress:
        runner = _Runner(site, seed_range, through_workers if live else embedded, on_progress)
        unaided = runner.arms([NONE], habits)
        arms = unaided | runner.arms(names, habits)
        others = {label: unaided | runner.arms(names, it) for label, it in variants.items()}
    design = Design(model, site, habits, seed_range, threshold, plugins, speedup)
    return Experiment(design, arms, others, load)


class _Runner:
    def __init__(
        self,
        model: Model,
        seeds: range,
        play: Callable[[Crowd, str, int, OnProgress], None],
        on_progress: OnProgress | None,
    ) -> None:
        self._model, self._seeds, self._play, self._done = model, seeds, play, 0
        self._on_progress = on_progress or (lambda _: None)

    def arms(self, names: Iterable[str], habits: Acceptance) -> Arms:
        return {name: [self._arm(name, habits, seed) for seed in self._seeds] for name in names}

    def _arm(self, name: str, habits: Acceptance, seed: int) -> dict[str, Any]:
        crowd = Crowd(self._model.turned(seed=seed), habits)
        if name == NONE:
            crowd.go_unaided()
        else:
            self._play(crowd, name, seed, lambda posts: self._on_progress(self._done + posts))
            self._done += len(crowd)
        return measure(crowd, aided=name != NONE)


def _variants(habits: Acceptance) -> dict[str, Acceptance]:
    return {
        "only adding": habits._replace(replacement=0.0),
        "only replacing": habits._replace(replacement=1.0),
        "a fifth as persuadable": habits._replace(persuasion=habits.persuasion / 5),
    }


def _model(spec: object) -> Model:
    if not (isinstance(spec, str) and spec.startswith("sim:")):
        raise TagreuseError(
            "An experiment needs simulated users: give sim:PRESET. For users like those of your "
            "own log, run `tagreuse fit DATA --out site.json` and give sim:site.json."
        )
    model = parse(spec.removeprefix("sim:"))
    if model.preset == "planted":
        raise TagreuseError("planted has a law of reuse and no users who could take a suggestion.")
    return model


def sort_out_arms(arms: Any, loaded: Plugins | None = None) -> tuple[tuple[str, ...], Plugins]:
    def without_none(it: Any) -> Any:
        if not isinstance(it, str):
            return it
        return ",".join(name for name in it.split(",") if name.strip().lower() != NONE)

    listed = arms if isinstance(arms, list | tuple) else [arms]
    ours, plugins = sort_out([*map(without_none, listed)], loaded)
    if NONE in plugins:
        raise TagreuseError(f"{NONE} names the arm without a recommender, so a plug-in can't")
    return ours, plugins
