"""Options of both `gateway start` and `agent start`: addresses, TLS, proxies, stopping and the log."""

import ipaddress
import re
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from tidegate.schema.errors import Invalid

Port = Annotated[int, typer.Option(min=1, max=65535)]
RunsAtOnce = Annotated[int, typer.Option(min=1, metavar="N", help="Further runs are queued.")]
PublicUrl = Annotated[str | None, typer.Option(metavar="URL", help="The https:// URL that callers use.")]
TlsCert = Annotated[
    Path | None,
    typer.Option(metavar="F", exists=True, dir_okay=False, help="Your own certificate chain, in PEM."),
]
TlsKey = Annotated[
    Path | None, typer.Option(metavar="F", exists=True, dir_okay=False, help="Its private key.")
]


_NAME = r"[A-Za-z0-9_-]{1,63}(?:\.[A-Za-z0-9_-]{1,63})*\.?"
_IPV6 = r"[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*"


def check_host(text: str | None) -> str | None:
    if text is not None and not re.fullmatch(f"{_NAME}|{_IPV6}", text):
        raise typer.BadParameter("give an address or name of this machine, without scheme or port")
    return text


def check_host_and_port(text: str | None) -> str | None:
    match = re.fullmatch(rf"(?:{_NAME}|\[{_IPV6}\]):([0-9]{{1,5}})", text or "")
    if text and not (match and 0 < int(match[1]) < 65536):
        raise typer.BadParameter("write it as HOST:PORT, with an IPv6 address in brackets")
    return text


TunnelAddress = Annotated[
    str | None,
    typer.Option(metavar="H:P", callback=check_host_and_port, help="Where agents dial the gateway."),
]


def tls_pair(certificate: Path | None, key: Path | None) -> tuple[Path, Path] | None:
    if (certificate is None) != (key is None):
        raise typer.BadParameter("--tls-cert and --tls-key go together")
    return (certificate, key) if certificate and key else None


def duration(text: str) -> timedelta:
    from tidegate.spec.durations import seconds

    try:
        return timedelta(seconds=seconds(text))
    except Invalid as error:
        raise typer.BadParameter(str(error)) from None


def _seconds(text: str) -> float:
    return 0 if text in (0, "0", "0s") else duration(text).total_seconds()


def _networks(given: list[str] | None) -> list[str]:
    try:
        return [
            str(ipaddress.ip_network(each.strip(), strict=False))
            for text in given or ()
            for each in text.split(",")
        ]
    except ValueError:
        raise typer.BadParameter("give the proxy's IP address, or a network such as 10.0.0.0/8") from None


BehindProxy = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ADDRESS",
        envvar="TIDEGATE_BEHIND_PROXY",
        callback=_networks,
        help="The address or network of a proxy that ends TLS. Serves plain HTTP. Repeatable.",
    ),
]
DrainDelay = Annotated[
    float,
    typer.Option(
        metavar="DURATION",
        envvar="TIDEGATE_DRAIN_DELAY",
        parser=_seconds,
        help="How long it still takes connections after SIGTERM, while /readyz says 503.",
    ),
]
LogFormat = Annotated[
    Literal["json", "text"] | None,
    typer.Option(envvar="TIDEGATE_LOG_FORMAT", help="The default is text at a terminal, and else JSON."),
]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], typer.Option(envvar="TIDEGATE_LOG_LEVEL")]
LogCalls = Annotated[
    bool, typer.Option("--log-calls", envvar="TIDEGATE_LOG_CALLS", help="Log every call, not only failures.")
]
LogValues = Annotated[
    bool,
    typer.Option(
        "--log-values",
        envvar="TIDEGATE_LOG_VALUES",
        help="Log exceptions' messages and plug-ins' output, which may hold records and secrets.",
    ),
]


def start_log(format_: str | None, level: str, calls: bool, values: bool) -> None:
    from tidegate import logs

    logs.start(logs.LogSettings(format_ or ("text" if sys.stderr.isatty() else "json"), level, calls, values))
