"""Certificates as others make and see them."""

import socket
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding

from tidegate.tunnel.keys import new_key, private_pem


def pem(certificate):
    return certificate.public_bytes(Encoding.PEM).decode()


def names_in(certificate):
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return [str(each.value) for each in names]


def presented(port, context, name="localhost"):
    """The certificate of the server on this loopback port, verified for that name."""
    with (
        socket.create_connection(("127.0.0.1", port), 30) as plain,
        context.wrap_socket(plain, server_hostname=name) as secured,
    ):
        return x509.load_der_x509_certificate(secured.getpeercert(binary_form=True))


def _certificate(name, key, issuer, issuer_key, extension):
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder(
            x509.Name.from_rfc4514_string(f"CN={issuer}"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        .add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False
        )
        .sign(issuer_key, hashes.SHA256())
    )


class CompanyAuthority:
    """A user's own: a root, and an intermediate that signs RSA certificates."""

    def __init__(self, folder):
        self._folder, self._key, root_key = folder, new_key(), new_key()
        is_authority = x509.BasicConstraints(True, None)
        self._intermediate = _certificate("Issuing", self._key, "Root", root_key, is_authority)
        self.root = folder / "company-root.pem"
        self.root.write_text(pem(_certificate("Root", root_key, "Root", root_key, is_authority)))

    def options_for(self, hostname):
        key = rsa.generate_private_key(65537, 2048)
        names = x509.SubjectAlternativeName([x509.DNSName(hostname)])
        chain, key_file = self._folder / f"{hostname}.crt", self._folder / f"{hostname}.key"
        chain.write_text(
            pem(_certificate(hostname, key, "Issuing", self._key, names)) + pem(self._intermediate)
        )
        key_file.write_text(private_pem(key))
        return ["--tls-cert", chain, "--tls-key", key_file]
