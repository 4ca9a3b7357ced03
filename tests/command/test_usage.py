import re

from harness import CommandTest


class Usage(CommandTest):
    def test_version(self):
        self.assertRegex(self.ackline("--version").stdout, r"^ackline \d+\.\d+\.\d+\n$")

    def test_every_listed_command_has_help(self):
        def visit(*words):
            text = self.ackline(*words, "--help").stdout
            self.assertIn(" ".join(("Usage: ackline", *words)), text)
            self.assertLessEqual(max(map(len, text.splitlines())), 100)
            names = re.findall(r"^  (\w+) ", text.partition("Commands:")[2], re.M)
            for name in names:
                visit(*words, name)
            return names

        self.assertLessEqual({"send", "stress", "bench"}, set(visit()))

    def test_mistakes_are_named(self):
        for cause, *arguments in [
            ("Usage: ackline",),
            ('unknown command "sned"', "sned"),
            ("unknown option --nope", "send", "--nope"),
            ("unknown option -z", "send", "-z"),
            ("unknown option --to;", "stress", "--to", "3"),
            ("unknown option --top;", "send", "--top=t"),
            ("unknown option --top;", "send", "--top"),
            ("unknown option --js;", "send", "file", "--js"),
            ("unknown option --hel;", "send", "--hel"),
            ("--topic needs a value", "send", "--topic"),
            ("--json takes no value", "send", "--json=1"),
            ("lines or jsonl", "send", "--format", "csv"),
            ("must start with memory://", "send", "--to", "ftp://localhost"),
            ("longer than 255", "send", "--topic", "t" * 256),
            ("name=value", "send", "-X", "linger"),
            ('no property "linger"', "send", "-X", "linger=1"),
            ("ring_bytes must be", "send", "-X", "ring_bytes=lots"),
            ("--threads must be", "stress", "--threads", "0"),
            ("--fail-rate must be", "stress", "--fail-rate", "nan"),
            ("--seconds must be", "stress", "--seconds", "-1"),
            ('unexpected argument "extra"', "stress", "extra"),
            ("--senders must be", "bench", "--senders", "257"),
        ]:
            with self.subTest(arguments):
                self.refused(cause, *arguments)

    def test_a_slip_never_repeats_a_password(self):
        url = "amqp://user:hunter2@localhost"
        for arguments in [(url,), ("send", url), ("bench", url), ("send", "--too=" + url),
                          ("send", "--to", "x" + url), ("send", "-X", "hunter2"),
                          ("send", "-E", "password=hunter2"), ("send", "-X", "ring_bytes=hunter2")]:
            with self.subTest(arguments):
                self.assertNotIn("hunter2", self.refused("ackline: ", *arguments).stderr)

    def test_a_property_can_come_from_the_environment(self):
        result = self.ackline("send", "--json", "-E", "topic=CHOICE", data=b"a",
                              env={"CHOICE": "chosen"})
        self.assertIn('"topic":"chosen"', result.stdout)

    def test_verbose_logs_every_message(self):
        for flags, count in [((), 0), (("-v",), 50), (("-vvv",), 50), (("--verbose",), 50)]:
            result = self.ackline("send", "--topic", "t", *flags, data=b"a\n" * 50)
            self.assertEqual(result.stderr.count('to topic "t" sent'), count)
