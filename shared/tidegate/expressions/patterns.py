"""Users' patterns, rewritten into the part of regular expressions on which all engines agree."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

import re2

from tidegate.schema.cells import WHITESPACE
from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted

MAX_SIZE = 2000
"""Characters and classes, with counted repeats written out."""
MAX_GROUP_DEPTH = 16
_CATEGORY_SIZE = 16
_MAX_BACKTRACKING = 500

_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "v": "\v"}
_CATEGORY = re.compile(r"\\[pP]\{(?:L[lu]?|M|Nd?|P|S|Z)\}")
_REPEAT = re.compile(r"(?:([*+?])|\{([0-9]{1,4})(?:(,)([0-9]{0,4}))?\})\??")


def literal(text: str) -> str:
    """A pattern for exactly this text, in a spelling that holds inside a class too."""
    return "".join(f"\\x{ord(each):02x}" if each < "\x80" and not each.isalnum() else each for each in text)


_SHORTHANDS = {"d": "0-9", "w": "0-9A-Za-z_", "s": literal(WHITESPACE)}


@dataclass(frozen=True)
class Pattern:
    text: str
    """Only literals, explicit classes, categories, `^`, `\\z`, plain groups, alternation and repeats."""
    backtracking: float
    """A bound on the steps that a backtracking matcher takes at one place of the text."""

    @property
    def has_categories(self) -> bool:
        """Which characters are in a category depends on a library's version of Unicode."""
        return _CATEGORY.search(self.text) is not None

    def searcher(self) -> Callable[[str], bool]:
        """Takes time linear in the text. `re` is quicker to call, so it serves where it cannot run away."""
        if self.backtracking <= _MAX_BACKTRACKING and not self.has_categories:
            quick = re.compile(self.text.replace("\\z", "\\Z")).search
            return lambda text: quick(text) is not None
        options = re2.Options()
        options.log_errors = False
        search = re2.compile(self.text.encode(), options).search
        return lambda text: search(text.encode()) is not None


@dataclass(frozen=True)
class _Part:
    text: str
    size: int = 1
    ways: float = 1
    """In how many ways it can match at one place."""


