"""The awkward cases of each primitive and date format, which every engine and warehouse must get right."""

from dataclasses import dataclass

from tests.engines.running import plan_of, spelt


@dataclass
class Fails:
    reason: str


MAX, MIN = 2**63 - 1, -(2**63)
HUGE = "9" * 36 + ".99"
OVERFLOW, BY_ZERO = Fails("overflow"), Fails("division by zero")
COLUMNS = {
    **dict.fromkeys("st", "text"),
    **dict.fromkeys("ij", "integer"),
    **dict.fromkeys("fg", "float"),
    **dict.fromkeys("pq", "boolean"),
    "d": "decimal(10,2)",
    "w": "decimal(38,2)",
    "day": "date",
    "ts": "timestamp",
    "tz": "timestamptz",
}

# An expression, the columns that it is given, and rows of their cells followed by the result's spelling.
CASES = [
    ("upper(s)", "s", [("straße", "STRASSE"), ("ǆ", "Ǆ"), ("ŉ", "ʼN"), (None, None)]),
    ("lower(s)", "s", [("İ", "i̇"), ("ΟΔΟΣ", "οδος"), ("ẞ", "ß"), ("", "")]),
    ("trim(s)", "s", [("\t\xa0a b\u3000\n", "a b"), ("\x1fa\u200b", "\x1fa\u200b"), (" ", "")]),
    ("rtrim(s, '0.') || ltrim(s, '1')", "s", [("10.00", "10.00"), ("1", "1")]),
    ("length(s)", "s", [("😀e\u0301", "3"), ("", "0"), ("a\0b", "3")]),
    ("s || t || i", "s t i", [("a", "'\"\\{}", 1, "a'\"\\{}1"), ("a", None, 1, None)]),
    ("substring(s, 2)", "s", [("😀bc", "bc"), ("", "")]),
    (
        "substring(s, i, j)",
        "s i j",
        [
            ("añb", 2, 1, "ñ"),
            ("abc", MAX, MAX, ""),
            ("abc", 1, None, None),
            ("abc", None, 1, None),
            ("abc", 0, 1, Fails("the start of substring must not be less than 1")),
            ("abc", 1, -1, Fails("the length of substring must not be less than 0")),
        ],
    ),
    (
        "left(s, i) || '|' || right(s, i)",
        "s i",
        [("abc", 2, "ab|bc"), ("abc", 0, "|"), ("abc", MAX, "abc|abc")],
    ),
    ("split_part(s, '.', 2)", "s", [("a.b.c", "b"), ("a", ""), ("", ""), (None, None)]),
    (
        "split_part(s, 'aa', i)",
        "s i",
        [
            ("baaac", -1, "ac"),
            ("b", MIN, ""),
            ("b", None, None),
            ("b", 0, Fails("the place of split_part must not be 0")),
        ],
    ),
    ("split_part(s, t, 1)", "s t", [("a,b", ",", "a"), ("a,b", "", "a,b"), ("a", None, None)]),
    ("replace(s, '.', '$0\\1')", "s", [("a.b", "a$0\\1b")]),
    ("replace(s, t, 'x')", "s t", [("aaa", "aa", "xa"), ("ab", "", "ab")]),
    (
        "starts_with(s, t) and ends_with(s, t)",
        "s t",
        [("aba", "a", "true"), ("", "", "true"), ("a", None, None)],
    ),
    ("s < t", "s t", [("Z", "a", "true"), ("\uffff", "😀", "true"), ("a ", "a", "false")]),
    ("s like 'a_c%'", "s", [("a\nc\n", "true"), ("a😀c", "true"), ("Abc", "false"), (None, None)]),
    ("s not like '%!%.' escape '!'", "s", [("5%.", "false"), ("5%x", "true"), ("5%.\n", "true")]),
    ("s like '%a%b%'", "s", [("xa\nby", "true"), ("ba", "false")]),
    ("regexp_like(s, '^\\d+$')", "s", [("12", "true"), ("١٢", "false"), ("12\n", "false")]),
    ("regexp_like(s, '^\\w\\s.$')", "s", [("a\xa0é", "true"), ("é a", "false"), ("a \n", "false")]),
    ("regexp_like(s, '^[\\p{L}-]+$')", "s", [("Zoë-李", "true"), ("a1", "false")]),
    ("regexp_like(s, '^(a+)+$')", "s", [("a" * 5000 + "b", "false")]),
    ("i + j", "i j", [(MAX, 1, OVERFLOW), (MAX, MIN, "-1"), (1, None, None)]),
    ("i * j", "i j", [(MIN, -1, OVERFLOW), (2**31, 2**31, str(2**62))]),
    ("-i", "i", [(MIN, OVERFLOW), (0, "0")]),
    ("abs(i)", "i", [(MIN, OVERFLOW), (-3, "3"), (None, None)]),
    ("abs(d)", "d", [("-1.5", "1.50"), ("0", "0.00")]),
    ("i % j", "i j", [(-7, 2, "-1"), (7, -2, "1"), (MIN, -1, "0"), (1, 0, BY_ZERO), (None, 0, None)]),
    ("i / j", "i j", [(7, 2, "3.500000"), (-2, 3, "-0.666667"), (-1, MAX, "0.000000"), (1, 0, BY_ZERO)]),
    ("d * d + 0.1", "d", [("1.25", "1.6625"), ("-0.01", "0.1001")]),
    ("w + w", "w", [(HUGE, OVERFLOW), ("4" + "0" * 35, "8" + "0" * 35 + ".00")]),
    ("w * d", "w d", [(HUGE, 1, OVERFLOW), (HUGE, 0, "0.0000"), ("1e30", "-2", "-2" + "0" * 30 + ".0000")]),
    ("w / d", "w d", [(HUGE, 1, OVERFLOW), (1, 0, BY_ZERO), (1, 8, "0.125000")]),
    ("w > 0.001 and w <> i", "w i", [(HUGE, MAX, "true"), (0, 1, "false")]),
    ("f * g", "f g", [("1e308", 10, OVERFLOW), ("0.1", 3, "0.30000000000000004")]),
    ("f / g", "f g", [(1, 0, BY_ZERO), (0, "-0.0", BY_ZERO), ("1e308", "0.1", OVERFLOW)]),
    ("-f", "f", [(0, "0.0"), ("-0.0", "0.0"), (1, "-1.0")]),
    ("1 + i % 4 * 2", "i", [(7, "7")]),
    ("p = q is null", "p q", [(False, None, "false")]),
    ("f / 10", "f", [(3, "0.3"), (7, "0.7"), (6, "0.6")]),
    ("round(f, 2)", "f", [("2.675", "2.68"), ("-0.001", "0.0"), ("1e300", "1e+300"), ("0.571", "0.57")]),
    ("round(d, 1)", "d", [("0.25", "0.3"), ("-0.25", "-0.3"), ("-0.04", "0.0")]),
    ("round(w)", "w", [(HUGE, "1" + "0" * 36)]),
    (
        "cast(s as integer)",
        "s",
        [
            (" 12 ", "12"),
            ("+007.00", "7"),
            (" ", None),
            *((bad, Fails("not a valid integer")) for bad in ("1.9", "١", "1_0", str(MAX + 1))),
        ],
    ),
    ("try_cast(s as float)", "s", [("nan", None), ("inf", None), ("1e999", None), ("1e0002", "100.0")]),
    ("try_cast(s as decimal(4,2))", "s", [("1.005", None), ("100", None), ("-0", "0.00"), ("1e1", "10.00")]),
    ("try_cast(s as boolean)", "s", [("yEs", "true"), ("0", "false"), ("2", None)]),
    ("try_cast(s as date)", "s", [("2023-02-29", None), ("2024-1-1", None), ("0000-01-01", None)]),
    (
        "try_cast(s as timestamp)",
        "s",
        [("2024-01-01 10:00:60", None), ("2024-01-01 10:00:00.5", "2024-01-01T10:00:00.500000")],
    ),
    (
        "try_cast(s as timestamptz)",
        "s",
        [("2024-01-01T00:30:00+01:00", "2023-12-31T23:30:00Z"), ("2024-01-01T00:30:00", None)],
    ),
    ("f::text", "f", [("1e-5", "1e-05"), ("1e16", "1e+16"), ("-0.0", "-0.0"), (5, "5.0")]),
    ("ts || ' ' || p", "ts p", [("0001-01-01", True, "0001-01-01T00:00:00 true")]),
    ("try_cast(f as decimal(10,2))", "f", [("0.1", "0.10"), ("0.125", None)]),
    ("try_cast(d as integer)", "d", [("2.00", "2"), ("2.50", None)]),
    ("try_cast(ts as date)", "ts", [("2024-01-01", "2024-01-01"), ("2024-01-01 00:01", None)]),
    ("cast(p as integer)", "p", [(True, "1"), (False, "0"), (None, None)]),
    ("year(tz) || '/' || month(tz) || '/' || day(tz)", "tz", [("2024-01-01T00:30+01:00", "2023/12/31")]),
    ("date(ts)", "ts", [("1969-12-31 23:59", "1969-12-31")]),
    ("day between '2024-01-01' and ts", "day ts", [("2024-01-01", "2024-01-01 09:00", "true")]),
    ("p and q", "p q", [(None, False, "false"), (None, True, None), (True, True, "true")]),
    ("p or not q", "p q", [(None, False, "true"), (None, True, None), (False, True, "false")]),
    ("p is not true", "p", [(None, "true"), (True, "false")]),
    ("i is distinct from j", "i j", [(None, None, "false"), (None, 1, "true"), (1, 1, "false")]),
    ("i in (1, 2.5)", "i", [(1, "true"), (2, "false"), (None, None)]),
    ("i not in (1, null)", "i", [(1, "false"), (2, None)]),
    ("f in (0, 1)", "f", [("-0.0", "true")]),
    ("nullif(s, '')", "s", [("", None), (" ", " ")]),
    ("case i when 1 then 1 when 2 then 2.5 end", "i", [(1, "1.0"), (2, "2.5"), (None, None)]),
    ("case when j <> 0 then i % j else 0 end", "i j", [(1, 0, "0"), (5, 3, "2")]),
    ("case when i % j = 0 then 1 else 2 end", "i j", [(1, 0, BY_ZERO)]),
    ("coalesce(i, cast(s as integer))", "i s", [(1, "x", "1"), (None, "x", Fails("not a valid integer"))]),
    ("coalesce(i % j, 5)", "i j", [(1, 0, BY_ZERO)]),
    ("j <> 0 and i % j = 0", "i j", [(1, 0, "false")]),
    ("j = 0 or i % j = 0", "i j", [(1, 0, "true")]),
    ("p and i % j = 0", "p i j", [(None, 1, 0, BY_ZERO)]),
    ("(i % j) is null", "i j", [(1, 0, BY_ZERO)]),
    ("(i + i) + (i % j)", "i j", [(MAX, 0, OVERFLOW)]),
    ("upper('é') || (1 / 4)", "i", [(1, "É0.250000"), (2, "É0.250000")]),
]


