"""What only a broker can show: messages that are still in flight."""

import json
import os
import signal

from harness import CommandTest, eventually, parse
from scripted_broker import ScriptedBroker


class JavaProperties(CommandTest):
    def test_a_listeners_protocol_and_a_jaas_login_are_used(self):
        for module, quote in [("plain.Plain", '"'), ("scram.Scram", "'")]:
            with self.subTest(module), ScriptedBroker() as broker:
                file = self.write("client.properties", (
                    f"bootstrap.servers=SASL_PLAINTEXT://127.0.0.1:{broker.port}\n"
                    "sasl.mechanism=PLAIN\n"
                    f"sasl.jaas.config=org.apache.kafka.common.security.{module}LoginModule "
                    "required username='alice' password='open sesame';\n").replace("'", quote))
                result = self.ackline("send", "-F", file, "-t", "orders", "-X", "debug=security",
                                      data=b"a")
                self.assertIn("Sending SASL PLAIN", result.stderr)
                self.assertEqual(len(broker.produced), 1)


class WithBroker(CommandTest):
    def setUp(self):
        super().setUp()
        self.broker = self.start(program=os.environ["ACKLINE_MOCK_KAFKA"], stderr=None)
        self.to = ("--to", "kafka://" + self.broker.stdout.readline().decode().strip(),
                   "-X", "reconnect.backoff.max.ms=100", "-X", "delivery_timeout_ms=500000")

    def tell(self, command):
        self.broker.stdin.write(command + b"\n")
        self.assertEqual(self.broker.stdout.readline(), b"ok\n")

    @staticmethod
    def await_line(process, text):
        while text not in (line := process.stderr.readline()):
            assert line, f"{text} never came"

    def interrupt_with_one_in_flight(self):
        self.tell(b"down")
        process = self.start("send", *self.to, "--topic", "t", "--format", "jsonl", "--json")
        process.stdin.write(b'{"body": 1}\nmarker\n')
        self.await_line(process, b"<stdin>:2:")
        process.send_signal(signal.SIGINT)
        self.await_line(process, b"waiting for the messages in flight")
        return process

    def test_the_first_interrupt_waits_for_the_broker(self):
        process = self.interrupt_with_one_in_flight()
        self.tell(b"up")
        (confirmed,) = parse(self.finish(process, 2).stdout)
        self.assertEqual((confirmed["outcome"], confirmed["offset"]), ("acked", 0))

    def test_the_second_gives_up_and_still_reports(self):
        process = self.interrupt_with_one_in_flight()
        eventually(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
        (confirmed,) = parse(self.finish(process, 2).stdout)
        self.assertIn(confirmed["outcome"], ("failed", "unknown"))

    def test_debugging_text_is_shown_without_secrets(self):
        result = self.ackline("send", *self.to, "--topic", "t", "-X", "debug=all",
                              "-X", "sasl.password=hunter2", data=b"a")
        self.assertIn("ProduceRequest", result.stderr)
        self.assertNotIn("hunter2", result.stderr)

    def test_an_outage_and_its_end_are_logged(self):
        self.tell(b"down")
        process = self.start("send", *self.to, "--topic", "t")
        process.stdin.write(b"line\n")
        self.await_line(process, b"warning: kafka: the producer is down: ")
        self.tell(b"up")
        self.await_line(process, b"kafka: the producer is ready again")
        self.finish(process)

    def test_the_id_comes_from_the_header_that_the_producer_names(self):
        result = self.ackline("send", *self.to, "-X", "id_header=ce_id", "--topic", "t", "--json",
                              "--format", "jsonl", data=b'{"body": 1, "headers": {"ce_id": "e"}}')
        self.assertEqual(json.loads(result.stdout)["id"], "e")

    def test_bench_times_every_message_to_a_broker(self):
        file = self.write("p", self.to[1].replace("kafka://", "bootstrap.servers="))
        report = json.loads(self.ackline("bench", "-F", file, "-t", "t", "--count", "100",
                                         "--json").stdout)
        self.assertEqual((report["acked"], sum(row["count"] for row in report["histogram"])),
                         (100, 100))
