"""FolkRank's iteration, x ← 0.7·A·x + 0.3·p, for `LANES` queries in one sweep of the graph.

Each query has a lane, in which the posts that it may not see are multiplied by 0. So its sums are
the same, bit for bit, whichever queries share its sweep.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagreuse_state.algorithms.folkrank.graph import Graph
from tagreuse_state.compiled.jit import entry, inlined, kernel
from tagreuse_state.compiled.lanes import Lanes, aligned_zeros, load, prefetch, store
from tagreuse_state.compiled.table import Row, Rows, used
from tagreuse_state.memory.folksonomy import Folksonomy

LANES = 16
ITERATIONS = 10
DAMPING = 0.7
PREFERENCE = 0.5
_LOOK_AHEAD = 16

_EACH = "f8", LANES
QUERIES = np.dtype([("user", _EACH), ("resource", _EACH), ("before", _EACH)])
"""A query sees the public posts, and its user's private ones, with rows below `before`."""
_FLOW = np.dtype([("out", _EACH), ("into", _EACH)])
_VALUES = np.dtype([("lanes", _EACH)])


class Nodes(NamedTuple):
    flows: Rows
    """`out` is x over the degree, which a node sends along each edge. `into` gathers A·x."""
    degrees: Rows


class Scratch(NamedTuple):
    users: Nodes
    tags: Nodes
    resources: Rows
    """Only `out`: a resource's links are adjacent, so the rest is summed in registers."""

    @classmethod
    def of(cls, state: Folksonomy) -> Scratch:
        users, tags = (
            Nodes(aligned_zeros(used(table), _FLOW), aligned_zeros(used(table), _VALUES))
            for table in (state.users, state.tags)
        )
        return cls(users, tags, aligned_zeros(used(state.resources), _VALUES))


@inlined
def _visible(queries: Row, link: Row) -> Lanes:
    earlier = load(queries.before) > link.post
    return earlier * (load(queries.user) == link.user) if link.private else earlier


@inlined
def _add(field: NDArray[np.float64], amount: Lanes) -> None:
    store(field, load(field) + amount)


@inlined
def _divide(amount: Lanes, by: Lanes) -> Lanes:
    """A node without edges sends nothing anyway, but must not hold a NaN."""
    return amount / (by + (by == 0))


@inlined
def _restart(chosen: Lanes, node: int, fair_share: Lanes) -> Lanes:
    """0.3·p: the personal preference and the neutral one, which is negative in FolkRank."""
    return ((chosen == node) + fair_share) * (PREFERENCE * (1 - DAMPING))


@kernel
def _count_degrees(graph: Graph, queries: Row, horizon: int, scratch: Scratch) -> None:
    for nodes in (scratch.users, scratch.tags):
        for node in range(len(nodes.flows)):
            store(nodes.degrees[node].lanes, 0)
            store(nodes.flows[node].into, 0)
    for resource in range(len(scratch.resources)):
        degree = load(queries.user) * 0
        for link in graph.links[graph.starts[resource] : graph.starts[resource + 1]]:
            if link.post >= horizon:
                break
            edges = _visible(queries, link) * 2
            degree += edges
            _add(scratch.users.degrees[link.user].lanes, edges)
            _add(scratch.tags.degrees[link.tag].lanes, edges)
        store(scratch.resources[resource].lanes, degree)


@inlined
def _fair_share(degrees: Rows) -> Lanes:
    """One over the number of these nodes that have an edge."""
    present = load(degrees[0].lanes) * 0
    for node in degrees:
        present += load(node.lanes) > 0
    return _divide(present > 0, present)


@kernel
def _sweep(graph: Graph, queries: Row, horizon: int, scratch: Scratch, fair_share: Lanes) -> None:
    """Send x along every edge, and give the resources their next x."""
    last_link = graph.starts[-1] - 1
    for resource in range(len(scratch.resources)):
        first, stop = graph.starts[resource], graph.starts[resource + 1]
        if first == stop or graph.links[first].post >= horizon:
            continue
        from_resource = load(scratch.resources[resource].lanes)
        into = degree = fair_share * 0
        for index in range(first, stop):
            link = graph.links[index]
            if link.post >= horizon:
                break
            coming = graph.links[min(index + _LOOK_AHEAD, last_link)]
            prefetch(scratch.users.flows, coming.user)
            prefetch(scratch.tags.flows, coming.tag)
            visible = _visible(queries, link)
            user, tag = scratch.users.flows[link.user], scratch.tags.flows[link.tag]
            from_user, from_tag = load(user.out), load(tag.out)
            _add(user.into, (from_resource + from_tag) * visible)
            _add(tag.into, (from_resource + from_user) * visible)
            into += (from_user + from_tag) * visible
            degree += visible
        x = into * DAMPING + _restart(load(queries.resource), resource, fair_share)
        store(scratch.resources[resource].lanes, _divide(x, degree * 2))


@inlined
def _settle(nodes: Nodes, node: int, restart: Lanes) -> None:
    flow = nodes.flows[node]
    store(flow.out, _divide(load(flow.into) * DAMPING + restart, load(nodes.degrees[node].lanes)))
    store(flow.into, 0)


@entry
def iterate(
    graph: Graph, queries: Row, given: NDArray[np.int32], adapted: bool, scratch: Scratch
) -> None:
    """Leave each tag's last A·x in its `into`. `given` tags share a preference of their own.

    The `adapted` walk starts from an even x, and its p also spreads 1 over the tags. In FolkRank
    both cancel out, and the first iteration, from x = 0, needs no sweep.
    """
    horizon = int(max(queries.before))
    _count_degrees(graph, queries, horizon, scratch)
    users, tags, sign = scratch.users, scratch.tags, 1.0 if adapted else -1.0
    user_share = _fair_share(users.degrees) * sign
    resource_share = _fair_share(scratch.resources) * sign
    tag_share = _fair_share(tags.degrees) * max(sign, 0.0)
    for resource, node in enumerate(scratch.resources):
        x = _restart(load(queries.resource), resource, resource_share)
        store(node.lanes, _divide(resource_share if adapted else x, load(node.lanes)))
    for iteration in range(0 if adapted else 1, ITERATIONS):
        for user in range(len(users.flows)):
            x = _restart(load(queries.user), user, user_share)
            _settle(users, user, x if iteration else user_share)
        for tag in range(len(tags.flows)):
            restart = 0.0
            for typed in given:
                restart += (typed == tag) * PREFERENCE * (1 - DAMPING) / len(given)
            _settle(tags, tag, tag_share * (1 - DAMPING) + restart if iteration else tag_share)
        _sweep(graph, queries, horizon, scratch, resource_share)
