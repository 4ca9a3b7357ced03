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
        }
        for name, data in saved.items():
            with self.subTest(name):
                self.assertEqual(self.spy("send", self.write("in", data)).bodies, BODIES)

    def test_characters_and_line_ends_may_straddle_reads(self):
        lines = [f"{i}🙂€" * (i % 50 + 1) for i in range(4000)]
        result = self.spy("send", self.write("in", "\r\n".join(lines)))
        self.assertEqual(result.bodies, [line.encode() for line in lines])

    def test_other_bytes_pass_unchanged(self):
        lines = [b"caf\xe9", b"nul\0inside", b"cr\rinside", b"\xff\xfe"]
        self.assertEqual(self.spy("send", data=b"\n".join(lines)).bodies, lines)

    def test_a_file_that_would_go_as_garbage_is_refused_by_cause(self):
        for cause, data in [("compressed", gzip.compress(TEXT.encode())),
                            ("UTF-16", TEXT.encode("utf-16-le")),
                            ("UTF-16", TEXT.encode("utf-16-be")),
                            *(("iconv", ("\ufeff" + text).encode(name))
                              for text in (TEXT, "一\n二\n", "\n" + TEXT)
                              for name in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
                            ("CR alone", TEXT.replace("\n", "\r").encode())]:
            with self.subTest(cause):
                result = self.spy("send", self.write("in", data), status=2)
                self.assertRegex(result.stderr, "in:1: .*" + cause)
                self.assertIn("bad lines 1,", result.stderr)
                self.assertEqual(result.bodies, [])

    def test_empty_input_is_a_success(self):
        for data in (b"", b"\n", b"\xef\xbb\xbf"):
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
        values = [b"0.1", b"12345678901234567890123", b"1.10", b"[null]", b"false", b"[]",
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

    def test_a_json_document_gets_one_message_with_the_cure(self):
        objects = [{"body": {"body": 1}}, {"body": "b"}]
        lines = [json.dumps(each) for each in objects]
        for cure, text in [
            ("jq -c '.[]'", json.dumps(objects)),
            ("jq -c '.[]'", json.dumps(objects, indent=2)),
            ("jq -c '.[]'", "[\n" + ",\n".join(lines) + "\n]"),
            ("jq -c '.[]'", " [" + "\n,".join(lines) + "]"),
            ("jq -c .", "".join(json.dumps(each, indent=2) + "\r\n" for each in objects)),
            ("jq -c .", '{"id": 1, \n "body":\n {"body": 2}\n}'),
        ]:
            with self.subTest(text):
                result = self.spy("send", "--format", "jsonl", self.write("in", "\n" + text),
                                  self.write("next", '{"body": "ok"}'), status=2)
                (said,) = re.findall("ackline: in:.*", result.stderr)
                self.assertRegex(said, f"in:2: .*{re.escape(cure)}$")
                self.assertEqual(result.bodies, [b"ok"])

    def test_a_first_line_that_is_only_bad_costs_only_itself(self):
        for line in (b"[INFO] started", b'{"body": "cut', b'{"body": 1'):
            self.assertEqual(self.send(line + b'\n{"body": "ok"}', status=2).bodies, [b"ok"])
