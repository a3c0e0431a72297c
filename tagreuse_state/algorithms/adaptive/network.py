"""The network that turns features into the chance that a post carries a tag.

With x a candidate's features and q the occasion's, both less their running means:

    h = max(0, x·A + q·B)        32 hidden units
    score = (q·C) · [x, h]       the occasion sets how much each feature and unit counts
    chance = 1 / (1 + e^−score)

A, B and C are stacked in one matrix of `LANES` columns, C in three blocks of rows.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import Evidence
from tagreuse_state.algorithms.adaptive.features import OF_OCCASION, OF_TAG
from tagreuse_state.algorithms.adaptive.lanes import LANES, add_rows
from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.jit import inlined, kernel
from tagreuse_state.table import Row, Table, new_table, row_type, with_room

Floats = NDArray[np.float32]

INPUTS = 2 * LANES
"""A candidate's features, zeros, and last a constant 1."""
_WIDTH = INPUTS + LANES
_BLOCKS = _WIDTH // LANES
_FEATURES = len(OF_TAG)
_OCCASION = len(OF_OCCASION)
_B, _C = INPUTS, INPUTS + _OCCASION
_ROWS = _C + _BLOCKS * _OCCASION
_GROUPS = len(REASONS)

_PRIOR_SCORE = -5.0
_RATE, _GATE_RATE = 0.05, 0.01
_RATES = np.full(_ROWS, _RATE, np.float32)
_RATES[_C:].reshape(_BLOCKS, _OCCASION)[:, 1:] = _GATE_RATE
_DAMPING = np.float32(0.1)
_RETENTION = np.float32(0.9999)
"""Adagrad's sums fade, so that a run of any length goes on learning."""
_MEAN_LESSONS = 5000
_CALIBRATION = 0.5
_GROUP_OF = np.array([list(REASONS).index(feature.reason) for feature in OF_TAG.values()])

_NETWORK = row_type(
    weights=("f4", (_ROWS, LANES)),
    squares=("f4", (_ROWS, LANES)),
    tag_means=("f4", _FEATURES),
    occasion_means=("f4", _OCCASION),
    lessons="i8",
    credit=("f8", _GROUPS),  # what each group of factors said for the right tags
)


def new_network(seed: int) -> Table:
    """A table whose row 1 is a network that ranks by the features' priors."""
    table = with_room(new_table(_NETWORK), 1)
    table.head["used"] += 1
    weights = table.rows["weights"][1]
    random = np.random.default_rng(seed)
    weights[:_C] = random.normal(0, 0.07, (_C, LANES))
    readout = np.zeros(_WIDTH)
    readout[:_FEATURES] = [feature.prior for feature in OF_TAG.values()]
    readout[INPUTS - 1] = _PRIOR_SCORE
    readout[INPUTS:] = 0.04 * (-1) ** np.arange(LANES)
    weights[_C::_OCCASION] = readout.reshape(_BLOCKS, LANES)
    return table


class Pass(NamedTuple):
    """One query on its way through the network. All but the scales is scratch."""

    tag_scales: Floats
    occasion_scales: Floats
    occasion: Floats
    bias: Floats
    readout: Floats
    layers: Floats
    """By candidate: x, then h. The last row is spare."""
    scores: NDArray[np.float64]
    chances: NDArray[np.float64]
    errors: Floats
    hidden_errors: Floats
    readout_errors: Floats
    gradient: Floats

    @classmethod
    def blank(cls, candidates: int, hidden_groups: Collection[str]) -> "Pass":
        scales = (
            np.array([(it.reason not in hidden_groups) / it.unit for it in table.values()], "f4")
            for table in (OF_TAG, OF_OCCASION)
        )
        return cls(
            next(scales),
            next(scales),
            occasion=np.zeros(_OCCASION, "f4"),
            bias=np.zeros(LANES, "f4"),
            readout=np.zeros(_WIDTH, "f4"),
            layers=np.zeros((candidates + 1, _WIDTH), "f4"),
            scores=np.zeros(candidates),
            chances=np.zeros(candidates),
            errors=np.zeros(candidates, "f4"),
            hidden_errors=np.zeros((candidates, LANES), "f4"),
            readout_errors=np.zeros(_WIDTH, "f4"),
            gradient=np.zeros((_ROWS, LANES), "f4"),
        )


@inlined
def _squash(amount: np.float32) -> np.float32:
    """log2(1 + amount), joined by straight lines between powers of two: a float's own bits."""
    bits = np.float32(np.float32(1) + amount).view(np.int32)
    return np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23)


def _score(weights: Floats, bias: Floats, readout: Floats, layer: Floats) -> float:
    for lane in range(LANES):
        layer[INPUTS + lane] = bias[lane]
    add_rows(layer[INPUTS:], layer[:_FEATURES], weights)
    for unit in range(INPUTS, _WIDTH):
        layer[unit] = max(layer[unit], np.float32(0))
    total = np.float32(0)
    for unit in range(_WIDTH):
        total += layer[unit] * readout[unit]
    return float(total)


