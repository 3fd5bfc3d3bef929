"""Conversions between types. A warehouse's own are lenient, so they get only text of the right shape."""

from datetime import datetime, timedelta

from tidegate.connections.sql.warehouse.dialect import Dialect, when
from tidegate.expressions.time_formats import MONTHS, TimeFormat
from tidegate.schema.cells import (
    BOOLEANS,
    DATE_PATTERN,
    NUMBER_PATTERN,
    TIME_PATTERN,
    WHITESPACE,
    ZONE_PATTERN,
)
from tidegate.schema.types import DATE, FLOAT, INTEGER, TEXT, Type

_FIRST, _LAST = (
    (each - datetime(1970, 1, 1)) // timedelta(microseconds=1) for each in (datetime.min, datetime.max)
)


def _whole(dialect: Dialect, text: str, pattern: str) -> str:
    """Gives the text if all of it matches the pattern, and else null."""
    plain = pattern.replace("\\.", "\\x2e").replace("[+-]", "[\\x2b\\x2d]")
    return when(dialect.matches(text, f"^(?:{plain})\\z"), text)


def _number(dialect: Dialect, digits: str) -> str:
    """Reads a few digits, with or without a sign. Empty text is 0."""
    return "COALESCE({}, 0)".format(dialect.cast(f"NULLIF({digits}, '')", INTEGER))


def from_epoch(dialect: Dialect, count: str, type_: Type) -> str:
    count = dialect.let(count)
    return dialect.cast(
        dialect.call("from epoch", when(f"{count} BETWEEN {_FIRST} AND {_LAST}", count)), type_
    )


def _date(dialect: Dialect, text: str) -> str:
    text = dialect.let(text)
    return dialect.parse(when(f"{text} >= '0001'", text), DATE)


def _offset(dialect: Dialect, zone: str) -> str:
    """Reads a time zone's offset in minutes."""
    digits = dialect.let(f"REPLACE({zone}, ':', '')")
    hours, minutes = (_number(dialect, f"SUBSTR({digits}, {start}, 2)") for start in (2, 4))
    return f"CASE WHEN SUBSTR({digits}, 1, 1) = '-' THEN -1 ELSE 1 END * ({hours} * 60 + {minutes})"


def _clock(hour: str, minute: str, second: str, microsecond: str) -> str:
    return f"((({hour}) * 60 + {minute}) * 60 + {second}) * 1000000 + {microsecond}"


def _fraction(dialect: Dialect, digits: str) -> str:
    return _number(dialect, f"SUBSTR({digits} || '000000', 1, 6)")


def _time(dialect: Dialect, text: str, type_: Type) -> str:
    has_zone = type_.kind == "timestamptz"
    rest = f"[T ]{TIME_PATTERN}{ZONE_PATTERN}" if has_zone else f"(?:[T ]{TIME_PATTERN})?"
    text = dialect.let(_whole(dialect, text, DATE_PATTERN + rest))
    day = dialect.call("to epoch", _date(dialect, f"SUBSTR({text}, 1, 10)"))
    time, offset = dialect.let(f"SUBSTR({text}, 12)"), "0"
    if has_zone:
        offset = _offset(dialect, dialect.capture(time, "([Z\\x2b\\x2d][0-9:]*)\\z", 1))
        time = dialect.let(dialect.capture(time, "^([0-9:\\x2e]*)", 1))
    hour, minute, second = (_number(dialect, f"SUBSTR({time}, {start}, 2)") for start in (1, 4, 7))
    clock = _clock(hour, f"{minute} - {offset}", second, _fraction(dialect, f"SUBSTR({time}, 10)"))
    return from_epoch(dialect, f"{day} + {clock}", type_)


def _decimal(dialect: Dialect, text: str, type_: Type) -> str:
    """The usual spelling is tried first, and the rest then work on null."""
    usual = dialect.let(_whole(dialect, text, f"[+-]?[0-9]+(?:\\.[0-9]{{0,{type_.scale}}})?"))
    other = dialect.let(when(f"{usual} IS NULL", f"UPPER({_whole(dialect, text, NUMBER_PATTERN)})"))
    mantissa = dialect.let(f"SPLIT_PART({other}, 'E', 1)")
    digits = dialect.let(dialect.trim(f"REPLACE({mantissa}, '.', '')", "right", "0"))
    exponent = _number(dialect, f"SPLIT_PART({other}, 'E', 2)")
    places = f"LENGTH({digits}) - LENGTH(SPLIT_PART({mantissa}, '.', 1)) - {exponent}"
    exact = f"CASE WHEN {digits} IN ('', '+', '-') THEN '0' WHEN {places} <= {type_.scale} THEN {other} END"
    return dialect.parse(f"COALESCE({usual}, {exact})", type_)


