"""`ackline stress` with one engine. timeline.c checks the times themselves, on a made-up clock."""

import json
import os

from harness import CommandTest

ALWAYS_FAILING = ("--fail-rate", "1", "--topics", "1", "-X", "breaker_cooldown_ms=3600000")
OUTAGE = ("--pattern", "outage", "--fault-every", "0.01", "--fault-seconds", "1.5", "--seconds",
          "3", "--topics", "3", "--fail-rate", "0", "--rate", "3000",
          "-X", "breaker_cooldown_ms=100", "-X", "breaker_max_cooldown_ms=100",
          "-X", "breaker_failure_percent=1")


class Rehearsal(CommandTest):
    def stress(self, *arguments, **options):
        return json.loads(self.ackline("stress", "--json", *arguments, **options).stdout)

    def test_an_outage_opens_its_circuit_alone_which_then_recovers(self):
        seen = self.stress(*OUTAGE, "--fail-fast")
        (circuit,) = seen["circuits"]
        self.assertEqual((circuit["topic"], circuit["state"]), ("topic.0", "closed"))
        self.assertRegex(circuit["strip"], r"#.*\?.*\.$")
        self.assertEqual((seen["time_to_open_ns"]["count"], seen["time_to_recover_ns"]["count"]),
                         (1, 1))
        self.assertGreater(seen["failing_sends_refused"], 0)
        self.assertEqual((seen["rounds"], seen["breaches"]), (1, 0))

    def test_only_fail_fast_refuses_good_messages(self):
        noisy = ("--seconds", "1", "--topics", "1", "--fail-rate", "0.5",
                 "-X", "breaker_failure_percent=1", "-X", "breaker_cooldown_ms=3600000")
        seen = self.stress(*noisy)
        self.assertEqual((len(seen["circuits"]), seen["good_refused_share"]), (1, 0))
        for switch in (("--fail-fast",), ("-X", "fail_fast=true")):
            seen = self.stress(*noisy, *switch)
            refused = seen["good_sends_refused"]
            self.assertGreater(refused, 0)
            self.assertAlmostEqual(seen["good_refused_share"], refused / (refused + seen["acked"]))

    def test_the_breaker_takes_the_settings(self):
        seen = self.stress(*ALWAYS_FAILING, "--seconds", "1", "-X", "breaker_threshold=1000000")
        self.assertEqual((seen["circuits"], seen["trips"]), ([], seen["accepted"]))
        self.assertAlmostEqual(seen["trips_per_second"] * seen["milliseconds"] / 1000,
                               seen["trips"], delta=seen["trips"] / 100 + 5)

    def test_one_worker_overlaps_with_nobody(self):
        seen = self.stress(*ALWAYS_FAILING, "--seconds", "1", "--rate", "0", "--workers", "1",
                           "-X", "ring_bytes=65536")
        self.assertEqual((seen["most_inside_one_trip"], seen["trips_that_overlapped"]), (1, 0))

    def test_workers_inside_a_trip_are_counted(self):
        seen = self.stress("--seconds", "0", "--workers", "3", program=os.environ["ACKLINE_SPY"],
                           env={"ACKLINE_SPY_FAULT": "linger"})
        self.assertEqual(seen["most_inside_one_trip"], 3)
        self.assertGreaterEqual(seen["trips_that_overlapped"], 2)

    def test_the_strips_are_drawn(self):
        text = self.ackline("stress", "--pattern", "bursts", "--fault-every", "0.3", "--seconds",
                            "1", "--topics", "20", "--fail-rate", "1",
                            "-X", "breaker_failure_percent=1").stdout
        self.assertRegex(text, r"\nfault +(x+ +){2}x+ *\n(topic\.\d+ +[.#?]{60}\n){16} +and 4 more")

    def test_each_kind_of_breach_is_caught(self):
        for fault, breach in {"lose": "never_confirmed", "repeat": "confirmed_too_often",
                              "outcome": "wrong_confirmations", "order": "out_of_order",
                              "trip": "trips_miscounted", "warning": "warnings_miscounted"}.items():
            with self.subTest(fault):
                seen = self.stress("--pattern", "steady", "--seconds", "1", status=1,
                                   program=os.environ["ACKLINE_SPY"],
                                   env={"ACKLINE_SPY_FAULT": fault})
                self.assertGreater(seen[breach], 0)

    def test_a_loss_ends_a_long_run(self):
        seen = self.stress("--rate", "0", "--threads", "64", "--seconds", "1000",
                           "--fail-rate", "0", status=1, program=os.environ["ACKLINE_SPY"],
                           env={"ACKLINE_SPY_FAULT": "lose"})
        self.assertEqual((seen["never_confirmed"], seen["breaches"]), (1, 1))

    def test_mistakes_are_named(self):
        for cause, *arguments in [
            ("steady, bursts or outage", "--pattern", "storm"),
            ('no producer property "acks"', "-X", "acks=all"),
            ("breaker_threshold", "-X", "breaker_threshold=x"),
            ("bytes", "-X", "max_message_bytes=10"),
            ("need --pattern", "--fault-topics", "1"),
            ("more than --topics", "--pattern", "outage", "--fault-topics", "17"),
            ("before the first fault", "--pattern", "outage", "--seconds", "1"),
            ("less than --fault-every", "--pattern", "bursts", "--fault-seconds", "2"),
            ("at least 0.01", "--fail-fast", "--seconds", "0"),
        ]:
            with self.subTest(cause):
                self.refused(cause, "stress", *arguments)
