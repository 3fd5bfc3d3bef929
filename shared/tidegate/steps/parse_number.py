from typing import Literal

from tidegate.expressions import build, texts
from tidegate.expressions.tree import Expression, fail
from tidegate.schema.errors import Invalid
from tidegate.schema.types import TEXT, parse_type
from tidegate.spec.pipeline import TypeName
from tidegate.steps.base import Example, Table
from tidegate.steps.scope import Scope
from tidegate.steps.shapes import OneColumnStep

_LOOK_ALIKES = {
    **dict.fromkeys("\xa0\u2009\u202f", " "),
    **dict.fromkeys("−–—", "-"),
    **dict.fromkeys("\u200e\u200f\u061c", ""),  # These set the direction of writing.
    "’": "'",
    "￥": "¥",
}
_EXPONENT = "(?:[eE][+-]?[0-9]{1,3})?"
_DIGITS = f"[.,]?[0-9](?:[0-9.,' ]*[0-9])?{_EXPONENT}"
_ABBREVIATIONS = (
    "[DNSdns]kr|[Kk]r|KR|[Ss]Fr|[Ff]r|FR|[Rr]s|RS|Tk|Ksh|KSh|Bs|Gs|S/|B/|din|руб|грн|лв|ден|дин|р"
)
"""Currencies that are written with a full stop of their own, or without."""
_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|MX|NT|[ACRS])?\$(?:US|AU|CA)?|[€£¥₹₩₽₺₪₫฿₴₦₱₸₾₼円元]|zł|Kč|Ft|lei|RM|TL"
    "|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR|SGD|HKD"
    f"|AED|ARS|BGN|CLP|COP|HUF|IDR|ILS|ISK|KRW|MYR|NGN|PHP|RON|RUB|SAR|THB|TRY|TWD|UAH|VND|{_ABBREVIATIONS}"
)
_SIDE = "[CD][Rr]|[cd]r"
"""A ledger's mark for a credit or a debit."""
_UNKNOWN_UNIT = "^[(+-]?(?:[^0-9#¤%(),+-]+-?#|#[^0-9#¤%(),+-]+)[)]?$"
_HAS_UNIT = "not a number: it has a word, a unit or an unknown currency beside its digits"
_AMBIGUOUS = 'ambiguous: the mark may group thousands or begin a fraction; set "decimal_mark"'
# What may stand around the digits (#), without spaces and with ¤ for a currency.
_POSITIVE = ["#", "+#", "¤#", "+¤#", "¤+#", "#¤", "+#¤", "#%", "+#%"]
_NEGATIVE = [
    "-#",
    "#-",
    "(#)",
    "-¤#",
    "¤-#",
    "¤#-",
    "-#¤",
    "#-¤",
    "(¤#)",
    "¤(#)",
    "(#¤)",
    "(#)¤",
    "-#%",
    "(#%)",
]


def _reading(digits: Expression, mark: str) -> Expression:
    """The digits in plain form, or null if they cannot be read with that decimal mark."""
    groupers = " '" + ("," if mark == "." else ".")
    wholes = ["[0-9]+", *(f"(?:[1-9]|[0-9]{{2,3}})(?:[{each}][0-9]{{3}})+" for each in groupers)]
    wholes += ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if mark == "." else []  # lakhs and crores
    fits = texts.matches(digits, f"^(?:{'|'.join(wholes)})?(?:[{mark}][0-9]+)?{_EXPONENT}$")
    return build.case([(fits, texts.translated(digits, {**dict.fromkeys(groupers, ""), mark: "."}))])


def _without_ornaments(text: Expression) -> Expression:
    """Removes an abbreviation's full stop, and the dash of a whole amount: neither is part of the number."""
    text = texts.substituted(text, rf"({_ABBREVIATIONS}|{_SIDE})\.", 1, " ")
    return texts.substituted(texts.substituted(text, "([0-9][.,])--?", 1, "0"), "([0-9]) ?[:/]-$", 1)


