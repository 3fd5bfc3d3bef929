"""`gateway start`."""

from datetime import timedelta
from typing import Annotated

import typer

from tidegate_cli.options import Home, Port, PublicUrl, TlsCert, TlsKey, TunnelAddress, tls_pair

app = typer.Typer()
gateway = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(gateway, name="gateway")


@gateway.command()
def start(
    home: Home,
    host: Annotated[str, typer.Option(metavar="H", help="Any but loopback is HTTPS.")] = "127.0.0.1",
    port: Port = 8080,
    tunnel_port: Port = 8081,
    public_url: PublicUrl = None,
    tunnel_address: TunnelAddress = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="TIDEGATE_DATABASE", help="The default is SQLite, in the home."),
    ] = None,
    agent_certificate_lifetime: Annotated[
        str, typer.Option(metavar="DURATION", help="Certificates are renewed after a third of this.")
    ] = "2160h",
) -> None:
    """Serve until stopped. The first start writes admin.json and ca.pem in the home."""
    from tidegate.serving.server import run_until_signalled
    from tidegate.spec.durations import seconds
    from tidegate_gateway.server import Settings, running_gateway

    lifetime = timedelta(seconds=seconds(agent_certificate_lifetime))
    if not timedelta(seconds=5) <= lifetime <= timedelta(days=800):
        raise typer.BadParameter("--agent-certificate-lifetime is from 5s to 19200h")
    tls = tls_pair(tls_cert, tls_key)
    settings = Settings(home, host, port, tunnel_port, public_url, tunnel_address, tls, database, lifetime)
    run_until_signalled(running_gateway(settings))
