"""What spoke for each tag of a list, under the reasons whose wording is true of it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import zero
from tagreuse_state.algorithms.adaptive.judging import Judge
from tagreuse_state.algorithms.adaptive.network import explain
from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.compiled.binding import of_one_type
from tagreuse_state.compiled.jit import inlined, kernel
from tagreuse_state.compiled.table import Row
from tagreuse_state.loop import Step
from tagreuse_state.memory.folksonomy import Folksonomy
from tagreuse_state.memory.threshold import main_tag

_TITLE, _TEXT, _ADDRESS, _SIMILAR, _MEANING = map(
    list(REASONS).index, ["title", "text", "address", "similar", "meaning"]
)
_CLOSE = np.float32(np.e)


@of_one_type
class Explainer(NamedTuple):
    judge: Judge
    strengths: NDArray[np.float64]
    """By place in the list. A tag has its synonyms' too."""
    one: NDArray[np.float64]

    @staticmethod
    @kernel
    def visit(self: Explainer, state: Folksonomy, step: Step) -> None:
        judge, evidence, listed = self.judge, self.judge.evidence, step.rankings.tags[0, 0]
        for rank in range(len(listed)):
            zero(self.strengths[rank])
        for place in range(evidence.candidates.head.listed):
            main = main_tag(state, evidence.candidates.tags[place])
            for rank in range(len(listed)):
                if listed[rank] == main:
                    zero(self.one)
                    explain(judge.network, evidence.case.has_content, place, judge.run, self.one)
                    _reword(evidence.of_tags[place + 1], evidence.of_content[place + 1], self.one)
                    for reason in range(len(self.one)):
                        self.strengths[rank, reason] += self.one[reason]


@inlined
def _reword(tag: Row, said: Row, strengths: NDArray[np.float64]) -> None:
    """A tag that only tends to follow some words owes that to the posts that had them."""
    for reason, holds, fallback in (
        (_TEXT, said.in_text > 0, _ADDRESS),
        (_ADDRESS, said.in_address > 0, _TITLE),
        (_TITLE, tag.in_title > 0, _SIMILAR),
        (_MEANING, max(said.like_its_name, said.like_its_posts) > _CLOSE, _SIMILAR),
    ):
        if not holds:
            strengths[fallback] += strengths[reason]
            strengths[reason] = 0
    strengths[_SIMILAR] *= tag.word_lift + said.most_alike + said.on_host + said.nearest > 0
