"""Who may call: the holder of a key, or without keys, anything but a web page from elsewhere."""

import hmac
import ipaddress
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from riskmin.service.api.error_replies import is_inference_protocol, problem
from riskmin.service.settings import Settings

_PUBLIC = {"/health", "/ready", "/v2/health/live", "/v2/health/ready", "/", "/docs", "/openapi.json"}
_PUBLIC_FOLDERS = ("/static/", "/static-offline-docs/")
PREDICT_ONLY = "This key is good only for predictions. Use POST /predict with `instances`, or /v2."


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._hosts = app, {"localhost", *(host.lower() for host in settings.allowed_hosts)}
        self._keys, self._predict_keys = (
            [key.get_secret_value().encode() for key in keys]
            for keys in (settings.api_keys, settings.predict_keys)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal, path = None, scope.get("path", "")
        if scope["type"] == "http" and not (path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS)):
            headers = dict(scope["headers"])
            refusal = (self._check_key if self._keys else self._check_origin)(scope, headers)
        await (refusal or self._app)(scope, receive, send)

    def _check_key(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if _is_among(key, self._keys):
            return None
        if not _is_among(key, self._predict_keys):
            advice = "Send an API key, as the header Authorization: Bearer KEY."
            detail = "The API key is not known." if key else advice
            return problem(scope, 401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})
        scope["predict_only"] = True
        if (scope["method"], scope["path"]) == ("POST", "/predict") or is_inference_protocol(scope):
            return None
        return problem(scope, 403, "forbidden", PREDICT_ONLY)

    def _check_origin(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        """A page can post a form here, or point its own name at this address. Its browser gives away both."""
        host, origin = (headers.get(name, b"").decode("latin-1").lower() for name in (b"host", b"origin"))
        if origin and origin.partition("://")[2] != host:
            detail = "Without API keys, a page from another origin may not call this server."
            return problem(scope, 403, "foreign_origin", detail)
        if not self._is_own(host):
            detail = (
                f"Without API keys, the host name {host[:100]!r} must be listed in RISKMIN_ALLOWED_HOSTS."
            )
            return problem(scope, 403, "foreign_host", detail)
        return None

    def _is_own(self, host: str) -> bool:
        if host.startswith("127.0.0.1:") and host[10:].isdigit():
            return True
        try:
            name = urlsplit(f"//{host}").hostname or "localhost"
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _is_among(key: bytes, keys: Sequence[bytes]) -> bool:
    return sum(hmac.compare_digest(key, each) for each in keys) > 0


def document(schema: dict[str, Any]) -> None:
    """Gives /docs its Authorize button."""
    schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    schema["security"] = [{"key": []}]
    for path in _PUBLIC.intersection(schema["paths"]):
        schema["paths"][path]["get"]["security"] = []
