"""The soak tells an engine that leaks from one that does not."""

import os

from harness import ACKLINE, CommandTest

SOAK = os.environ["ACKLINE_SOAK"]


class Soak(CommandTest):
    def test_one_engine_stays_flat(self):
        result = self.ackline(ACKLINE, "8", program=SOAK)
        self.assertRegex(result.stdout, r"\nrounds +1\n")
        self.assertIn("memory is flat", result.stdout)

    def test_a_leak_is_caught(self):
        result = self.ackline(os.environ["ACKLINE_SPY"], "6", "--rate", "2000", program=SOAK,
                              env={"ACKLINE_SPY_FAULT": "leak"}, status=1)
        self.assertIn("memory grew", result.stderr)
