"""A request that another handler had first, and that error_page then gives to ackline_pass."""

import contextlib
import socket
import sqlite3

from harness import Nginx, NginxTest, wait_until

CHUNKED = ("-H", "Transfer-Encoding: chunked")
PARTIAL = "refused: partial_body\n"
SERVER = """
    error_page 412 413 502 = @store;
    location @store {{
        client_max_body_size 1m;
        ackline_pass p topic=t ack=durable;
    }}
    location /ready {{ ackline_pass p topic=ready ack=durable; }}
    location /buffered {{ proxy_pass http://{down}; }}
    location /streamed {{
        proxy_pass http://{down};
        proxy_http_version 1.1;
        proxy_request_buffering off;
    }}
    location /grpc {{ grpc_pass {down}; }}
    location /limited {{ client_max_body_size 10; proxy_pass http://{down}; }}
    location /discarded {{ return 200 "discards the body, and then fails If-Match"; }}
    location /masked {{ error_page 502 =200 @store; grpc_pass {down}; }}
    location /mirrored {{ mirror /ready; mirror_request_body off; proxy_pass http://{down}; }}
"""


class Handover(NginxTest):
    def setUp(self):
        # Bound and not listening, so that each connection is refused.
        upstream = socket.socket()
        self.addCleanup(upstream.close)
        upstream.bind(("127.0.0.1", 0))
        self.nginx = Nginx(self).configure(
            "ackline_producer p memory://; ackline_outbox sqlite:out.db keep_completed_ms=3600000;",
            SERVER.format(down=f"127.0.0.1:{upstream.getsockname()[1]}")).start()
        self.assert_answer(self.nginx.post_when_available("/ready", b"first"), 200)
        self.protocols = ((), CHUNKED, self.nginx.http2, (*self.nginx.http2, *CHUNKED))

    def stored(self, topic="t"):
        with contextlib.closing(sqlite3.connect(self.nginx.folder / "out.db", 60)) as database:
            return [body for body, in database.execute(
                "SELECT CAST(body AS BLOB) FROM ackline_outbox WHERE CAST(topic AS TEXT) = ?",
                [topic])]

    def test_a_body_that_was_kept_whole_is_stored(self):
        bodies = [b"", b"small", b"x" * 200000]
        for options in self.protocols:
            for body in bodies:
                self.assert_answer(self.nginx.post("/buffered", body, *options), 200)
        self.assertCountEqual(self.stored(), bodies * len(self.protocols))

    def test_a_streamed_body_is_stored_whole_or_refused(self):
        """How much had arrived when the upstream failed is up to the scheduler."""
        accepted = []
        for path in ("/streamed", "/grpc"):
            for options in self.protocols:
                for body in (b"small", b"x" * 200000):
                    if self.nginx.post(path, body, *options).status == 200:
                        accepted.append(body)
        self.assertCountEqual(self.stored(), accepted)

    def test_a_body_that_is_still_arriving_is_refused(self):
        for path in ("/streamed", "/grpc", "/masked"):
            for framing in ("Content-Length: 200000\r\n\r\npart",
                            "Transfer-Encoding: chunked\r\n\r\n4\r\npart\r\n"):
                with self.subTest(path=path, framing=framing):
                    client = socket.create_connection(("127.0.0.1", self.nginx.port), 120)
                    client.sendall(f"POST {path} HTTP/1.1\r\nHost: h\r\n{framing}".encode())
                    with client, client.makefile("rb") as answer:
                        self.assertEqual(answer.readline().split()[1], b"500")
        self.assertEqual(self.stored(), [])
        self.assertIn("did not keep whole", self.nginx.log())

    def test_a_body_that_nginx_discarded_is_refused(self):
        for options in ((), CHUNKED):
            self.assert_answer(self.nginx.post("/limited", b"x" * 100, *options), 500, PARTIAL)
        # curl may drop an HTTP/2 answer that comes before it has sent the body, so ask the log.
        for options in self.protocols[2:]:
            self.nginx.post("/limited", b"x" * 100, *options)
        wait_until("all four are refused",
                   lambda: self.nginx.log("access.log").count("500 /limited") == 4)
        self.assertEqual(self.nginx.log().count("did not keep whole"), 4)
        # Over HTTP/2, nginx itself resets a stream whose filter has failed.
        for options in ((), CHUNKED):
            answer = self.nginx.post("/discarded", b"x" * 100, "-H", 'If-Match: "other"', *options)
            self.assert_answer(answer, 500, PARTIAL)
        self.assertEqual(self.stored(), [])

    def test_a_mirror_without_the_body_stores_nothing(self):
        self.nginx.post("/mirrored")
        self.nginx.await_log("did not keep whole")
        self.assertEqual(self.stored("ready"), [b"first"])

    def test_a_precondition_does_not_turn_a_success_into_an_error(self):
        for header in ('If-Match: "other"', "If-None-Match: *"):
            self.assert_answer(self.nginx.post("/ready", b"x", "-H", header), 200)
        self.assertEqual(self.stored(), [])
