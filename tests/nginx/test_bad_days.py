"""Readiness and deadlines, while the broker or the store is away."""

import contextlib
import socket
import sqlite3

from harness import Nginx, NginxTest, wait_until
from kafka import Kafka

SERVER = """
    location /ready { ackline_ready; }
    location /ready/kafka { ackline_ready p; limit_except POST { allow all; } }
    location /ready/memory { ackline_ready m; }
    location /deadline { ackline_pass p topic=t timeout=200ms; }
    location /patient { ackline_pass p topic=t timeout=100s; }
"""
MESSAGE_TOO_LARGE = 10


class WithKafka(NginxTest):
    def start(self, properties=""):
        self.kafka = Kafka(self)
        self.kafka.tell("topic t 1")
        http = self.kafka.producer("p", properties) + "ackline_producer m memory://;"
        self.nginx = self.serve(http, SERVER)
        self.await_readiness("")

    def await_readiness(self, body):
        wait_until(f"/ready says {body!r}", lambda: self.nginx.get("/ready").body == body)

    def test_readiness_and_sends_follow_the_broker(self):
        self.start()
        self.assert_answer(self.nginx.get("/ready/kafka"), 200)
        self.kafka.tell("down")
        self.await_readiness("p: down\n")
        self.assert_answer(self.nginx.get("/ready/kafka"), 503, "p: down\n")
        self.assert_answer(self.nginx.get("/ready/memory"), 200)
        self.assert_answer(self.nginx.post("/patient"), 503, "refused: tripped\n")
        self.assertEqual(self.nginx.metric("producer_up", 'producer="p"'), 0)
        self.kafka.tell("up")
        self.await_readiness("")
        self.assert_answer(self.nginx.post("/patient"), 200)

    def test_a_deadline_answers_while_the_broker_is_down(self):
        """Without it, the producer would keep the message for longer than curl is told to wait."""
        self.start("fail_fast=off")
        self.kafka.tell("down")
        answer = self.nginx.post("/deadline", b"x", "-m", "60")
        self.assertEqual(answer.status, 502)
        self.assertIn(answer.body, ("unknown: timed_out\n", "failed: expired\n"))
        self.kafka.tell("up")
        self.assert_answer(self.nginx.post("/patient"), 200)

    def test_a_message_that_is_too_large_for_the_broker_fails_alone(self):
        self.start()
        self.kafka.tell(f"refuse {MESSAGE_TOO_LARGE}")
        self.assert_answer(self.nginx.post("/patient", b"x" * 200000), 502, "failed: too_large\n")
        self.assert_answer(self.nginx.post("/patient", b"x" * 200000), 413, "refused: too_large\n")
        for _ in range(10):
            self.assert_answer(self.nginx.post("/patient"), 200)


class WithoutBroker(NginxTest):
    def test_each_producer_that_is_not_ready_is_named(self):
        with socket.socket() as refuser:
            refuser.bind(("127.0.0.1", 0))
            url = f"kafka://127.0.0.1:{refuser.getsockname()[1]}"
            nginx = self.serve(f"ackline_producer p {url}; ackline_producer m memory://;"
                               f"ackline_producer q {url};", SERVER)
            answer = nginx.get("/ready")
            nginx.stop()
        self.assertEqual(answer.status, 503)
        self.assertRegex(answer.body, r"\Ap: (connecting|down)\nq: (connecting|down)\n\Z")

    def test_a_deadline_answers_while_the_store_is_locked(self):
        nginx = self.serve(
            "ackline_producer p memory://; ackline_outbox sqlite:o.db keep_completed_ms=3600000;",
            """location /deadline { ackline_pass p topic=t id=late ack=durable timeout=50ms; }
               location /patient { ackline_pass p topic=t id=$arg_id ack=durable timeout=1h; }""")
        self.assert_answer(nginx.post_when_available("/patient"), 200)
        with contextlib.closing(sqlite3.connect(nginx.folder / "o.db", 60)) as database:
            database.execute("BEGIN IMMEDIATE")
            self.assert_answer(nginx.post("/deadline"), 502, "unknown: timed_out\n")
        self.assert_answer(nginx.post("/patient?id=late"), 200)
        self.assertEqual(nginx.metric("outbox_scheduled_total"), 2)

    def test_faults_in_the_configuration_are_named(self):
        nginx = Nginx(self)
        for directive, cause in (
            ("ackline_ready p q", "ackline_ready q: no ackline_producer has this name"),
            ("ackline_ready; empty_gif", "another handler"),
            ("ackline_pass p topic=t timeout=0", "from 1ms to 24h"),
            ("ackline_pass p topic=t timeout=soon", "from 1ms to 24h"),
            ("ackline_pass p topic=t timeout=1s timeout=2s", "given twice"),
        ):
            with self.subTest(directive):
                nginx.configure("ackline_producer p memory://;", f"location / {{ {directive}; }}")
                self.assertIn(cause, nginx.check().stderr)