class ParseNumber(OneColumnStep):
    """Reads numbers as people type them.

    Thousands may be grouped by commas, points, spaces or apostrophes, and lakhs by commas. A minus sign on
    either side or brackets make a number negative. A common currency's sign or code is dropped, with its own
    full stop: `kr.750` is 750. So is the dash of a whole amount, as in `750,-` or `500/-`. Blank text becomes
    null. A number that the type cannot hold is a failure: none is rounded to fit a decimal or an integer.

    `1.234` and `1,234` can each be read in two ways, so without `decimal_mark` they are failures. The one
    exception is a comma after a leading `$`, `£`, `¥`, `₹` or `Rs`, which groups thousands.
    """

    keyword = "parse_number"

    to: TypeName
    """`integer`, `float` or a decimal such as `"decimal(18,2)"`."""
    decimal_mark: Literal[".", ","] | None = None
    """The mark before the fraction. The default is whichever can be."""
    percent: Literal["fraction", "number"] | None = None
    """Whether `5%` is the `fraction` 0.05 or the `number` 5. Without this it is a failure."""
    credit: Literal["positive", "negative"] | None = None
    """The sign of an amount marked `CR`. One marked `DR` gets the other. Without this both are failures."""

    def result(self, text: Expression, scope: Scope) -> Expression:
        type_ = parse_type(self.to)
        if type_.kind not in build.NUMBERS:
            raise Invalid("a number is an integer, a float or a decimal", "to")
        trimmed = build.trim(text)
        is_plain = texts.matches(trimmed, self._plain_pattern())
        typed = texts.translated(build.case([(is_plain, build.NULL)], trimmed), _LOOK_ALIKES)
        plain = build.case([(is_plain, trimmed)], self._in_plain_form(_without_ornaments(typed)))
        number = build.or_fail(build.try_cast(plain, type_), f"does not fit the type {type_}")
        is_dash = texts.matches(typed, f"^(?:{_CURRENCY})? *-+ *(?:{_CURRENCY})?$")
        number = build.refusing(number, (is_dash, "only a dash, which may mean zero or nothing; replace it"))
        return build.or_fail(number, "not a number", build.is_blank(text))

    def _plain_pattern(self) -> str:
        """Most cells need no more than this."""
        return "^-?[0-9]{1,18}" + ("$" if self.decimal_mark == "," else r"(?:\.[0-9]{1,2})?$")

    def _in_plain_form(self, text: Expression) -> Expression:
        """Null if it is not a number."""
        digits = texts.extracted(text, _DIGITS)
        before = texts.extracted(text, "^[^0-9.,]*")
        after = texts.sliced(text, texts.length(texts.joined(before, digits)))
        around = texts.replaced(texts.joined(before, "#", after), " ", "")
        shape = texts.substituted(around, _CURRENCY, "¤")
        sign = self._sign(shape)
        digits = build.case([(build.is_null(sign), build.NULL)], digits)
        # `$.50` is half a dollar, but `INR.500` may be 500 rupees.
        is_doubtful = build.all_of(texts.matches(digits, "^[.,]"), texts.matches(before, "[^ (+$£€-]$"))
        plain = build.refusing(
            texts.joined(sign, self._unsigned(digits, before)),
            (is_doubtful, "ambiguous: the mark after the currency may be its full stop or begin a fraction"),
        )
        is_percentage = build.all_of(build.not_(build.is_null(plain)), texts.matches(shape, "%"))
        if self.percent is None:
            return build.refusing(plain, (is_percentage, 'a percentage; set "percent"'))
        if self.percent == "fraction":
            return build.case([(is_percentage, texts.joined(plain, "e-2"))], plain)
        return plain

    def _sign(self, shape: Expression) -> Expression:
        """Empty or a minus, or null if no number has this around its digits."""
        minus = build.text("-")
        has_side = build.is_one_of(texts.replaced(texts.substituted(shape, _SIDE, "|"), "¤", ""), "#|", "|#")
        if self.credit is None:
            by_side = fail(
                'marked as a credit or a debit, whose sign depends on the ledger; set "credit"', TEXT
            )
        else:
            is_negative = texts.matches(shape, "[Cc]" if self.credit == "negative" else "[Dd]")
            by_side = build.case([(is_negative, minus)], texts.EMPTY)
        return build.case(
            [
                (build.is_one_of(shape, *_POSITIVE), texts.EMPTY),
                (build.is_one_of(shape, *_NEGATIVE), minus),
                (has_side, by_side),
                (texts.matches(shape, _UNKNOWN_UNIT), fail(_HAS_UNIT, TEXT)),
            ]
        )

    def _unsigned(self, digits: Expression, before: Expression) -> Expression:
        if self.decimal_mark:
            return _reading(digits, self.decimal_mark)
        with_point, with_comma = _reading(digits, "."), _reading(digits, ",")
        is_settled = build.all_of(
            texts.matches(before, "^[ (+-]{0,3}(?:(?:US)?[$£¥₹]|[Rr][Ss])"), texts.matches(digits, ",")
        )
        is_ambiguous = build.all_of(build.compare("<>", with_point, with_comma), build.not_(is_settled))
        return build.refusing(build.coalesce(with_point, with_comma), (is_ambiguous, _AMBIGUOUS))

    examples = [
        Example(
            "Amounts from several countries",
            {"column": "total", "to": "decimal(18,2)"},
            Table(
                {"total": "text"},
                [{"total": "1.234,50 €"}, {"total": "$1,200"}, {"total": "(5)"}, {"total": "1.234"}],
            ),
            gives=[{"total": "1234.50"}, {"total": "1200.00"}, {"total": "-5.00"}],
            rejects={3: f"total: {_AMBIGUOUS}"},
        ),
        Example(
            "A known mark, and percentages",
            {"column": "rate", "to": "float", "decimal_mark": ",", "percent": "fraction"},
            Table({"rate": "text"}, [{"rate": "1.234"}, {"rate": "7,5 %"}, {"rate": "1.5"}]),
            gives=[{"rate": "1234.0"}, {"rate": "0.075"}],
            rejects={2: "rate: not a number"},
        ),
        Example(
            "A ledger",
            {"column": "amount", "to": "decimal(18,2)", "credit": "negative"},
            Table({"amount": "text"}, [{"amount": "100.20 CR"}, {"amount": "Rs. 1,200 Dr"}]),
            gives=[{"amount": "-100.20"}, {"amount": "1200.00"}],
        ),
    ]
