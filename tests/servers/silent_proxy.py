"""A loopback proxy to the tests' PostgreSQL that can stop answering, as a dead network does."""

import contextlib
import select
import socket
import threading
from urllib.parse import urlsplit


class SilentProxy:
    def __init__(self, test, url):
        server = urlsplit(url)
        self.server = (server.hostname, server.port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{server.port}/", f":{self.listener.getsockname()[1]}/")
        self.is_silent = False
        self.has_dropped = threading.Event()
        self.peers = {}
        stop, self.stopped = socket.socketpair()
        thread = threading.Thread(target=self.run)
        thread.start()
        test.addCleanup(thread.join)
        test.addCleanup(stop.close)

    def run(self):
        with contextlib.ExitStack() as sockets:
            sockets.enter_context(self.listener)
            sockets.enter_context(self.stopped)
            while True:
                ready = select.select([self.stopped, self.listener, *self.peers], [], [])[0][0]
                if ready is self.stopped:
                    return
                if ready is self.listener:
                    client = sockets.enter_context(self.listener.accept()[0])
                    server = sockets.enter_context(socket.create_connection(self.server))
                    self.peers.update({client: server, server: client})
                else:
                    self.forward(ready)

    def forward(self, source):
        with contextlib.suppress(ConnectionError):
            if data := source.recv(65536):
                if self.is_silent:
                    self.has_dropped.set()
                else:
                    self.peers[source].sendall(data)
                return
        peer = self.peers.pop(source)
        if not self.is_silent:
            with contextlib.suppress(OSError):
                peer.shutdown(socket.SHUT_WR)

    def go_silent(self):
        self.is_silent = True

    def await_unanswered(self):
        assert self.has_dropped.wait(120), "nothing was sent"
