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
