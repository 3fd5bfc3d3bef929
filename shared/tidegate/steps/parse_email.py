from tidegate.expressions.tree import Expression
from tidegate.steps import libraries
from tidegate.steps.base import Example, Table
from tidegate.steps.shapes import PartsStep

_INVALID = "not a valid email address"


def _parse(text: str) -> str:
    from email_validator import EmailNotValidError, validate_email

    try:
        email = validate_email(
            text.removeprefix("mailto:"), check_deliverability=False, allow_display_name=True
        )
    except EmailNotValidError:
        return libraries.refusal(_INVALID)
    return libraries.packed([email.normalized, email.local_part, email.domain, email.display_name or ""])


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
        return libraries.answer(_parse, text)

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
