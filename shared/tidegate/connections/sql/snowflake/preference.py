"""Whether a pattern gives the same under POSIX's rule as under ours.

Of the matches that start first, we take the one whose choices come earliest in the pattern. POSIX takes the
longest, and then makes each part as long as it can from the left. The two agree if, on every text, our match
ends no earlier than any other and, among those that end with it, finishes no part before a capture earlier.
That is decided by running the pattern's automaton beside itself, on all texts at once.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from tidegate.connections.sql.snowflake.posix import posix

_TOKEN = re.compile(r"\[\^?[^]]+\]|\\x[0-9a-f]{2}|\\z|\(\?:|\{[0-9,]+\}|.", re.DOTALL)
_SIGNS = {"*": "{0,}", "+": "{1,}"}
_MOST_STEPS = 200_000
"""A pattern that takes longer to judge is refused."""


class _Node(NamedTuple):
    """A state. Its kind is `^`, `\\z`, "fork", "mark", "end", or the class of which it takes a character."""

    kind: str
    then: list[int]
    """In the order of our preference."""


class _Thread(NamedTuple):
    state: int
    marks: frozenset[int] = frozenset()
    is_early: bool = False
    """It has passed a mark before its rival did."""


class _Automaton:
    """A pattern's states, built from its end. A mark follows each part that holds or precedes a capture."""

    def __init__(self, pattern: str) -> None:
        self.nodes = [_Node("end", [])]
        self.start = self._choices(_TOKEN.findall(pattern), 0)
        self.steps = 0

    def _add(self, kind: str, *then: int) -> int:
        self.nodes.append(_Node(kind, list(then)))
        return len(self.nodes) - 1

    def _choices(self, tokens: list[str], then: int) -> int:
        sequences: list[list[list[str]]] = [[]]
        depth = 0
        for token in tokens:
            if depth or token[0] in "*+{":
                sequences[-1][-1].append(token)
            elif token == "|":
                sequences.append([])
            else:
                sequences[-1].append([token])
            depth += (token[0] == "(") - (token == ")")
        return self._add("fork", *(self._sequence(parts, then) for parts in sequences))

    def _sequence(self, parts: list[list[str]], then: int) -> int:
        matters = False
        for part in reversed(parts):
            matters |= "(" in part
            then = self._repeat(part, self._add("mark", then) if matters else then)
        return then

    def _repeat(self, part: list[str], then: int) -> int:
        if part[-1][0] not in "*+{":
            return self._atom(part, then)
        least, most = _SIGNS.get(part[-1], part[-1])[1:-1].split(",")
        start = then
        if not most:
            start = self._add("fork")
            self.nodes[start].then.extend([self._atom(part[:-1], start), then])
        for _ in range(int(least), int(most or least)):
            start = self._add("fork", self._atom(part[:-1], start), then)
        for _ in range(int(least)):
            start = self._atom(part[:-1], start)
        return start

    def _atom(self, part: list[str], then: int) -> int:
        if len(part) == 1:
            return self._add(part[0], then)
        return self._choices(part[1:-1], self._add("mark", then) if part[0] == "(" else then)

    def spread(self, threads: Iterable[_Thread], anchors: set[str], *, is_ours: bool) -> Iterator[_Thread]:
        """Advances the threads until each takes a character or ends. Under our rule, a state keeps only its
        first thread, and the threads after a match are dropped."""
        waiting, seen = list(threads)[::-1], set[object]()
        while waiting:
            thread = waiting.pop()
            self.steps += 1
            if (key := thread.state if is_ours else thread) in seen:
                continue
            seen.add(key)
            kind, then = self.nodes[thread.state]
            if kind in ("fork", "mark", *anchors):
                marks = thread.marks | {thread.state} if kind == "mark" else thread.marks
                waiting += (_Thread(each, marks, thread.is_early) for each in reversed(then))
            elif kind not in ("^", "\\z"):
                yield thread
                if kind == "end" and is_ours:
                    return


def _alphabet(classes: set[str]) -> set[frozenset[str]]:
    """Returns each combination of the classes that some character belongs to."""
    tests = {each: re.compile(posix(each)[0]) for each in classes}
    edges = {ord(each) + step for test in tests.values() for each in test.pattern for step in (0, 1)}
    characters = (chr(code) for code in {0, *edges} if code <= sys.maxunicode)
    return {frozenset(name for name, test in tests.items() if test.match(each)) for each in characters}


@cache
def depends_on_preference(pattern: str) -> bool:
    """Says whether the two rules may differ for a pattern with no lazy repeat. In doubt, it says True."""
    if not re.search(r"\||\)[*+{]", pattern):  # Then the later of two matches' places make a match too.
        return False
    automaton = _Automaton(pattern)
    nodes, first = automaton.nodes, _Thread(automaton.start)
    alphabet = _alphabet({kind for kind, _ in nodes} - {"^", "\\z", "fork", "mark", "end"})

    def taking(thread: _Thread) -> _Thread:
        return thread._replace(state=nodes[thread.state].then[0])

    waiting: list[tuple[tuple[_Thread, ...], _Thread, bool]] = [((first,), first, at) for at in (True, False)]
    seen = set(waiting)
    while waiting and automaton.steps < _MOST_STEPS:
        before, earlier, is_at_start = waiting.pop()
        for is_at_end in (True, False):
            anchors = {name for name, holds in (("^", is_at_start), ("\\z", is_at_end)) if holds}
            for rival in automaton.spread([earlier], anchors, is_ours=False):
                if is_at_end and rival.state:
                    continue
                passed = rival.marks - earlier.marks
                judged = (
                    each._replace(is_early=each.is_early or bool(each.marks & passed)) for each in before
                )
                ours = list(automaton.spread(judged, anchors, is_ours=True))
                if rival.state == 0:
                    if ours[-1:] != [rival]:
                        return True
                    continue
                for classes in (each for each in alphabet if nodes[rival.state].kind in each):
                    threads = tuple(taking(each) for each in ours if nodes[each.state].kind in classes)
                    automaton.steps += len(ours)
                    if (following := (threads, taking(rival), False)) not in seen:
                        seen.add(following)
                        waiting.append(following)
    return bool(waiting)
