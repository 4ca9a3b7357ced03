"""What a client is answered, with the memory producer."""

import re
import socket
import time

from harness import PATIENCE_SECONDS, NginxTest

HTTP = """
    ackline_producer p memory:// fail_topic=bad max_message_bytes=100000
                     breaker_cooldown_ms=900000;
    ackline_producer lenient memory:// topic=bad fail_topic=bad fail_fast=off;
"""
SERVER = """
    location /accepted { ackline_pass p topic=$arg_topic ack=accepted; }
    location /confirmed { ackline_pass p topic=$arg_topic key=$arg_key id=$arg_id; }
    location ~ ^/shop/(?<topic>[^/]*)$ { ackline_pass p topic=$topic prefix=shop. prefix=cart.; }
    location /lenient { ackline_pass lenient; }
    location /lenient-accepted { ackline_pass lenient ack=accepted; }
    location /if { ackline_pass p topic=t; if ($arg_if) { add_header X-If yes; } }
    location /limited { ackline_pass p topic=t; limit_except GET { allow 127.0.0.1; deny all; } }
    location /mirrored { mirror /copy; ackline_pass p topic=t ack=accepted; }
    location = /copy { internal; ackline_pass p topic=copy; }
"""


class Requests(NginxTest):
    def setUp(self):
        self.nginx = self.serve(HTTP, SERVER, events="multi_accept on;")

    def test_accepted_answers_202_and_confirmed_200(self):
        for options in ((), self.nginx.http2, ("--http1.0",)):
            for body in (b"", b"x"):
                self.assert_answer(self.nginx.post("/accepted?topic=t", body, *options), 202)
                self.assert_answer(self.nginx.post("/confirmed?topic=t", body, *options), 200)
        self.nginx.await_metric("messages_confirmed_total", 12, 'outcome="acked"')

    def test_only_post_is_taken(self):
        answer = self.nginx.get("/confirmed?topic=t")
        self.assert_answer(answer, 405, "refused: use POST\n")
        self.assertEqual(answer.headers["allow"], "POST, PUT, PATCH")
        self.assertEqual(self.nginx.post("/metrics").status, 405)

    def test_a_failure_answers_502_and_then_its_open_circuit_503(self):
        self.assert_answer(self.nginx.post("/confirmed?topic=bad"), 502, "failed: rejected\n")
        self.assertRegex(self.nginx.log(), r"\[warn\].* ackline: .*bad")
        for path in ("/confirmed", "/accepted"):
            answer = self.nginx.post(f"{path}?topic=bad")
            self.assert_answer(answer, 503, "refused: tripped\n")
            self.assertIn(int(answer.headers["retry-after"]), range(600, 901))
        self.assert_answer(self.nginx.post("/confirmed?topic=good"), 200)

    def test_without_fail_fast_every_message_is_tried(self):
        for _ in range(3):
            self.assert_answer(self.nginx.post("/lenient"), 502, "failed: rejected\n")

    def test_a_bad_topic_key_or_id_answers_400_and_sends_nothing(self):
        for path, cause in {
            "/confirmed": "the topic is empty",
            "/accepted?topic=" + "t" * 256: "the topic is longer than 255 bytes",
            "/shop/shop.a%0Db": "the topic has a control character",
            "/shop/shop": "the topic is outside the allowed prefixes",
            "/shop/x.shop.a": "the topic is outside the allowed prefixes",
            "/confirmed?topic=t&id=" + "i" * 256: "the id is longer than 255 bytes",
            "/confirmed?topic=t&key=" + "k" * 1025: "the key is longer than 1024 bytes",
        }.items():
            self.assert_answer(self.nginx.post(path), 400, f"refused: {cause}\n")
        self.assertEqual(self.nginx.metric("messages_accepted_total"), 0)

    def test_names_at_their_limits_are_taken(self):
        longest = f"/confirmed?topic={'t' * 255}&id={'i' * 255}&key={'k' * 1024}"
        for path in ("/shop/shop.a", "/shop/cart.", longest):
            self.assert_answer(self.nginx.post(path), 200)

    def test_an_oversized_body_answers_413_however_it_comes(self):
        untyped = ("-H", "Content-Type:")
        for options in ((), ("-H", "Transfer-Encoding: chunked"), ("-H", "Expect: 100-continue")):
            for size, status, body in ((99999, 200, ""), (100000, 413, "refused: too_large\n"),
                                       (100001, 413, "refused: too_large\n")):
                answer = self.nginx.post("/confirmed?topic=t", b"x" * size, *untyped, *options)
                self.assert_answer(answer, status, body)

    def test_if_and_limit_except_keep_the_pass(self):
        self.assert_answer(self.nginx.post("/limited"), 200)
        answer = self.nginx.post("/if?if=1")
        self.assertEqual((answer.status, answer.headers["x-if"]), (200, "yes"))

    def test_a_mirror_sends_a_copy(self):
        self.assert_answer(self.nginx.post("/mirrored", b"x" * 50000), 202)
        self.nginx.await_metric("messages_confirmed_total", 2)

    def pipeline(self, paths):
        heads = [f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: 1\r\n" for path in paths]
        heads[-1] += "Connection: close\r\n"
        with socket.create_connection(("127.0.0.1", self.nginx.port), PATIENCE_SECONDS) as client:
            client.sendall("".join(head + "\r\nx" for head in heads).encode())
            with client.makefile("rb") as answers:
                return [int(status) for status in re.findall(rb"HTTP/1.1 (\d+)", answers.read())]

    def test_pipelined_requests_are_answered_in_order(self):
        paths = ["/confirmed?topic=t", "/accepted?topic=t", "/accepted", "/lenient"]
        self.assertEqual(self.pipeline(paths * 20), [200, 202, 400, 502] * 20)

    def test_each_request_of_one_turn_gets_its_own_answer(self):
        self.nginx.post("/confirmed?topic=bad")
        kinds = [("/confirmed?topic=t", 200), ("/accepted?topic=bad", 503),
                 ("/accepted?topic=t", 202)] * 30 + [("/lenient", 502), ("/accepted?topic=t", 202)]
        with self.nginx.paused():
            clients = [self.nginx.connect(path) for path, _ in kinds]
        self.assertEqual([self.nginx.status_of(client) for client in clients],
                         [status for _, status in kinds])

    def test_the_log_is_rate_limited_and_counts_what_it_leaves_out(self):
        began = time.monotonic()
        self.assertEqual(self.pipeline(["/lenient-accepted"] * 500), [202] * 500)
        self.nginx.await_metric("messages_confirmed_total", 500, 'outcome="failed"')
        left_out = self.nginx.metric("log_entries_left_out_total")
        written = self.nginx.log().count("ackline: ")
        self.assertLessEqual(written, 10 * (time.monotonic() - began + 2))
        self.assertEqual(written + left_out, 500)
