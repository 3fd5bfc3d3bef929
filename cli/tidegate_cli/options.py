"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Home = Annotated[
    Path,
    typer.Option(
        metavar="D", envvar="TIDEGATE_HOME", file_okay=False, resolve_path=True, help="The site's folder."
    ),
]
Port = Annotated[int, typer.Option(min=1, max=65535)]
PublicUrl = Annotated[str | None, typer.Option(metavar="URL", help="The https:// URL that callers use.")]
TlsCert = Annotated[
    Path | None,
    typer.Option(metavar="F", exists=True, dir_okay=False, help="Your own certificate chain, in PEM."),
]
TlsKey = Annotated[
    Path | None, typer.Option(metavar="F", exists=True, dir_okay=False, help="Its private key.")
]


def _host_and_port(text: str | None) -> str | None:
    host, _, port = (text or "").rpartition(":")
    if text and not (host and "/" not in host and port.isdecimal() and 0 < int(port) < 65536):
        raise typer.BadParameter("write it as HOST:PORT")
    return text


TunnelAddress = Annotated[
    str | None, typer.Option(metavar="H:P", callback=_host_and_port, help="Where agents dial the gateway.")
]


def tls_pair(certificate: Path | None, key: Path | None) -> tuple[Path, Path] | None:
    if (certificate is None) != (key is None):
        raise typer.BadParameter("--tls-cert and --tls-key go together")
    return (certificate, key) if certificate and key else None