_score = kernel(_score, fastmath={"reassoc", "contract"})


@kernel
def predict(network: Row, evidence: Evidence, first: int, run: Pass) -> None:
    """Fill `run.scores` and `run.chances`, for the candidates from `first` on."""
    occasion = evidence.amounts[0]
    of_tags = evidence.amounts[first + 2 : evidence.candidates.head.listed + 2]
    for feature in range(_OCCASION):
        amount = occasion[feature] * run.occasion_scales[feature]
        run.occasion[feature] = _squash(amount) - network.occasion_means[feature]
    _zero(run.bias)
    _zero(run.readout)
    add_rows(run.bias, run.occasion, network.weights[_B:])
    for block in range(_BLOCKS):
        add_rows(
            run.readout[block * LANES :], run.occasion, network.weights[_C + block * _OCCASION :]
        )
    for place in range(len(of_tags)):
        layer = run.layers[place]
        for feature in range(_FEATURES):
            amount = of_tags[place, feature] * run.tag_scales[feature]
            layer[feature] = _squash(amount) - network.tag_means[feature]
        layer[INPUTS - 1] = 1
    for place in range(len(of_tags)):
        score = _score(network.weights, run.bias, run.readout, run.layers[place])
        run.scores[place] = score
        run.chances[place] = 1 / (1 + math.exp(-score))


@kernel
def explain(network: Row, place: int, run: Pass, strengths: NDArray[np.float64]) -> None:
    """Add, by group, how far the score would fall if the tag were average in that group."""
    spare = run.layers[len(run.layers) - 1]
    for group in range(_GROUPS):
        for feature in range(_FEATURES):
            spare[feature] = run.layers[place, feature] * np.float32(_GROUP_OF[feature] != group)
        spare[INPUTS - 1] = 1
        fall = run.scores[place] - _score(network.weights, run.bias, run.readout, spare)
        strengths[group] += max(fall, 0)


@kernel
def learn(network: Row, right: NDArray[np.bool_], size: int, run: Pass) -> None:
    """One Adagrad step on the latest prediction, given which candidates the post carries."""
    count = len(right)
    _differentiate_loss(right, size, run)
    _zero(run.bias)
    _zero(run.readout_errors)
    for place in range(count):
        error, layer, hidden = run.errors[place], run.layers[place], run.hidden_errors[place]
        for unit in range(_WIDTH):
            run.readout_errors[unit] += error * layer[unit]
        for lane in range(LANES):
            active = np.float32(layer[INPUTS + lane] > 0)
            hidden[lane] = error * run.readout[INPUTS + lane] * active
            run.bias[lane] += hidden[lane]
    for feature in range(_FEATURES):
        _zero(run.gradient[feature])
        add_rows(run.gradient[feature], run.layers[:count, feature], run.hidden_errors)
    for feature in range(_OCCASION):
        amount = run.occasion[feature]
        for lane in range(LANES):
            run.gradient[_B + feature, lane] = amount * run.bias[lane]
        for block in range(_BLOCKS):
            row, errors = (
                run.gradient[_C + block * _OCCASION + feature],
                run.readout_errors[block * LANES :],
            )
            for lane in range(LANES):
                row[lane] = amount * errors[lane]

    for row in range(_ROWS):
        weights, squares, slopes = network.weights[row], network.squares[row], run.gradient[row]
        for lane in range(LANES):
            # The floor keeps the sum from fading into subnormal numbers, which are slow.
            squares[lane] = max(squares[lane] * _RETENTION + slopes[lane] * slopes[lane], _DAMPING)
            weights[lane] -= _RATES[row] * slopes[lane] / math.sqrt(squares[lane])

    network.lessons += 1
    pace = 1 / min(network.lessons + 20, _MEAN_LESSONS)
    for feature in range(1, _OCCASION):
        network.occasion_means[feature] += pace * run.occasion[feature]
    for place in range(count):
        for feature in range(_FEATURES):
            network.tag_means[feature] += np.float32(pace / count) * run.layers[place, feature]


@inlined
def _differentiate_loss(right: NDArray[np.bool_], size: int, run: Pass) -> None:
    """Each right tag has a softmax loss against all the wrong ones, which makes a good order.

    A logistic loss on every candidate makes the scores read as chances.
    """
    wrong = 1e-30
    for place in range(len(right)):
        run.scores[place] = math.exp(min(run.scores[place], 50))
        wrong += 0 if right[place] else run.scores[place]
    pressure = 0.0
    for place in range(len(right)):
        pressure += 1 / (wrong + run.scores[place]) if right[place] else 0
    for place in range(len(right)):
        odds = run.scores[place]
        error = -wrong / (wrong + odds) if right[place] else pressure * odds
        error += _CALIBRATION * (run.chances[place] - right[place])
        run.errors[place] = error / math.sqrt(size) if abs(error) > 1e-9 else 0


@inlined
def _zero(values: Floats) -> None:
    for place in range(len(values)):
        values[place] = 0
