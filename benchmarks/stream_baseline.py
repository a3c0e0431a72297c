"""The usual Faust way, to compare with: one post per message, and its state in `app.Table`s.

It only counts. It predicts nothing, so it does less than the worker that it is compared with.
"""

import os
import time

import faust

NAME = os.environ["TAGREUSE_PREFIX"]

app = faust.App(
    NAME,
    broker=f"kafka://{os.environ['TAGREUSE_BROKER']}",
    store="rocksdb://",
    topic_partitions=1,
    web_bind="127.0.0.1",
)
user_posts = app.Table("user_posts", default=int)
resource_posts = app.Table("resource_posts", default=int)
user_tags = app.Table("user_tags", default=int)
resource_tags = app.Table("resource_tags", default=int)
tag_pairs = app.Table("tag_pairs", default=int)
counted = 0


@app.agent(app.topic(f"{NAME}.events", internal=True))
async def count(posts):
    global counted
    async for post in posts:
        user, resource, tags = post["user"], post["resource"], post["tags"]
        user_posts[user] += 1
        resource_posts[resource] += 1
        user_tags[f"{user} {tags[0]}"] += 1
        resource_tags[f"{resource} {tags[0]}"] += 1
        tag_pairs[f"{tags[0]} {tags[-1]}"] += 1
        counted += 1


@app.page("/counted")
async def progress(view, _):
    return view.json([counted, time.process_time()])
