"""One Kafka broker with what the mock cluster lacks: TLS, SASL PLAIN and CreateTopics.

It knows one version of each request, and the one topic "orders". It keeps produce requests whole.
"""

import contextlib
import io
import socketserver
import ssl
import struct
import threading

PRODUCE, FETCH, METADATA, SASL_HANDSHAKE, API_VERSIONS = 0, 1, 3, 17, 18
CREATE_TOPICS, INIT_PRODUCER_ID, SASL_AUTHENTICATE = 19, 22, 36
UNKNOWN_TOPIC, TOPIC_DENIED, TOPIC_EXISTS = 3, 29, 36
POLICY_VIOLATION, AUTHENTICATION_FAILED = 44, 58
# librdkafka writes headers only to a broker that also offers this version of Fetch.
VERSIONS = {
    PRODUCE: 3,
    FETCH: 4,
    METADATA: 4,
    SASL_HANDSHAKE: 1,
    API_VERSIONS: 3,
    CREATE_TOPICS: 4,
    INIT_PRODUCER_ID: 0,
    SASL_AUTHENTICATE: 0,
}
NULL = b"\xff\xff"


def pack(layout: str, *values: int) -> bytes:
    return struct.pack(">" + layout, *values)


def text(value: str) -> bytes:
    return pack("h", len(value)) + value.encode()


def take(request: io.BytesIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(">" + layout, request.read(struct.calcsize(">" + layout)))


def take_text(request: io.BytesIO) -> str:
    return request.read(take(request, "h")[0]).decode()


class Connection(socketserver.BaseRequestHandler):
    server: "ScriptedBroker"

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            tls = self.server.tls
            link = tls.wrap_socket(self.request, server_side=True) if tls else self.request
            with link, link.makefile("rb") as stream:
                while size := stream.read(4):
                    request = io.BytesIO(stream.read(int.from_bytes(size, "big")))
                    key, _version, correlation = take(request, "hhi")
                    take_text(request)  # the client's id
                    answer = pack("i", correlation) + self.server.answer(key, request)
                    link.sendall(pack("i", len(answer)) + answer)


class ScriptedBroker(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(
        self, tls: ssl.SSLContext | None = None, topic_error: int = 0, creation_error: int = 0
    ) -> None:
        super().__init__(("127.0.0.1", 0), Connection)
        self.tls, self.topic_error, self.creation_error = tls, topic_error, creation_error
        self.port = self.server_address[1]
        self.produced: list[bytes] = []
        self.creations: list[tuple[str, int, int]] = []
        self.was_asked_to_auto_create = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, key: int, request: io.BytesIO) -> bytes:
        if key == API_VERSIONS:
            ranges = b"".join(pack("hhhb", api, 0, top, 0) for api, top in VERSIONS.items())
            return pack("hb", 0, len(VERSIONS) + 1) + ranges + pack("ib", 0, 0)
        if key == SASL_HANDSHAKE:
            return pack("hi", 0, 1) + text("PLAIN")
        if key == SASL_AUTHENTICATE:
            if request.read().endswith(b"\0alice\0open sesame"):
                return pack("h", 0) + NULL + pack("i", 0)
            return pack("h", AUTHENTICATION_FAILED) + text("Invalid password") + pack("i", 0)
        if key == INIT_PRODUCER_ID:
            return pack("ihqh", 0, 0, 1, 0)
        if key == METADATA:
            return self.describe(request)
        if key == CREATE_TOPICS:
            return self.create(request)
        assert key == PRODUCE
        self.produced.append(request.read())
        return pack("i", 1) + text("orders") + pack("iihqqi", 1, 0, 0, 0, -1, 0)

    def describe(self, request: io.BytesIO) -> bytes:
        cluster = pack("iii", 0, 1, 1) + text("127.0.0.1") + pack("i", self.port) + NULL
        cluster += text("scripted") + pack("i", 1)
        if take(request, "i")[0] <= 0:
            return cluster + pack("i", 0)
        self.was_asked_to_auto_create |= request.read().endswith(b"\1")
        if self.topic_error:
            return cluster + pack("ih", 1, self.topic_error) + text("orders") + pack("bi", 0, 0)
        partition = pack("hii", 0, 0, 1) + pack("ii", 1, 1) * 2
        return cluster + pack("ih", 1, 0) + text("orders") + pack("bi", 0, 1) + partition

    def create(self, request: io.BytesIO) -> bytes:
        take(request, "i")
        name = take_text(request)
        partitions, replicas = take(request, "ih")
        self.creations.append((name, partitions, replicas))
        error = self.creation_error if self.topic_error else TOPIC_EXISTS
        if not error:
            self.topic_error = 0
        return pack("ii", 0, 1) + text(name) + pack("h", error) + NULL
