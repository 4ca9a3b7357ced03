"""No command destroys what was not named, or reports success for work that was not done."""

import signal

from harness import MEMORY, PATIENCE, OutboxTest, eventually, ids_of, jsonl, keyed, parse

FAIL_AT_ONCE = ("--fail-topic", "bad", "-X", "max_attempts=1", "-X", "breaker_cooldown_ms=1",
                "-X", "breaker_max_cooldown_ms=1")


class Safeguards(OutboxTest):
    def change(self, verb, *arguments, **options):
        return self.ackline("outbox", verb, "--outbox", self.url, *arguments, **options)

    def test_a_backlog_is_never_acked_into_nothing_by_default(self):
        self.store(keyed([1], 1))
        for arguments in (("relay",), ("relay", "--drain"), ("send", "--topic", "t")):
            self.refused("--to is needed", *arguments, "--outbox", self.url, data=b"a\n")
        self.assertEqual(ids_of(self.outbox("list")), ["k0.1"])

    def test_a_relay_creates_no_outbox(self):
        config = self.write("c.ini", "[destination a]\nurl = memory://\n")
        for arguments in (MEMORY, (*MEMORY, "--drain"), ("--config", config)):
            self.ackline("relay", "--outbox", self.url, *arguments, status=1)
        self.change("stats", status=1)
        self.assertEqual([path.name for path in self.folder.iterdir()], [config])

    def test_a_drain_fails_while_its_own_destination_has_stuck_records(self):
        self.store(keyed([1], 1, topic="bad") + keyed([2], 1))
        self.drain(*FAIL_AT_ONCE, status=1)
        again = self.ackline("relay", "--outbox", self.url, *MEMORY, "--drain", status=1)
        self.assertIn("destination default: some records have failed", again.stderr)
        self.drain("--destination", "other")
        self.outbox("requeue")
        self.assertEqual(ids_of(self.drain()), ["k0.1", "k0.2"])

    def test_sending_a_failed_record_again_is_no_success(self):
        lines = keyed([1], 1, topic="bad")
        self.store(lines)
        self.drain(*FAIL_AT_ONCE, status=1)
        self.ackline("send", "--outbox", self.url, *MEMORY, "--format", "jsonl", data=jsonl(lines),
                     status=1)

    def test_discard_deletes_only_what_is_named(self):
        self.store(keyed(range(3), 3, topic="bad"))
        self.drain(*FAIL_AT_ONCE, status=1)
        for arguments in ((), ("--held",), ("--destination", "default"), ("--limit", "1")):
            self.assertIn("--id ID, or --all", self.change("discard", *arguments, status=2).stderr)
        self.assertIn("only once",
                      self.change("discard", "--id", "k0.0", "--id", "k1.1", status=2).stderr)
        self.assertEqual(self.outbox("discard", "--id", "k1.1"), [{"discarded": 1}])
        self.assertEqual(ids_of(self.outbox("list")), ["k0.0", "k2.2"])
        self.assertEqual(self.outbox("discard", "--all"), [{"discarded": 2}])

    def test_an_id_that_matches_nothing_is_a_failure(self):
        self.store(keyed([1], 1))
        for verb in ("discard", "requeue"):
            for name in ("k0.1", "mistyped"):
                self.assertIn("matches no failed record",
                              self.change(verb, "--id", name, status=1).stderr)

    def test_records_that_only_lack_a_relay_go_only_if_their_destination_is_named(self):
        self.store(keyed([1], 1))
        other = self.start("relay", "--outbox", self.url, *MEMORY, "--destination", "other",
                           "-X", "lease_ms=300", "-X", "poll_interval_ms=10")
        eventually(lambda: self.stats()["held"] == 1)
        other.terminate()
        self.finish(other)
        self.assertEqual(self.outbox("discard", "--held", "--all"), [{"discarded": 0}])
        self.assertIn("needs --destination",
                      self.change("discard", "--held", "--id", "k0.1", status=1).stderr)
        self.assertEqual(self.outbox("discard", "--held", "--all", "--destination", "default"),
                         [{"discarded": 1}])

    def test_another_message_under_a_stored_id_is_a_conflict(self):
        first = {"id": "7", "topic": "orders", "body": "a"}
        lines = [first, {**first, "topic": "refunds"}, {**first, "body": "b"}, first,
                 {**first, "id": "8"}]
        result = self.store(lines, "--json", status=1)
        self.assertEqual([each["outcome"] for each in parse(result.stdout)],
                         ["stored", "conflict", "conflict", "duplicate", "stored"])
        self.assertIn("2 new, 1 duplicate, 2 conflict, 0 unknown", result.stderr)
        for line in (2, 3):
            self.assertIn(f"<stdin>:{line}: not stored: the id is already stored", result.stderr)
        self.store([first])
        self.assertEqual([(row["id"], row["topic"], row["body"]) for row in self.outbox("list")],
                         [("7", "orders", "a"), ("8", "orders", "a")])

    def test_a_conflict_fails_the_run_and_the_other_lines_are_delivered(self):
        line = {"id": "7", "topic": "t", "body": "a"}
        result = self.ackline("send", "--outbox", self.url, *MEMORY, "--format", "jsonl",
                              "-X", "keep_completed_ms=3600000", status=1,
                              data=jsonl([line, {**line, "body": "b"}, {**line, "id": "8"}]))
        self.assertIn("2 completed", result.stderr)

    def test_a_signal_while_the_input_is_open_is_no_success(self):
        writer = self.start("send", "--outbox", self.url, "--no-relay", "--topic", "t", "--json")
        writer.stdin.write(b"a\n")
        writer.stdout.readline()
        writer.send_signal(signal.SIGTERM)
        writer.wait(PATIENCE)
        self.assertIn("nothing was sent from <stdin>:2 on", self.finish(writer, 1).stderr)
