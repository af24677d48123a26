"""The limit on the size of a request's body."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from riskmin.service.api.error_replies import error_reply
from riskmin.service.errors import TooLarge
from riskmin.service.settings import Settings


class BodyLimit:
    """Starlette's own cannot name the limit in its refusal."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        setting = "max_upload_bytes" if scope["path"].endswith(("/datasets", "/models")) else "max_json_bytes"
        limit, size = getattr(self._settings, setting), 0

        def refusal() -> TooLarge:
            return TooLarge(
                "body_too_large", f"The body is over {limit} bytes, the limit RISKMIN_{setting.upper()}."
            )

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > limit:
                raise refusal()
            return message

        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            return await error_reply(scope, refusal())(scope, receive, send)
        return await self._app(scope, counted, send)
