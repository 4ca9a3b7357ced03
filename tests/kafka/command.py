"""ackline send --to kafka://. Usage: command.py ACKLINE MOCK_KAFKA [unittest options]"""

import json
import os
import ssl
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from scripted_broker import POLICY_VIOLATION, TOPIC_DENIED, UNKNOWN_TOPIC, ScriptedBroker

ACKLINE, MOCK_KAFKA = sys.argv.pop(1), sys.argv.pop(1)
# For messages that must fail: time enough to meet the true cause on a loaded machine.
SOON = "delivery_timeout_ms=3000"
SASL = ("sasl.mechanism=PLAIN", "sasl.username=alice")


def send(brokers, *properties, files=(), lines="hello\n", **environment):
    command = [ACKLINE, "send", "--json", "--to", f"kafka://{brokers}", "--topic", "orders"]
    for each in ("delivery_timeout_ms=60000", *properties):
        command += ["-X", each]
    result = subprocess.run(
        [*command, *files],
        input=lines,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    result.confirmations = [json.loads(line) for line in result.stdout.splitlines()]
    return result


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def expect_delivery(self, broker, *properties, **environment):
        result = send(f"127.0.0.1:{broker.port}", *properties, **environment)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(b"hello", broker.produced[0])
        return result

    def expect_failure(self, broker, reason, *properties, **environment):
        result = send(f"127.0.0.1:{broker.port}", SOON, *properties, **environment)
        self.assertEqual(result.returncode, 1, result.stderr)
        (confirmation,) = result.confirmations
        self.assertEqual(confirmation["outcome"], "failed")
        self.assertRegex(confirmation["reason"], reason)
        self.assertEqual(broker.produced, [])
        return result


class MockCluster(Case):
    def setUp(self):
        super().setUp()
        self.mock = self.enterContext(
            subprocess.Popen(
                [MOCK_KAFKA, "3"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        )
        self.brokers = self.mock.stdout.readline().strip()
        # The mock keeps only the last 5 MiB of a partition.
        self.tell("topic orders 32")

    def tell(self, command):
        print(command, file=self.mock.stdin, flush=True)
        self.assertEqual(self.mock.stdout.readline(), "ok\n")

    def read(self, layout):
        command = ["kcat", "-qCe", "-F/dev/null", "-Xfetch.wait.max.ms=10", "-m60", "-obeginning"]
        command += ["-b", self.brokers, "-t", "orders", "-f", layout + "\n"]
        return subprocess.check_output(command, text=True, timeout=120).splitlines()

    def test_a_file_of_100000_lines_arrives_with_the_ids_that_were_confirmed(self):
        file = self.folder / "lines.txt"
        file.write_text("".join(f"line {number}\n" for number in range(1, 100_001)))
        result = send(self.brokers, "compression.type=lz4", files=[file])

        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(sorted(c["line"] for c in result.confirmations), [*range(1, 100_001)])
        confirmed = [f"line {c['line']} MessageId={c['id']}" for c in result.confirmations]
        self.assertTrue(sorted(self.read("%s %h")) == sorted(confirmed))

    def test_lines_fail_while_the_brokers_are_down_and_go_once_they_are_up(self):
        self.tell("down")
        result = send(self.brokers, "delivery_timeout_ms=100", lines="lost\n")
        self.assertEqual((result.returncode, result.confirmations[0]["outcome"]), (1, "failed"))
        self.tell("up")
        self.assertEqual(send(self.brokers + "/", "id_header=ce_id").returncode, 0)
        self.assertRegex("".join(self.read("%s %h")), r"^hello ce_id=[-0-9a-f]{36}$")

    def test_a_bad_url_or_property_is_named_without_its_secret(self):
        for cause, *arguments in [
            ("no Kafka broker", ""),
            ("sasl.password", f"alice:hunter2@{self.brokers}"),
            ("only HOST:PORT", f"{self.brokers}/orders?password=hunter2"),
            ("sasl.pasword", self.brokers, "sasl.pasword=hunter2"),
            ("partitions", self.brokers, "topology=create", "partitions=many"),
            ("max_topics", self.brokers, "max_topics=0"),
        ]:
            with self.subTest(cause):
                result = send(*arguments)
                self.assertEqual(result.returncode, 2)
                self.assertIn(cause, result.stderr)
                self.assertNotIn("hunter2", result.stderr)


class Security(Case):
    def tls_broker(self, address):
        """Returns a broker with a self-signed certificate, and the property that trusts it."""
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        command += ["-subj", "/CN=broker", "-addext", f"subjectAltName=IP:{address}"]
        command += ["-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        return self.enterContext(ScriptedBroker(context)), f"ssl.ca.location={certificate}"

    def test_a_trusted_certificate_and_a_password_from_the_environment_are_accepted(self):
        broker, trust = self.tls_broker("127.0.0.1")
        properties = ("security.protocol=sasl_ssl", trust, *SASL)
        self.expect_delivery(broker, *properties, ACKLINE_KAFKA_SASL_PASSWORD="open sesame")

    def test_an_untrusted_certificate_is_refused_by_default(self):
        broker, _ = self.tls_broker("127.0.0.1")
        self.expect_failure(broker, "certificate verify failed", "security.protocol=ssl")

    def test_a_certificate_for_another_host_is_refused_by_default(self):
        broker, trust = self.tls_broker("127.0.0.2")
        self.expect_failure(broker, "certificate verify failed", "security.protocol=ssl", trust)

    def test_a_wrong_password_is_named_and_not_shown(self):
        broker = self.enterContext(ScriptedBroker())
        properties = ("security.protocol=sasl_plaintext", *SASL, "sasl.password=hunter2")
        result = self.expect_failure(
            broker, "Invalid password", *properties, ACKLINE_KAFKA_SASL_PASSWORD="open sesame"
        )
        self.assertNotIn("hunter2", result.stdout + result.stderr)

    def test_a_topic_that_the_user_has_no_right_to_is_named(self):
        broker = self.enterContext(ScriptedBroker(topic_error=TOPIC_DENIED))
        self.expect_failure(broker, "Topic authorization failed")


class Topology(Case):
    def test_assume_leaves_creation_to_the_broker(self):
        broker = self.enterContext(ScriptedBroker())
        self.expect_delivery(broker)
        self.assertEqual((broker.creations, broker.was_asked_to_auto_create), ([], True))

    def test_validate_creates_nothing(self):
        broker = self.enterContext(ScriptedBroker(topic_error=UNKNOWN_TOPIC))
        self.expect_failure(broker, "Unknown topic", "topology=validate")
        self.assertEqual((broker.creations, broker.was_asked_to_auto_create), ([], False))

    def test_create_makes_the_topic_and_then_delivers(self):
        broker = self.enterContext(ScriptedBroker(topic_error=UNKNOWN_TOPIC))
        self.expect_delivery(broker, "topology=create", "partitions=6", "replication_factor=2")
        self.assertEqual(broker.creations, [("orders", 6, 2)])
        self.assertFalse(broker.was_asked_to_auto_create)

    def test_create_is_content_with_a_topic_that_exists(self):
        broker = self.enterContext(ScriptedBroker())
        self.assertNotIn("cannot create", self.expect_delivery(broker, "topology=create").stderr)

    def test_a_refused_creation_is_logged_with_the_brokers_reason(self):
        broker = self.enterContext(
            ScriptedBroker(topic_error=UNKNOWN_TOPIC, creation_error=POLICY_VIOLATION)
        )
        result = self.expect_failure(broker, "Unknown topic|timed out", "topology=create")
        self.assertIn("cannot create topic orders: Broker: Policy violation", result.stderr)
        self.assertEqual(broker.creations[0], ("orders", -1, -1))


if __name__ == "__main__":
    unittest.main()
