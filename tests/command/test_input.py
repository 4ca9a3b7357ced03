import gzip
import json
import re

from harness import CommandTest, jsonl, parse

TEXT = "one\n  two  \nthrée 🙂\n"
BODIES = [line.encode() for line in TEXT.splitlines()]
PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
MIB = 1 << 20


class Lines(CommandTest):
    def test_files_as_people_save_them_give_the_same_messages(self):
        crlf = TEXT.replace("\n", "\r\n")
        saved = {
            "clean": TEXT.encode(),
            "CRLF": crlf.encode(),
            "CRLF twice over": TEXT.replace("\n", "\r\r\n").encode(),
            "byte-order mark": crlf.encode("utf-8-sig"),
            "joined files": b"".join(line.encode("utf-8-sig") for line in TEXT.splitlines(True)),
            "no final newline": TEXT.rstrip("\n").encode(),
            "blank lines": ("\n" + TEXT.replace("\n", "\n\r\n \t\n")).encode(),
            **{name: ("\ufeff" + crlf).encode(name)
               for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")},
        }
        for name, data in saved.items():
            with self.subTest(name):
                self.assertEqual(self.spy("send", self.write("in", data)).bodies, BODIES)

    def test_characters_and_line_ends_may_straddle_reads(self):
        lines = [f"{i}🙂€" * (i % 50 + 1) for i in range(4000)]
        for encoding in ("utf-8", "utf-16"):
            result = self.spy("send", self.write("in", "\r\n".join(lines).encode(encoding)))
            self.assertEqual(result.bodies, [line.encode() for line in lines])

    def test_other_bytes_pass_unchanged(self):
        lines = [b"caf\xe9", b"nul\0inside", b"cr\rinside", b"\xff\xfe"]
        self.assertEqual(self.spy("send", data=b"\n".join(lines)).bodies, lines)

    def test_a_file_that_would_go_as_garbage_is_refused_by_cause(self):
        for cause, data in [("compressed", gzip.compress(TEXT.encode())),
                            ("UTF-16", TEXT.encode("utf-16-le")),
                            ("UTF-16", TEXT.encode("utf-16-be")),
                            ("CR alone", TEXT.replace("\n", "\r").encode())]:
            with self.subTest(cause):
                result = self.spy("send", self.write("in", data), status=2)
                self.assertRegex(result.stderr, "in:1: .*" + cause)
                self.assertEqual(result.bodies, [])

    def test_broken_utf16_costs_only_its_line(self):
        data = "\ufeffa\n\ud800b\nc\nd".encode("utf-16-le", "surrogatepass")[:-1]
        result = self.spy("send", self.write("in", data), status=2)
        self.assertEqual(result.bodies, [b"a", b"c"])
        self.assertEqual(re.findall(r"in:(\d): the line is not valid UTF-16LE", result.stderr),
                         ["2", "4"])

    def test_empty_input_is_a_success(self):
        for data in (b"", b"\n", b"\xef\xbb\xbf", b"\xff\xfe"):
            self.assertIn("messages  0:", self.ackline("send", data=data).stderr)

    def test_lines_are_numbered_in_each_file_counting_blank_ones(self):
        result = self.ackline("send", "--json", self.write("a", "1\n\n3"), "-",
                              self.write("b", "\n2\n"), data=b"1\n")
        self.assertCountEqual([(each["file"], each["line"]) for each in parse(result.stdout)],
                              [("a", 1), ("a", 3), ("-", 1), ("b", 2)])

    def test_a_file_that_cannot_be_read_stops_the_run_before_it_starts(self):
        good = self.write("good", "a\n")
        self.refused("missing: No such file", "send", "--json", good, "missing")
        self.refused(".: Is a directory", "send", "--json", good, ".")

    def test_the_size_limit_counts_id_topic_and_body(self):
        fits = b"x" * (MIB - 36 - 1)
        data = b"\r\n".join([fits, fits + b"x", fits * 2, b"last", fits * 3])
        result = self.spy("send", "--topic", "t", self.write("in", data), status=2)
        self.assertEqual(result.bodies, [fits, b"last"])
        self.assertEqual(re.findall(r"in:(\d): ", result.stderr), ["2", "3", "5"])
        self.assertIn("bad lines 3", result.stderr)

    def test_the_size_limit_can_be_raised(self):
        self.ackline("send", "-X", f"max_message_bytes={3 * MIB}", "-X", f"ring_bytes={8 * MIB}",
                     data=b"x" * (2 * MIB))

    def test_a_huge_line_is_not_held_in_memory(self):
        def peak_kib_after(data, times):
            for _ in range(times):
                process.stdin.write(data)
            process.stdin.write(b"\nsmall\n")
            line = json.loads(process.stdout.readline())["line"]
            with open(f"/proc/{process.pid}/status") as status:
                return line, int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])

        process = self.start("send", "--json")
        _, before = peak_kib_after(b"x" * MIB, 2)
        line, after = peak_kib_after(b"x" * MIB, 128)
        self.assertEqual(line, 4)
        self.assertLess(after - before, 16 * 1024)
        self.assertIn("<stdin>:3: the line is too large", self.finish(process, 2).stderr)


