#!/usr/bin/python3
"""`ackline send` to a real server, read back with pika and amqp-tools. Usage: command.py ACKLINE"""

import json
import os
import subprocess
import sys
import tempfile
import unittest

import pika

ACKLINE = sys.argv.pop(1)
URL = os.environ["TEST_RABBITMQ_URL"]
ADDRESS = f"127.0.0.1:{os.environ['TEST_RABBITMQ_PORT']}"


def send(url, *arguments, text="one\n", **environment):
    return subprocess.run(
        [ACKLINE, "send", "--to", url, "-X", "delivery_timeout_ms=300000", *arguments],
        input=text, text=True, capture_output=True, timeout=400, env=os.environ | environment)


class Send(unittest.TestCase):
    def setUp(self):
        connection = pika.BlockingConnection(pika.URLParameters(URL + "/%2F?heartbeat=0"))
        self.addCleanup(connection.close)
        self.channel = connection.channel()
        self.queue = self.id()
        self.channel.queue_declare(self.queue, durable=True)
        self.addCleanup(self.channel.queue_delete, self.queue)

    def assert_ends(self, result, status, words=""):
        self.assertEqual(result.returncode, status, result.stderr[-2000:])
        self.assertIn(words, result.stderr)
        self.assertNotIn("hunter2", result.stderr + result.stdout)

    def test_a_file_of_100000_lines_arrives_whole_and_in_order(self):
        lines = [f"order {number}" for number in range(100_000)]
        self.channel.queue_bind(self.queue, "amq.topic", "orders.#")
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("\n".join(lines) + "\n")
            file.flush()
            result = send(URL + "/?exchange=amq.topic", "--topic", "orders.new", file.name)
        self.assert_ends(result, 0)

        declared = self.channel.queue_declare(self.queue, passive=True)
        self.assertEqual(declared.method.message_count, len(lines))
        deliveries = self.channel.consume(self.queue, auto_ack=True, inactivity_timeout=60)
        for line, (_, _, body) in zip(lines, deliveries):
            self.assertEqual(body, line.encode())

    def test_the_id_headers_and_content_type_reach_pika(self):
        headers = {"Content-Type": "text/plain", "tenant": "nörth"}
        line = json.dumps({"id": "order-7", "body": "hello", "headers": headers})
        self.assert_ends(send(URL, "--topic", self.queue, "--format", "jsonl", text=line), 0)
        _, properties, body = self.channel.basic_get(self.queue, auto_ack=True)
        self.assertEqual(
            (body, properties.message_id, properties.content_type, properties.headers),
            (b"hello", "order-7", "text/plain", headers))

    def test_tls_with_secrets_from_the_environment_reaches_amqp_get(self):
        folder = os.environ["TEST_RABBITMQ_DIR"]
        result = send(f"amqps://nobody@localhost:{os.environ['TEST_RABBITMQ_TLS_PORT']}",
                      "--topic", self.queue, "-X", f"tls_ca_file={folder}/ca.pem",
                      "-X", f"tls_cert_file={folder}/client.pem",
                      "-X", f"tls_key_file={folder}/client.key",
                      ACKLINE_RABBITMQ_USERNAME="guest", ACKLINE_RABBITMQ_PASSWORD="guest",
                      ACKLINE_RABBITMQ_TLS_KEY_PASSWORD="sesame")
        self.assert_ends(result, 0)
        self.assertEqual(subprocess.check_output(["amqp-get", "-u", URL, "-q", self.queue]), b"one")

    def test_bench_checks_the_certificate_against_server_name_indication(self):
        url = (f"amqps://127.0.0.1:{os.environ['TEST_RABBITMQ_TLS_PORT']}"
               f"?cacertfile={os.environ['TEST_RABBITMQ_DIR']}/ca.pem&server_name_indication=")
        for name, is_right in ("localhost", True), ("elsewhere", False):
            result = subprocess.run(
                [ACKLINE, "bench", "--to", url + name, "--seconds", "0.1", "--warmup", "0",
                 "--rate", "100"], text=True, capture_output=True, timeout=400)
            self.assertEqual("cannot make a queue" not in result.stderr, is_right, result.stderr)
            self.assertEqual(result.returncode == 0, is_right, result.stderr)

    def test_an_unroutable_line_fails_unless_mandatory_is_off(self):
        self.assert_ends(send(URL, "--topic", "nowhere"), 1, "NO_ROUTE")
        self.assert_ends(send(URL, "--topic", "nowhere", "-X", "mandatory=false"), 0)

    def test_mistakes_are_named_and_no_password_is_shown(self):
        url = f"amqp://guest:hunter2@{ADDRESS}"
        self.assert_ends(send(url, "--topic", "t"), 1, "Login was refused")
        self.assert_ends(send(url + "/a/b", "--topic", "t"), 2, "percent-encode")
        self.assert_ends(send(url, "--topic", "t", "-X", "pasword=hunter2"), 2, "pasword")
        self.assert_ends(send(url, "--topic", "t", "-X", "heartbeat_ms=soon"), 2, "heartbeat_ms")


unittest.main()
