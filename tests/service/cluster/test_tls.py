"""Two TLS connections on one event loop, as in any of Dask's processes."""

import asyncio
import socket
import ssl
import struct

import pytest
from tornado.iostream import SSLIOStream, StreamClosedError

from riskmin.service.cluster import tls  # noqa: F401


def test_a_broken_connection_leaves_the_others_alone(certificates):
    ours, theirs = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    ours.load_cert_chain(certificates / "server.crt", certificates / "server.key")
    theirs.load_verify_locations(certificates / "ca.crt")

    async def connected(listener):
        far = socket.create_connection(listener.getsockname())
        near = ours.wrap_socket(listener.accept()[0], server_side=True, do_handshake_on_connect=False)
        stream, peer = (
            SSLIOStream(near),
            asyncio.to_thread(theirs.wrap_socket, far, server_hostname="127.0.0.1"),
        )
        return await asyncio.gather(stream.wait_for_handshake(), peer)

    async def heard():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            (broken, gone), (healthy, peer) = await connected(listener), await connected(listener)
        gone.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # so it resets
        gone.close()
        with pytest.raises(StreamClosedError):
            for _ in range(100):
                broken.write(b"an answer")
        reading = healthy.read_bytes(5)
        with peer:
            peer.sendall(b"hello")
            message = await reading
        healthy.close()
        return message

    assert asyncio.run(heard()) == b"hello"
