"""Goes the way to the gateway's tunnel port one step at a time, since gRPC does not say which step failed."""

import http.client
import socket
import ssl
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature

from tidegate.network import Proxy, host_of
from tidegate.schema.names import quoted
from tidegate.tunnel.stream import GATEWAY_NAME

SECONDS = 8

_OTHER_ADDRESS = "If the address is wrong, set `agent start --tunnel-address` to the gateway's tunnel port."


class CheckFailed(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause)
        self.remedy = remedy


def resolve(address: str, proxy: Proxy | None) -> list[str]:
    """The IP addresses to dial. A proxy resolves the gateway's name itself."""
    host = host_of(proxy.address if proxy else address)
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "it is no hostname"
        if proxy:
            raise CheckFailed(
                f"the proxy's name {host} does not resolve: {cause}",
                "Correct HTTPS_PROXY, or this machine's DNS.",
            ) from None
        raise CheckFailed(
            f"{host} does not resolve: {cause}",
            f"Check this machine's DNS, or set HTTPS_PROXY if only a proxy can reach it. {_OTHER_ADDRESS}",
        ) from None
    return list(dict.fromkeys(str(each[4][0]) for each in found))


def connect(address: str, proxy: Proxy | None, resolved: list[str]) -> socket.socket:
    where, errors = proxy.address if proxy else address, []
    for each in resolved:
        try:
            return socket.create_connection((each, int(where.rpartition(":")[2])), SECONDS)
        except OSError as error:
            errors.append(error)
    cause = errors[0].strerror or f"no answer within {SECONDS} s"
    if proxy:
        raise CheckFailed(
            f"the proxy {where} cannot be reached: {cause}",
            "Correct HTTPS_PROXY, or add the gateway to NO_PROXY if it needs no proxy.",
        )
    if any(isinstance(each, ConnectionRefusedError) for each in errors):
        raise CheckFailed(
            f"the port {where} is closed",
            f"Start the gateway, with a --host that other machines can reach. {_OTHER_ADDRESS}",
        )
    raise CheckFailed(
        f"{where} cannot be reached: {cause}",
        "Have the firewall let this machine out to that port, or set HTTPS_PROXY if it must use a proxy.",
    )


def _status_of_connect(link: socket.socket, address: str, proxy: Proxy) -> int | None:
    lines = [f"CONNECT {address} HTTP/1.1", f"Host: {address}", *map(": ".join, proxy.headers.items())]
    with suppress(OSError, http.client.HTTPException), http.client.HTTPResponse(link) as response:
        link.sendall("\r\n".join([*lines, "", ""]).encode())
        response.begin()
        return response.status
    return None


def pass_proxy(link: socket.socket, address: str, proxy: Proxy) -> None:
    match status := _status_of_connect(link, address, proxy):
        case None:
            raise CheckFailed(
                f"{proxy.address} does not answer CONNECT as an HTTP proxy does",
                "Correct the port in HTTPS_PROXY. A SOCKS proxy cannot carry the tunnel.",
            )
        case 407:
            raise CheckFailed(
                "the proxy refuses the user and password" if proxy.headers else "the proxy wants a password",
                "Set HTTPS_PROXY=http://USER:PASSWORD@HOST:PORT, with the password percent-encoded. "
                "The proxy must take Basic authentication.",
            )
        case _ if status >= 500:
            raise CheckFailed(
                f"the proxy cannot reach {address} (HTTP {status})",
                "Check that the gateway runs, and that the proxy can resolve its name and reach that port.",
            )
        case _ if status >= 300:
            raise CheckFailed(
                f"the proxy refuses to connect to {address} (HTTP {status})",
                "Have the proxy allow CONNECT to that host and port. Many allow only port 443.",
            )


def _presented(link: socket.socket, identity: Path) -> x509.Certificate:
    """It is judged afterwards, so that a wrong one can be described. Nothing is sent over this link."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    context.load_cert_chain(identity)
    with context.wrap_socket(link, server_hostname=GATEWAY_NAME) as secured:
        return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")


def shake_hands(link: socket.socket, identity: Path, authority: bytes) -> x509.Certificate:
    """Returns the gateway's certificate, whatever its dates."""
    passing = f"Whatever stands before the tunnel port must pass TCP through, for the name {GATEWAY_NAME}."
    try:
        certificate = _presented(link, identity)
    except (OSError, ValueError) as error:
        cause = getattr(error, "reason", None) or type(error).__name__
        raise CheckFailed(f"the TLS handshake failed ({cause})", f"{passing} {_OTHER_ADDRESS}") from None
    issuer = certificate.issuer.rfc4514_string()
    try:
        certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority))
    except (ValueError, TypeError, InvalidSignature):
        if issuer.startswith("CN=Tidegate CA"):
            raise CheckFailed(
                "this is another gateway than the one that the agent joined, or one with a new store",
                f"Restore the gateway's backup, or have the agent join it. {_OTHER_ADDRESS}",
            ) from None
        raise CheckFailed(
            f"something inspects or ends TLS: its certificate is from {quoted(issuer)}, not from the gateway",
            f"Have the gateway's host exempted from TLS inspection. {passing}",
        ) from None
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    if GATEWAY_NAME not in names.get_values_for_type(x509.DNSName):
        raise CheckFailed(
            "this is an HTTPS port of the gateway or an agent, not the tunnel's", _OTHER_ADDRESS
        )
    return certificate
