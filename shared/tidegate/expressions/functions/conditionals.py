from tidegate.expressions import build
from tidegate.expressions.functions.function import Function

ALL = [
    Function(
        "coalesce(a, b, ...)",
        "The first argument that is not null.",
        lambda a, b, *rest: build.coalesce(a, b, *rest),
        ["ifnull", "nvl"],
    ),
    Function("nullif(a, b)", "Null if `a = b`, else `a`.", build.null_if),
    Function(
        "if(condition, a[, b])",
        "`a` if the condition is true, else `b` or null.",
        lambda condition, a, b=build.NULL: build.case([(condition, a)], b),
        ["iff"],
    ),
    Function(
        "greatest(a, b, ...)",
        "The greatest argument that is not null.",
        lambda a, b, *rest: build.extreme(">", [a, b, *rest], "greatest"),
    ),
    Function(
        "least(a, b, ...)",
        "The least argument that is not null.",
        lambda a, b, *rest: build.extreme("<", [a, b, *rest], "least"),
    ),
    Function("is_blank(text)", "Whether the text is null, empty or only white space.", build.is_blank),
]
