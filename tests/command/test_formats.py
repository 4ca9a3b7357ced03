"""Binary bodies, and bad uses of kcat's options and records. test_kcat.py has the good ones."""

import random
import re

from harness import CommandTest, jsonl

BINARY = b"\xff\xfe\0\r\n" + random.Random(1).randbytes(3000) + b" \r\n"


class Binary(CommandTest):
    def test_raw_sends_each_file_whole(self):
        bodies = [BINARY, b"", b"\xef\xbb\xbf\n\n", BINARY * 100]
        files = [self.write(str(i), body) for i, body in enumerate(bodies)]
        result = self.spy("send", "--format", "raw", *files, "-", data=BINARY * 50)
        self.assertEqual(result.bodies, [*bodies, BINARY * 50])

    def test_a_raw_file_that_is_too_large_costs_only_itself(self):
        result = self.spy("send", "--format", "raw", "-X", "max_message_bytes=2000",
                          self.write("large", BINARY), "/dev/zero", self.write("small", "a"),
                          status=2)
        self.assertEqual(re.findall(r"(\w+):1: the file is too large", result.stderr),
                         ["large", "zero"])
        self.assertEqual(result.bodies, [b"a"])

    def test_lines_points_a_binary_file_to_raw(self):
        self.refused("--format raw", "send", "--json", data=BINARY[2:])

    def test_body_hex(self):
        lines = [{"body_hex": text} for text in (BINARY.hex(), "", "00FFab")] + [{"body": "ab"}]
        self.assertEqual(self.spy("send", "--format", "jsonl", data=jsonl(lines)).bodies,
                         [BINARY, b"", b"\0\xff\xab", b"ab"])
        for bad in ("a", "0x", "-1", " 1", 12, None):
            self.refused('"body_hex" must be', "send", "--format", "jsonl",
                         data=jsonl([{"body_hex": bad}]))
        self.refused("not both", "send", "--format", "jsonl",
                     data=jsonl([{"body": "", "body_hex": ""}]))


class LikeKcat(CommandTest):
    def test_options_fill_in_what_a_line_of_jsonl_lacks(self):
        lines = [{"body": "", "key": "own", "headers": {"b": "2"}}, {"body": ""}]
        result = self.spy("send", "--format", "jsonl", "-k", "usual", "-H", "a=1",
                          data=jsonl(lines))
        self.assertEqual([(each["key"], each["headers"]) for each in result.delivered],
                         [(b"own", [(b"a", b"1"), (b"b", b"2")]), (b"usual", [(b"a", b"1")])])

    def test_the_later_of_a_file_and_an_option_wins(self):
        file = ("-F", self.write("p", "\ufeff # topic=no\r\n\r\n topic = a=b#c \r\n"))
        for arguments, topic in [((*file, "-Xtopic=x"), b"x"), (("-Xtopic=x", *file), b"a=b#c")]:
            self.assertEqual(self.spy("send", *arguments, data=b"a").delivered[0]["topic"], topic)

    def test_bad_options_are_named(self):
        for cause, *arguments in [
            ("cannot be empty", "-K", ""),
            ("newline", "-K", r"\n"),
            ("needs --format lines", "-K:", "--format", "raw"),
            ("name=value", "-H", "=hunter2"),
            ("name=value", "-H", "token:hunter2"),
            ("name=value", "-H", "token: hunter2=="),
            ("give --topic", "-b", "127.0.0.1:1"),
            ("a URL follows --to", "-b", "amqp://a:hunter2@127.0.0.1:1"),
            ("one security protocol", "-b", "SSL://127.0.0.1:1,SASL_SSL://127.0.0.1:1"),
            ("j:1: sasl.jaas.config must be", "-F", self.write("j", "sasl.jaas.config=hunter2")),
            ("more than 128", *["-Ha=b"] * 129),
            ("--partition", "-p", "-2"),
            ("not both", "-b", "127.0.0.1:1", "--to", "memory://"),
            ("missing: No such file", "-F", "missing"),
            (".:1: Is a directory", "-F", "."),
            ("p:3: a property is written", "-F", self.write("p", "# a\n\nhunter2\n")),
            ("q:1: the file is not UTF-8", "-F", self.write("q", "a=b".encode("utf-16"))),
        ]:
            with self.subTest(cause):
                self.assertNotIn("hunter2", self.refused(cause, "send", *arguments).stderr)
        self.refused("<stdin>:1: more than 128", "send", "--format", "jsonl", *["-Ha=b"] * 128,
                     data=jsonl([{"body": "", "headers": {"c": "d"}}]))

    def test_each_bad_record_is_named_and_the_others_go(self):
        cases = [
            (b"plain", "not a record of kcat -J"),
            (b'{"body": "a"}', '"payload" is missing'),
            (b'{"payload": null, "payload_error": "x"}', "without -s"),
            (b'{"payload": {"a": 1}}', "must be strings"),
            (b'{"payload": "\xff\\u20ac"}', "must be strings"),
            (b'{"payload": "", "headers": ["a"]}', '"headers" must be'),
            (b'{"payload": "", "headers": {"a": "b"}}', '"headers" must be'),
            (jsonl([{"payload": "", "headers": ["a"] * 258}]).strip(), "more than 128"),
            (b'{"payload": "", "ts": 1798589334594000}', "milliseconds"),
            (b'{"payload": "", "partition": "1"}', "whole number"),
        ]
        data = b"".join(line + b'\n{"payload": "\\u00e9"}\n' for line, _ in cases)
        result = self.spy("send", "--format", "kcat", data=data, status=2)
        self.assertEqual(result.bodies, ["é".encode()] * len(cases))
        for index, (_, cause) in enumerate(cases):
            self.assertRegex(result.stderr, f">:{2 * index + 1}: .*{re.escape(cause)}")
