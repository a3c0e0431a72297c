"""The network that turns features into the chance that a post carries a tag.

With x a candidate's features and q the occasion's, both less their running means:

    bias, direct, output = q·B     the gates: the occasion sets how much each thing counts
    h = max(0, x·A + bias)
    score = direct·x + output·h
    chance = 1 / (1 + e^−score)

The features of content are part of x only where they are measured. A user's private posts move
nothing but a `personal` addition to that user's gates.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.adaptive.evidence import MAX_CANDIDATES, Evidence, squash
from tagreuse_state.algorithms.adaptive.features import OF_CONTENT, OF_OCCASION, OF_TAG
from tagreuse_state.algorithms.model import REASONS
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import aligned_zeros, load, store, total
from tagreuse_state.compiled.table import (
    Row,
    Rows,
    Table,
    edit,
    find,
    find_or_add,
    table_of,
)

_FEATURES, _OCCASION, _GROUPS = len(OF_TAG), len(OF_OCCASION), len(REASONS)
_HIDDEN = 32
_INPUTS = 56
"""A candidate's features, zeros, and last a constant 1."""
_CONTENT = 24
_PLAIN_GATES = _HIDDEN + _INPUTS + _HIDDEN
_GATES = _PLAIN_GATES + _CONTENT
_GROUP_OF, _CONTENT_GROUP_OF = (
    np.array([list(REASONS).index(feature.group) for feature in table.values()])
    for table in (OF_TAG, OF_CONTENT)
)

_PLAIN_GROUPS = int(_GROUP_OF.max()) + 1
_PRIOR_SCORE = -5.0
_RATE, _GATE_RATE = 0.05, 0.004
_CAUTION = 0.5
"""With content the priors are good, and runs are often small, so steps are shorter."""
_PERSONAL_RATE = _CORRECTION_RATE = 0.1
_DAMPING = np.float32(0.1)
_RETENTION = np.float32(0.99997)
"""Adagrad's sums fade, so that a run of any length goes on learning."""
_MEAN_LESSONS = 5000
_CALIBRATION = 0.5
_LIKELY_LISTED = -4.0

_GATE_ROW = np.dtype(
    {
        "names": ["all", "bias", "direct", "output", "content"],
        "formats": [("f4", size) for size in (_GATES, _HIDDEN, _INPUTS, _HIDDEN, _CONTENT)],
        "offsets": [0, 0, 4 * _HIDDEN, 4 * (_HIDDEN + _INPUTS), 4 * _PLAIN_GATES],
    }
)
_LAYERS = np.dtype(
    [("inputs", "f4", _INPUTS), ("hidden", "f4", _HIDDEN), ("content", "f4", _CONTENT)]
)


class Network(NamedTuple):
    by_feature: Table
    """A: from row 1, one row for each feature of a tag."""
    by_occasion: Table
    """B, likewise."""
    progress: Table
    """Row 1 has the means, and the `credit`: what each group of factors said for right tags."""
    by_content: Table
    """More rows of A."""
    personal: Table
    """By user: what their private posts add to the gates."""


