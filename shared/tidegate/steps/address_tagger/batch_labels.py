"""Labels the words of many addresses at once, with NumPy and the weights of the model of `usaddress`.

It finds the labels with the highest score by the Viterbi algorithm, as the library's tagger does. The sums
are rounded differently here, so an address whose best two labellings score nearly alike goes to the tagger.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tidegate.steps.address_tagger.labels import Labels, WordKind, kind_of, labels_of
from tidegate.steps.address_tagger.model import model

Scores = NDArray[np.float32]

_MOST_WORDS = 20
_CLEAR_LEAD = 0.05
"""A word adds less than 300 to a score, so 32-bit floats misjudge a lead over 20 words by less than this."""
_FEWEST_ADDRESSES = 12
"""The tagger is quicker for fewer addresses of one length than this."""


def _scores(attributes: Iterable[bytes]) -> Scores:
    """Gives what the attributes add to each label."""
    sums = [0.0] * len(model().labels)
    for attribute in attributes:
        for label, weight in model().weights.get(attribute.decode(), ()):
            sums[label] += weight
    return np.array(sums, np.float32)


@cache
def _kind_scores(kind: WordKind) -> Scores:
    return np.stack([_scores(kind.own), _scores(kind.as_previous), _scores(kind.as_next)])


@cache
def _transitions() -> Scores:
    scores = np.zeros((len(model().labels),) * 2, np.float32)
    for label, next_label, weight in model().transitions:
        scores[label, next_label] = weight
    return scores


def _word_scores(addresses: Sequence[Sequence[str]]) -> Scores:
    """Gives the scores by position, address and label. The addresses have one length, of two or more."""
    kinds = list(map(kind_of, chain.from_iterable(addresses)))
    numbers = {kind: number for number, kind in enumerate(set(kinds))}
    rows = np.fromiter(map(numbers.__getitem__, kinds), np.intp).reshape(len(addresses), -1).T
    own, as_previous, as_next = np.stack(list(map(_kind_scores, numbers)), axis=1)
    scores: Scores = own[rows]
    scores[1:] += as_previous[rows[:-1]]
    scores[:-1] += as_next[rows[1:]]
    scores[0] += _scores([b"address.start"])
    scores[1] += _scores([b"previous:address.start"])
    scores[-2] += _scores([b"next:address.end"])
    scores[-1] += _scores([b"address.end"])
    return scores


def _best_labels(scores: Scores) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Gives the labels' indexes by position and address, and whether each address's labels clearly lead."""
    length, count, _ = scores.shape
    transitions = _transitions()
    # Each score becomes that of the best labelling which ends at this position with this label.
    for position in range(1, length):
        before = np.ascontiguousarray(scores[position - 1].T)
        best = before[0] + transitions[0, :, None]
        for label in range(1, len(transitions)):
            np.maximum(best, before[label] + transitions[label, :, None], out=best)
        scores[position] += best.T
    # Any other labelling parts from the best at some last position, and there it shows as a rival.
    labels, is_clear = np.empty((length, count), np.intp), np.ones(count, np.bool_)
    for position in reversed(range(length)):
        choices = scores[position]
        if position + 1 < length:
            choices += transitions.T[labels[position + 1]]
        labels[position] = choices.argmax(axis=1)
        highest = np.take_along_axis(choices, labels[position, :, None], axis=1)
        is_clear &= (choices > highest - _CLEAR_LEAD).sum(axis=1) == 1
    return labels, is_clear


def labels_of_each(addresses: Sequence[Sequence[str]]) -> list[Labels]:
    """Gives what `labels_of` gives for the words of each address."""
    by_length = defaultdict[int, list[int]](list)
    for index, words in enumerate(addresses):
        by_length[len(words)].append(index)
    names, found = np.array(model().labels, object), dict[int, Labels]()
    for length, indexes in by_length.items():
        if 2 <= length <= _MOST_WORDS and len(indexes) >= _FEWEST_ADDRESSES:
            labels, is_clear = _best_labels(_word_scores([addresses[index] for index in indexes]))
            clear_labels = zip(*names[labels[:, is_clear]].tolist(), strict=True)
            found.update(zip(np.array(indexes)[is_clear].tolist(), clear_labels, strict=True))
    return [found.get(index) or labels_of(words) for index, words in enumerate(addresses)]
