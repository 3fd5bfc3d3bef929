"""Builds Python source. Users' names and values never enter it: they are bound as constants."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any


class Code:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._constants: dict[str, Any] = {}
        self._numbers = count()
        self._depth = 0

    def constant(self, value: object) -> str:
        if value is None:
            return "None"
        name = f"C{next(self._numbers)}"
        self._constants[name] = value
        return name

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def add(self, *lines: str) -> None:
        self.lines += (" " * self._depth + line for line in lines)

    def let(self, value: str) -> str:
        name = self.variable()
        self.add(f"{name} = {value}")
        return name

    def open(self, header: str) -> None:
        self.add(f"{header}:")
        self._depth += 1

    def close(self, blocks: int = 1) -> None:
        self._depth -= blocks

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.open(header)
        yield
        self.close()

    def function(self, name: str) -> Callable[..., Any]:
        namespace = dict(self._constants)
        exec(compile("\n".join(self.lines), "<pipeline>", "exec"), namespace)
        function: Callable[..., Any] = namespace[name]
        return function