class _Reader:
    def __init__(self, source: str) -> None:
        self.source, self.at = source, 0

    def refuse(self, why: str) -> Invalid:
        return Invalid(f"in the pattern {quoted(self.source)}, {why}")

    def take(self, text: str) -> bool:
        found = self.source.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def next(self) -> str:
        if self.at == len(self.source):
            raise self.refuse("a bracket or an escape is not finished")
        self.at += 1
        return self.source[self.at - 1]

    def choices(self, depth: int) -> _Part:
        parts = [self.sequence(depth)]
        while self.take("|"):
            parts.append(self.sequence(depth))
        text = "|".join(part.text for part in parts)
        return _Part(text, sum(part.size for part in parts), sum(part.ways for part in parts))

    def sequence(self, depth: int) -> _Part:
        parts = []
        while self.at < len(self.source) and self.source[self.at] not in "|)":
            if self.take("^"):
                parts.append(_Part("^"))
            elif self.take("$") or self.take("\\z"):
                parts.append(_Part("\\z"))
            else:
                parts.append(self.repeated(self.atom(depth)))
        text, ways = "".join(part.text for part in parts), math.prod(float(part.ways) for part in parts)
        return _Part(text, max(1, sum(part.size for part in parts)), ways)

    def repeated(self, part: _Part) -> _Part:
        match = _REPEAT.match(self.source, self.at)
        if match is None:
            return part
        self.at = match.end()
        sign, least, comma, most = match.groups()
        if sign in ("*", "+"):
            return _Part(part.text + sign, part.size, math.inf)
        low = 0 if sign else int(least)
        if comma and not most:
            return _Part(f"{part.text}{{{low},}}", part.size * max(low, 1), math.inf)
        high = 1 if sign else int(most or low)
        if high < low:
            raise self.refuse("a repeat's bounds are the wrong way round")
        ways = (high - low + 1) * math.prod([float(part.ways)] * min(high, 20))
        return _Part(f"{part.text}{{{low},{high}}}", part.size * max(high, 1), ways)

    def atom(self, depth: int) -> _Part:
        if self.take("("):
            if not self.take("?:") and self.take("?"):
                raise self.refuse("flags, names and look-around are not supported; for any case, use lower()")
            if depth == MAX_GROUP_DEPTH:
                raise self.refuse(f"groups are nested more than {MAX_GROUP_DEPTH} deep")
            inner = self.choices(depth + 1)
            self.next()
            return _Part(f"(?:{inner.text})", inner.size, inner.ways)
        if self.take("["):
            return self.members()
        if self.take("."):
            return _Part("[^\\x0a]")
        for letter, members in _SHORTHANDS.items():
            if self.take("\\" + letter.upper()):
                return _Part(f"[^{members}]")
        if named := self.named_class():
            return _Part(f"[{named.text}]", named.size)
        if self.source[self.at] in "*+?{":
            raise self.refuse(f"{self.source[self.at]} repeats nothing; for the character, put \\ before it")
        return _Part(literal(self.character()))

    def named_class(self) -> _Part | None:
        if match := _CATEGORY.match(self.source, self.at):
            self.at = match.end()
            return _Part(match[0], _CATEGORY_SIZE)
        return next((_Part(text) for letter, text in _SHORTHANDS.items() if self.take("\\" + letter)), None)

    def character(self) -> str:
        if not self.take("\\"):
            return self.next()
        escaped = self.next()
        if escaped.isalnum() and escaped not in _CONTROLS:
            raise self.refuse(f"\\{escaped} is not supported here")
        return _CONTROLS.get(escaped, escaped)

    def members(self) -> _Part:
        negated = "^" * self.take("^")
        parts: list[_Part] = []
        while not (parts and self.take("]")):
            if self.source.startswith(("[", "]", "&&"), self.at):
                raise self.refuse("write \\[, \\] or \\& inside a class; POSIX classes are not supported")
            if named := self.named_class():
                parts.append(named)
                continue
            low = high = self.character()
            if not self.source.startswith("-]", self.at) and self.take("-"):
                high = self.character()
            if high < low:
                raise self.refuse("a range is the wrong way round")
            parts.append(_Part(literal(low) if low == high else f"{literal(low)}-{literal(high)}"))
        size = max(1, sum(part.size for part in parts if part.size > 1), len(parts) // 8)
        return _Part(f"[{negated}{''.join(part.text for part in parts)}]", size)


def _checked(source: str, part: _Part) -> Pattern:
    pattern = Pattern(part.text, part.ways * part.size)
    try:
        if part.size <= MAX_SIZE:
            pattern.searcher()
            return pattern
    except re2.error:
        pass
    raise Invalid(f"the pattern {quoted(source)} is too large once its repeats are written out")


def regular(source: str) -> Pattern:
    reader = _Reader(source)
    part = reader.choices(0)
    if reader.at < len(source):
        raise reader.refuse("a ) closes nothing")
    return _checked(source, part)


def like(source: str, escape: str | None = None) -> Pattern:
    """SQL's LIKE: `%` is any text, and `_` any one character."""
    if escape is not None and len(escape) != 1:
        raise Invalid("ESCAPE takes one character")
    one, any_text = "(?:[^\\x0a]|\\x0a)", "(?:[^\\x0a]|\\x0a)*"
    parts, characters = ["^"], iter(source)
    for character in characters:
        if character == escape:
            if (escaped := next(characters, None)) is None:
                raise Invalid(f"the pattern {quoted(source)} ends with its escape character")
            parts.append(literal(escaped))
        elif character != "%":
            parts.append(one if character == "_" else literal(character))
        elif parts[-1] != any_text:
            parts.append(any_text)
    parts = parts[:-1] if parts[-1] == any_text else [*parts, "\\z"]
    parts = parts[2:] if parts[1:2] == [any_text] else parts
    return _checked(source, _Part("".join(parts), len(parts), math.inf if any_text in parts else 1))
