"""The log of a gateway or an agent. It is shipped elsewhere, so it holds no record's value and no secret.

Tidegate's own messages are written with that in mind. Text that others wrote is withheld: the messages of
their exceptions, their log lines, and whatever a worker prints.
"""

import json
import logging
import os
import sys
import threading
import traceback
from collections import Counter
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from tidegate.rates import Rates
from tidegate.schema.errors import TidegateError

request_id: ContextVar[str] = ContextVar("request_id", default="")
"""Of the request that the current task serves. Every line that the task logs carries it."""

BURST, PER_SECOND = 100, 1
"""How many warnings or errors of one kind are written."""

_OURS = ("tidegate", "tidegate_gateway", "tidegate_agent")
_FOR_WORKERS = "_TIDEGATE_LOG"
_WITHHELD = "(withheld without --log-values)"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LogSettings:
    format: str = "text"
    level: str = "info"
    calls: bool = False
    """Every call gets a line."""
    values: bool = True
    """Nothing is withheld, as suits a command at its user's own terminal."""


class _Flood(logging.Filter):
    """A kind of line is a place in the code, or the status of a failed call."""

    def __init__(self) -> None:
        self._rates, self._dropped = Rates(), Counter[Hashable]()
        self._lock = threading.Lock()

    def admit(self, kind: Hashable) -> dict[str, object] | None:
        """The fields to add to a line that may be written."""
        with self._lock:
            if self._rates.take(kind, PER_SECOND, BURST):
                self._dropped[kind] += 1
                return None
            return {"dropped": self._dropped.pop(kind)} if kind in self._dropped else {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING or record.name == log.name:
            return True
        fields = self.admit((record.pathname, record.lineno))
        record.fields = getattr(record, "fields", {}) | (fields or {})
        return fields is not None


settings, _flood = LogSettings(), _Flood()


def private(text: object) -> str:
    """Wraps an argument of a log line that may quote a value, such as a driver's message."""
    return str(text) if settings.values else _WITHHELD


def log_call(service: str, status: int, detail: str = "", **fields: object) -> None:
    """For every call that ends, under the current `request_id`. A success is 0 or 200, and 499 says that the
    caller left. `detail` is the message of a `TidegateError`."""
    if settings.calls:
        admitted: dict[str, object] | None = {}
    else:
        admitted = _flood.admit(status) if status >= 400 else None
    if admitted is None:
        return
    fields = {"service": service, "status": status or 200, **fields, **admitted}
    if status < 400:
        log.info("call answered", extra={"fields": fields})
    else:
        # These two quote the caller's field names, and a confused caller sends values in their place.
        fields["detail"] = private(detail) if status in (400, 422) else detail
        log.log(logging.ERROR if status >= 500 else logging.WARNING, "call failed", extra={"fields": fields})


def _trace(error: BaseException) -> str:
    if settings.values:
        return "".join(traceback.format_exception(error)).rstrip()
    chain: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in chain:
        chain.append(link)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    parts = []
    for each in reversed(chain):
        if isinstance(each, OSError) and isinstance(each.errno, int):
            text = os.strerror(each.errno)
        else:
            text = str(each) if isinstance(each, TidegateError) else _WITHHELD
        # Without the lines of source, where a plug-in may have a password.
        frames = traceback.walk_tb(each.__traceback__)
        parts.append("Traceback (most recent call last):")
        parts += [f'  File "{f.f_code.co_filename}", line {n}, in {f.f_code.co_name}' for f, n in frames]
        parts.append(f"{type(each).__name__}: {text}")
        if isinstance(each, BaseExceptionGroup):
            parts += map(_trace, each.exceptions)
    return "\n".join(parts)


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        if settings.values or record.name.partition(".")[0] in (*_OURS, "uvicorn"):
            message = record.getMessage().rstrip()
        else:
            message = f"{record.name} logged at {record.filename}:{record.lineno} {_WITHHELD}"
        fields = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in fields.items() if value != ""}
        trace = _trace(error) if record.exc_info and (error := record.exc_info[1]) else ""
        if settings.format == "json":
            line = {"time": time, "level": record.levelname.lower(), "message": message, **fields}
            return json.dumps(line | ({"traceback": trace} if trace else {}), default=str)
        pairs = "".join(f" {name}={json.dumps(value, default=str)}" for name, value in fields.items())
        return f"{time} {record.levelname} {message}{pairs}\n{trace}".rstrip()


def _write_to(stream: TextIO, chosen: LogSettings) -> None:
    global settings
    settings = chosen
    handler = logging.StreamHandler(stream)
    handler.setFormatter(_Lines())
    handler.addFilter(_flood)
    level = logging.getLevelNamesMapping()[settings.level.upper()]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = settings.values  # Its report of a line that it cannot format has the arguments.
    for package in _OURS:
        logging.getLogger(package).setLevel(level)
    if settings.calls:
        log.setLevel(logging.INFO)


def start(chosen: LogSettings) -> None:
    """In a server, to standard error. Its workers inherit the settings."""
    os.environ[_FOR_WORKERS] = json.dumps(asdict(chosen))
    _write_to(sys.stderr, chosen)


def start_in_worker(unlogged: int) -> None:
    """Plug-ins print, and so does a panic in Polars. Only the log keeps a way to standard error: whatever
    else is written there goes to the file descriptor `unlogged`."""
    chosen = LogSettings(**json.loads(os.environ.get(_FOR_WORKERS, '{"level": "warning"}')))
    _write_to(os.fdopen(os.dup(2), "w", errors="backslashreplace"), chosen)
    if not settings.values:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
    os.dup2(unlogged, 2)
    os.close(unlogged)
