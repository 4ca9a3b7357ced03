"""env.NAME and file.NAME, wherever the command takes properties."""
import os
import unittest

from harness import CommandTest, parse


class Sources(CommandTest):
    def test_an_option_takes_a_variable_or_a_file(self):
        self.write("topic.txt", "filed\n")
        for option, topic in [(("-X", "env.topic=TOPIC"), "named"),
                              (("-E", "topic=TOPIC"), "named"),
                              (("-X", "file.topic=topic.txt"), "filed")]:
            result = self.ackline("send", "--json", *option, data=b"a\n", env={"TOPIC": "named"})
            self.assertEqual(parse(result.stdout)[0]["topic"], topic)

    @unittest.skipUnless(os.environ["WITH_KAFKA"] == "1", "needs the Kafka producer")
    def test_the_id_header_may_come_from_a_variable_or_a_file(self):
        self.write("header.txt", "ce_id\n")
        for option in ["env.id_header=HEADER", "file.id_header=header.txt"]:
            result = self.ackline(
                "send", "--to", "kafka://127.0.0.1:1", "-X", option, "-X", "delivery_timeout_ms=50",
                "--format", "jsonl", "--json", env={"HEADER": "ce_id"}, status=1,
                data=b'{"topic": "a", "body": "b", "headers": {"ce_id": "mine"}}')
            self.assertEqual(parse(result.stdout)[0]["id"], "mine")

    def test_a_properties_file_takes_its_brokers_from_a_variable(self):
        self.write("p", "env.bootstrap.servers = BROKERS\ntopic = a\n")
        self.refused("kafka://", "send", "-F", "p", env={"BROKERS": "127.0.0.1:1/path"})

    def test_one_schemes_secrets_reach_no_other(self):
        secrets = {"ACKLINE_KAFKA_SASL_PASSWORD": "a", "ACKLINE_RABBITMQ_PASSWORD": "b"}
        result = self.ackline("send", "--topic", "a", "--json", data=b"a\n", env=secrets)
        self.assertEqual(parse(result.stdout)[0]["outcome"], "acked")

    def test_a_missing_source_is_not_repeated(self):
        for option in ["env.topic=hunter2", "file.topic=hunter2"]:
            result = self.refused('given for "topic"', "send", "-X", option)
            self.assertNotIn("hunter2", result.stderr)

    @unittest.skipUnless(os.environ["WITH_SQLITE"] == "1", "needs the SQLite store")
    def test_a_relays_file_takes_any_setting_from_a_file(self):
        self.write("outbox.txt", "sqlite:outbox.db\r\n")
        self.write("broker.txt", "memory://\n")
        self.write("relay.ini", "[outbox]\nfile.url = outbox.txt\n"
                                "[destination default]\nfile.url = broker.txt\n")
        self.ackline("send", "--outbox", "sqlite:outbox.db", "--no-relay", "--topic", "a",
                     data=b"a\n")
        result = self.ackline("relay", "--config", "relay.ini", "--drain", "--json")
        self.assertEqual(parse(result.stdout)[0]["outcome"], "acked")
