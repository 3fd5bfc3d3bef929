"""Groups values by their shape, so that a regular expression runs once for many values.

A shape has `9` for each ASCII digit, `A` for each ASCII capital and `a` for each small ASCII letter. A
million phone numbers have a few dozen shapes. The shape `999-9999` shows that a value is no email address,
and that it can be dialled. It does not show whether there is a leading zero, so that is tested on the values.
"""

import re
from collections.abc import Mapping
from functools import cache
from string import ascii_lowercase, ascii_uppercase, digits

import polars as pl
import pyarrow as pa

_STANDS_FOR = {"9": digits, "A": ascii_uppercase, "a": ascii_lowercase}
_TO_SHAPE = bytes.maketrans(
    "".join(_STANDS_FOR.values()).encode(),
    "".join(sign * len(characters) for sign, characters in _STANDS_FOR.items()).encode(),
)
_TOKEN = re.compile(r"\\p\{\w+\}|\\.|\(\?i\)|\{[0-9,]+\}|(?P<choice>\[(?:\\.|[^]\\])+\]|[0-9A-Za-z])")
"""Finds the sets and the literal letters and digits of a pattern. It steps over escapes, flags and counts."""


@cache
def _signs(choice: str, ignores_case: bool) -> tuple[str, str]:
    """Returns the signs for which a set or a literal matches some character, and some but not all."""
    matcher = re.compile(choice, re.IGNORECASE if ignores_case else 0)
    found = {sign: len(matcher.findall(characters)) for sign, characters in _STANDS_FOR.items()}
    some = "".join(sign for sign in found if found[sign])
    return some, "".join(sign for sign in some if found[sign] < len(_STANDS_FOR[sign]))


@cache
def for_shapes(pattern: str) -> tuple[str, str]:
    """Rewrites a pattern for values as two patterns for shapes. If a value matches, its shape matches the
    first. If a shape matches the second, all of its values match.

    The pattern may begin with `(?i)`. It must have no other flag, no named group and no nested set, and it
    must not write a letter or a digit as an escape.
    """

    def rewritten(form: str) -> str:
        def token(match: re.Match[str]) -> str:
            some, partly = _signs(match[0], pattern.startswith("(?i)")) if match["choice"] else ("", "")
            return form.format(choice=match[0], some=some, partly=partly) if partly else match[0]

        return _TOKEN.sub(token, pattern)

    return rewritten("[{choice}{some}]"), rewritten("[{choice}--[{partly}]]")


def shapes_of(values: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Returns the different shapes of some texts, and for each text the index of its shape."""
    texts = values.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    nulls, offsets, content = texts.buffers()
    signs = pa.py_buffer(content.to_pybytes().translate(_TO_SHAPE))
    shapes = pa.Array.from_buffers(texts.type, len(texts), [nulls, offsets, signs], offset=texts.offset)
    encoded = shapes.dictionary_encode()
    return pl.Series(encoded.dictionary), pl.Series(encoded.indices).cast(pl.UInt32)


def judge(shapes: pl.Series, patterns: Mapping[str, str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns two frames with a row for each shape and a column for each pattern. The first says whether all
    values of the shape match, and the second whether they have to be tested. A column that would be false
    throughout is left out."""
    frame, forms = shapes.to_frame(), {name: for_shapes(each) for name, each in patterns.items()}
    loosely = frame.select(**{name: pl.first().str.contains(loose) for name, (loose, _) in forms.items()})
    possible = {each.name: each for each in loosely if each.any()}
    unsure = [name for name in possible if forms[name][0] != forms[name][1]]
    strictly = frame.select(**{name: pl.first().str.contains(forms[name][1]) for name in unsure})
    certain = possible | strictly.to_dict()
    doubtful = {name: possible[name] & ~strictly[name] for name in unsure}
    return _not_all_false(certain), _not_all_false(doubtful)


def _not_all_false(columns: Mapping[str, pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({name: each for name, each in columns.items() if each.any()})
