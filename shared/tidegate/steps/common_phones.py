"""The common shapes of a phone number, made from the numbering plans in the `phonenumbers` library.

A number has such a shape if it is written in digits and punctuation, with or without `+` and a calling code
or the national prefix, and is valid just as it stands. The library gets any number that it might rewrite.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE, SUPPORTED_REGIONS, PhoneMetadata

from tidegate.expressions.quick_paths import Check, CommonShape, Group

PUNCTUATION = " ()-./"
CALLING_CODE = rf"\+(?:{'|'.join(map(str, COUNTRY_CODE_TO_REGION_CODE))})"

_DIALLED, _NUMBER = Group("dialled"), Group("number")


def known_region(text: str) -> str | None:
    region = text.strip().upper()
    return region if region in SUPPORTED_REGIONS else None


def e164_shapes(calling_code: str, region: str) -> Sequence[CommonShape]:
    """Takes the `+44` with which a text begins. Without one, the number is dialled in the region."""
    home = COUNTRY_CODE_TO_REGION_CODE[int(calling_code)][0] if calling_code else known_region(region)
    return _shapes(home, bool(calling_code)) if home in SUPPORTED_REGIONS else ()


@cache
def _shapes(region: str, is_international: bool) -> Sequence[CommonShape]:
    home = _plan(region)
    code = str(home.country_code)
    plans = [_plan(each) for each in COUNTRY_CODE_TO_REGION_CODE[int(code)]]
    prefix = home.national_prefix or ""
    if (home.national_prefix_for_parsing or "").split("|")[0] != prefix:
        prefix = ""  # The library may take off more than the prefix, such as a carrier's code.
    checks = _starts_with_none(
        _NUMBER, home.national_prefix_for_parsing, plans[0].national_prefix_for_parsing
    )
    if not is_international:
        checks += _starts_with_none(_DIALLED, home.international_prefix, None if code == prefix else code)
    start = rf"\+{code}" if is_international else ""
    shapes = []
    for plan, its_own in _told_apart(plans):
        general = dict.fromkeys(_general(each) for each in (home, plan))
        for lengths, patterns in _kinds(plan, home).items():
            digits = "|".join(f"[0-9]{{{length}}}" for length in lengths)
            valid = [Check(_NUMBER, _in_ascii(each)) for each in ("|".join(patterns), *general)]
            pattern = f"{start}(?P<dialled>(?:{prefix})?(?P<number>{digits}))"
            shapes.append(CommonShape(pattern, [f"+{code}", _NUMBER], [*valid, *its_own, *checks]))
    return shapes


def _plan(region: str) -> PhoneMetadata:
    plan = PhoneMetadata.metadata_for_region(region)
    assert plan is not None
    return plan


def _general(plan: PhoneMetadata) -> str:
    """Gives the pattern that every number of a plan must match, whatever its kind."""
    return (plan.general_desc and plan.general_desc.national_number_pattern) or ""


def _told_apart(plans: Sequence[PhoneMetadata]) -> Iterator[tuple[PhoneMetadata, list[Check]]]:
    """Yields the plans that share a calling code, each with the checks that the library would choose it.

    The library takes the first plan whose leading digits match, or that has none and finds the number valid.
    Plans after the first that have leading digits are those of small regions, and are left to it.
    """
    for index, plan in enumerate(plans):
        if not plan.leading_digits:
            yield plan, _starts_with_none(_NUMBER, *(each.leading_digits for each in plans[:index]))
        elif index == 0:
            yield plan, [Check(_NUMBER, _in_ascii(f"(?:{plan.leading_digits}).*"))]


def _kinds(plan: PhoneMetadata, home: PhoneMetadata) -> dict[tuple[int, ...], list[str]]:
    """Groups the patterns for the usual kinds of number by their lengths.

    The library takes off a prefix only if what is left has the length of a whole number at home.
    """
    assert home.general_desc is not None
    whole = set(home.general_desc.possible_length) - set(home.general_desc.possible_length_local_only)
    mobile = None if plan.same_mobile_and_fixed_line_pattern else plan.mobile
    kinds: dict[tuple[int, ...], list[str]] = {}
    for kind in filter(None, (mobile, plan.fixed_line, plan.toll_free, plan.uan, plan.voip)):
        lengths = tuple(length for length in kind.possible_length if length in whole)
        if lengths and kind.national_number_pattern:
            patterns = kinds.setdefault(lengths, [])
            if kind.national_number_pattern not in patterns:
                patterns.append(kind.national_number_pattern)
    return kinds


def _starts_with_none(group: Group, *patterns: str | None) -> list[Check]:
    either = "|".join(dict.fromkeys(filter(None, patterns)))
    return [Check(group, _in_ascii(f"(?:{either}).*"), passes=False)] if either else []


def _in_ascii(pattern: str) -> str:
    """Polars takes long to prepare a pattern for the digits of every script."""
    return re.sub(r"(\[[^\]]*\])|\\d", lambda found: found[1] or "[0-9]", pattern)
