"""Three relays on one PostgreSQL outbox."""

import os
import signal

from harness import OutboxTest, eventually, ids_of, keyed, parse

BATCH = 3000
KEYS = 300


class ThreeRelays(OutboxTest):
    def test_the_work_goes_on_while_one_is_killed_and_one_is_paused_past_its_lease(self):
        self.outbox("init")
        log = self.folder / "log"
        # One file, appended to a line at a time, puts all their deliveries in one order.
        with open(log, "ab") as output:
            relays = {name: self.start("relay", "--outbox", self.url, "--json", "--to", "memory://",
                                       "-X", f"instance={name}", "-X", "lease_ms=1000",
                                       "-X", "window=16", "-X", "poll_interval_ms=50",
                                       stdout=output)
                      for name in ("killed", "paused", "steady")}
        stored = []

        def store_a_batch():
            lines = keyed(range(len(stored), len(stored) + BATCH), KEYS)
            self.store(lines)
            stored.extend(ids_of(lines))

        def await_fair_shares(*names):
            def are_fair():
                shares = sorted(self.shares().items())
                return (len(shares) == len(names) and sum(count for _, count in shares) == 256
                        and all(instance.startswith(name) and count >= 256 // len(names) - 1
                                for name, (instance, count) in zip(names, shares)))
            eventually(are_fair)

        def await_empty():
            eventually(lambda: self.stats()["pending"] == 0)

        await_fair_shares("killed", "paused", "steady")
        store_a_batch()
        await_empty()

        size = log.stat().st_size
        store_a_batch()
        eventually(lambda: log.stat().st_size > size)
        relays["killed"].kill()
        relays["paused"].send_signal(signal.SIGSTOP)
        os.waitpid(relays["paused"].pid, os.WUNTRACED)
        store_a_batch()
        await_fair_shares("steady")
        await_empty()

        relays["paused"].send_signal(signal.SIGCONT)
        store_a_batch()
        await_fair_shares("paused", "steady")
        store_a_batch()
        await_empty()

        for name in ("paused", "steady"):
            relays[name].terminate()
            self.assertRegex(self.finish(relays[name]).stderr, r"records   \d{3,} completed")
        delivered = ids_of(parse(log.read_bytes()))
        self.assertEqual(set(delivered), set(stored))
        self.assert_first_deliveries_in_order(delivered)
        self.assertEqual(self.outbox("list"), [])
