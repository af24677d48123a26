"""A TCP proxy on loopback, through which a test can break one client's connections to a real server."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`url` is the server's, with the proxy's port."""

    def __init__(self, server_url):
        self.server_port = urlsplit(server_url).port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = server_url.replace(f":{self.server_port}", f":{self._listener.getsockname()[1]}")
        self.refusing = False  # new connections
        self.answer = lambda sent: None  # bytes to give a client in the server's place, before hanging up
        self._sockets, self._dead = [], set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            _hang_up(each)
            each.close()

    def go_silent(self):
        """As when a firewall forgets them, the open connections stay open and carry nothing more."""
        self._dead.update(self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.socket()
                self._sockets += [client, server]
                if self.refusing or server.connect_ex(("127.0.0.1", self.server_port)):
                    _hang_up(client)
                    continue
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, target, from_client):
        with suppress(OSError):
            while sent := source.recv(2**16):
                if from_client and (answer := self.answer(sent)):
                    source.sendall(answer)
                    _hang_up(target)
                    self._dead.add(source)  # it is still read, so that the answer is not lost to a reset
                elif source not in self._dead:
                    target.sendall(sent)
        if source not in self._dead and target not in self._dead:
            _hang_up(target)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
