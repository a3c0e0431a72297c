"""The counting algorithms in plain dictionaries, straight from their definitions.

It shares no code with the engine. Posts are `(user, resource, time, tags)` with normalised tags.
"""

import math
from collections import Counter, defaultdict


class Reference:
    def __init__(self, decay=0.5):
        self.decay = decay
        self.history = defaultdict(list)
        self.uses = defaultdict(dict)
        self.resource_tags = defaultdict(Counter)
        self.together = defaultdict(Counter)
        self.first_seen = {}

    def learn(self, user, resource, time, tags, private=False):
        for tag in tags:
            self.uses[user].setdefault(tag, []).append((len(self.history[user]), time))
        self.history[user].append(tags)
        if not private:
            self.resource_tags[resource].update(tags)
            for tag in tags:
                self.first_seen.setdefault(tag, len(self.first_seen))
                self.together[tag].update(tags)

    def scores(self, user, resource, time):
        """Each algorithm's score for each of its candidates."""
        uses, posts = self.uses[user], self.history[user]
        shares = normalised(self.resource_tags[resource])
        association = {i: sum(w * self.jaccard(i, j) for j, w in shares.items()) for i in uses}
        bll = normalised({i: sum((time - t + 1) ** -self.decay for _, t in uses[i]) for i in uses})
        bll_ac = normalised({i: bll[i] + association[i] for i in uses})
        return {
            "frequency": {i: len(uses[i]) for i in uses},
            "recency": {i: uses[i][-1][0] * 10_000 - posts[uses[i][-1][0]].index(i) for i in uses},
            "semcon": association if shares else {},
            "girp": {i: girp(uses[i], len(posts)) for i in uses},
            "bll": bll,
            "bll_ac": bll_ac,
            "mp_r": shares,
            "bll_ac_mp_r": {i: (bll_ac.get(i, 0) + shares.get(i, 0)) / 2 for i in bll_ac | shares},
        }

    def rank(self, user, resource, time):
        started = {tag: -place for place, tag in enumerate(self.uses[user])}
        rankings = {}
        for name, scores in self.scores(user, resource, time).items():
            tie_rule = self.popularity if "mp_r" in name else started.get
            order = sorted((-float(f"{s:.11e}"), tie_rule(i), i) for i, s in scores.items())
            rankings[name] = [tag for _, _, tag in order[:10]]
        return rankings

    def jaccard(self, i, j):
        both = self.together[i][j]
        return both and both / (self.together[i][i] + self.together[j][j] - both)

    def popularity(self, tag):
        return -self.together[tag][tag], self.first_seen.get(tag, math.inf)


def normalised(scores):
    total = sum(scores.values())
    return {tag: score / total for tag, score in scores.items()}


def girp(uses, posts):
    first, last = math.log(posts + 1 - uses[0][0]), math.log(posts + 1 - uses[-1][0])
    return len(uses) * first * last**-first


def evaluate(posts, protocol, decay=0.5):
    """For posts in their file's order: each scored post, with every algorithm's ranking."""
    stream = sorted(posts, key=lambda post: post[2])
    last = {post[0]: post for post in stream}
    counts = Counter(post[0] for post in stream)
    reference = Reference(decay)
    held_out = []
    for post in stream:
        is_last = last[post[0]] is post
        if protocol == "paper" and is_last and counts[post[0]] > 1:
            held_out.append(post)
            continue
        if protocol == "all" or (protocol == "last" and is_last):
            yield post, reference.rank(*post[:3])
        reference.learn(*post)
    for post in held_out:
        yield post, reference.rank(*post[:3])
