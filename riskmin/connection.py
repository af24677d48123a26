"""Talking to a server: requests and their errors, pages, and waiting for a job or an import."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import httpx
from httpx_sse import EventSource

from riskmin.payloads import as_form
from riskmin.wire import Json, RiskminError, url_path

DEFAULT_URL = "http://127.0.0.1:8000"
_RECONNECT_SECONDS = 120
_POLL_SECONDS = 0.5  # at most, between two questions about an import or a job
_SILENCE_SECONDS = 20  # after which a question about an import is asked on a new connection
PAGE = 1000  # items


class Connection:
    def __init__(self, url: str | None = None, api_key: str | None = None, *, trust_env: bool = True) -> None:
        self.url = url or os.environ.get("RISKMIN_URL") or DEFAULT_URL
        key = api_key or os.environ.get("RISKMIN_API_KEY")
        headers = {b"Authorization": f"Bearer {key.strip()}".encode()} if key else {}
        with self._explained():
            self._http = httpx.Client(
                base_url=self.url,
                headers=headers,
                timeout=httpx.Timeout(None, connect=10),
                trust_env=trust_env,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def items(self, path: str, **parameters: Any) -> Iterator[Any]:
        """Any list's items. Each page is asked for when it is needed."""
        given = {"limit": PAGE} | {name: value for name, value in parameters.items() if value is not None}
        while True:
            page = self.request("GET", path, params=given)
            yield from page["items"]
            if page["next"] is None:
                return
            given["cursor"] = page["next"]

    def request(self, method: str, path: str, **options: Any) -> Any:
        """Any route's JSON reply. The options are httpx's."""
        with self.stream(method, path, **options) as reply:
            return json.loads(reply.read() or "null")

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """Likewise, for a reply that is read as it comes."""
        while True:
            with self._explained(), self._http.stream(method, path, **options) as reply:
                if reply.is_success:
                    yield reply
                    return
                problem = {"type": "http_error", "detail": f"{self.url} answered {reply.status_code}."}
                if reply.headers.get("content-type") == "application/problem+json":
                    problem = json.loads(reply.read())
            if (code := problem["type"].removeprefix("urn:riskmin:")) != "server_busy":
                raise RiskminError(problem["detail"], code, reply.status_code)
            time.sleep(float(reply.headers["retry-after"]))  # nothing was done, so it is safe to ask again

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (httpx.TransportError, httpx.InvalidURL, json.JSONDecodeError) as error:
            raise RiskminError(f"No riskmin server answers at {self.url}: {error}", "unreachable") from None

    def _import(self, fields: Json, progress: Callable[[Json], None]) -> Json:
        """The Dataset, once the import has ended."""
        path = url_path("imports", self._post_form("/imports", fields)["id"])

        def ask() -> Json | None:
            progress(state := self.request("GET", path, timeout=_SILENCE_SECONDS))
            if state["status"] == "succeeded":
                stored = url_path("datasets", state["dataset_id"])
                return state | {"dataset": self.request("GET", stored, timeout=_SILENCE_SECONDS)}
            return None if state["status"] == "running" else state

        return self._wait("import", path, ask)["dataset"]

    def _follow(self, path: str, progress: Callable[[Json], None]) -> Json:
        """The Job, once it has ended. A stream that breaks is resumed after its last event."""
        headers = {"Last-Event-ID": "0"}

        def ask() -> Json | None:
            with (
                self.stream("GET", f"{path}/events", headers=headers) as reply,
                suppress(httpx.TransportError),
            ):
                for event in EventSource(reply).iter_sse():
                    if event.event == "end":
                        return event.json()
                    if event.event == "progress":
                        headers["Last-Event-ID"] = event.id
                        progress(event.json())
            return None

        return self._wait("job", path, ask)

    def _wait(self, kind: str, path: str, ask: Callable[[], Json | None]) -> Json:
        """Asks until the work at `path` has ended, even through a short outage. Ctrl-C cancels the work."""
        pause, last_connected = 0.01, time.monotonic()
        try:
            while True:
                try:
                    if ended := ask():
                        break
                    last_connected = time.monotonic()
                except RiskminError as error:
                    if (error.status or 500) < 500 or time.monotonic() - last_connected > _RECONNECT_SECONDS:
                        raise
                time.sleep(pause := min(1.5 * pause, _POLL_SECONDS))
        except KeyboardInterrupt:
            self.request("POST", f"{path}/cancel")
            raise
        if ended["status"] != "succeeded":
            raise RiskminError(
                **ended["error"] or {"code": "cancelled", "message": f"The {kind} was cancelled."}
            )
        return ended

    def _post_form(self, path: str, fields: Json, *repeated: tuple[str, str]) -> Json:
        """As multipart, though it has no file."""
        pairs = [*as_form(fields).items(), *repeated]
        return self.request("POST", path, files=[(name, (None, text)) for name, text in pairs])
