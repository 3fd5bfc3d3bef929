"""Stops chains of matches from joining strangers.

"A. Lovelace" matches both Ada and Anne, who do not match each other. So all the records that matches connect
are compared with one another, and two sets of them stay together only if their pairs match on average.
"""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tidegate.matching.features import Flags, Floats, Integers

Affinity = Callable[[Integers, Integers], Floats]
"""Gives a number from 0 to 1 for each pair. Above a half speaks for one group."""

_LARGEST = 300
"""The most records that are compared all with all."""
_PAIRS_AT_ONCE = 500_000


def components(size: int, left: Integers, right: Integers) -> Integers:
    """A number for each record, the same for those that the pairs connect."""
    graph = coo_array((np.ones(len(left), np.int8), (left, right)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1])


def sound(size: int, left: Integers, right: Integers, affinity: Affinity) -> Flags:
    """Which of the matches hold. They are given with the strongest first."""
    pieces = _pieces(size, left, right)
    leaders = _leaders(pieces, affinity)
    holds = leaders[left] == leaders[right]
    # A match between two pieces is judged by the first records of the two sets that it would join.
    between = np.flatnonzero(pieces[left] != pieces[right])
    ours, theirs = leaders[left[between]], leaders[right[between]]
    if len(between) and 2 * len(np.union1d(ours, theirs)) <= len(np.union1d(left, right)):
        holds[between] = sound(size, ours, theirs, affinity)
    return np.asarray(holds)


def _pieces(size: int, left: Integers, right: Integers) -> Integers:
    """The components, with those that are too large cut at their weakest matches."""
    pieces = components(size, left, right).astype(np.int64)
    too_large = np.bincount(pieces)[pieces] > _LARGEST
    members = {record: [record] for record in np.flatnonzero(too_large).tolist()}
    for one, other in zip(left[too_large[left]].tolist(), right[too_large[left]].tolist(), strict=True):
        small, large = sorted((members[one], members[other]), key=len)
        if small is not large and len(small) + len(large) <= _LARGEST:
            large += small
            members |= dict.fromkeys(small, large)
    pieces[too_large] = [size + piece[0] for piece in members.values()]
    return pieces


def _leaders(pieces: Integers, affinity: Affinity) -> Integers:
    """For each record, the first record of its set, by average linkage within its piece."""
    order = np.argsort(pieces, kind="stable")
    starts = np.flatnonzero(np.diff(pieces[order], prepend=-1))
    sizes = np.diff(starts, append=len(order))
    leaders = np.empty(len(pieces), np.int64)
    leaders[order] = np.repeat(order[starts], sizes)
    for size in np.unique(sizes[sizes > 2]):
        ours, theirs = np.triu_indices(size, 1)
        every = order[starts[sizes == size, None] + np.arange(size)]
        for some in np.array_split(every, len(every) * len(ours) // _PAIRS_AT_ONCE + 1):
            distances = 1 - affinity(some[:, ours].ravel(), some[:, theirs].ravel()).reshape(-1, len(ours))
            is_divided = (distances > 0.5).any(axis=1)
            for records, apart in zip(some[is_divided], distances[is_divided], strict=True):
                labels = fcluster(linkage(apart, "average"), 0.5, "distance")
                _, firsts, positions = np.unique(labels, return_index=True, return_inverse=True)
                leaders[records] = records[firsts[positions]]
    return leaders
