"""An nginx with a Kafka producer "k", memory producers "m" and "small", and an outbox."""

import contextlib
import socket
import sqlite3

from harness import Nginx, NginxTest, wait_until
from kafka import Kafka

HTTP = """
    ackline_producer m memory:// fail_topic=bad breaker_cooldown_ms=900000;
    ackline_producer small memory:// max_message_bytes=1000;
    ackline_outbox sqlite:out.db keep_completed_ms=3600000;
"""
OPENED = "location = /opened { ackline_pass m topic=opened ack=durable; }"


class GatewayTest(NginxTest):
    def start(self, server, http="", kafka="", **options):
        self.kafka = Kafka(self)
        self.kafka.tell("topic t 1")
        self.nginx = Nginx(self)
        self.nginx.configure(self.kafka.producer("k", kafka) + HTTP + http,
                             OPENED + server.replace("@SELF@", self.nginx.url), **options).start()
        self.assert_answer(self.nginx.post_when_available("/opened"), 200)

    def closed_port(self):
        """Bound and not listening, so that each connection is refused."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def stored(self, column="body", topic="t"):
        with contextlib.closing(sqlite3.connect(self.nginx.folder / "out.db", 60)) as database:
            return sorted(value.decode() for value, in database.execute(
                f"SELECT CAST({column} AS BLOB) FROM ackline_outbox WHERE CAST(topic AS TEXT) = ?",
                [topic]))

    def await_records(self, count):
        wait_until(f"Kafka has {count}", lambda: len(self.kafka.records("t")) >= count)
        return self.kafka.records("t")

    def await_dropped(self, count, producer, cause):
        labels = f'producer="{producer}",cause="{cause}"'
        self.nginx.await_metric("messages_refused_total", count, labels)
