"""PITF to the published accuracy, against the plain BPR loop."""

import json
import math
from collections.abc import Iterator

import numba
import numpy as np
import polars as pl

from benchmarks.harness import TAGREUSE, Row, real_data, run, timed
from producers.load import load
from tagreuse_state.posts import starts_of
from tagreuse_state.protocols import arrange
from tagreuse_state.settings import Split

PUBLISHED = {"ml-10m": (0.156, 0.324), "lastfm-2k": (0.276, 0.414)}
TOLERANCE = 0.01
TARGET = 3

FACTORS, RATE, REGULARISATION, DEVIATION = 64, np.float32(0.05), np.float32(5e-5), 0.01
DRAWS = 2_500


@numba.njit(fastmath=True, error_model="numpy")
def plain_bpr(posts, users, resources, starts, tags, factors, steps):
    """One uniform negative per step. `posts` and `tags` are by assignment, the rest by post."""
    user_factors, resource_factors, with_user, with_resource = factors
    np.random.seed(0)
    for _ in range(steps):
        assignment = np.random.randint(len(tags))
        post, tag, rival = posts[assignment], tags[assignment], np.random.randint(len(with_user))
        if rival in tags[starts[post] : starts[post + 1]]:
            continue
        user, resource = users[post], resources[post]
        difference = np.float32(0)
        for f in range(FACTORS):
            difference += user_factors[user, f] * (with_user[tag, f] - with_user[rival, f])
            difference += resource_factors[resource, f] * (
                with_resource[tag, f] - with_resource[rival, f]
            )
        gradient = np.float32(1 / (1 + math.exp(difference)))
        _ascend(user_factors[user], with_user[tag], with_user[rival], gradient)
        _ascend(resource_factors[resource], with_resource[tag], with_resource[rival], gradient)


@numba.njit(fastmath=True, inline="always")
def _ascend(context, tag, rival, gradient):
    for f in range(FACTORS):
        pull, right, wrong = context[f], tag[f], rival[f]
        context[f] += RATE * (gradient * (right - wrong) - REGULARISATION * pull)
        tag[f] += RATE * (gradient * pull - REGULARISATION * right)
        rival[f] += RATE * (-gradient * pull - REGULARISATION * wrong)


def baseline(name: str) -> tuple[float, float, float]:
    """The seconds that the plain loop trains for, and the F1@5 and nDCG@10 that it reaches."""
    frame = arrange(load(real_data(name)).posts, Split("paper")).frame
    users, resources, tags = (
        column.rank("dense").cast(pl.Int32).to_numpy() - 1
        for column in (frame["user"], frame["resource"], frame["tags"].explode())
    )
    sizes = frame["tags"].list.len().to_numpy()
    starts, n_training = starts_of(sizes), int((~frame["held_out"]).sum())
    known, training_tags = np.unique(tags[: starts[n_training]], return_inverse=True)
    posts = np.repeat(np.arange(n_training), sizes[:n_training])
    random = np.random.default_rng(0)
    factors = tuple(
        random.normal(0, DEVIATION, (count, FACTORS)).astype(np.float32)
        for count in (users.max() + 1, resources.max() + 1, len(known), len(known))
    )
    data = posts, users, resources, starts, training_tags, factors
    plain_bpr(*data, 0)
    seconds = timed(lambda: plain_bpr(*data, DRAWS * len(posts)))

    discounts = 1 / np.log2(np.arange(sizes.max() + 10) + 2)
    per_post = []
    for post in range(n_training, len(frame)):
        scores = factors[2] @ factors[0][users[post]] + factors[3] @ factors[1][resources[post]]
        hits = np.isin(known[np.argsort(-scores)[:10]], tags[starts[post] : starts[post + 1]])
        ndcg = hits @ discounts[:10] / discounts[: sizes[post]].sum()
        per_post.append((hits[:5].mean(), hits[:5].sum() / sizes[post], ndcg))
    precision, recall, ndcg = np.mean(per_post, axis=0)
    return seconds, 2 * precision * recall / (precision + recall), ndcg


def measure() -> Iterator[Row]:
    """Ours is the whole command, from file to table. The baseline is its training loop alone."""
    options = "--protocol", "paper", "--algorithms", "pitf", "--json"
    run([*TAGREUSE, "evaluate", "sim:demo:scale=0.01", *options])  # compiles
    for name, published in PUBLISHED.items():
        ours = run([*TAGREUSE, "evaluate", real_data(name), *options])
        results = json.loads(ours.output)["results"]["pitf"]
        reached = results["f1@5"], results["ndcg@10_paper"]
        seconds, f1, ndcg = baseline(name)
        ratio = seconds / ours.seconds
        yield Row(
            f"PITF, `paper`, {name} (F1@5 / nDCG@10)",
            f"{ours.seconds:.1f} s ({reached[0]:.3f} / {reached[1]:.3f})",
            f"plain BPR loop: {seconds:.1f} s ({f1:.3f} / {ndcg:.3f})",
            ratio,
            f"{TARGET}×, at most {TOLERANCE} below the published accuracy",
            bool(ratio >= TARGET and min(np.subtract(reached, published)) >= -TOLERANCE),
        )
