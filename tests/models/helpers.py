import random

import numpy as np

from producers.load import load
from tagreuse.evaluating import feeding
from tagreuse_state.algorithms import choose
from tagreuse_state.changes import Post
from tagreuse_state.engine import Engine
from tagreuse_state.memory.names import look_up, text_of
from tagreuse_state.posts import Posts
from tagreuse_state.protocols import arrange
from tagreuse_state.ranking import Query
from tagreuse_state.settings import Settings, Split
from tagreuse_state.suggesting.question import Question
from tagreuse_state.suggesting.suggestions import suggest
from tagreuse_state.tally import summarise
from tests.support import scores_of


def random_posts(count, private=0.0, seed=0):
    draw = random.Random(seed)
    pairs = draw.sample([(f"u{u}", f"r{r}") for u in range(12) for r in range(40)], count)
    tags = [f"t{number}" for number in range(30)]
    return [
        Post(*pair, draw.sample(tags, draw.randint(1, 4)), 0.0, private=draw.random() < private)
        for pair in pairs
    ]


def engine_after(algorithm, changes):
    engine = Engine(Settings(Split("all"), choose(algorithm)))
    engine.apply(changes)
    return engine


def lists(algorithm, posts, batch_size=1000, shard=0, shards=1):
    """By place in the stream, each scored post's ranked tags with their scores."""
    engine = Engine(Settings(Split("all"), choose(algorithm)), shard, shards)
    found = {}

    def keep(rankings):
        for row, tags, scores in zip(rankings.posts["post"], *rankings[1:3], strict=True):
            found[row - 1] = list(zip(names(engine, tags[0]), scores[0].tolist(), strict=False))

    for start in range(0, len(posts), batch_size):
        engine.process(Posts.of(posts[start : start + batch_size]), keep)
    return found


def names(engine, tags):
    return [text_of(engine.state.text, engine.state.tags, tag) for tag in tags if tag]


def scores(engine, user, resource, given=()):
    state = engine.state
    query = Query(
        int(look_up(state.text, state.users, [user])[0]),
        int(look_up(state.text, state.resources, [resource])[0]),
        0.0,
        look_up(state.text, state.tags, given),
    )
    scored = scores_of(engine.models[0], state, query, 0)
    return dict(zip(names(engine, scored.tags), scored.scores.tolist(), strict=True))


def suggested(engine, user, resource, min_people):
    question = Question(user=user, resource=resource, algorithm=engine.settings.algorithms[0])
    return suggest(engine, question, min_people).suggestions


def papers_metrics(algorithm, folder):
    settings = Settings(Split("paper"), (algorithm,))
    engine = feeding.run(arrange(load(folder).posts, settings.split), settings)
    results = summarise(settings, [engine.tally()])["results"][algorithm]
    return np.array([results["f1@5"], results["ndcg@10_paper"]])
