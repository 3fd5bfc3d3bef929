"""The layout of a value: `AB-12` is `AA-99`."""

import polars as pl

LONGEST_SHOWN = 100
"""A longer value is cut."""
_LONGEST = 40


def cut(text: pl.Expr, length: int) -> pl.Expr:
    return pl.when(text.str.len_chars() > length).then(text.str.head(length) + "…").otherwise(text)


def pattern_of(shapes: pl.Expr) -> pl.Expr:
    """Turns shapes into layouts. Any capital is `A`, any other letter `a`, and a run of them `A+` or `a+`."""
    shape = shapes.str.head(10 * _LONGEST)
    small = r"\p{L}\p{M}--\p{Lu}"
    steps = {
        f"[{small}]{{2,}}": "a+",
        f"[{small}--a]": "a",
        r"\p{Lu}{4,}": "A+",
        r"\p{Lu}": "A",
    }
    for characters, sign in steps.items():
        shape = shape.str.replace_all(characters, sign)
    return cut(shape, _LONGEST)
