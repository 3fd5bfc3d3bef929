import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from tidegate.expressions import build, texts
from tidegate.expressions.arithmetic import small
from tidegate.expressions.pattern_reader import ANY_CHARACTER
from tidegate.expressions.tree import Expression
from tidegate.schema.errors import Invalid
from tidegate.steps.base import Example, Table
from tidegate.steps.operations import Assign, Operation
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import EachColumnStep


class Mask(EachColumnStep):
    """Hides values, by redacting them or with a keyed hash.

    A column of any type becomes text. Null and empty cells stay as they are.

    `{columns: [email], method: hash, key: TIDEGATE_KEY_CRM}` gives HMAC-SHA-256 in hexadecimal, so equal
    values still join. The key is the value of that variable at the site; make one with `openssl rand -hex
    32`. Without it, the whole run or call fails.

    A batch's rejected rows [do not show](runs.md#masked-values) the value, whichever step rejects them.
    """

    keyword = "mask"
    kinds = ()

    method: Literal["redact", "hash"] = "redact"
    """`redact` replaces each character."""
    key: str | None = None
    """For `hash`: the name of an environment variable, which begins with `TIDEGATE_KEY_`."""
    keep_first: int = Field(0, ge=0, le=1000)
    """For `redact`: how many characters stay at the start."""
    keep_last: int = Field(0, ge=0, le=1000)
    """And how many at the end. A text that would stay whole, but for white space, is redacted whole."""
    fill: str = Field("*", alias="with", min_length=1, max_length=1)
    """For `redact`: the character that replaces."""

    def operations(self, scope: Scope) -> Sequence[Operation]:
        (assign,) = super().operations(scope)
        assert isinstance(assign, Assign)
        return [replace(assign, masks=True)]

    def changed(self, text: Expression) -> Expression:
        if self.method == "redact":
            if self.key is not None:
                raise Invalid('a key goes with "method: hash"', "key")
            return self._redacted(text)
        if self.model_fields_set & {"keep_first", "keep_last", "fill"}:
            raise Invalid('"keep_first", "keep_last" and "with" go with "method: redact"', "method")
        if not re.fullmatch("TIDEGATE_KEY_[A-Za-z0-9_]{1,100}", self.key or ""):
            raise Invalid(
                'a hash needs "key": the name of an environment variable that begins with TIDEGATE_KEY_, '
                "and never the key itself",
                "key" if self.key else "method",
            )
        return build.case([(texts.is_longer(text, 0), texts.hashed(text, "sha256", self.key))], text)

    def _redacted(self, text: Expression) -> Expression:
        hidden = texts.substituted(text, ANY_CHARACTER, self.fill)
        kept = self.keep_first + self.keep_last
        if not kept:
            return hidden
        end = small(texts.length(text), "-", self.keep_last)
        partly = texts.joined(
            texts.sliced(text, 0, self.keep_first), texts.sliced(hidden, kept), texts.sliced(text, end)
        )
        return build.case([(texts.is_longer(build.trim(text), kept), partly)], hidden)

    examples = [
        Example(
            "All but the last four",
            {"columns": ["card"], "keep_last": 4},
            Table({"card": "text"}, [{"card": "4111111111111111"}, {"card": "1234"}, {"card": None}]),
            gives=[{"card": "************1111"}, {"card": "****"}, {"card": None}],
        ),
    ]
