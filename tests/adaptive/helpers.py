import random

import numpy as np

from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.changes import Post
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.ranking import Query
from tagreuse_state.settings import Settings, Split


def engine_after(changes, algorithm="adaptive"):
    # With a counting algorithm beside it, this is the default run's compiled loop.
    engine = Engine(Settings(Split("all"), (algorithm, "bll_ac_mp_r")))
    engine.apply(changes)
    return engine


def ask(engine, user="", resource="", title="", given=(), extra=(), min_people=0):
    """Each tag offered, best first, with its chance and its reasons."""
    state = engine.state
    query = Query(
        int(look_up(state.text, state.users, [user])[0]),
        int(look_up(state.text, state.resources, [resource])[0]),
        1e6,
        look_up(state.text, state.tags, given),
        min_people,
    )
    extra = look_up(state.text, state.tags, extra)
    found = engine.models[0].suggest(state, query, title, 0, extra)
    return {
        text_of(state.text, state.tags, found.tags[place]): (
            found.scores[place],
            {reason for reason, it in zip(REASONS, found.reasons[place], strict=True) if it},
        )
        for place in np.argsort(-found.scores, kind="stable")
    }


def best(engine, *arguments, **options):
    return next(iter(ask(engine, *arguments, **options)))


def crowd(count=300, seed=0):
    """Made-up posts with no pattern but that some tags are commoner than others."""
    draw = random.Random(seed)
    pairs = draw.sample([(user, resource) for user in range(30) for resource in range(60)], count)
    return [
        Post(
            f"u{user}",
            f"r{resource}",
            [f"t{int(draw.expovariate(0.1))}" for _ in range(draw.randint(1, 4))],
            time * 100.0,
            f"Page w{resource % 7} w{resource}",
        )
        for time, (user, resource) in enumerate(pairs)
    ]
