"""`ackline send` beside the real kcat, which also reads back what each of them sent."""

import json
import os
import subprocess

from harness import PATIENCE, CommandTest, jsonl

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
EVERY_BYTE = bytes(range(256))


def records(output):
    """In Latin-1, since kcat prints any byte as it is."""
    return sorted((json.loads(line.decode("latin-1")) for line in output.split(b"\n")[:-1]),
                  key=lambda record: (record["partition"], record["offset"]))


def headers(record):
    flat = record.get("headers", [])
    return [(name, value or "") for name, value in zip(flat[::2], flat[1::2])]


class BesideKcat(CommandTest):
    def setUp(self):
        super().setUp()
        self.brokers = self.start_broker()

    def start_broker(self):
        broker = self.start(program=os.environ["ACKLINE_MOCK_KAFKA"], stderr=None)
        return broker.stdout.readline().decode().strip()

    def kcat(self, *arguments, data=b"", brokers=None):
        command = ["kcat", "-q", "-F", os.devnull, "-b", brokers or self.brokers, *arguments]
        return subprocess.run(command, input=data, cwd=self.folder, stdout=subprocess.PIPE,
                              timeout=PATIENCE, check=True).stdout

    def dump(self, topic, **where):
        return self.kcat("-C", "-t", topic, "-eJ", "-X", "fetch.wait.max.ms=10", **where)

    def sent(self, topic):
        """But for Ackline's id header, and for an empty key, which Ackline sends as none."""
        return [(each["partition"], each["key"] or None, each["payload"],
                 [pair for pair in headers(each) if pair[0] != "MessageId"])
                for each in records(self.dump(topic))]

    def test_the_same_flags_give_the_same_records(self):
        keyed = b"a:b:c\n:v\nk:\nnone\n:\n\n"
        for index, (flags, data, count) in enumerate([
            (["-K:"], keyed, 5),
            (["-K:", "-k", "fixed"], keyed, 5),
            (["-K:", "-k", "fixed", "-Z"], keyed, 5),
            (["-K", r"\t\x41\q"], b"a\tA\\qb\na\tAb\n", 2),
            (["-k", "fixed", "-H", "a=b=c", "-H", "bare", "-H", "e=", "-H", "a=2"], b"x:y", 1),
        ]):
            with self.subTest(flags):
                flags += ["-p", str(index % 3)]
                self.kcat("-P", "-t", f"theirs{index}", *flags, data=data)
                self.ackline("send", "-b", self.brokers, "-t", f"ours{index}", *flags, data=data)
                theirs = self.sent(f"theirs{index}")
                self.assertEqual(len(theirs), count)
                self.assertEqual(self.sent(f"ours{index}"), theirs)

    def test_raw_is_what_kcat_does_with_a_file(self):
        arguments = ("-p", "1", "-k", "k", self.write("binary", EVERY_BYTE * 12))
        self.kcat("-P", "-t", "theirs", *arguments)
        self.ackline("send", "-b", self.brokers, "-t", "ours", "--format", "raw", *arguments)
        expected = [(1, "k", (EVERY_BYTE * 12).decode("latin-1"), [])]
        self.assertEqual((self.sent("ours"), self.sent("theirs")), (expected, expected))

    def test_a_properties_file_names_the_brokers_unless_an_option_does(self):
        other = self.start_broker()
        file = self.write("kcat.conf", f"# staging\n bootstrap.servers={self.brokers} \n"
                                       "topic.request.required.acks=-1\n")
        self.ackline("send", "-F", file, "-t", "t", data=b"by file")
        self.ackline("send", "-b", other, "-F", file, "-t", "t", data=b"by option")
        self.assertEqual([[each["payload"] for each in records(self.dump("t", brokers=brokers))]
                          for brokers in (self.brokers, other)], [["by file"], ["by option"]])

    def test_brokers_are_named_in_any_of_kcats_ways(self):
        unused = self.start_broker()
        for index, flags in enumerate([
            ["-X", f"bootstrap.servers={self.brokers}"],
            ["-b", f"PLAINTEXT://{self.brokers},PLAINTEXT://{self.brokers}"],
            ["-b", self.brokers, "-X", f"metadata.broker.list={unused}"],
            ["--to", f"kafka://{self.brokers}", "-X", f"bootstrap.servers={unused}"],
        ]):
            with self.subTest(flags):
                self.ackline("send", *flags, "-t", f"t{index}", data=b"a")
                self.assertEqual(len(self.sent(f"t{index}")), 1)

    def test_whole_numbers_may_have_a_point(self):
        self.ackline("send", "-b", self.brokers, "-t", "t", "--format", "jsonl",
                     data=b'{"body": "", "partition": 2.0, "timestamp": 1.700000000001e12}')
        [record] = records(self.dump("t"))
        self.assertEqual((record["partition"], record["ts"]), (2, 1700000000001))

    def test_a_replay_repeats_every_record(self):
        lines = [{"body_hex": EVERY_BYTE.hex(), "id": "é", "key": "é", "traceparent": PARENT,
                  "headers": {"é": "é", "empty": ""}, "timestamp": 1000, "partition": 2},
                 {"body": None, "key": "gone", "partition": 1}, {"body": ""}, {"body": "é🙂"}]
        self.ackline("send", "-b", self.brokers, "-t", "t", "--format", "jsonl", data=jsonl(lines))
        self.kcat("-P", "-t", "t", "-K:", "-p", "0", "-H", "MessageId=theirs", data=b"\xff:\xfe")
        dump = self.dump("t")
        self.assertEqual(len(records(dump)), 5)

        other = self.start_broker()
        result = self.ackline("send", "-b", other, "--format", "kcat", "--json", data=dump)
        self.assertEqual(records(self.dump("t", brokers=other)), records(dump))
        self.assertIn('"id":"theirs"', result.stdout)

    def test_options_move_a_replay(self):
        record = jsonl([{"topic": "old", "partition": 99, "payload": "a"}])
        replay = ("send", "-b", self.brokers, "--format", "kcat")
        self.ackline(*replay, "-t", "new", data=record)
        self.ackline(*replay, "-p", "-1", data=record)
        self.assertEqual((len(self.sent("new")), len(self.sent("old"))), (1, 1))
        self.ackline(*replay, "-t", "third", "-p", "2", data=record)
        self.assertEqual(self.sent("third"), [(2, None, "a", [])])
