"""Addresses, proxies and trust for connections that Tidegate makes."""

import ipaddress
import os
import ssl
import urllib.request
from urllib.parse import urlsplit

from tidegate.schema.errors import Invalid
from tidegate.schema.names import quoted


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def host_of(url: str) -> str:
    """Of a URL, or of `host:port`."""
    return urlsplit(url if "://" in url else f"//{url}").hostname or ""


def base_url(text: str) -> str:
    """A server's URL, without a final slash. Secrets travel to it, so beyond loopback it is HTTPS."""
    try:
        parts = urlsplit(text.strip())
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
        raise Invalid(f"{quoted(text)} is not a server's URL, such as https://tidegate.example.com:8080")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise Invalid(f"{quoted(text)} must begin with https://, since plain HTTP is for loopback only")
    return f"{parts.scheme}://{parts.netloc}"


def proxy_for(target: str) -> str | None:
    """For a URL or `host:port`, by `HTTPS_PROXY` and `NO_PROXY` in either case. Never for loopback."""
    proxy = urllib.request.getproxies_environment().get("https")
    if not proxy or is_loopback(host_of(target)) or urllib.request.proxy_bypass(target.split("://")[-1]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def client_context(trusted: str | None = None) -> ssl.SSLContext:
    """Trusts the system's authorities, `TIDEGATE_CA_FILE`, and the certificates given in PEM."""
    context = ssl.create_default_context()
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if file := os.environ.get("TIDEGATE_CA_FILE"):
        try:
            context.load_verify_locations(file)
        except OSError as error:
            raise Invalid(f"TIDEGATE_CA_FILE ({file}) is not a PEM certificate: {error.strerror}") from None
    if trusted:
        context.load_verify_locations(cadata=trusted)
    return context
