"""Lets a step state the common shapes of a value once, so that only the other values reach a slow library.

A `QuickPath` is the option of a `function` primitive. Any engine can call it as a function of one value, and
the Polars engine also reads its shapes to answer for a whole column. A shape must give exactly what the
library would give, which a test of the step has to show.

    def shapes():
        checks = [Check(Group("user", "lower"), frozenset(["root"]), passes=False)]
        return [CommonShape("(?P<user>[A-Za-z]+)@home", [Group("user"), "@home"], checks)]

    QuickPath(ask_the_library, shapes)

Patterns run on both Python's `re` and Polars. So they have no look-around or back-reference, and they spell
out their characters instead of using classes such as `\\w`, over which the two disagree.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from tidegate.expressions.code import Code

LONGEST = 200
"""A longer text always goes to the library."""


@dataclass(frozen=True, eq=False)
class Group:
    """The text of a pattern's named group, which is empty if the group took no part in the match."""

    name: str
    case: Literal["lower", "upper"] | None = None
    table: Mapping[str, str] | None = None
    """Replaces the text, after the change of case. A text that the table lacks stays as it is."""


@dataclass(frozen=True, eq=False)
class Check:
    """Requires that a group is one of some texts, or that the whole of it matches a pattern."""

    group: Group
    test: frozenset[str] | str
    passes: bool = True
    """False requires the opposite."""


@dataclass(frozen=True, eq=False)
class CommonShape:
    """A text has this shape if the whole of it matches the pattern, and every check holds."""

    pattern: str
    answer: Sequence[str | Group]
    """The pieces that are joined to make the result."""
    checks: Sequence[Check] = ()

    @cached_property
    def read(self) -> Callable[[str], str | None]:
        """A function that gives the result for a text of this shape, and None for any other."""
        code, pattern = Code(), re.compile(self.pattern)

        def text_of(group: Group) -> str:
            text = f"g{pattern.groupindex[group.name]}" + (f".{group.case}()" if group.case else "")
            if group.table is None:
                return text
            key = code.let(text)
            return code.let(f"{code.constant(group.table)}.get({key}, {key})")

        code.open("def read(text)")
        code.add(f"if not (match := {code.constant(pattern.fullmatch)}(text)): return None")
        code.add(f"[{', '.join(f'g{index + 1}' for index in range(pattern.groups))}] = match.groups('')")
        for check in self.checks:
            text = text_of(check.group)
            if isinstance(check.test, str):
                holds = f"{code.constant(re.compile(check.test).fullmatch)}({text})"
            else:
                holds = f"{text} in {code.constant(check.test)}"
            code.add(f"if {'not ' * check.passes}{holds}: return None")
        pieces = [code.constant(each) if isinstance(each, str) else text_of(each) for each in self.answer]
        code.add("return f'" + "".join(f"{{{piece}}}" for piece in pieces) + "'")
        return code.function("read")


class QuickPath:
    """A function of a text and further arguments, which asks `library` only if the text has no common shape.

    `shapes` takes the further arguments, and gives the shapes in the order in which they are tried. It is
    first called when a value arrives, so it may import the library and read its data. Both functions must be
    a module's own, so that they can be sent to other processes.

    The characters in `ignoring` are removed before a text is compared with the shapes. Where there are too
    many shapes to try them all, `key` is a pattern for the start of the text: `shapes` then takes what it
    matched, or empty text, as its first argument.
    """

    def __init__(
        self,
        library: Callable[..., str | None],
        shapes: Callable[..., Sequence[CommonShape]],
        ignoring: str = "",
        key: str | None = None,
    ) -> None:
        self.library, self.ignoring, self.key = library, ignoring, key
        self._given = (library, shapes, ignoring, key)
        self.shapes = lru_cache(4096)(shapes)
        self._find_key = None if key is None else re.compile(f"{key}|").match

    def __reduce__(self) -> tuple[Any, ...]:
        return QuickPath, self._given

    def __call__(self, text: str, *arguments: object) -> str | None:
        if len(text) <= LONGEST:
            bare = text
            for character in self.ignoring:
                bare = bare.replace(character, "")
            key = self._find_key and self._find_key(bare)
            for shape in self.shapes(key[0], *arguments) if key else self.shapes(*arguments):
                if (result := shape.read(bare)) is not None:
                    return result
        return self.library(text, *arguments)
