"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

Home = Annotated[
    Path,
    typer.Option(
        metavar="D", envvar="TIDEGATE_HOME", file_okay=False, resolve_path=True, help="The site's folder."
    ),
]
PluginHome = Annotated[
    Path | None,
    typer.Option(metavar="D", exists=True, file_okay=False, help="A site's folder, to use its plug-ins."),
]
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
