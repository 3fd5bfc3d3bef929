"""Says in words why two rows matched. It names columns, and quotes no cell."""

import numpy as np
import pyarrow as pa

from tidegate.matching.features import Integers
from tidegate.matching.levels import Level

DECIDED = "decided to be the same"
_WORDS = {
    Level.EQUAL: "equal",
    Level.CLOSE: "close",
    Level.SHORTER: "one is shorter",
    Level.MOSTLY: "mostly alike",
    Level.PARTLY: "partly alike",
    Level.DIFFERENT: "different",
    Level.BLANK: "blank",
}


def reasons(names: list[str], levels: Integers) -> pa.Array:
    """For each pair, such as `equal: email, phone; close: name`."""

    def reason(of_pair: Integers) -> str:
        found = (
            (word, [names[column] for column in np.flatnonzero(of_pair == level)])
            for level, word in _WORDS.items()
        )
        return "; ".join(f"{word}: {', '.join(columns)}" for word, columns in found if columns)

    distinct, positions = np.unique(levels.T, axis=0, return_inverse=True)
    return pa.array(map(reason, distinct), pa.string()).take(positions)
