"""What the network is told about a candidate tag, and about the occasion.

Every feature is an amount that is zero when there is nothing to say. The network sees
log2(1 + amount / unit), and starts out as the sum of these, each times its `prior`.
"""

from typing import NamedTuple

import numpy as np


class Feature(NamedTuple):
    reason: str
    """Its group of factors: a key of `REASONS`."""
    unit: float
    prior: float = 0.0


OF_TAG = {
    "own": Feature("frequent", 1, 0.3),
    "uses": Feature("frequent", 2, 0.1),
    "use_rate": Feature("frequent", 0.1, 0.3),
    "own_share": Feature("frequent", 0.3),
    "in_last_post": Feature("recent", 0.5, 0.1),
    "in_post_before": Feature("recent", 0.5),
    "closeness": Feature("recent", 0.1, 0.1),
    "by_posts_fast": Feature("recent", 0.2, 0.1),
    "by_posts_slow": Feature("recent", 0.1, 0.2),
    "activation": Feature("recent", 0.05, 0.3),
    "activation_slow": Feature("recent", 0.05),
    "activation_raw": Feature("recent", 0.003),
    "in_session": Feature("recent", 0.5),
    "alone": Feature("recent", 0.1),
    "first_listed": Feature("recent", 0.1),
    "own_found": Feature("recent", 0.5),
    "own_brought": Feature("recent", 0.5),
    "on_resource": Feature("resource", 1, 0.5),
    "resource_count": Feature("resource", 2, 0.2),
    "resource_share": Feature("resource", 0.05, 0.4),
    "resource_rate": Feature("resource", 0.3),
    "resource_lately": Feature("resource", 0.1, 0.1),
    "resource_fresh": Feature("resource", 0.0003),
    "resource_alone": Feature("resource", 0.1),
    "from_peers": Feature("resource", 0.05, 0.1),
    "from_peers_share": Feature("resource", 0.05),
    "from_imitators": Feature("resource", 0.05),
    "adoption": Feature("resource", 0.03),
    "shown": Feature("resource", 20),
    "passed_over": Feature("resource", 0.2),
    "passed_lately": Feature("resource", 0.1),
    "association": Feature("related", 0.01, 0.1),
    "follows_resource": Feature("related", 0.03),
    "follows_own": Feature("related", 0.02),
    "on_similar": Feature("related", 0.05, 0.2),
    "on_similar_lately": Feature("related", 0.05),
    "on_most_similar": Feature("related", 0.1),
    "on_dissimilar": Feature("related", 0.1),
    "with_given": Feature("related", 0.03, 0.5),
    "own_with_given": Feature("related", 0.1, 0.5),
    "in_title": Feature("title", 0.3, 1.0),
    "partly_in_title": Feature("title", 0.5, 0.5),
    "follows_words": Feature("title", 0.05, 0.5),
    "follows_best_word": Feature("title", 0.1, 0.2),
    "word_lift": Feature("title", 0.5, 0.2),
    "title_trust": Feature("title", 0.2, 0.2),
    "on_similar_title": Feature("title", 0.1, 0.1),
    "popularity": Feature("popular", 0.003, 0.3),
    "posts": Feature("popular", 10),
    "people": Feature("popular", 3, 0.1),
    "posts_per_person": Feature("popular", 2),
    "posts_per_resource": Feature("popular", 0.5),
    "heat": Feature("popular", 2),
    "fresh": Feature("popular", 0.003),
    "words": Feature("popular", 1),
}

OF_OCCASION = {
    "one": Feature("", 1),
    "history": Feature("frequent", 3),
    "newcomer": Feature("frequent", 0.3),
    "vocabulary": Feature("frequent", 0.5),
    "reuse": Feature("frequent", 0.3),
    "reuse_lately": Feature("frequent", 0.3),
    "invention": Feature("frequent", 0.3),
    "size": Feature("frequent", 2),
    "haste": Feature("recent", 0.002),
    "pause": Feature("recent", 86400 * 10),
    "repetition": Feature("recent", 0.3),
    "last_size": Feature("recent", 2),
    "imitation": Feature("resource", 0.3),
    "imitation_lately": Feature("resource", 0.3),
    "resource_posts": Feature("resource", 2),
    "untagged": Feature("resource", 1),
    "agreement": Feature("resource", 0.3),
    "familiarity": Feature("resource", 0.2),
    "last_fit": Feature("resource", 0.3),
    "peers": Feature("resource", 0.3),
    "last_similarity": Feature("related", 0.2),
    "best_similarity": Feature("related", 0.2),
    "given": Feature("related", 1),
    "title_matches": Feature("title", 1),
}

TAG_FEATURES = np.dtype([(name, "f4") for name in OF_TAG])
OCCASION_FEATURES = np.dtype([(name, "f4") for name in OF_OCCASION])