def new_network(seed: int) -> Network:
    """A network that ranks by the features' priors."""
    network = Network(
        table_of(_FEATURES, weights=("f4", _HIDDEN), squares=("f4", _HIDDEN)),
        table_of(_OCCASION, weights=("f4", _GATES), squares=("f4", _GATES)),
        table_of(
            1,
            lessons="i8",
            means=("f4", _INPUTS),
            occasion_means=("f4", _OCCASION),
            credit=("f8", _GROUPS),
            content_lessons="i8",
            content_means=("f4", _CONTENT),
            correction=("f4", 2),  # of scores with content: to their offset and their log scale
            correction_squares=("f4", 2),
            blank_correction=("f4", 2),  # likewise without, where other posts have content
            blank_correction_squares=("f4", 2),
        ),
        table_of(len(OF_CONTENT), weights=("f4", _HIDDEN), squares=("f4", _HIDDEN)),
        table_of(0, key="i8", weights=("f4", _GATES), squares=("f4", _GATES)),
    )
    random = np.random.default_rng(seed)
    gates = np.zeros(_OCCASION, _GATE_ROW)
    gates["bias"] = random.normal(0, 0.07, (_OCCASION, _HIDDEN))
    gates["direct"][0, :_FEATURES] = [feature.prior for feature in OF_TAG.values()]
    gates["direct"][0, -1] = _PRIOR_SCORE
    gates["output"][0] = 0.04 * (-1) ** np.arange(_HIDDEN)
    network.by_occasion.rows["weights"][1:][:_OCCASION] = gates["all"]
    network.by_feature.rows["weights"][1:][:_FEATURES] = random.normal(
        0, 0.07, (_FEATURES, _HIDDEN)
    )
    network.by_content.rows["weights"][1:][: len(OF_CONTENT)] = random.normal(
        0, 0.07, (len(OF_CONTENT), _HIDDEN)
    )
    return network


class Pass(NamedTuple):
    """One query on its way through the network. From `occasion` on it is scratch."""

    scales: NDArray[np.float32]
    occasion_scales: NDArray[np.float32]
    content_scales: NDArray[np.float32]
    priors: Rows
    """Of the content's features, as gates."""
    heeded: Row
    """1 for each feature, or 0 if it is taken to be average."""
    occasion: NDArray[np.float32]
    gates: Rows
    """The gates, their errors, and room for a gradient."""
    layers: Rows
    """By candidate. The last row is spare."""
    scores: NDArray[np.float64]
    chances: NDArray[np.float64]

    @classmethod
    def blank(cls, hidden_groups: Collection[str], unheeded: Collection[str] = ()) -> Pass:
        scales, occasion_scales, content_scales = (
            np.array([(it.group not in hidden_groups) / it.unit for it in table.values()], "f4")
            for table in (OF_TAG, OF_OCCASION, OF_CONTENT)
        )
        heeded = np.ones(1, [("inputs", "f4", _INPUTS), ("occasion", "f4", _OCCASION)])[0]
        heeded["inputs"][:_FEATURES] = [name not in unheeded for name in OF_TAG]
        heeded["occasion"] = [name not in unheeded for name in OF_OCCASION]
        layers = aligned_zeros(MAX_CANDIDATES + 1, _LAYERS)
        layers["inputs"][:, -1] = 1
        occasion, gates = aligned_zeros(_OCCASION, "f4"), aligned_zeros(3, _GATE_ROW)
        scores, chances = np.zeros((2, MAX_CANDIDATES))
        priors = np.zeros(1, _GATE_ROW)
        priors["content"][0, : len(OF_CONTENT)] = [it.prior for it in OF_CONTENT.values()]
        return cls(
            scales,
            occasion_scales,
            content_scales,
            priors,
            heeded,
            occasion,
            gates,
            layers,
            scores,
            chances,
        )


@kernel
def predict(network: Network, evidence: Evidence, first: int, run: Pass) -> None:
    """Fill `run.scores` and `run.chances`, for the candidates from `first` on."""
    progress, gates = network.progress.rows[1], run.gates[0]
    case = evidence.case
    own = network.personal.rows[find(network.personal, case.user) if case.has_private else 0]
    store(gates.all, load(own.weights) + load(run.priors[0].all))
    for feature in range(_OCCASION):
        amount = evidence.amounts[0, feature] * run.occasion_scales[feature]
        run.occasion[feature] = squash(amount) - progress.occasion_means[feature]
        run.occasion[feature] *= run.heeded.occasion[feature]
        weights = load(network.by_occasion.rows[feature + 1].weights)
        store(gates.all, load(gates.all) + weights * run.occasion[feature])
    count = evidence.candidates.head.listed - first
    for place in range(count):
        inputs, amounts = run.layers[place].inputs, evidence.amounts[first + place + 2]
        for feature in range(len(amounts)):
            inputs[feature] = squash(amounts[feature] * run.scales[feature])
        store(inputs, (load(inputs) - load(progress.means)) * load(run.heeded.inputs))
    for place in range(count * case.has_content):
        inputs, amounts = run.layers[place].content, evidence.content_amounts[first + place + 1]
        for feature in range(len(amounts)):
            inputs[feature] = (
                squash(amounts[feature] * run.content_scales[feature])
                - progress.content_means[feature]
            )
    for place in range(count):
        run.scores[place] = _score(network, gates, run.layers[place], case.has_content)
    correction = progress.correction if case.has_content else progress.blank_correction
    offset, scale = correction[0], math.exp(correction[1])
    for place in range(count):
        score = run.scores[place]
        score = offset + scale * score if case.has_content or case.is_blank else score
        run.chances[place] = 1 / (1 + math.exp(-score))


