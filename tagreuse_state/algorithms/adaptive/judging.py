"""The network's part in a post's turn. It runs while the next case is being gathered."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import Evidence, zero
from tagreuse_state.algorithms.adaptive.kinds import measure_traits, measure_wording
from tagreuse_state.algorithms.adaptive.network import (
    Network,
    Pass,
    calibrate,
    explain,
    learn,
    predict,
)
from tagreuse_state.compiled.binding import of_one_type
from tagreuse_state.compiled.bundles import by_value
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Rows, edit
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.learning import uses_of
from tagreuse_state.ranking import Rankings, select_best


@by_value
class Hearing(NamedTuple):
    post: int
    slot: int
    """Its place in the rankings, or -1."""
    calibrates: int
    learns: int
    credits: int
    """Whether the factors that spoke for the right tags are noted."""
    rankings: Rankings


@of_one_type
class Judge(NamedTuple):
    column: int
    network: Network
    worded_tags: Rows
    evidence: Evidence
    run: Pass
    right: NDArray[np.bool_]

    @staticmethod
    @kernel
    def visit(self: Judge, state: Folksonomy, hearing: Hearing) -> None:
        evidence, run, right = self.evidence, self.run, self.right
        typed, candidates = evidence.case.given, evidence.candidates
        score(self, state, typed)
        tags = candidates.tags[typed : candidates.head.listed]
        if hearing.slot >= 0:
            at, rankings = (hearing.slot, self.column), hearing.rankings
            select_best(evidence, tags, run.chances, True, rankings.tags[at], rankings.scores[at])
        if not (hearing.calibrates and len(tags)):
            return
        post, credit = state.posts.rows[hearing.post], edit(self.network.progress, 1).credit
        zero(right[: len(tags)])
        for use in uses_of(post):
            place = candidates.places[state.assignments.rows[use].tag] - 1
            if place >= typed:
                right[place - typed] = True
                if hearing.credits:
                    explain(self.network, evidence.case.has_content, place, run, credit[:])
        calibrate(self.network, evidence.case, right[: len(tags)], run)
        if hearing.learns:
            learn(self.network, evidence.case, right[: len(tags)], post.size - typed, run)


@inlined
def score(judge: Judge, state: Folksonomy, first: int) -> None:
    """Complete the evidence, and predict the candidates from `first` on."""
    measure_wording(state.posts.rows, state.assignments.rows, judge.worded_tags, judge.evidence)
    measure_traits(judge.evidence)
    predict(judge.network, judge.evidence, first, judge.run)
