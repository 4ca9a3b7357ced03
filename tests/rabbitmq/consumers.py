#!/usr/bin/python3
"""Properties and typed headers, as pika's consumers get them. Usage: consumers.py ACKLINE"""

import json
import os
import subprocess
import sys
import unittest

import pika

ACKLINE = sys.argv.pop(1)
URL = os.environ["TEST_RABBITMQ_URL"]
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


class Consumers(unittest.TestCase):
    def setUp(self):
        connection = pika.BlockingConnection(pika.URLParameters(URL + "/%2F?heartbeat=0"))
        self.addCleanup(connection.close)
        self.channel = connection.channel()
        self.queue = self.declare("")

    def declare(self, suffix, arguments=None):
        name = self.id() + suffix
        self.channel.queue_declare(name, durable=True, arguments=arguments)
        self.addCleanup(self.channel.queue_delete, name)
        return name

    def send(self, topic, lines, *options):
        command = [ACKLINE, "send", "--to", URL, "--topic", topic, "--format", "jsonl",
                   "-X", "delivery_timeout_ms=300000"]
        for option in options:
            command += ["-X", option]
        result = subprocess.run(command, input="\n".join(map(json.dumps, lines)), text=True,
                                capture_output=True, timeout=400)
        self.assertEqual(result.returncode, 0, result.stderr[-2000:])

    def receive(self, queue):
        _, properties, body = next(self.channel.consume(queue, True, inactivity_timeout=60))
        self.channel.cancel()
        return properties, body

    def test_amqp_headers_become_properties_and_the_rest_stay_headers(self):
        fields = {"correlation_id": "c" * 255, "reply_to": "answers", "type": "order.new",
                  "app_id": "shöp", "expiration": "315360000000", "priority": 255}
        kept = {"Content-Encoding": "gzip", "tracestate": "a=1,b=2", "baggage": "user=7",
                "traceparent": TRACEPARENT}
        headers = {f"amqp.{name}": str(value) for name, value in fields.items()}
        self.send(self.queue, [{"body": "x", "headers": headers | kept | {"amqp.exchange": ""}}])
        properties, _ = self.receive(self.queue)
        self.assertEqual({name: getattr(properties, name) for name in fields}, fields)
        self.assertEqual((properties.content_encoding, properties.headers), ("gzip", kept))
        self.assertIsNone(properties.timestamp)

    def test_a_request_gets_its_reply(self):
        answers = self.declare(".answers")
        asking = {"amqp.reply_to": answers, "amqp.correlation_id": "7"}
        self.send(self.queue, [{"body": "ping", "headers": asking}])
        request, _ = self.receive(self.queue)
        self.send(request.reply_to,
                  [{"body": "pong", "headers": {"amqp.correlation_id": request.correlation_id}}])
        reply, body = self.receive(answers)
        self.assertEqual((reply.correlation_id, body), ("7", b"pong"))

    def test_a_message_expires_into_the_dead_letter_queue(self):
        waiting = self.declare(".waiting", {"x-dead-letter-exchange": "",
                                            "x-dead-letter-routing-key": self.queue})
        self.send(waiting, [{"body": "brief", "headers": {"amqp.expiration": "1"}},
                            {"body": "lasting"}])
        properties, body = self.receive(self.queue)
        self.assertEqual((body, properties.headers["x-death"][0]["reason"]), (b"brief", "expired"))
        self.assertEqual(self.receive(waiting)[1], b"lasting")

    def test_a_higher_priority_overtakes(self):
        ranked = self.declare(".ranked", {"x-max-priority": 9})
        self.send(ranked, [{"body": rank, "headers": {"amqp.priority": rank}} for rank in "192"])
        self.assertEqual(self.receive(ranked)[1], b"9")

    def test_a_headers_exchange_matches_integers_and_booleans(self):
        typed = {"tier": 2, "least": -2**31, "most": 2**63 - 1, "urgent": True, "late": False,
                 "text": "2"}
        self.channel.queue_bind(self.queue, "amq.headers", arguments={"tier": 2, "urgent": True})
        headers = {name: str(value).lower() for name, value in typed.items()}
        self.send("any", [{"body": "x", "headers": headers}], "exchange=amq.headers",
                  "integer_headers=tier,least,most", "boolean_headers=urgent,late")
        self.assertEqual(self.receive(self.queue)[0].headers, typed)


unittest.main()
