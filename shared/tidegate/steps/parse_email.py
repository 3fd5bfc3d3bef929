from typing import Any

from tidegate.expressions.quick_paths import Check, CommonShape, Group, QuickPath
from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import PartsStep

_INVALID = "not a valid email address"
_OPTIONS: dict[str, Any] = {
    "allow_display_name": True,
    "allow_domain_literal": False,
    "allow_empty_local": False,
    "allow_quoted_local": False,
    "allow_smtputf8": True,
    "check_deliverability": False,
    "globally_deliverable": True,
    "strict": False,
    "test_environment": False,
}
"""A program that embeds Tidegate may have changed the library's defaults, but not in its step processes."""
_RESERVED = frozenset(["arpa", "invalid", "local", "localhost", "onion", "test"])
"""Such a program may also have taken one of these top-level domains off the library's own list."""


def _parse(text: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    try:
        email = validate_email(text.removeprefix("mailto:"), **_OPTIONS)
    except EmailNotValidError:
        return libraries.refusal(_INVALID)
    if email.ascii_domain.rpartition(".")[2] in _RESERVED:
        return libraries.refusal(_INVALID)
    return libraries.packed([email.normalized, email.local_part, email.domain, email.display_name or ""])


def _shapes() -> list[CommonShape]:
    """A common address is bare and in ASCII. Its domain has no `--`, which could be Punycode."""
    from email_validator import rfc_constants

    atom, label = "[A-Za-z0-9_%+'-]+", "[A-Za-z0-9]+"
    pattern = rf"(?P<local>{atom}(?:\.{atom})*)@(?P<domain>{label}(?:[.-]{label})*\.(?P<top>[A-Za-z]+))"
    roles = frozenset(rfc_constants.CASE_INSENSITIVE_MAILBOX_NAMES)
    domain, lower_local = Group("domain", "lower"), Group("local", "lower")
    checks = [
        Check(Group("top", "lower"), _RESERVED, passes=False),
        Check(Group("local"), f".{{1,{rfc_constants.LOCAL_PART_MAX_LENGTH}}}"),
        Check(Group("domain"), f".{{1,{rfc_constants.DNS_LABEL_LENGTH_LIMIT}}}"),
    ]
    return [
        CommonShape(
            pattern,
            [local, "@", *libraries.packed_groups([domain, local, domain, ""])],
            [Check(lower_local, roles, passes=is_role), *checks],
        )
        for local, is_role in ((Group("local"), False), (lower_local, True))
    ]


PARSE = QuickPath(_parse, _shapes)


class ParseEmail(PartsStep):
    """Checks an email address, and adds its parts as columns.

    The parts are `address` (bare, with the domain in lower case), `local`, `domain` and `name` (from `Ada
    <ada@example.org>`). The `email-validator` library judges the spelling; no server is asked whether the
    address exists. A reserved domain such as `localhost` or `a.test` is a failure. A domain in Punycode is
    written in its own letters, and a role such as `Info` or `Postmaster` in lower case.
    """

    keyword = "parse_email"
    all_parts = ("address", "local", "domain", "name")
    reasons = (_INVALID,)

    def parsed(self, text: Expression) -> Expression:
        return libraries.answer(PARSE, text)

    examples = [
        Example(
            "The address and its domain",
            {"column": "email", "parts": ["address", "domain"]},
            Table({"email": "text"}, [{"email": "Ada <Ada@Example.ORG>"}, {"email": "ada@example..org"}]),
            gives=[
                {
                    "email": "Ada <Ada@Example.ORG>",
                    "email_address": "Ada@example.org",
                    "email_domain": "example.org",
                }
            ],
            rejects={1: f"email: {_INVALID}"},
        ),
    ]
