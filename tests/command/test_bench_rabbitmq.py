"""`ackline bench` makes and removes its own queues on a real RabbitMQ."""

import json
import os
import socket
import subprocess

from harness import CommandTest

URL = os.environ["TEST_RABBITMQ_URL"]
FOLDER = os.environ["TEST_RABBITMQ_DIR"]
PORT = os.environ["TEST_RABBITMQ_PORT"]


def queues():
    return json.loads(subprocess.check_output(
        [os.environ["TEST_RABBITMQ"], "ctl", "list_queues", "-q", "--formatter=json", "name",
         "durable", "exclusive"]))


class OwnQueues(CommandTest):
    def test_each_way_to_reach_the_broker(self):
        tls = f"amqps://localhost:{os.environ['TEST_RABBITMQ_TLS_PORT']}"
        dead = self.enterContext(socket.socket())
        dead.bind(("127.0.0.1", 0))
        for arguments in [
            (f"amqp://127.0.0.1:{dead.getsockname()[1]},127.0.0.1:{PORT}",),
            (f"amqp://guest:wrong@127.0.0.1:{PORT}",
             "-X", "password_file=" + self.write("password", "guest\n")),
            (f"{tls}?cacertfile={FOLDER}/ca.pem&heartbeat=5",),
            (URL,),
            (URL, "--topics", "3"),
            (f"{URL}/%2F?exchange=amq%2Etopic", "--topics", "2"),
            (URL, "-X", "exchange=made", "-X", "topology=create"),
            (f"amqp://guest:wrong@127.0.0.1:{PORT}", "-X", "password=guest"),
            (tls, "-X", f"tls_ca_file={FOLDER}/ca.pem", "-X", f"tls_cert_file={FOLDER}/client.pem",
             "-X", f"tls_key_file={FOLDER}/client.key", "-X", "tls_key_password=sesame"),
            (tls, "-X", "tls_verify=false"),
        ]:
            with self.subTest(arguments):
                result = self.ackline("bench", "--count", "30", "--json", "--to", *arguments)
                self.assertEqual(json.loads(result.stdout)["acked"], 30)
        self.assertEqual(queues(), [])

    def test_the_queue_is_durable_and_goes_at_a_signal(self):
        bench = self.start("bench", "--to", URL, "--rate", "10", "--seconds", "1000")
        self.assertTrue(any(b"acked/s" in line for line in bench.stderr))
        (queue,) = queues()
        self.assertEqual((queue["name"][:14], queue["durable"], queue["exclusive"]),
                         ("ackline.bench.", True, False))
        bench.terminate()
        self.finish(bench)
        self.assertEqual(queues(), [])

    def test_a_named_topic_gets_no_queue(self):
        result = self.ackline("bench", "--to", URL, "--topic", "t", "--count", "1", status=1)
        self.assertIn("unroutable", result.stderr)

    def test_a_refusal_is_explained(self):
        for cause, url in [
            ("NOT_FOUND", f"{URL}/?exchange=absent"),
            ("ACCESS_REFUSED", f"amqp://guest:hunter2@127.0.0.1:{PORT}"),
            ("SSL", f"amqps://localhost:{os.environ['TEST_RABBITMQ_TLS_PORT']}"),
        ]:
            with self.subTest(cause):
                result = self.ackline("bench", "--to", url, status=1)
                self.assertRegex(result.stderr, f"cannot make a queue for the run: .*{cause}")
                self.assertNotIn("hunter2", result.stderr)
        self.assertEqual(queues(), [])
