import json
import os
import re

from harness import CommandTest, counts


def figures(result):
    return {name: int(value) for name, value in re.findall(r"(.+?) +(\d+)\n", result.stdout)}


class Stress(CommandTest):
    def test_a_sound_engine_has_no_breach(self):
        for threads, topics in (("1", "1"), ("8", "16"), ("32", "5000")):
            with self.subTest(threads=threads, topics=topics):
                seen = figures(self.ackline("stress", "--threads", threads, "--topics", topics,
                                            "--seconds", "0.3", "--seed", "7"))
                self.assertEqual((seen["seed"], seen["breaches"]), (7, 0))
                self.assertEqual(seen["accepted"], seen["acked"] + seen["failed"])
                self.assertEqual({seen["warnings"], seen["trips"]}, {seen["failed"]})
                self.assertEqual(seen["forced overlaps"], seen["rounds"])

    def test_the_fail_rate_holds_at_its_ends(self):
        for rate, absent in (("0", "failed"), ("1", "acked")):
            seen = figures(self.ackline("stress", "--fail-rate", rate, "--seconds", "0",
                                        "--seed", "1"))
            self.assertEqual(seen[absent], 0)
            self.assertGreater(seen["accepted"], 0)

    def test_each_kind_of_breach_is_caught(self):
        for fault, breach in {"lose": "never confirmed", "repeat": "confirmed too often",
                              "outcome": "wrong confirmations", "order": "out of order",
                              "trip": "trips miscounted", "warning": "warnings miscounted",
                              "noise": "circuits misjudged",
                              "outage": "circuits misjudged"}.items():
            with self.subTest(fault):
                result = self.ackline("stress", "--seed", "1", "--threads", "32", status=1,
                                      program=os.environ["ACKLINE_SPY"],
                                      env={"ACKLINE_SPY_FAULT": fault})
                self.assertGreater(figures(result)[breach], 0)


class Bench(CommandTest):
    def test_it_counts_what_was_delivered(self):
        result = self.spy("bench", "--senders", "3", "--size", "10", "--seconds", "0.5", "--json",
                          "--rate", "1000")
        report = json.loads(result.stdout)
        self.assertEqual(report["acked"], len(result.bodies))
        self.assertIn(report["acked"], range(1, 501))
        self.assertEqual(set(map(len, result.bodies)), {10})
        self.assertAlmostEqual(report["acked_per_second"], report["acked"] / report["seconds"], 3)
        latencies = [report["latency_ns"][name] for name in ("p50", "p90", "p99", "p99.9", "max")]
        self.assertEqual(latencies, sorted(latencies))
        self.assertTrue(0 < latencies[0] and latencies[-1] <= report["seconds"] * 1e9)

    def test_flat_out(self):
        acked, failed, unknown = counts(self.ackline("bench", "--senders", "4",
                                                     "--seconds", "0.3").stdout)
        self.assertEqual((acked > 0, failed, unknown), (True, 0, 0))

    def test_failures_are_not_throughput(self):
        result = self.ackline("bench", "--topic", "t", "-X", "fail_topic=t", "--seconds", "0.3",
                              "--rate", "100", "--json", status=1)
        report = json.loads(result.stdout)
        self.assertEqual((report["acked_per_second"], report["latency_ns"]), (0, None))

    def test_a_body_past_the_limit_is_refused(self):
        self.refused("ackline: ", "bench", "--size", "2000000", "--seconds", "100")
