"""split=lines."""

import gzip
import json

from gateway import GatewayTest

SERVER = """
    client_max_body_size 0;
    location /kafka { ackline_pass k topic=t split=lines key=$arg_key id=$arg_id; }
    location /wrapped {
        ackline_pass k topic=t split=lines escape=json
                     'body={"path":"$uri","line":"$request_body"}';
    }
    location /tagged { ackline_pass k topic=t split=lines body=$uri:$request_body; }
    location /small { ackline_pass small topic=t split=lines; }
    location /accepted { ackline_pass k topic=t split=lines ack=accepted; }
    location /bad { ackline_pass m topic=bad split=lines; }
    location /durable { ackline_pass small topic=t split=lines id=$arg_id ack=durable; }
"""
LONG = b"x" * 1001


class Lines(GatewayTest):
    def test_lines_are_read_as_the_command_reads_them(self):
        self.start(SERVER)
        body = "\ufeffone\r\n\n \t\r\n\ufeff twö \nthree"
        self.assert_answer(self.nginx.post("/kafka?key=k&id=i", body.encode()), 200)
        self.assert_answer(self.nginx.post("/kafka", b"\n\n"), 200)
        self.assert_answer(self.nginx.post("/accepted", b""), 202)
        records = self.kafka.records("t")
        self.assertEqual([(each["key"], each["headers"]["MessageId"], each["payload"])
                          for each in records],
                         [("k", "i:1", "one"), ("k", "i:4", " twö "), ("k", "i:5", "three")])

    def test_a_template_wraps_each_line_and_no_value_can_add_one(self):
        self.start(SERVER)
        self.assert_answer(self.nginx.post("/wrapped/a%0Ab", b'one\r\n\n"two"'), 200)
        self.assertEqual([json.loads(body) for body in self.kafka.bodies("t")],
                         [{"path": "/wrapped/a\nb", "line": line} for line in ("one", '"two"')])
        self.assert_answer(self.nginx.post("/tagged/a%0Ab", b"one"), 200)
        self.assertEqual(self.kafka.bodies("t")[2:], ["/tagged/a\nb:one"])
        self.assert_answer(self.nginx.post("/tagged/" + "x" * 4000, b"a\n" * 4096), 413,
                           "refused: too_large\n")
        self.assertEqual(self.nginx.metric("messages_accepted_total", 'producer="k"'), 3)

    def test_a_body_that_cannot_be_split_sends_nothing(self):
        self.start(SERVER)
        for body, options, status, cause in (
            (b"a\nb", ("-H", "Content-Encoding: br"), 415, "the body is compressed"),
            *((body, (), 415, "the body is not UTF-8 text") for body in (
                gzip.compress(b"a\nb"), b"\na\0b\n", "a\nb".encode("utf-16"),
                "a\nb".encode("utf-16-le"), "a\nb".encode("utf-32"))),
            (b"a\rb\r", (), 400, "the lines end with CR alone"),
            (b"a\n" * 4097, (), 413, "too_many_lines"),
            (b"a" * (8 << 20) + b"\n", ("-H", "Transfer-Encoding: chunked"), 413, "too_large"),
        ):
            answer = self.nginx.post("/small", body, *options)
            self.assert_answer(answer, status, f"refused: {cause}\n")
        self.assertEqual(self.nginx.metric("messages_accepted_total", 'producer="small"'), 0)

    def test_the_most_lines_are_taken(self):
        self.start(SERVER)
        lines = [str(number) for number in range(4096)]
        for path in ("/kafka", "/durable"):
            self.assert_answer(self.nginx.post(path, "\n\n".join(lines).encode()), 200)
        self.assertTrue(self.kafka.bodies("t") == lines and self.stored() == sorted(lines))

    def test_the_answer_names_the_lines_that_did_not_succeed(self):
        self.start(SERVER)
        self.assert_answer(self.nginx.post("/small", b"a\n\n" + LONG + b"\nb"), 502,
                           "partial: too_large\nline 3: refused: too_large\n")
        self.assertEqual(self.nginx.metric("messages_confirmed_total", 'producer="small"'), 2)
        self.assert_answer(self.nginx.post("/small", LONG), 413,
                           "refused: too_large\nline 1: refused: too_large\n")
        self.assert_answer(self.nginx.post("/bad", b"a"), 502,
                           "failed: rejected\nline 1: failed: rejected\n")
        self.assert_answer(self.nginx.post("/bad", b"a\nb"), 503,
                           "refused: tripped\nline 1: refused: tripped\nline 2: refused: tripped\n")
        self.await_dropped(2, "m", "tripped")

    def test_no_line_passes_one_that_found_the_ring_full(self):
        self.start(SERVER, kafka="ring_bytes=4096 max_in_flight=2 fail_fast=off")
        self.kafka.tell("down")
        lines = [letter * 900 for letter in "abcdefghijkl"] + ["short"]
        answer = self.nginx.post("/accepted", "\n".join(lines).encode())
        first, *named = answer.body.splitlines()
        taken = len(lines) - len(named)
        self.assertEqual((answer.status, first), (502, "partial: full"))
        self.assertEqual(named, [f"line {n + 1}: refused: full" for n in range(taken, len(lines))])
        self.kafka.tell("up")
        self.nginx.stop()
        self.assertEqual(self.kafka.bodies("t"), lines[:taken])

    def test_the_outbox_stores_all_or_none(self):
        self.start(SERVER)
        self.assert_answer(
            self.nginx.post("/durable", b"a\n" + LONG), 413,
            "refused: too_large\nline 1: refused: another_line\nline 2: refused: too_large\n")
        for _ in range(2):
            self.assert_answer(self.nginx.post("/durable?id=i", b"\nb\nc"), 200)
        self.assert_answer(
            self.nginx.post("/durable?id=i", b"new\nother"), 409,
            "refused: conflict\nline 1: refused: another_line\nline 2: refused: conflict\n")
        self.assertEqual(self.stored(), ["b", "c"])
