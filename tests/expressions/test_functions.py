"""The functions' awkward cases, on every engine."""

import calendar
import random
from datetime import datetime, timedelta

import pytest

from tests.engines.primitive_cases import BY_ZERO, HUGE, MAX, MIN, OVERFLOW, Fails, assert_primitive
from tests.engines.running import ENGINES, plan_of

pytestmark = pytest.mark.parametrize("run", ENGINES)

OUT_OF_RANGE, NO_DATE = Fails("outside the years 1 to 9999"), Fails("not a valid date")
TOO_LONG = Fails("longer than 10,000 characters, the most in which this pattern is replaced")
CASES = [
    ("if(p, 1, 2.5)", "p", [(True, "1.0"), (None, "2.5")]),
    ("greatest(i, j, d)", "i j d", [(1, None, "1.5", "1.50"), (None, 3, None, "3.00"), (None,) * 4]),
    ("least(s, t)", "s t", [("a", "Z", "Z"), (None, "b", "b"), ("a", None, "a")]),
    ("initcap(s)", "s", [("éCOLE d'été-2nd (x)", "École D'été-2nd (X)"), ("ab cd", "Ab Cd"), ("", "")]),
    (
        "lpad(s, i, 'xy')",
        "s i",
        [
            ("é", 4, "xyxé"),
            ("abc", 2, "ab"),
            ("a", None, None),
            ("a", 1001, Fails("the length of lpad must not be more than 1000")),
        ],
    ),
    ("rpad(s, 3) || '|'", "s", [("", "   |"), (None, None)]),
    ("concat(s, i)", "s i", [("a", 1, "a1"), ("a", None, None)]),
    (
        "concat_ws(t, s, i, s)",
        "t s i",
        [(", ", "a", None, "a, a"), ("-", "", 1, "-1-"), ("-", None, None, ""), (None, "a", 1, None)],
    ),
    ("translate(s, 'abé', 'ba')", "s", [("abéc", "bac")]),
    ("strpos(s, t)", "s t", [("éab", "b", "3"), ("a", "b", "0"), ("", "", "1"), ("a", None, None)]),
    ("contains(s, '.')", "s", [("a.", "true"), ("ab", "false"), (None, None)]),
    ("s ilike 'É_%'", "s", [("éa", "true"), ("é", "false")]),
    ("left(md5(s), 8) || left(sha256(s), 8)", "s", [("abc", "90015098ba7816bf"), (None, None)]),
    ("regexp_extract(s, 'a|ab')", "s", [("xab", "a"), ("x", None)]),
    ("regexp_extract(s, '<(.+?)>(x)?', 1)", "s", [("<é><b>", "é")]),
    ("regexp_extract(s, '(a)|(b*)c', 2)", "s", [("a", None), ("c", ""), ("bbc", "bb")]),
    ("regexp_replace(s, '(a)(x)?(b)', '\\3\\2\\\\\\$1$')", "s", [("abaxb", "b\\$1$bx\\$1$")]),
    ("regexp_replace(s, 'a', '\\0\\0')", "s", [("aba", "aabaa")]),
    ("regexp_replace(s, '^a+|b$', '')", "s", [("aabab", "ba"), ("ab\n", "b\n")]),
    ("regexp_replace(s, 'a*b|a', '')", "s", [("a" * 2000, ""), ("a" * 10_001, TOO_LONG)]),
    ("regexp_replace(s, 'a+b', '') = s", "s", [("a" * 500_000, "true")]),
    ("floor(d) || ceil(d) || trunc(d)", "d", [("-1.5", "-2-1-1"), ("1.2", "121"), ("-0.2", "-100")]),
    ("floor(f) || ' ' || ceil(f)", "f", [("-5e-324", "-1.0 0.0"), ("1e300", "1e+300 1e+300")]),
    ("floor(w)", "w", [(HUGE, "9" * 36)]),
    ("sign(f)", "f", [("-0.0", "0"), ("-1e-9", "-1"), (None, None)]),
    ("div(i, j)", "i j", [(-7, 2, "-3"), (MAX, -1, str(-MAX)), (MIN, -1, OVERFLOW), (1, 0, BY_ZERO)]),
    ("power(i, 5)", "i", [(-2, "-32"), (10**4, OVERFLOW)]),
    ("power(d, 2)", "d", [("1.05", "1.1025")]),
    ("sqrt(i)", "i", [(2, "1.4142135623730951"), (-1, Fails("the square root of a negative number"))]),
    (
        "make_date(i, j, 29)",
        "i j",
        [(2024, 2, "2024-02-29"), (2023, 2, NO_DATE), (12024, 1, NO_DATE), (-1, 1, NO_DATE), (None, 1, None)],
    ),
    (
        "dateadd('month', i, ts)",
        "i ts",
        [
            (1, "2024-01-31 10:00", "2024-02-29T10:00:00"),
            (0, "9999-12-31", "9999-12-31T00:00:00"),
            (-1, "0001-01-31", OUT_OF_RANGE),
            (MAX, "2024-01-01", OVERFLOW),
            (1, None, None),
        ],
    ),
    ("dateadd('day', i, day)", "i day", [(-1, "1970-01-01", "1969-12-31"), (1, "9999-12-31", OUT_OF_RANGE)]),
    ("dateadd('HOUR', 36, day)", "day", [("2024-02-28", "2024-02-29T12:00:00")]),
    ("date_trunc('day', tz)", "tz", [("2024-01-01T00:30+01:00", "2023-12-31T00:00:00Z")]),
    ("date_trunc('quarter', day)", "day", [("0001-06-30", "0001-04-01")]),
    ("datediff('year', day, '2024-01-01')", "day", [("2023-12-31", "1"), ("2025-06-01", "-1")]),
    (
        "years_between(day, '2023-02-28')",
        "day",
        [("2000-02-29", "22"), ("2000-02-28", "23"), ("2024-01-01", "0")],
    ),
    (
        "to_date(s, '%d.%m.%Y')",
        "s",
        [(" 1.2.2024", "2024-02-01"), (" ", None), ("x", Fails("not a valid date in that format"))],
    ),
    ("to_timestamp(s, '%Y%m%d %H%z')", "s", [("20240101 00+01", "2023-12-31T23:00:00Z")]),
    ("strftime(day, '%Y%%')", "day", [("0001-01-01", "0001%"), (None, None)]),
]


