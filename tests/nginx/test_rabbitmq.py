"""Into a real RabbitMQ. Run it under tests/servers/rabbitmq."""

import os
import subprocess

import pika

from harness import PATIENCE_SECONDS, TRACEPARENT, NginxTest
from load import Load

URL = os.environ["TEST_RABBITMQ_URL"]
HTTP = f"ackline_producer p {URL} breaker_cooldown_ms=50 breaker_max_cooldown_ms=100 "
SERVER = "location ~ ^/(?<queue>\\w+)$ { ackline_pass p topic=$queue id=$arg_id; }"


def server(command):
    subprocess.run([os.environ["TEST_RABBITMQ"], command], check=True)


def connect():
    return pika.BlockingConnection(pika.URLParameters(URL))


def declare(queue):
    with connect() as connection:
        connection.channel().queue_declare(queue, durable=True)


def drain(queue):
    with connect() as connection:
        channel = connection.channel()
        count = channel.queue_declare(queue, passive=True).method.message_count
        deliveries = channel.consume(queue, auto_ack=True, inactivity_timeout=PATIENCE_SECONDS)
        return [next(deliveries)[1:] for _ in range(count)]


class WithRabbitMQ(NginxTest):
    def test_a_message_has_the_body_id_type_and_parent_of_its_request(self):
        declare("whole")
        nginx = self.serve(HTTP + "delivery_timeout_ms=100000;", SERVER)
        body = bytes(range(256)) * 1000
        answer = nginx.post("/whole?id=i", body, "-H", "Content-Type: image/png",
                            "-H", f"traceparent: {TRACEPARENT}")
        self.assert_answer(answer, 200)
        [(properties, delivered)] = drain("whole")
        self.assertTrue(delivered == body)
        self.assertEqual((properties.message_id, properties.content_type), ("i", "image/png"))
        self.assertEqual(properties.headers["traceparent"], TRACEPARENT)

    def test_the_brokers_text_goes_to_the_log_and_not_to_the_client(self):
        nginx = self.serve(HTTP + "delivery_timeout_ms=100000;", SERVER)
        self.assert_answer(nginx.post("/nowhere"), 502, "failed: unroutable\n")
        self.assertIn("NO_ROUTE", nginx.log())

    def test_every_200_is_at_the_broker_after_reloads_and_a_crash(self):
        declare("loaded")
        server("sync")
        nginx = self.serve(HTTP + "delivery_timeout_ms=2000;", SERVER, workers=2)
        load = Load(nginx, "/loaded")
        load.await_more(200)
        nginx.reload()
        load.await_more(200)
        server("kill")
        load.await_more(502, count=1)
        nginx.reload()
        server("start")
        load.await_more(200)
        nginx.stop()
        load.stop()

        delivered = {body.decode() for _, body in drain("loaded")}
        self.assertEqual(load.answered(200) - delivered, set())
        self.assertEqual(load.answered(503) & delivered, set())
        self.assertLessEqual(load.statuses(), {200, 502, 503})
        self.assertNotIn("guest:guest", nginx.log())
