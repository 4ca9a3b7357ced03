"""Kills writers and relays with SIGKILL. ACKLINE_TEST_SEED repeats a run's choices."""

import os
import random
import select
import signal
import time

from harness import MEMORY, PATIENCE, OutboxTest, ids_of, jsonl, keyed, parse

ROUNDS = 100  # each kills one writer and one relay
LINES = 60
KEYS = 12
SMALL_STEPS = ("-X", "lease_ms=100", "-X", "poll_interval_ms=10", "-X", "window=8")


class Victim:
    """Dies a seeded time after its start, or after a seeded number of lines of output."""

    def __init__(self, process, lines, delay):
        self.process, self.lines, self.delay = process, lines, delay
        self.output = b""

    def kill(self):
        while self.output.count(b"\n") < self.lines:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "it has stalled"
            chunk = self.process.stdout.read(65536)
            assert chunk, self.process.stderr.read()
            self.output += chunk
        time.sleep(self.delay)
        self.process.kill()
        self.output += self.process.stdout.read()
        assert self.process.wait() == -signal.SIGKILL, self.process.stderr.read()
        OutboxTest.reap(self.process)
        return parse(self.output.rpartition(b"\n")[0])


class Crashes(OutboxTest):
    def test_nothing_durable_is_lost_and_first_deliveries_keep_their_order(self):
        seed = int(os.environ.get("ACKLINE_TEST_SEED", random.randrange(1 << 32)))
        print(f"ACKLINE_TEST_SEED={seed}")
        chance = random.Random(seed)
        durable, delivered = set(), []

        def victim(process, most_lines):
            if most_lines == 0 or chance.random() < 0.25:
                return Victim(process, 0, chance.uniform(0, 0.03))
            return Victim(process, chance.randint(1, most_lines), chance.uniform(0, 0.002))

        self.outbox("init")
        for turn in range(ROUNDS):
            backlog = len(durable.difference(delivered))
            relay = self.start("relay", "--outbox", self.url, *MEMORY, "--json", *SMALL_STEPS)
            writer = self.start("send", "--outbox", self.url, "--no-relay", "--json",
                                "--format", "jsonl", "--topic", "t")
            # Standard input stays open, so the writer cannot finish before it is killed.
            writer.stdin.write(jsonl(keyed(range(turn * LINES, (turn + 1) * LINES), KEYS)))
            receipts = victim(writer, LINES).kill()
            self.assertLessEqual({each["outcome"] for each in receipts}, {"stored"})
            durable.update(ids_of(receipts))
            delivered += ids_of(victim(relay, min(backlog, 2 * LINES)).kill())

        under_fire = len(delivered)
        delivered += ids_of(self.drain(*SMALL_STEPS[:4]))
        print(f"{len(durable)} durable, {under_fire} delivered between kills, "
              f"{len(delivered) - len(set(delivered))} duplicates")
        self.assertGreater(under_fire, ROUNDS)
        self.assertEqual(durable.difference(delivered), set())
        self.assert_first_deliveries_in_order(delivered)
        self.assertEqual(self.outbox("list"), [])
