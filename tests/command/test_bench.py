"""`ackline bench` on memory://. No assertion depends on the machine's speed."""

import collections
import json
import re
import signal
import zlib
from xml.etree import ElementTree

from harness import CommandTest

SVG = "{http://www.w3.org/2000/svg}"
ANY_LATENCY = ("--p99", "100000")


class Messages(CommandTest):
    def test_a_count_is_exact_however_it_is_sent(self):
        for load in ((), ("--rate", "50000"), ("--in-flight", "2")):
            with self.subTest(load):
                result = self.spy("bench", "--count", "1001", "--senders", "3", "--json", *load)
                self.assertEqual((json.loads(result.stdout)["acked"], len(result.bodies)),
                                 (1001, 1001))

    def test_the_warm_up_is_sent_and_not_counted(self):
        result = self.spy("bench", "--warmup", "0.3", "--rate", "100", "--count", "5", "--json")
        report = json.loads(result.stdout)
        self.assertEqual((report["acked"], sum(row["count"] for row in report["histogram"])),
                         (5, 5))
        self.assertIn(len(result.bodies), range(6, 36))

    def test_a_failed_warm_up_measures_nothing(self):
        result = self.ackline("bench", "--warmup", "0.3", "--rate", "100", "--topic", "t",
                              "-X", "fail_topic=t", status=1)
        self.assertIn("the warm-up failed", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_every_topic_gets_every_key_and_header(self):
        sent = self.spy("bench", "--count", "12", "--topic", "t", "--topics", "2", "--keys", "2",
                        "-H", "a=1=2", "-H", "b=").delivered
        self.assertEqual(collections.Counter((each["topic"], each["key"]) for each in sent),
                         {(topic, key): 3 for topic in (b"t.0", b"t.1")
                          for key in (b"key.0", b"key.1")})
        self.assertEqual([each["headers"] for each in sent], [[(b"a", b"1=2"), (b"b", b"")]] * 12)

    def test_bodies_do_not_compress_away(self):
        bodies = self.spy("bench", "--count", "2000", "--size", "100").bodies
        self.assertEqual(len(set(bodies)), 2000)
        self.assertGreater(len(zlib.compress(b"".join(bodies))), 100000)

    def test_a_payload_is_sent_line_by_line(self):
        result = self.spy("bench", "--count", "6", "--json",
                          "--payload", self.write("a", "\ufeffone\r\n \nthree\n"),
                          "--payload", self.write("b", "four"))
        self.assertEqual(result.bodies, [b"one", b"three", b"four"] * 2)
        report = json.loads(result.stdout)
        self.assertEqual(report["size"], 4)
        self.assertAlmostEqual(report["bytes_per_second"] * report["seconds"], 24, 3)

    def test_a_binary_payload_is_sent_whole_or_refused(self):
        body = bytes(range(256)) * 12
        arguments = ("bench", "--count", "2", "--payload", self.write("a", body))
        self.refused("--format raw", *arguments)
        self.assertEqual(self.spy(*arguments, "--format", "raw").bodies, [body] * 2)

    def test_mistakes_are_named(self):
        for cause, *arguments in [
            ("absent: No such file", "--payload", "absent"),
            (".:1: Is a directory", "--payload", "."),
            ("has no line", "--payload", self.write("empty", "\n")),
            ("CR alone", "--payload", self.write("mac", "a\rb\r")),
            ("leave --size out", "--payload", "empty", "--size", "1"),
            ("needs --payload", "--format", "raw"),
            ("name=value", "-H", "a: b"),
            ("more than 128 headers", *["-Ha=b"] * 129),
            ("longer than 255", "--topic", "t" * 254, "--topics", "2"),
            ("needs --p99", "--sweep"),
            ("need --sweep", "--p99", "1"),
            ("leave --count out", "--sweep", "--p99", "1", "--count", "1"),
            ("above --max-rate", "--sweep", "--p99", "1", "--rate", "2", "--max-rate", "1"),
            ("cannot write absent/a.svg", "--plot", "absent/a.svg", "--seconds", "1000"),
        ]:
            with self.subTest(cause):
                self.refused(cause, "bench", *arguments)


class Figures(CommandTest):
    def test_the_series_and_the_histogram_add_up(self):
        report = json.loads(self.ackline("bench", "--count", "600", "--rate", "2000",
                                         "--interval", "0.02", "--json").stdout)
        self.assertEqual(sum(point["acked"] for point in report["series"]), 600)
        self.assertEqual(sum(row["count"] for row in report["histogram"]), 600)
        self.assertEqual(report["series"][-1]["seconds"], report["seconds"])
        self.assertEqual(max(point["latency_ns"]["max"] for point in report["series"]
                             if point["latency_ns"]), report["latency_ns"]["max"])
        self.assertLess(report["latency_ns"]["max"], report["histogram"][-1]["below_ns"])
        self.assertLessEqual(report["acked_per_second"], 2000)
        self.assertEqual(list(report["send_call_ns"]),
                         ["p50", "p90", "p99", "p99.9", "p99.99", "max"])
        self.assertGreater(report["cpu_ns_per_message"], 0)
        self.assertEqual((report["stored_ns"], report["unsent"]), (None, 0))

    def test_a_closed_loop_of_one_never_overlaps(self):
        """Then the latencies cannot add up to more than the run, as they would in a queue."""
        report = json.loads(self.ackline("bench", "--count", "500", "--in-flight", "1",
                                         "--senders", "8", "--json").stdout)
        self.assertLess(report["latency_ns"]["p50"] * 250, report["seconds"] * 1e9)

    def test_what_a_rate_leaves_unsent_is_reported(self):
        report = json.loads(self.ackline("bench", "--rate", "1000000000", "--seconds", "0.2",
                                         "--json").stdout)
        self.assertEqual(report["acked"] + report["unsent"], 200000000)
        self.assertGreater(report["unsent"], 0)

    def test_lines_come_as_it_runs_and_a_signal_brings_the_summary(self):
        bench = self.start("bench", "--rate", "1000", "--seconds", "1000", "--interval", "0.05")
        while b"p99" not in (line := bench.stderr.readline()):
            self.assertIn(b"acked/s", line)
        bench.send_signal(signal.SIGINT)
        text = self.finish(bench).stdout
        rows = re.findall(r"^< .*% +(\d+)", text, re.M)
        self.assertIn(f": {sum(map(int, rows))} acked", text)
        self.assertIn("#" * 44, text)
        self.assertNotIn("unsent", text)


class Pictures(CommandTest):
    def texts(self):
        picture = ElementTree.parse(self.folder / "a.svg")
        self.assertNotRegex((self.folder / "a.svg").read_text(), "nan|inf")
        return [each.text for each in picture.iter(SVG + "text")]

    def test_a_sweep_climbs_to_its_limit(self):
        result = self.ackline("bench", "--sweep", *ANY_LATENCY, "--max-rate", "5000", "--json",
                              "--seconds", "0.05", "--plot", "a.svg")
        report = json.loads(result.stdout)
        self.assertEqual([(step["rate"], step["holds"]) for step in report["sweep"]["steps"]],
                         [(1000, True), (2000, True), (4000, True), (5000, True)])
        self.assertEqual((report["sweep"]["best_rate"], report["rate"], report["acked"]),
                         (5000, 5000, 250))
        self.assertIn("5000 messages a second holds a p99 of 100.00 s", self.texts())

    def test_a_sweep_warms_up_unless_told_not_to(self):
        sweep = ("bench", "--sweep", *ANY_LATENCY, "--max-rate", "100", "--seconds", "0.3",
                 "--topic", "t", "-X", "fail_topic=t")
        self.assertIn("the warm-up failed", self.ackline(*sweep, status=1).stderr)
        self.assertNotIn("warm-up", self.ackline(*sweep, "--warmup", "0", status=1).stderr)

    def test_a_sweep_that_nothing_holds_fails(self):
        result = self.ackline("bench", "--sweep", "--p99", "0.000001", "--seconds", "0.3",
                              "--plot", "a.svg", status=1)
        self.assertIn("no rate held a p99 of 1 ns", result.stdout)
        self.assertIn("No rate held a p99 of 1 ns", self.texts())

    def test_a_run_is_drawn_over_time(self):
        self.ackline("bench", "--count", "100", "--rate", "1000", "--plot", "a.svg")
        self.assertLessEqual({"seconds", "acked", "offered", "p50", "p99"}, set(self.texts()))

    def test_a_run_with_no_ack_is_drawn(self):
        self.ackline("bench", "--count", "1", "--topic", "t", "-X", "fail_topic=t",
                     "--plot", "a.svg", status=1)
        self.assertIn("not acked", self.texts())

    def test_a_full_disk_fails_the_run(self):
        result = self.ackline("bench", "--count", "1", "--plot", "/dev/full", status=1)
        self.assertIn("cannot write /dev/full", result.stderr)
