"""ack=durable, through a SQLite outbox into Kafka."""

import contextlib
import sqlite3

from harness import TRACEPARENT, Nginx, NginxTest, wait_until
from kafka import Kafka
from load import Load

SERVER = """
    location /durable { ackline_pass p topic=durable id=$arg_id ack=durable; }
    location /chosen { ackline_pass p topic=$http_topic ack=durable; }
    location /direct { ackline_pass other topic=t; }
"""


class Durable(NginxTest):
    def start(self, path="outbox.db", workers=1, settings=""):
        self.kafka = Kafka(self)
        self.kafka.tell("topic durable 1")
        http = (self.kafka.producer("p", "max_message_bytes=100000") +
                f"ackline_producer other memory://; ackline_outbox sqlite:{path} {settings};")
        self.nginx = Nginx(self).configure(http, SERVER, workers).start()

    def store(self, *arguments):
        self.assert_answer(self.nginx.post_when_available(*arguments), 200)

    def await_delivery(self, bodies):
        wait_until("Kafka has them", lambda: bodies <= set(self.kafka.bodies("durable")))

    def test_a_record_is_stored_once_for_its_producer_alone_while_the_broker_is_down(self):
        self.start()
        self.kafka.tell("down")
        self.store("/durable?id=a", b"first" * 10000, "-H", f"traceparent: {TRACEPARENT}")
        self.store("/durable?id=a", b"first" * 10000)
        self.assertEqual(self.nginx.metric("outbox_scheduled_total"), 1)
        self.nginx.await_metric("outbox_pending_rows", 1)
        self.kafka.tell("up")
        self.nginx.await_metric("outbox_pending_rows", 0)
        [record] = self.kafka.records("durable")
        self.assertEqual(record["payload"], "first" * 10000)
        self.assertEqual(record["headers"]["MessageId"], "a")
        self.assertEqual(record["headers"]["traceparent"], TRACEPARENT)
        self.assertEqual(self.nginx.metric("messages_accepted_total", 'producer="other"'), 0)

    def test_a_repeat_of_a_delivered_record_is_dropped_while_that_is_kept(self):
        self.start(settings="keep_completed_ms=3600000")
        self.store("/durable?id=a", b"first")
        self.nginx.await_metric("outbox_attempts_total", 1, "completed")
        self.store("/durable?id=a", b"first")
        self.assertEqual(self.nginx.metric("outbox_duplicates_total"), 1)

    def test_another_message_under_a_stored_id_answers_409(self):
        self.start(settings="keep_completed_ms=3600000")
        self.store("/durable?id=a", b"first")
        self.assert_answer(self.nginx.post("/durable?id=a", b"other"), 409, "refused: conflict\n")
        self.assertEqual(self.nginx.metric("outbox_duplicates_total"), 0)
        self.assertEqual(self.nginx.metric("outbox_schedule_errors_total"), 1)
        self.nginx.await_log("the outbox refused a request")
        self.nginx.await_metric("outbox_attempts_total", 1, "completed")
        self.assertEqual(self.kafka.bodies("durable"), ["first"])

    def test_a_backlog_at_its_cap_answers_503(self):
        for cap in ("max_pending_rows=1", "max_pending_bytes=6"):
            self.start(settings=cap)
            self.kafka.tell("down")
            self.store("/durable", b"first")
            self.assert_answer(self.nginx.post("/durable", b"second"), 503, "refused: full\n")
            self.kafka.tell("up")

    def test_what_could_never_be_delivered_is_not_stored(self):
        self.start()
        self.assert_answer(self.nginx.post_when_available("/chosen", b"x", "-H", "Topic: a b"), 400,
                           "refused: invalid\n")
        self.assert_answer(self.nginx.post("/durable", b"x" * 100000), 413, "refused: too_large\n")
        self.assertEqual(self.nginx.metric("outbox_scheduled_total"), 0)

    def test_a_store_that_cannot_be_opened_answers_503_until_it_can(self):
        self.start("later/outbox.db")
        answer = self.nginx.post("/durable")
        self.assert_answer(answer, 503, "refused: unavailable\n")
        self.assertEqual(answer.headers["retry-after"], "1")
        self.nginx.await_log("ackline: cannot open the outbox")
        self.assert_answer(self.nginx.post("/direct"), 200)
        self.nginx.reload()
        (self.nginx.folder / "later").mkdir()
        self.store("/durable", b"late")
        self.await_delivery({"late"})

    def database(self):
        return contextlib.closing(
            sqlite3.connect(self.nginx.folder / "outbox.db", timeout=60, isolation_level=None))

    def test_a_locked_store_holds_up_only_the_durable_requests(self):
        self.start()
        self.store("/durable", b"before")
        with self.database() as database:
            database.execute("BEGIN IMMEDIATE")
            leaver, stayer = (self.nginx.connect("/durable") for _ in range(2))
            self.assert_answer(self.nginx.post("/direct"), 200)
            leaver.close()
            self.nginx.await_log("499 /durable", "access.log")
            self.assertEqual(self.nginx.log("access.log").count("200 /durable"), 1)
        self.assertEqual(self.nginx.status_of(stayer), 200)

    def test_a_store_that_fails_answers_502_without_its_text(self):
        self.start()
        self.store("/durable", b"before")
        with self.database() as database:
            database.execute("""CREATE TRIGGER refuse BEFORE INSERT ON ackline_outbox
                                BEGIN SELECT RAISE(ABORT, 'private detail'); END""")
        self.assert_answer(self.nginx.post("/durable"), 502, "unknown: store\n")
        self.nginx.await_log("private detail")

    def test_every_200_is_delivered_after_a_reload_an_outage_and_a_crash(self):
        self.start(workers=2, settings="lease_ms=3000")
        load = Load(self.nginx, "/durable")
        load.await_more(200)
        self.nginx.reload()
        load.await_more(200)
        self.kafka.tell("down")
        load.await_more(200)
        self.nginx.kill()
        load.stop()
        self.kafka.tell("up")
        self.assertTrue(load.answered(200) - set(self.kafka.bodies("durable")))
        self.nginx.start()
        self.await_delivery(load.answered(200))
