"""Every error that Tidegate reports on purpose.

A message names the cause and the place. It may leave the site, so it holds no secret and no cell value:
only counts, row numbers and names.
"""

import signal
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

KeyPath = tuple[str | int, ...]
"""The keys and list positions that lead to a value in a document."""


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a document. `place` is `file:line`, once that is known."""

    message: str
    path: KeyPath = ()
    place: str | None = None

    def __str__(self) -> str:
        where = self.place or ".".join(map(str, self.path))
        return f"{where}: {self.message}" if where else self.message

    def under(self, *path: str | int) -> "Problem":
        return replace(self, path=(*path, *self.path))


class TidegateError(Exception):
    status: ClassVar[int] = 500
    rerun_can_help: ClassVar[bool] = False


class Malformed(TidegateError):
    """The request cannot be parsed."""

    status = 400


class Unauthenticated(TidegateError):
    status = 401


class Forbidden(TidegateError):
    status = 403


class NotFound(TidegateError):
    status = 404


class Conflict(TidegateError):
    status = 409


class TooLarge(TidegateError):
    status = 413


class Invalid(TidegateError, ValueError):
    """A document, option or request that is wrong as written. A model's validator may raise it."""

    status = 422

    def __init__(self, problems: str | Iterable[Problem], *path: str | int) -> None:
        found = [Problem(problems)] if isinstance(problems, str) else problems
        self.problems = [problem.under(*path) for problem in found]
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Invalid, (self.problems,)


class BadArgument(Invalid):
    """An argument of a function in `tidegate.api` is wrong, and not the pipeline or the data."""


class BadRecord(Invalid):
    """A record of a call does not fit its input, which only reading its nested fields could tell."""


class Failed(TidegateError):
    """The work failed for a reason that may pass: an outage, a crash, a full disk."""

    status = 502
    rerun_can_help = True


class RunFailed(Failed):
    """A run that a `Client` waited for failed, timed out or was cancelled. `run` is its JSON."""

    def __init__(self, run: dict[str, Any]) -> None:
        outcome = {"timed_out": "timed out", "cancelled": "was cancelled"}.get(run["status"], "failed")
        super().__init__(f"the run {run['id']} of {run['configuration']} {outcome}: {run['error']}")
        self.run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return RunFailed, (self.run,)


class BadData(TidegateError):
    """The work failed because of what a dataset holds, and would fail again."""

    status = 502


class Unavailable(TidegateError):
    """Nobody can take the work now: an agent is offline, or a queue is full."""

    status = 503
    rerun_can_help = True


class Overloaded(Unavailable):
    """Refused at one of this server's limits, before any work. `cause` names the limit in metrics."""

    def __init__(self, cause: str, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.cause, self.retry_after = cause, retry_after

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, str(self), self.retry_after)


class TooOften(Overloaded):
    status = 429


class TimedOut(TidegateError):
    status = 504


def how_process_ended(code: int) -> str:
    """Ends a sentence about a child process, given its return code."""
    if code == -signal.SIGKILL:
        return "was killed, perhaps for lack of memory"
    return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"


def error_for(status: int, message: str) -> TidegateError:
    """Rebuilds an error that travelled as a status and a message."""
    kinds = (kind for kind in TidegateError.__subclasses__() if kind.status == status)
    return next(kinds, TidegateError)(message)
