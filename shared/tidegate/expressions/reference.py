"""The manual's tables of functions.

`python -m tidegate.expressions.reference docs/expressions.md` brings them up to date in that page.
"""

import sys
from pathlib import Path

from tidegate.expressions.functions import TOPICS
from tidegate.expressions.functions.function import Function

_START = "<!-- Generated: python -m tidegate.expressions.reference docs/expressions.md -->\n"
_END = "<!-- End of the generated part -->\n"


def _line(function: Function) -> str:
    aliases = ", ".join(f"`{alias}`" for alias in function.aliases)
    return f"| `{function.usage}` | {function.summary}{f' Also {aliases}.' if aliases else ''} |\n"


def updated(page: str) -> str:
    tables = "".join(
        f"### {topic}\n\n| function | meaning |\n| --- | --- |\n{''.join(map(_line, functions))}\n"
        for topic, functions in TOPICS.items()
    )
    return page[: page.index(_START)] + _START + tables + page[page.index(_END) :]


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(updated(path.read_text("utf-8")), "utf-8")
