"""split=lines."""

import gzip

from gateway import GatewayTest

SERVER = """
    client_max_body_size 0;
    location /kafka { ackline_pass k topic=t split=lines key=$arg_key id=$arg_id; }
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
        encodings = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
        for encoding in encodings:
            answer = self.nginx.post("/kafka?key=k&id=i", body.encode(encoding),
                                     "-H", f"Content-Type: text/plain;charset={encoding}")
            self.assert_answer(answer, 200)
        self.assert_answer(self.nginx.post("/kafka", b"\n\n"), 200)
        self.assert_answer(self.nginx.post("/accepted", b""), 202)
        records = self.kafka.records("t")
        self.assertEqual([(each["key"], each["headers"]["MessageId"], each["payload"])
                          for each in records],
                         [("k", "i:1", "one"), ("k", "i:4", " twö "), ("k", "i:5", "three")] * 5)
        self.assertEqual([each["headers"]["content-type"] for each in records[::3]],
                         ["text/plain;charset=utf-8"] + ["text/plain"] * 4)

    def test_a_body_that_cannot_be_split_sends_nothing(self):
        self.start(SERVER)
        for body, options, status, cause in (
            (gzip.compress(b"a\nb"), (), 415, "the body is compressed"),
            (b"a\nb", ("-H", "Content-Encoding: br"), 415, "the body is compressed"),
            ("a\nb".encode("utf-16-le"), (), 415, "the body is UTF-16 with no byte-order mark"),
            (b"\xff\xfea\0\n\0\0\xd8", (), 400,
             "the body is not in the encoding of its byte-order mark"),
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
