"""Turns JSON text into Python values and back, without changing a number's digits or the order of keys."""

import json
import math
from decimal import Decimal
from typing import Any

import msgspec


class Number(str):
    """A JSON number with a point or an exponent, as its literal digits."""

    __slots__ = ()


class LiteralFloat(float):
    """A JSON number for Python code to compute with. Left alone, it is written back digit for digit."""

    __slots__ = ("_digits",)

    def __init__(self, digits: str) -> None:
        self._digits = str(digits)

    def __repr__(self) -> str:
        return self._digits


class NotJson(ValueError):
    """The message says what is wrong, and never repeats a value."""


def _digits(number: object) -> msgspec.Raw:
    if not isinstance(number, Number | LiteralFloat):
        raise TypeError(type(number).__name__)
    return msgspec.Raw((number if isinstance(number, str) else repr(number)).encode())


decode = msgspec.json.Decoder(float_hook=Number).decode
"""It keeps only the last of a repeated key, and reads -0 as 0. `parse` does neither."""
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_digits).encode
"""It writes a NaN as null. `write` refuses one."""


def exact_number(digits: str) -> float | Decimal:
    """Reads a JSON number for a Python user: as a float, or as a `Decimal` if a float would lose digits."""
    value = float(digits)
    return value if Decimal(repr(value)) == Decimal(digits) else Decimal(digits)


def keeps_all_keys(text: bytes, value: object) -> bool:
    """Tells whether `decode` surely lost no repeated key, since the value has all the text's colons."""
    return b"\\u003" not in text and text.count(b":") == encode(value).count(b":")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise NotJson("has a key twice in one object")
    return fields


def _whole(digits: str) -> object:
    return Number(digits) if digits == "-0" else int(digits)


def parse(text: str) -> Any:
    """Raises `NotJson`. A number that is no plain integer becomes a `Number`."""
    try:
        value = decode(data := text.encode())
        if "-0" not in text and keeps_all_keys(data, value):
            return value
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=Number, parse_int=_whole)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise NotJson("not valid JSON") from None


def is_finite(value: object) -> bool:
    """Tells whether a value holds no NaN and no infinity, at any depth. A `LiteralFloat` such as 1e999 is
    finite, since its digits are kept."""
    if isinstance(value, dict | list | tuple):
        return all(map(is_finite, value.values() if isinstance(value, dict) else value))
    if isinstance(value, Decimal):
        return value.is_finite()
    return not isinstance(value, float) or math.isfinite(value) or isinstance(value, LiteralFloat)


def write(value: object) -> str:
    """Returns the JSON text of a value, without spaces. Raises `NotJson`."""
    try:
        text = encode(value).decode()
        # The encoder writes a float's NaN as null.
        if "null" not in text or is_finite(value):
            return text
    except (TypeError, UnicodeError, RecursionError):
        raise NotJson("has a value that JSON cannot hold") from None
    except ValueError:
        # It refuses a decimal's NaN by itself.
        if is_finite(value):
            raise
    raise NotJson("has a NaN or an infinity, which JSON cannot hold")
