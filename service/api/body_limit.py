"""The limit on the size of a request's body."""

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskmin.service.api.error_replies import MEDIA_TYPE, error_reply
from riskmin.service.settings import Settings

_IS_WORDED = {(b"content-type", MEDIA_TYPE.encode()), (b"content-type", b"application/json")}


class BodyLimit:
    """Starlette counts the bytes and refuses. This chooses the limit, and puts the refusal in our words."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        setting = "max_upload_bytes" if scope["path"].endswith(("/datasets", "/models")) else "max_json_bytes"
        limit, refused = getattr(self._settings, setting), False
        if _cannot_exceed(scope, limit):  # counting would slow every small prediction
            return await self._app(scope, receive, send)

        async def reworded(message: Message) -> None:
            nonlocal refused
            # A 413 that is already a problem comes from a route, and is about some other limit.
            if message.get("status") == 413 and _IS_WORDED.isdisjoint(message["headers"]):
                refused = True
                detail = f"The body is over {limit} bytes, the limit RISKMIN_{setting.upper()}."
                await error_reply(413, "body_too_large", detail)(scope, receive, send)
            elif not refused:
                await send(message)

        return await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, reworded)


def _cannot_exceed(scope: Scope, limit: int) -> bool:
    """In HTTP/1.1 a body that is not chunked ends at its declared length."""
    headers = dict(scope["headers"])
    return (
        scope["http_version"] == "1.1"
        and b"transfer-encoding" not in headers
        and int(headers.get(b"content-length", 0)) <= limit
    )
