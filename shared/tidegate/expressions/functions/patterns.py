from tidegate.expressions import texts
from tidegate.expressions.functions.function import Function, written
from tidegate.schema.types import INTEGER

ALL = [
    Function(
        "regexp_like(text, 'pattern')", "Whether the pattern occurs anywhere in the text.", texts.matches
    ),
    Function(
        "regexp_extract(text, 'pattern'[, group])",
        "The first match, or that group of it. Null if there is no match, or the group has no part in it.",
        lambda text, pattern, group=texts.ZERO: texts.extracted(
            text, pattern, written(group, "the group", INTEGER)
        ),
    ),
    Function(
        "regexp_replace(text, 'pattern', 'replacement')",
        "Replaces every match. In the replacement, `\\1` to `\\9` are groups, `\\0` is the match and `\\\\` "
        "a backslash.",
        texts.replaced_matches,
    ),
]