class JsonLines(CommandTest):
    def send(self, data, **options):
        return self.spy("send", "--format", "jsonl", "--topic", "usual", self.write("in", data),
                        **options)

    def test_every_field_reaches_the_transport(self):
        line = {"id": "i", "topic": "t", "key": "k", "body": "a\n\0é", "traceparent": PARENT,
                "headers": {"text": "v", "number": 1.5, "flag": True, "absent": None}}
        self.assertEqual(self.send(jsonl([line])).delivered, [{
            "id": b"i", "topic": b"t", "key": b"k", "body": "a\n\0é".encode(),
            "traceparent": PARENT.encode(),
            "headers": [(b"text", b"v"), (b"number", b"1.5"), (b"flag", b"true")]}])

    def test_nothing_carries_over_and_null_or_empty_means_absent(self):
        full = {"id": "i", "topic": "t", "key": "k", "traceparent": PARENT, "headers": {"a": "b"}}
        lines = [full, {}, dict.fromkeys(full), {**dict.fromkeys(full, ""), "headers": {}}]
        rest = self.send(jsonl({**line, "body": ""} for line in lines)).delivered[1:]
        self.assertEqual([{**each, "id": len(each["id"])} for each in rest], 3 * [
            {"id": 36, "topic": b"usual", "key": b"", "body": b"", "traceparent": b"",
             "headers": []}])

    def test_json_values_go_as_written(self):
        values = [b"0.1", b"12345678901234567890123", b"1.10", b"null", b"false", b"[]",
                  '{"b": [1e2, "\\u00e9é}"], "a": {}}'.encode()]
        data = b"".join(b'{ "key":9007199254740993, "body" : %s }\n{"body":%s}\n' % (each, each)
                        for each in values)
        result = self.send(data)
        self.assertEqual(result.bodies, [each for each in values for _ in range(2)])
        self.assertEqual(result.delivered[0]["key"], b"9007199254740993")

    def test_the_limit_is_on_the_message_and_not_its_escapes(self):
        body = "\x01" * (MIB - 100)
        self.assertEqual(self.send(jsonl([{"body": body}])).bodies, [body.encode()])

    def test_each_bad_line_is_named_and_the_others_go(self):
        cases = [
            (b"plain", "not a JSON object"),
            (b'["body"]', "not a JSON object"),
            (b'{"body": "cut', "not valid JSON"),
            (b'{"body": 1', "'}' expected"),
            (b'{"body": 1,}', "not valid JSON"),
            (b'{"body" 1}', "':' expected"),
            (b'{1: 1}', "quoted name"),
            (b'{"body": 1} {"body": 2}', "text follows"),
            (b'{"body": "caf\xe9"}', "not UTF-8"),
            (b'{"body": ' + b"[" * 100000, "depth"),
            (b"{}", '"body" is missing'),
            (b'{"body": 1, "body": 2}', "appears twice"),
            (b'{"body": 1, "topc": "t"}', 'unknown field "topc"'),
            (b'{"body": 1, "id": []}', '"id" must be'),
            (b'{"body": 1, "headers": []}', '"headers" must be'),
            (b'{"body": 1, "headers": {"h": {}}}', 'header "h"'),
            (b'{"body": 1, "traceparent": "00-1"}', "traceparent"),
            (b'{"body": 1, "topic": "a\\u0000b"}', "NUL"),
            (jsonl([{"body": 1, "id": "i" * 256}]).strip(), "255"),
            (jsonl([{"body": 1, "headers": dict.fromkeys(range(129), "")}]).strip(), "128"),
        ]
        result = self.send(b"".join(line + b'\n{"body": "ok"}\n' for line, _ in cases), status=2)
        self.assertEqual(result.bodies, [b"ok"] * len(cases))
        for index, (_, cause) in enumerate(cases):
            self.assertRegex(result.stderr, f"in:{2 * index + 1}: .*{re.escape(cause)}")
