"""`ackline bench --outbox` measures its own records, and leaves all others in the outbox."""

import json

from harness import PATIENCE, OutboxTest, ids_of, keyed


class BenchOutbox(OutboxTest):
    def setUp(self):
        super().setUp()
        self.store(keyed([1], 1))
        self.bench = ("bench", "--outbox", self.url, "--json")

    def assert_untouched(self):
        self.assertEqual(ids_of(self.outbox("list")), ["k0.1"])

    def test_each_message_is_stored_and_delivered(self):
        report = json.loads(self.ackline(*self.bench, "--count", "300", "--senders", "2",
                                         "--keys", "50", "--in-flight", "100").stdout)
        self.assertEqual((report["acked"], sum(row["count"] for row in report["histogram"])),
                         (300, 300))
        for name in ("stored_ns", "latency_ns"):
            self.assertTrue(0 < report[name]["p50"] <= report[name]["max"] < PATIENCE * 1e9, report)
        self.assertLessEqual(report["latency_ns"]["max"], report["seconds"] * 1e9)
        self.assert_untouched()

    def test_a_failure_ends_the_run(self):
        for attempts in ((), ("-X", "max_attempts=1")):
            result = self.ackline(*self.bench, "--seconds", "1000", "--in-flight", "20", "--keys",
                                  "2", "--topic", "t", "-X", "fail_topic=t", *attempts,
                                  "-X", "breaker_cooldown_ms=1", status=1)
            self.assertIn("so the run ends", result.stderr)
            self.assert_untouched()

    def test_what_a_killed_run_left_is_removed_and_not_counted(self):
        self.store(keyed(range(5), 5), "--destination", "ackline.bench")
        self.assertEqual(json.loads(self.ackline(*self.bench, "--count", "3").stdout)["acked"], 3)
        self.assert_untouched()

    def test_a_second_run_leaves_the_first_alone(self):
        first = self.start(*self.bench, "--rate", "50", "--seconds", "1000")
        self.assertTrue(any(b"acked/s" in line for line in first.stderr))
        second = self.start(*self.bench)
        self.assertIn(b"another bench", second.stderr.readline())
        for process, status in ((second, 1), (first, 0)):
            process.terminate()
            self.finish(process, status)
        self.assert_untouched()
