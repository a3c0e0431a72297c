import math
from collections import Counter, defaultdict

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from scipy.optimize import minimize

import tagreuse
from producers.dataset import Dataset
from tagreuse.presenting import published
from tagreuse_state.engine import Engine
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Settings, Split
from tagreuse_state.storage.store import Note, Store
from tagreuse_state.study.reuse import USER_GROUPS, Pools
from tagreuse_state.study.reuse_fits import fit
from tagreuse_state.tally import Tally, summarise
from tests.engine.helpers import frame_of, post_lists, protocols
from tests.research.helpers import SMALL, cli, cli_json, dataset_of

BROAD = {"posts": 10, "resources": 1}


def naive_pools(posts, method):
    observed, reused, together = Counter(), Counter(), Counter()
    uses, on_resource = defaultdict(dict), defaultdict(set)
    for post in posts.iter_rows(named=True):
        context = post["tags"] if method == "paper" else on_resource[post["resource"]]
        for tag, times in uses[post["user"]].items() if post["scored"] else ():
            values = {
                "frequency": len(times),
                "recency": math.floor((post["time"] - times[-1]) / 86_400 + 0.5),
                "context": sum(together[tag, other] for other in context),
            }
            observed.update(values.items())
            reused.update(values.items() if tag in post["tags"] else ())
        for tag in () if post["held_out"] else post["tags"]:
            uses[post["user"]].setdefault(tag, []).append(post["time"])
            on_resource[post["resource"]].add(tag)
            together.update((tag, other) for other in post["tags"])
    return sorted((*pool, count, reused[pool]) for pool, count in observed.items())


@settings(max_examples=25)
@given(post_lists, protocols)
@pytest.mark.parametrize("method", ["default", "paper"])
def test_pools_are_those_of_a_naive_count(method, posts, protocol):
    frame = frame_of(posts)
    pools = tagreuse.study(Dataset("made up", frame), method=method, protocol=protocol).pools()
    ours = pools.select("factor", "value", "observed", "reused").rows()
    expected = naive_pools(arrange(frame, Split(protocol)).frame, method)

    def each_observation(rows, count):
        return sorted(row[:2] for row in rows for _ in range(row[count]))

    tolerance = 1 / 64 if method == "default" else 0
    for count in 2, 3:
        pairs = zip(each_observation(ours, count), each_observation(expected, count), strict=True)
        for (factor, value), exact in pairs:
            assert factor == exact[0]
            assert abs(value - exact[1]) <= tolerance * exact[1] * (exact[1] >= 64)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("folder", "name", "default_slopes"),
    [("ml-10m", "movielens", (0.69, -0.49, 0.61)), ("lastfm-2k", "lastfm", (0.40, -0.18, 0.18))],
)
def test_real_data_gives_the_printed_figure(real_data, folder, name, default_slopes):
    printed = cli_json("study", real_data / folder, "--method", "paper")
    default = cli_json("study", real_data / folder, "--protocol", "paper")
    for (factor, expected), k in zip(published.SLOPES[name].items(), default_slopes, strict=True):
        assert {key: printed[factor][key] for key in expected} == pytest.approx(expected, abs=0.002)
        assert default[factor]["k"] == pytest.approx(k, abs=0.006)


@pytest.mark.parametrize("decay", [0.3, 0.9])
def test_a_planted_exponent_is_recovered(decay):
    recency = tagreuse.study(f"sim:planted:decay={decay}:scale=0.5").summary["recency"]
    low, high = recency["k_interval"]
    assert low < -decay < high
    assert high - low < 0.1
    assert recency["better"] == "power law"


def drawn_pools(chance, seed=0, keenness=0.0):
    """Recency pools in which each group of users has its own slope, within ± keenness."""
    random = np.random.default_rng(seed)
    group, days = (grid.ravel() for grid in np.mgrid[:USER_GROUPS, :60])
    tilt = (days + 1.0) ** random.uniform(-keenness, keenness, USER_GROUPS)[group]
    observed = np.full(len(days), 300)
    reused = random.binomial(observed, chance(days) * tilt)
    return Pools(np.ones_like(days), group, days, observed, reused)


def test_an_exponential_is_told_from_a_power_law():
    recency = fit(drawn_pools(lambda days: 0.4 * np.exp(-0.05 * days)), "default", BROAD)["recency"]
    assert recency["better"] == "exponential"
    assert recency["exponential"]["rate"] == pytest.approx(-0.05, abs=0.002)