def from_text(dialect: Dialect, text: str, type_: Type) -> str:
    text = dialect.let(dialect.trim(text, "both", WHITESPACE))
    match type_.kind:
        case "integer":
            shaped = _whole(dialect, text, "[+-]?[0-9]+(?:\\.0*)?")
            return dialect.parse(f"SUBSTR({shaped}, 1, POSITION('.' IN {text} || '.') - 1)", type_)
        case "float":
            return dialect.finite(
                dialect.parse(_whole(dialect, text, NUMBER_PATTERN.replace("{1,3}", "+")), type_)
            )
        case "decimal":
            return _decimal(dialect, text, type_)
        case "boolean":
            word = dialect.let(f"LOWER({text})")
            yes, no = (", ".join(f"'{w}'" for w in BOOLEANS if BOOLEANS[w] is each) for each in (True, False))
            return f"CASE WHEN {word} IN ({yes}) THEN TRUE WHEN {word} IN ({no}) THEN FALSE END"
        case "date":
            shaped = _whole(dialect, text, DATE_PATTERN + "(?:[T ]00:00(?::00(?:\\.0{1,9})?)?)?")
            return _date(dialect, f"SUBSTR({shaped}, 1, 10)")
    return _time(dialect, text, type_)


def to_text(dialect: Dialect, value: str, type_: Type) -> str:
    """Formats a value of any type but float."""
    if type_.kind == "date":
        return dialect.call("date text", value)
    if type_.kind in ("timestamp", "timestamptz"):
        text = f"REPLACE(REPLACE({dialect.call('time text', value)}, ' ', 'T'), '.000000', '')"
        return f"{text} || 'Z'" if type_.kind == "timestamptz" else text
    return dialect.cast(value, TEXT)


def cast(dialect: Dialect, value: str, given: Type, type_: Type) -> str:
    match given.kind, type_.kind:
        case _, "text":
            return to_text(dialect, value, given)
        case "text", _:
            return from_text(dialect, value, type_)
        case "integer", "boolean":
            return f"CASE {value} WHEN 1 THEN TRUE WHEN 0 THEN FALSE END"
        case "float", "integer":  # A larger one is spelt with an exponent, as no integer is.
            small = dialect.let(when(f"ABS({value}) < 1e16", value))
            return dialect.cast(when(f"{small} = FLOOR({small})", small), type_)
        case "decimal", "float":  # Through its digits, it is rounded once.
            return dialect.parse(dialect.cast(value, TEXT), FLOAT)
        case "timestamp", "date":
            day = dialect.let(dialect.cast(value, DATE))
            return when(f"{dialect.cast(day, given)} = {value}", day)
        case "decimal", _ if given.scale > type_.scale:
            dropped = given.scale - type_.scale
            is_exact = f"RIGHT({dialect.cast(value, TEXT)}, {dropped}) = '{'0' * dropped}'"
            return dialect.fitted(when(is_exact, value), type_)
        case _, "integer" | "decimal":
            return dialect.fitted(value, type_)
    return dialect.cast(value, type_)


def parse_time(dialect: Dialect, text: str, layout: TimeFormat) -> str:
    pattern = "^{}\\z".format(layout.pattern.replace("[+-]", "[\\x2b\\x2d]"))
    text = dialect.let(when(dialect.matches(text, pattern), text))
    if sorted(layout.directives) == ["%Y", "%d", "%m"]:  # The usual ones take fewer searches.
        if layout.layout != "%Y-%m-%d":
            groups = [layout.directives.index(each) + 1 for each in ("%Y", "%m", "%d")]
            text = dialect.substitute(text, pattern, (groups[0], "-", groups[1], "-", groups[2]))
        return dialect.cast(_date(dialect, text), layout.type)
    parts = {each: dialect.capture(text, pattern, group) for group, each in enumerate(layout.directives, 1)}

    def number(directive: str) -> str:
        return _number(dialect, parts[directive]) if directive in parts else "0"

    def padded(digits: str, size: int) -> str:
        return f"LPAD({digits}, {size}, '0')"

    year, month = parts.get("%Y"), parts.get("%m")
    if year is None:
        first = layout.first_year or 0
        full = dialect.let(f"{first} + MOD({number('%y')} + {100 - first % 100}, 100)")
        year = padded(dialect.cast(when(f"{full} <= 9999", full), TEXT), 4)
    if month is None:
        numbers = {name[:3]: str(month) for month, name in enumerate(MONTHS, 1)}
        month = dialect.entry(f"LOWER(SUBSTR({parts.get('%b') or parts['%B']}, 1, 3))", numbers)
    day = _date(dialect, f"{year} || '-' || {padded(month, 2)} || '-' || {padded(parts['%d'], 2)}")
    hour = number("%H")
    if "%I" in parts:
        hour = f"MOD({number('%I')}, 12) + CASE WHEN LOWER({parts['%p']}) = 'pm' THEN 12 ELSE 0 END"
    minute = number("%M") + (f" - {_offset(dialect, parts['%z'])}" if "%z" in parts else "")
    fraction = _fraction(dialect, parts["%f"]) if "%f" in parts else "0"
    clock = _clock(dialect.cast(hour, INTEGER), minute, number("%S"), fraction)
    if layout.type == DATE:
        return when(f"{clock} = 0", day) if len(parts) > 3 else day
    return from_epoch(dialect, f"{dialect.call('to epoch', day)} + {clock}", layout.type)