@entry
def forget(personal: Table, user: int) -> None:
    number = find(personal, user)
    if number:
        row = edit(personal, number)
        row.key = 0
        store(row.weights, 0)
        store(row.squares, 0)


@kernel
def explain(
    network: Network, has_content: bool, place: int, run: Pass, strengths: NDArray[np.float64]
) -> None:
    """Add, by group, how far the score would fall if the tag were average in that group."""
    spare = run.layers[MAX_CANDIDATES]
    for group in range(len(strengths) if has_content else _PLAIN_GROUPS):
        store(spare.inputs, load(run.layers[place].inputs))
        for feature in range(len(run.scales)):
            if _GROUP_OF[feature] == group:
                spare.inputs[feature] = 0
        for feature in range(len(_CONTENT_GROUP_OF) * has_content):
            spare.content[feature] = run.layers[place].content[feature] * (
                _CONTENT_GROUP_OF[feature] != group
            )
        strengths[group] += max(
            run.scores[place] - _score(network, run.gates[0], spare, has_content), 0.0
        )


@kernel
def learn(network: Network, case: Row, right: NDArray[np.bool_], size: int, run: Pass) -> None:
    """One Adagrad step on the latest prediction, given which candidates the post carries.

    Each right tag has a softmax loss against all the wrong ones, which makes a good order. A
    logistic loss on every candidate makes the scores read as chances.
    """
    odds, wrong, pressure = run.scores, 1e-30, 0.0
    for place in range(len(right)):
        odds[place] = math.exp(min(run.scores[place], 50.0))
        wrong += 0.0 if right[place] else odds[place]
    for place in range(len(right)):
        pressure += 1 / (wrong + odds[place]) if right[place] else 0.0

    gates, errors, slopes = run.gates[0], run.gates[1], run.gates[2]
    store(errors.all, 0)
    for place in range(len(right)):
        error = -wrong / (wrong + odds[place]) if right[place] else pressure * odds[place]
        error += _CALIBRATION * (odds[place] / (1 + odds[place]) - right[place])
        error = error / math.sqrt(size) if abs(error) > 1e-9 else 0.0
        layer = run.layers[place]
        store(errors.direct, load(errors.direct) + load(layer.inputs) * error)
        store(errors.output, load(errors.output) + load(layer.hidden) * error)
        if case.has_content:
            store(errors.content, load(errors.content) + load(layer.content) * error)
        # From here on `hidden` holds the hidden units' errors.
        store(layer.hidden, (load(layer.hidden) > 0) * load(gates.output) * error)
        store(errors.bias, load(errors.bias) + load(layer.hidden))
    gate_count = _GATES if case.has_content else _PLAIN_GATES
    if case.has_private:
        row = edit(network.personal, find_or_add(network.personal, case.user))
        _step(row.weights, row.squares, errors.all, 0, gate_count, _PERSONAL_RATE)
        return

    caution = _CAUTION if case.has_content else 1.0
    progress, rate, gate_rate = edit(network.progress, 1), _RATE * caution, _GATE_RATE * caution
    progress.lessons += 1
    pace = 1 / min(progress.lessons + 20, _MEAN_LESSONS)
    for layer in run.layers[: len(right)]:
        store(progress.means, load(progress.means) + load(layer.inputs) * (pace / len(right)))
    progress.means[_INPUTS - 1] = 0
    if case.has_content:
        progress.content_lessons += 1
        share = 1 / min(progress.content_lessons + 20, _MEAN_LESSONS) / len(right)
        for layer in run.layers[: len(right)]:
            store(
                progress.content_means, load(progress.content_means) + load(layer.content) * share
            )
        for feature in range(len(_CONTENT_GROUP_OF)):
            slope = load(errors.bias) * 0
            for place in range(len(right)):
                slope += load(run.layers[place].hidden) * run.layers[place].content[feature]
            store(slopes.bias, slope)
            row = edit(network.by_content, feature + 1)
            _step(row.weights, row.squares, slopes.all, 0, _HIDDEN, rate)

    for feature in range(_FEATURES):
        slope = load(errors.bias) * 0
        for place in range(len(right)):
            slope += load(run.layers[place].hidden) * run.layers[place].inputs[feature]
        store(slopes.bias, slope)
        row = edit(network.by_feature, feature + 1)
        _step(row.weights, row.squares, slopes.all, 0, _HIDDEN, rate)
    for feature in range(_OCCASION):
        store(slopes.all, load(errors.all) * run.occasion[feature])
        row = edit(network.by_occasion, feature + 1)
        _step(row.weights, row.squares, slopes.all, 0, _HIDDEN, rate)
        _step(
            row.weights,
            row.squares,
            slopes.all,
            _HIDDEN,
            gate_count,
            gate_rate if feature else rate,
        )
        if feature:
            progress.occasion_means[feature] += pace * run.occasion[feature]


