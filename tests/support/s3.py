"""As much of S3 as an import asks for, over a folder. It can be told to answer with an error instead."""

import os
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.sax.saxutils import escape


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url, root = urlsplit(self.path), self.server.root
        path = root / unquote(url.path).removeprefix("/bucket").lstrip("/")
        if f"/{self.server.region}/" not in self.headers["Authorization"]:
            self._fail(301, "PermanentRedirect")
        elif self.server.error:
            self._fail(*self.server.error)
        elif "list-type" in url.query:
            folder = root / parse_qs(url.query).get("prefix", [""])[0]
            entries = "".join(map(self._entry, sorted(folder.glob("*"))))
            self._send(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())
        elif path.is_file():
            self._send(200, path.read_bytes(), path.stat().st_mtime)
        else:
            self._fail(404, "NoSuchKey")

    do_PUT = do_GET

    def _entry(self, path):
        key, about = escape(path.relative_to(self.server.root).as_posix()), path.stat()
        if path.is_dir():
            return f"<CommonPrefixes><Prefix>{key}/</Prefix></CommonPrefixes>"
        time = datetime.fromtimestamp(about.st_mtime, UTC).isoformat()
        fields = f"<Key>{key}</Key><Size>{about.st_size}</Size><LastModified>{time}</LastModified>"
        return f"<Contents>{fields}</Contents>"

    def _fail(self, status, code):
        self._send(status, f"<Error><Code>{code}</Code></Error>".encode())

    def _send(self, status, body, modified=0):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Last-Modified", formatdate(modified, usegmt=True))
        self.send_header("ETag", '"0"')
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def folder_as_bucket(root, monkeypatch):
    """As `s3://bucket`, for this process. Set its `error` to a status and a code, or its `region`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.root, server.region, server.error = root, "us-east-1", None
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test-id")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
