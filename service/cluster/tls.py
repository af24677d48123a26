"""Importing this keeps one broken TLS connection from breaking Dask's others. A scheduler can preload it.

OpenSSL 3.5 leaves a failed write in the thread's queue of errors, where Python takes it for the fault of the
next connection that has nothing to read (CPython's gh-148594). So a worker that answered a cancelled job
would lose its scheduler, and stop.
"""

import ssl

from tornado.iostream import SSLIOStream

_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
_close = SSLIOStream.close_fd


def _close_and_clear(self: SSLIOStream) -> None:
    """Tornado closes a stream as soon as it fails. Python clears the queue as it begins a connection."""
    _close(self)
    _CONTEXT.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)


SSLIOStream.close_fd = _close_and_clear  # type: ignore[method-assign, assignment]
