"""Reads the weights of the model with which `usaddress` labels the words of an address.

The model is a conditional random field, in a file of CRFsuite's. Each attribute of a word, such as
`length:w:4` or `next:word:st`, adds to the scores of some labels, and so does each pair of neighbouring
labels. The labels with the highest sum win. We read the file ourselves, because `Tagger.info` of pycrfsuite
rounds the weights, and fails on this model's attributes that hold a line break.
"""

import struct
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Model(NamedTuple):
    labels: list[str]
    weights: dict[str, list[tuple[int, float]]]
    """For each attribute, the index of each label that it bears on, with what it adds to that label."""
    transitions: list[tuple[int, int, float]]
    """The indexes of a label and of the next, with what the pair adds. Any other pair adds nothing."""


def _names(data: bytes, start: int) -> list[str]:
    """Reads a table of names, in the order of their numbers."""
    count, index = struct.unpack_from("<16x2I", data, start)
    records = (start + offset for offset in struct.unpack_from(f"<{count}I", data, start + index))
    # A record has a number, a size, and a name that ends in a zero byte.
    return [data[record + 8 : data.index(0, record + 8)].decode() for record in records]


@cache
def model() -> Model:
    import usaddress

    data = Path(usaddress.MODEL_PATH).read_bytes()
    weights_at, labels_at, attributes_at = struct.unpack_from("<28x3I", data)
    (size,) = struct.unpack_from("<4xI", data, weights_at)
    attributes, found = _names(data, attributes_at), Model(_names(data, labels_at), {}, [])
    records = struct.iter_unpack("<3Id", data[weights_at + 12 : weights_at + size])
    for is_transition, source, label, weight in records:
        if is_transition:
            found.transitions.append((source, label, weight))
        else:
            found.weights.setdefault(attributes[source], []).append((label, weight))
    return found