@pytest.mark.parametrize(("text", "names", "rows"), CASES, ids=[case[0] for case in CASES])
def test_function(run, text, names, rows):
    assert_primitive(run, text, names, rows)


def test_the_calendar_is_pythons(run):
    layout, chance = "%a %A %b %B %d %m %y %Y %H %I %p %M %S %f", random.Random(1)
    expected = {
        "week(t)": lambda time: time.isocalendar().week,
        "isodow(t)": datetime.isoweekday,
        "dayofyear(t)": lambda time: time.timetuple().tm_yday,
        "quarter(t)": lambda time: (time.month + 2) // 3,
        "day(last_day(t))": lambda time: calendar.monthrange(time.year, time.month)[1],
        "date(date_trunc('week', t))": lambda time: time.date() - timedelta(time.weekday()),
        "datediff('day', '2000-01-01', t)": lambda time: time.toordinal() - 730120,
        f"strftime(t, '{layout}')": lambda time: time.strftime(layout),
    }
    times = [
        datetime(chance.randint(1600, 2400), 1, 1) + timedelta(chance.uniform(-5, 5)) for _ in range(150)
    ]
    times += [datetime(1900, 1, 1) + timedelta(chance.uniform(0, 70_000)) for _ in range(150)]
    steps = [{"derive": {"column": f"x{place}", "value": text}} for place, text in enumerate(expected)]
    answer = run(plan_of({"t": "timestamp"}, steps), [{"t": time.isoformat()} for time in times])
    assert [list(record.values())[1:] for record in answer["records"]] == [
        [function(time) for function in expected.values()] for time in times
    ]
