"""Into a real RabbitMQ. Run it under tests/servers/rabbitmq."""

import os
import subprocess
from unittest import mock

import pika

from harness import PATIENCE_SECONDS, TRACEPARENT, Nginx, NginxTest, wait_until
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

    def test_a_post_over_the_brokers_limit_fails_alone(self):
        for queue in ("large", "beside"):
            declare(queue)
        nginx = self.serve(f"ackline_producer p {URL} max_message_bytes=8000000 ring_bytes=16777216 "
                           "delivery_timeout_ms=100000;", "client_max_body_size 0;" + SERVER)
        body = b"x" * 5000000
        self.assert_answer(nginx.post("/large", body), 502, "failed: too_large\n")
        for path in ("/large", "/beside") * 5:
            self.assert_answer(nginx.post(path), 200)
        self.assert_answer(nginx.post("/large", body), 413, "refused: too_large\n")

    def test_readiness_follows_a_login_from_the_masters_environment(self):
        url = f"amqp://127.0.0.1:{os.environ['TEST_RABBITMQ_PORT']}"
        for password, expected in (("wrong", (503, "p: down\n")), ("guest", (200, ""))):
            with mock.patch.dict(os.environ, ACKLINE_RABBITMQ_USERNAME="guest",
                                 ACKLINE_RABBITMQ_PASSWORD=password):
                nginx = self.serve(f"ackline_producer p {url};", "location /ready { ackline_ready; }")
            answer = wait_until("it has tried", lambda: (
                (answer := nginx.get("/ready")).body != "p: connecting\n" and answer))
            self.assertEqual((answer.status, answer.body), expected)

    def test_an_env_directive_below_http_gives_the_login(self):
        declare("below")
        nginx = Nginx(self).configure(
            f"ackline_producer p amqp://guest:wrong@127.0.0.1:{os.environ['TEST_RABBITMQ_PORT']};",
            SERVER)
        nginx.write(nginx.log("nginx.conf") + "env ACKLINE_RABBITMQ_PASSWORD=guest;")
        self.assert_answer(nginx.start().post("/below"), 200)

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
