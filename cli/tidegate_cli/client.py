"""The gateway's public API, with the credentials of the environment or of `tidegate login`."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tidegate.gateway_http import GatewayHttp
from tidegate.network import base_url
from tidegate.schema.errors import Unauthenticated


def login_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "tidegate" / "login.json"


def _saved_login() -> dict[str, str]:
    """What was saved for one gateway is never sent to another."""
    try:
        saved: dict[str, str] = json.loads(login_file().read_text())
    except (FileNotFoundError, ValueError):
        return {}
    return saved if base_url(os.environ.get("TIDEGATE_URL") or saved["url"]) == saved["url"] else {}


def path_of(*parts: str) -> str:
    """Names stay names: a point is escaped too, or `..` would be a step up."""
    return "/".join(quote(part, safe="").replace(".", "%2E") for part in parts)


class Client:
    def __init__(self, url: str, key: str, secret: str, trusted: str | None = None) -> None:
        self._http = GatewayHttp(url, trusted)
        self._credentials = key, secret
        self._tokens: dict[str, str] = {}

    @classmethod
    def configured(cls) -> "Client":
        saved = _saved_login()
        url = os.environ.get("TIDEGATE_URL") or saved.get("url")
        key, secret = os.environ.get("TIDEGATE_API_KEY"), os.environ.get("TIDEGATE_API_SECRET")
        if not key and not secret:
            key, secret = saved.get("key"), saved.get("secret")
        if not (url and key and secret):
            raise Unauthenticated(
                "run `tidegate login URL`, or set TIDEGATE_URL, TIDEGATE_API_KEY and TIDEGATE_API_SECRET"
            )
        return cls(url, key, secret, saved.get("trusted"))

    def token(self, scope: str = "call", services: list[str] | None = None, ttl: str = "1h") -> Any:
        form = {"grant_type": "client_credentials", "scope": scope, "service": services or [], "ttl": ttl}
        return self._http.send("POST", "/auth/v2/token", data=form, auth=self._credentials)

    def send(
        self, method: str, path: str, body: object = None, *, scope: str = "operate", **query: Any
    ) -> Any:
        """`path` is below /v1/api. A token that has expired, in a long command, is replaced."""

        def attempt() -> Any:
            headers = {"Authorization": f"Bearer {self._tokens[scope]}"}
            return self._http.send(method, f"/v1/api/{path}", json=body, headers=headers, params=query)

        if scope in self._tokens:
            with suppress(Unauthenticated):
                return attempt()
        self._tokens[scope] = self.token(scope, ttl="15m")["access_token"]
        return attempt()
