"""Which patterns give the same under POSIX's rule, held against a search of every way to match."""

import itertools
import random
import re

import pytest

from tidegate.connections.sql.snowflake.preference import depends_on_preference
from tidegate.expressions.patterns import extracting


@pytest.mark.parametrize(
    ("pattern", "depends"),
    [
        ("(a|ab)", True),
        ("(ab|a)", False),
        ("(a|ab)b?$", True),  # The matches end together, but the captures do not.
        ("(a?(?:ab)?)", True),
        ("(?:a|ab)(b*)$", True),
        ("([0-9.]+) ?(?:oz|ml)?", False),
        (r"(.*)@.*\.(?:com|org)", False),
        (r"(\p{L}|é1)", True),
        (r"(\p{N}|é1)", False),
        ("(^a|ab)", True),
        ("(a$|ab)", False),
    ],
)
def test_known_patterns(pattern, depends):
    assert depends_on_preference(extracting(pattern, 1).text) is depends


def test_a_pattern_that_takes_long_to_judge_is_refused():
    assert depends_on_preference(extracting("((?:a|b)*a[ab]{24})", 1).text)


PIECES = ["a", "b", "[ab]", "a*", "b?", "[ab]+", "(?:ab)?", "(?:ab)*", "(?:a|ab)", "(?:ab|a)", "(?:b|$)", ""]
TEXTS = ["".join(each) for size in range(6) for each in itertools.product("ab", repeat=size)]


def by_posix(parts, text):
    """The first match, as long as can be, and then each part as long as can be from the left."""
    tests = [re.compile(each.replace("$", "(?=!)") + "(?=!?#)") for each in parts]

    def fits(test, start, end):
        return test.match(text[start:end] + "!" * (end == len(text)) + "#")

    for start in range(len(text) + 1):
        ways = [(start,)]
        for test in tests:
            ends = range(start, len(text) + 1)
            ways = [
                (*way, end) for way in ways for end in ends if end >= way[-1] and fits(test, way[-1], end)
            ]
        if ways:
            best = max(ways, key=lambda way: (way[-1], way))
            return (start, best[-1]), (best[1], best[3])
    return None


def test_an_accepted_pattern_gives_posix_s_match_and_capture_on_every_short_text():
    chance, verdicts = random.Random(1), set()
    for _ in range(150):
        before, one, other, after = (chance.choice(PIECES) for _ in range(4))
        pattern = extracting(f"{before}({one}{other}){after}", 1).text
        verdicts.add(depends := depends_on_preference(pattern))
        search = re.compile(pattern.replace("\\z", "\\Z")).search
        for text in [] if depends else TEXTS:
            ours = (match := search(text)) and (match.span(), match.span(1))
            assert ours == by_posix([before, one, other, after], text), (pattern, text)
    assert verdicts == {True, False}