def assert_primitive(run, text, names, rows):
    plan = plan_of(
        {name: COLUMNS[name] for name in names.split()}, [{"derive": {"column": "x", "value": text}}]
    )
    answer = run(plan, [dict(zip(names.split(), row, strict=False)) for row in rows])
    results = [spelt(record["x"]) for record in answer["records"]]
    for rejection in answer["rejected"]:
        results.insert(rejection["index"], Fails(rejection["reason"].removeprefix("x: ")))
    assert results == [row[-1] for row in rows]


FORMATS = [
    ("%d/%m/%Y", "date", {"1/2/2024": "2024-02-01", "30/02/2024": None, "1/2/24": None, "1/1/0000": None}),
    ("%Y%m%d", "date", {"20240111": "2024-01-11", "2024111": None}),
    ("%B %d, %Y", "date", {"mAY 5, 2024": "2024-05-05", "Sep 5, 2024": None}),
    ("%d.%m.%y", "date", {"01.01.49": "2049-01-01", "01.01.50": "1950-01-01"}),
    ("%Y-%m-%d %H:%M", "date", {"2024-01-01 0:00": "2024-01-01", "2024-01-01 0:01": None}),
    ("%d %b %Y", "timestamp", {"2 Jan 2024": "2024-01-02T00:00:00"}),
    ("%d/%m/%Y %H:%M:%S", "timestamp", {"1/2/2024 3:04:05": "2024-02-01T03:04:05", "1/2/2024 3:04:60": None}),
    ("%m/%d/%Y %I:%M %p", "timestamp", {"1/2/2024 12:30 am": "2024-01-02T00:30:00"}),
    ("%Y-%m-%d %H:%M:%S.%f%z", "timestamptz", {"2024-01-01 00:00:00.5-0130": "2024-01-01T01:30:00.500000Z"}),
]


def assert_format(run, layout, type_, cells):
    options = {"column": "s", "to": type_, "formats": [layout], "first_year": 1950, "on_error": "clear"}
    answer = run(plan_of({"s": "text"}, [{"convert": options}]), [{"s": cell} for cell in cells])
    assert [spelt(record["s"]) for record in answer["records"]] == list(cells.values())
