"""Primitives as Python statements."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from tidegate.engines.row.casts import with_fast_path
from tidegate.expressions.code import Code
from tidegate.expressions.meaning import meaning
from tidegate.expressions.tree import ARGUMENT, Expression
from tidegate.schema.types import TEXT

Known = dict[Expression | tuple[str, str], str]
"""The variable that holds an expression, or the pieces into which a separator splits a variable's text."""

_SYMBOLS = {"=": "==", "<>": "!="}
_STRIPS = {"both": "strip", "left": "lstrip", "right": "rstrip"}
_EARLY = 8
_INLINE = {
    "not": "not {}",
    "length": "len({})",
    "upper": "{}.upper()",
    "lower": "{}.lower()",
    "starts_with": "{}.startswith({})",
    "ends_with": "{}.endswith({})",
}


def _early_part(separator: Expression, number: Expression) -> int | None:
    """Returns the part's number if it is one of the first few, and the separator is the same for all rows."""
    is_known = separator.is_constant and separator.option and number.is_constant
    return number.option if is_known and number.option in range(1, _EARLY + 1) else None


@dataclass(frozen=True)
class Writer:
    code: Code
    columns: Mapping[str, str]
    """The variable of each column."""
    on_failure: Callable[[str], None]
    """Writes what a failure with this reason does. Those statements must leave the expression."""
    known: Known = field(default_factory=dict)
    """What has surely been computed wherever the next statement runs."""

    def value(self, expression: Expression) -> str:
        """Writes the statements that compute it, and gives the name that then holds it."""
        if expression not in self.known:
            self.known[expression] = self._compute(expression)
        return self.known[expression]

    def _branch(self) -> "Writer":
        return replace(self, known=dict(self.known))

    def _compute(self, expression: Expression) -> str:
        match expression.primitive:
            case "column":
                return self.columns[expression.option]
            case "constant":
                return self.code.constant(expression.option)
            case "given":
                return self.code.let(f"{self.code.constant(expression.option)}()")
            case "fail":
                self.on_failure(expression.option)
                return "None"
            case "apply":
                return self._applied(expression.option, self.value(expression.arguments[0]))
            case "case":
                return self._case(expression)
            case "coalesce":
                return self._until(expression, "{0} is None", "{1}")
            case "and":
                return self._until(expression, "{0} is not False", "{1} if {0} or {1} is False else None")
            case "or":
                return self._until(expression, "not {0}", "{1} if {0} is False or {1} else None")
        names = [self.value(argument) for argument in expression.arguments]
        if expression.primitive == "is_null":
            return self.code.let(f"{names[0]} is None")
        if "None" in names:
            return "None"
        pairs = zip(names, expression.arguments, strict=True)
        nulls = " or ".join(f"{name} is None" for name, argument in pairs if not argument.is_constant)
        result = self._strict(expression, names)
        return self.code.let(f"None if {nulls} else {result}" if nulls else result)

    def _applied(self, body: Expression, text: str) -> str:
        result = self.code.let("None")
        with self.code.block(f"if {text} is not None"):
            inner = Writer(self.code, {ARGUMENT.option: text}, self.on_failure)
            self.code.add(f"{result} = {inner.value(body)}")
        return result

    def _until(self, expression: Expression, undecided: str, combined: str) -> str:
        """Takes in one argument after another while the result is undecided."""
        first, *rest = expression.arguments
        result = self.code.let(self.value(first))
        later = self._branch()
        for argument in rest:
            with self.code.block(f"if {undecided.format(result)}"):
                name = later.value(argument)
                self.code.add(f"{result} = {combined.format(result, name)}")
        return result

    def _case(self, expression: Expression) -> str:
        """Branches follow one another without nesting, since Python bounds the depth of blocks."""
        *pairs, otherwise = expression.arguments
        result, taken = self.code.variable(), self.code.let(self.value(pairs[0]))
        later = self._branch()
        with self.code.block(f"if {taken}"):
            self.code.add(f"{result} = {later._branch().value(pairs[1])}")
        for condition, value in zip(pairs[2::2], pairs[3::2], strict=True):
            with self.code.block(f"if not {taken}"):
                self.code.add(f"{taken} = {later.value(condition)}")
                with self.code.block(f"if {taken}"):
                    self.code.add(f"{result} = {later._branch().value(value)}")
        with self.code.block(f"if not {taken}"):
            self.code.add(f"{result} = {later.value(otherwise)}")
        return result

    def _part(self, text: str, separator: str, number: int) -> str:
        """Splits a text once, however many of its parts are taken."""
        if (text, separator) not in self.known:
            split = f"{text}.split({self.code.constant(separator)}, {_EARLY})"
            self.known[text, separator] = self.code.let(f"None if {text} is None else {split}")
        pieces = self.known[text, separator]
        return f"({pieces}[{number - 1}] if len({pieces}) >= {number} else '')"

    def _strict(self, expression: Expression, names: list[str]) -> str:
        option = expression.option
        match expression.primitive:
            case "compare":
                return f"{names[0]} {_SYMBOLS.get(option, option)} {names[1]}"
            case "in":
                return f"{names[0]} in {self.code.constant(option)}"
            case "trim":
                return f"{names[0]}.{_STRIPS[option[0]]}({self.code.constant(option[1])})"
            case "concat":
                return "f'" + "".join(f"{{{name}}}" for name in names) + "'"
            case "cast" if expression.arguments[0].type == TEXT:
                return (
                    f"{self.code.constant(with_fast_path(expression.type, meaning(expression)))}({names[0]})"
                )
            case "matches" if (sought := option.plain_text) is not None:
                return f"{self.code.constant(sought)} in {names[0]}"
            case "split_part" if number := _early_part(*expression.arguments[1:]):
                return self._part(names[0], expression.arguments[1].option, number)
            case primitive if primitive in _INLINE:
                return _INLINE[primitive].format(*names)
        return f"{self.code.constant(meaning(expression))}({', '.join(names)})"