def test_intervals_hold_although_users_differ():
    def slope(seed):
        pools = drawn_pools(lambda days: 0.3 * (days + 1.0) ** -0.5, seed, keenness=0.2)
        return fit(pools, "default", BROAD)["recency"]

    fits = [slope(seed) for seed in range(100)]
    truth = np.mean([it["k"] for it in fits])
    assert 88 <= sum(it["k_interval"][0] < truth < it["k_interval"][1] for it in fits) <= 99


def test_the_fit_is_the_most_likely_one_even_where_it_nears_certainty():
    pools = drawn_pools(lambda days: np.minimum(0.2 * (days + 1.0) ** 0.5, 0.97))

    def surprise(parameters):
        p = parameters[0] * (pools.value + 1.0) ** parameters[1]
        if not 0 < p.min() <= p.max() < 1:
            return np.inf
        return -(pools.reused @ np.log(p) + (pools.observed - pools.reused) @ np.log(1 - p))

    best = minimize(surprise, [0.1, 0.1], method="Nelder-Mead", options={"xatol": 1e-6})
    ours = fit(pools, "default", BROAD)["recency"]
    assert [ours["a"], ours["k"]] == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize("method", ["default", "paper"])
def test_shards_and_restarts_change_nothing(method, tmp_path):
    run = Settings(Split("all"), (), method)
    stream = arrange(tagreuse.load(SMALL).posts, run.split)
    tallies = []
    for shard in range(3):
        engine = Engine(run, shard, 3)
        for posts in stream.batches(900):
            engine.process(posts)
            with Store(tmp_path / str(shard)) as store:
                store.load()
                store.write(store.capture(engine, Note(), whole=True))
                engine, _ = store.load()
        tallies.append(msgspec.json.decode(msgspec.json.encode(engine.tally()), type=Tally))
    whole = tagreuse.study(SMALL, method=method, protocol="all").summary
    assert whole["recency"]["observed"] > 10_000
    assert summarise(run, tallies)["study"].items() <= whole.items()


@pytest.mark.parametrize("method", ["default", "paper"])
def test_a_narrow_dataset_has_no_context(method, tmp_path):
    arguments = "study", "sim:flickr:scale=0.01", "--method", method
    fits = cli_json(*arguments, "--plot", tmp_path / "a.svg", "--pools", tmp_path / "a.csv")
    assert fits["context"] is None
    assert fits["frequency"]["k"] > 0 > fits["recency"]["k"]
    assert (tmp_path / "a.svg").stat().st_size and len(pl.read_csv(tmp_path / "a.csv"))
    shown = cli(*arguments).stdout
    assert "no context factor" in shown
    assert "(simulated)" in shown


@pytest.mark.filterwarnings("error")
def test_one_user_gets_slopes_without_intervals():
    posts = [("me", f"r{n}", n * 10**5, [f"t{n % 7}", f"t{n * n % 11}"]) for n in range(60)]
    fits = tagreuse.study(dataset_of(posts), protocol="all").summary
    assert math.isfinite(fits["recency"]["k"])
    assert fits["recency"]["k_interval"] is None
    assert fits["recency"]["better"] == "undecided"
    assert "no slope for recency" in repr(tagreuse.study(dataset_of(posts[:1])))


@pytest.mark.real_data
def test_stats_gives_table_1(real_data):
    counted = cli_json("stats", real_data / "lastfm-2k", "--protocol", "paper")
    assert counted["dataset"] == {"users": 1892, "resources": 12522, "tags": 9748, "posts": 71062}
    assert (counted["type"], counted["scored"]) == ("broad", 1640)


@pytest.mark.parametrize(("resources", "kind"), [(100, "narrow"), (90, "mixed"), (18, "broad")])
def test_stats_counts_as_the_engine_does(resources, kind):
    data = dataset_of([(f"u{n // 10}", f"r{n % resources}", n, [f"t{n % 13}"]) for n in range(100)])
    assert tagreuse.stats(data).summary["type"] == kind
    counted = tagreuse.stats(data, validation=True).summary
    evaluated = tagreuse.evaluate(data, "bll", validation=True).summary
    assert (counted["dataset"], counted["scored"]) == (evaluated["dataset"], evaluated["scored"])


@pytest.mark.broker
def test_a_streamed_run_yields_the_study(rig):
    rig.worker().wait()
    rig.run("replay", SMALL, "--run=studied", "--shards=2", "--algorithms=bll", "--study")
    streamed = rig.watch("studied")["study"]
    assert streamed["recency"]["k"] < 0
    assert streamed.items() <= cli_json("study", SMALL).items()
    assert "slope k" in rig.run("watch", "studied")