@inlined
def calibrate(network: Network, case: Row, right: NDArray[np.bool_], run: Pass) -> None:
    """Platt scaling of the scores that may be listed, which changes no order.

    With content, cautious steps would take long to do it. Where posts have content, nothing else
    would do it for a blank form.
    """
    after_content = case.is_blank and network.progress.rows[1].content_lessons > 0
    if case.has_private or not (case.has_content or after_content):
        return
    progress, slopes = edit(network.progress, 1), run.gates[2].all
    slopes[0] = slopes[1] = 0
    for place in range(len(right)):
        counts = case.is_blank or run.scores[place] > _LIKELY_LISTED
        error = (run.chances[place] - right[place]) * counts
        slopes[0] += error
        slopes[1] += error * run.scores[place]
    correction = progress.blank_correction if case.is_blank else progress.correction
    squares = progress.blank_correction_squares if case.is_blank else progress.correction_squares
    _step(correction, squares, slopes, 0, 2, _CORRECTION_RATE)


@inlined
def _score(network: Network, gates: Row, layer: Row, has_content: bool) -> float:
    hidden = load(gates.bias)
    for feature in range(_FEATURES):
        hidden += load(network.by_feature.rows[feature + 1].weights) * layer.inputs[feature]
    direct = total(load(layer.inputs) * load(gates.direct))
    if has_content:
        for feature in range(len(_CONTENT_GROUP_OF)):
            hidden += load(network.by_content.rows[feature + 1].weights) * layer.content[feature]
        direct += total(load(layer.content) * load(gates.content))
    hidden = hidden * (hidden > 0)
    store(layer.hidden, hidden)
    return total(hidden * load(gates.output)) + direct


@inlined
def _step(weights: Rows, squares: Rows, slopes: Rows, start: int, stop: int, rate: float) -> None:
    for at in range(start, stop):
        # The floor also keeps the sum from fading into subnormal numbers, which are slow.
        squares[at] = max(squares[at] * _RETENTION + slopes[at] * slopes[at], _DAMPING)
        weights[at] -= np.float32(rate) * slopes[at] / math.sqrt(squares[at])
