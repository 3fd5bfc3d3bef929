"""The words and trigrams of texts, as sparse matrices with a row for each text.

A feature is numbered by its hash, so that tables which were read apart have the same numbers.
"""

from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

Features: TypeAlias = csr_array
Integers = NDArray[np.integer]
Floats = NDArray[np.floating]
Hashes = NDArray[np.uint64]
Flags = NDArray[np.bool_]

FEATURES = 1 << 30
_TRIGRAMS = 1 << 24
"""Three bytes are their own number. Words have the numbers above."""
LONGEST = 1000
"""The characters of a value that give its features."""
_END = ord("\n")


def word_hashes(texts: pl.Expr) -> pl.Expr:
    return texts.str.head(LONGEST).str.split(" ").list.eval(pl.element().hash())


def words(hashes: pl.Series) -> Features:
    """Takes the lists that `word_hashes` gives."""
    lists = hashes.to_arrow()
    rows = np.repeat(np.arange(len(lists), dtype=np.int32), np.diff(lists.offsets))
    return _matrix(rows, lists.flatten().to_numpy() % (FEATURES - _TRIGRAMS) + _TRIGRAMS, len(lists))


def trigrams(texts: list[str]) -> Features:
    """The texts have no line break."""
    joined = "".join([f" {text[:LONGEST]} \n" for text in texts])
    data = np.frombuffer(joined.encode(), np.uint8).astype(np.int32)
    is_end = data == _END
    inside = ~(is_end[:-2] | is_end[1:-1] | is_end[2:])
    numbers = data[:-2] << 16 | data[1:-1] << 8 | data[2:]
    return _matrix(np.cumsum(is_end, dtype=np.int32)[:-2][inside], numbers[inside], len(texts))


def _matrix(rows: Integers, numbers: Integers, height: int) -> Features:
    """`rows` is sorted. A feature counts once in a row."""
    starts = np.searchsorted(rows, np.arange(height + 1, dtype=np.int32)).astype(np.int32)
    found = csr_array((np.ones(len(rows), np.float32), numbers.astype(np.int32), starts), (height, FEATURES))
    found.sum_duplicates()
    found.data[:] = 1
    return found


def rows_of(features: Features) -> Integers:
    """The row of each stored feature."""
    return np.repeat(np.arange(features.shape[0], dtype=np.int32), np.diff(features.indptr))


def weighted(features: Features, weights: Floats) -> Features:
    """The same features, with a weight for each."""
    return csr_array((weights.astype(np.float32), features.indices, features.indptr), features.shape)


def sums(features: Features) -> Floats:
    return np.bincount(rows_of(features), features.data, features.shape[0]).astype(np.float32)


def greatest(features: Features) -> Floats:
    """Each row's greatest weight, or zero."""
    found = np.zeros(features.shape[0], np.float32)
    np.maximum.at(found, rows_of(features), features.data)
    return found


def mixed(one: Hashes, other: Hashes | Integers | int) -> Hashes:
    """A hash of both."""
    both = (one ^ (one >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + np.asarray(other, np.uint64)
    return np.asarray((both ^ (both >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93))
