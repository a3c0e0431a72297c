"""Made-up live messages, and what one engine makes of them."""

import json
import time

from streams.kafka.sequencer import LIVE_PLAN
from tagreuse_state.changes import decode_change
from tagreuse_state.engine import Engine
from tagreuse_state.limits import MIN_PEOPLE
from tagreuse_state.tally import summarise


def post(number, **fields):
    tags = [f"t{number % 5}", f"T{number % 3}"]
    message = {"user": f"u{number % 7}", "resource": f"r{number}", "tags": tags, "time": number}
    return json.dumps(message | fields).encode()


def any_change(random, number):
    """Mostly posts, of which some are edits, private or repeats; now and then a revision."""
    user, resource = f"u{random.randrange(20)}", f"r{random.randrange(60)}"
    tags = [f"t{tag}" for tag in random.sample(range(25), 3)]
    fields = {
        "user": user,
        "resource": resource,
        "tags": tags,
        "time": number + random.choice([0, 0, 0, 99]),
    }
    choices = [
        fields,
        fields | {"private": True},
        fields | {"id": random.randrange(50)},
        {"kind": "delete", "user": user, "resource": resource},
        {"kind": "rename", "user": user, "tags": tags[:2], "to": tags[2]},
        {"kind": "erase", "user": user},
    ]
    return json.dumps(random.choices(choices, [80, 5, 5, 5, 4, 1])[0]).encode()


def applied(messages, engine=None):
    engine = engine or Engine(LIVE_PLAN.settings)
    engine.min_people = MIN_PEOPLE
    engine.apply([decode_change(message, time.time()) for message in messages])
    return summarise(engine.settings, [engine.tally()])
