"""Signs bearer tokens."""

import hashlib
import math
import secrets
import time

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tidegate.serving.tokens import ALGORITHM, AUDIENCE, TYPE
from tidegate.tunnel.keys import private_pem


def new_signing_key() -> str:
    return private_pem(Ed25519PrivateKey.generate())


class Issuer:
    def __init__(self, signing_key: str) -> None:
        key = serialization.load_pem_private_key(signing_key.encode(), None)
        assert isinstance(key, Ed25519PrivateKey)
        public = key.public_key().public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self._key, self._key_id = key, hashlib.sha256(public).hexdigest()[:12]
        self.public_keys = {self._key_id: public.decode()}

    def issue(self, key: str, scope: str, services: list[str], seconds: int) -> str:
        """With no `services`, the token covers all."""
        now = time.time()
        claims = {
            "aud": AUDIENCE,
            "sub": key,
            "scope": scope,
            "iat": math.floor(now),
            "exp": math.ceil(now) + seconds,
            "jti": secrets.token_hex(8),
            **({"services": services} if services else {}),
        }
        return jwt.encode(claims, self._key, ALGORITHM, headers={"typ": TYPE, "kid": self._key_id})
