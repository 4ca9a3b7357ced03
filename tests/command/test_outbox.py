"""The outbox commands. CTest runs this once for each durable store."""

import json
import os
import signal

from harness import MEMORY, OutboxTest, counts, eventually, ids_of, jsonl, keyed, parse

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
FAIL_AT_ONCE = ("--fail-topic", "bad", "-X", "max_attempts=1", "-X", "breaker_cooldown_ms=1",
                "-X", "breaker_max_cooldown_ms=1")


class Send(OutboxTest):
    def send(self, lines, *arguments, **options):
        return self.ackline("send", "--outbox", self.url, "--format", "jsonl", "--topic", "t",
                            "--json", *MEMORY, *arguments, data=jsonl(lines), **options)

    def test_it_stores_then_delivers_each_line(self):
        lines = keyed(range(300), 30)
        result = self.send(lines)
        confirmed = parse(result.stdout)
        self.assertCountEqual([(each["line"], each["id"], each["outcome"]) for each in confirmed],
                              [(i + 1, line["id"], "acked") for i, line in enumerate(lines)])
        self.assert_first_deliveries_in_order(ids_of(confirmed))
        self.assertIn("stored    300 new", result.stderr)
        self.assertEqual(counts(result.stderr), (300, 0, 0))
        self.assertEqual(self.outbox("list"), [])

    def test_no_relay_only_stores_and_a_repeated_id_is_stored_once(self):
        first = parse(self.store(keyed([1, 2, 1], 1), "--json").stdout)
        self.assertEqual([(each["line"], each["outcome"]) for each in first],
                         [(1, "stored"), (2, "stored"), (3, "duplicate")])
        self.assertIn("1 new, 2 duplicate", self.store(keyed([1, 2, 3], 1)).stderr)
        self.assertEqual(ids_of(self.drain()), ["k0.1", "k0.2", "k0.3"])

    def test_an_earlier_backlog_goes_first_and_has_no_line(self):
        self.store(keyed([1], 1))
        self.assertEqual([(each["id"], each["line"]) for each in
                          parse(self.send(keyed([2], 1)).stdout)], [("k0.1", None), ("k0.2", 1)])

    def test_a_message_comes_out_as_it_went_in(self):
        text = "'); DROP TABLE x; --\né"
        self.store([{"id": text, "topic": text, "key": text, "body": "\0" + text,
                     "headers": {"h": text}, "traceparent": PARENT}])
        self.assertEqual(self.spy("relay", "--outbox", self.url, *MEMORY, "--drain").delivered, [{
            **dict.fromkeys(("id", "topic", "key"), text.encode()), "body": b"\0" + text.encode(),
            "headers": [(b"h", text.encode())], "traceparent": PARENT.encode()}])

    def test_more_than_the_queue_holds_is_waited_for(self):
        self.ackline("send", "--outbox", self.url, "--no-relay", "--topic", "t",
                     self.write("in", (b"x" * 500000 + b"\n") * 40))
        self.assertEqual(self.stats()["pending_bytes"], 40 * 500000)

    def test_a_bad_line_is_named_and_the_others_are_stored(self):
        result = self.store([{"body": 1, "key": "k" * 1025}, {"body": 2}], status=2)
        self.assertRegex(result.stderr, "<stdin>:1: .*key")
        self.assertEqual([row["body"] for row in self.outbox("list")], ["2"])

    def test_a_record_that_fails_or_is_blocked_fails_the_run(self):
        self.send(keyed([1], 1, topic="bad"), *FAIL_AT_ONCE, status=1)
        self.assertIn("wait behind", self.send(keyed([2], 1), status=1).stderr)


class Relay(OutboxTest):
    def test_it_serves_until_sigterm_and_then_frees_its_partitions(self):
        self.outbox("init")
        relay = self.start("relay", "--outbox", self.url, *MEMORY, "--json", "-X", "instance=mine")
        for number in range(2):
            self.store(keyed([number], 1))
            self.assertEqual(json.loads(relay.stdout.readline())["id"], f"k0.{number}")
        eventually(lambda: list(self.shares().values()) == [256])
        self.assertRegex(self.ackline("outbox", "stats", "--outbox", self.url).stdout,
                         "256 partitions: mine")
        relay.send_signal(signal.SIGTERM)
        self.assertEqual(counts(self.finish(relay).stderr), (2, 0, 0))
        self.assertEqual((self.shares(), self.stats()["pending"]), ({}, 0))

    def test_a_drain_after_a_crash_waits_for_the_lease_and_delivers(self):
        self.outbox("init")
        killed = self.start("relay", "--outbox", self.url, *MEMORY, "-X", "lease_ms=1000")
        eventually(lambda: list(self.shares().values()) == [256])
        killed.kill()
        killed.wait()
        self.store(keyed([1, 2], 1))
        self.assertEqual(ids_of(self.drain()), ["k0.1", "k0.2"])

    def test_a_drain_says_when_it_waits_for_another_relays_lease(self):
        self.outbox("init")
        killed = self.start("relay", "--outbox", self.url, *MEMORY, "-X", "lease_ms=3600000")
        eventually(lambda: list(self.shares().values()) == [256])
        killed.kill()
        killed.wait()
        self.store(keyed([1], 1))
        relay = self.start("relay", "--outbox", self.url, "--drain", "--to", "memory://")
        self.assertIn(b"until its lease ends", relay.stderr.readline())
        relay.terminate()
        self.finish(relay, 1)

    def test_it_serves_only_its_destination(self):
        self.store(keyed([1], 1))
        self.store(keyed([2], 1), "--destination", "other")
        self.assertEqual([(each["id"], each["destination"]) for each in
                          self.drain("--destination", "other")], [("k0.2", "other")])
        self.assertEqual([(row["id"], row["attempts"]) for row in self.outbox("list")],
                         [("k0.1", 0)])

    def test_records_that_another_relay_held_go_once_their_own_comes(self):
        self.store(keyed([1, 2], 1))
        other = self.start("relay", "--outbox", self.url, *MEMORY, "--destination", "other",
                           "-X", "lease_ms=300", "-X", "poll_interval_ms=10")
        eventually(lambda: self.stats()["held"] > 0)
        other.terminate()
        self.finish(other)
        self.assertEqual(ids_of(self.drain()), ["k0.1", "k0.2"])

    def test_an_interrupted_drain_fails_and_keeps_the_record(self):
        self.store(keyed([1], 1))
        relay = self.start("relay", "--outbox", self.url, *MEMORY, "--drain", "--json", "--fail-topic", "t")
        self.assertEqual(json.loads(relay.stdout.readline())["outcome"], "failed")
        relay.send_signal(signal.SIGINT)
        self.finish(relay, 1)
        self.assertEqual(self.stats()["pending"], 1)

    def test_it_stops_when_its_output_is_closed(self):
        self.store(keyed([1], 1))
        reader, writer = os.pipe()
        os.close(reader)
        result = self.ackline("relay", "--outbox", self.url, *MEMORY, "--json", stdout=writer, status=1)
        os.close(writer)
        self.assertIn("Broken pipe", result.stderr)

    def test_a_file_gives_each_destination_its_own_producer_and_policy(self):
        long_id = "d" * 200
        self.store(keyed([1], 1), "--destination", long_id)
        self.store(keyed([2], 1), "--destination", "strict")
        config = self.write("relay.ini", f"""
            ; Saved on Windows.
            [outbox]
            env.url = WHERE
            [destination long]
            id = {long_id}
            url = memory://  ; a comment
            [destination strict]
            url = memory://
            fail_topic = t
            max_attempts = 2
            retry_delay_ms = 1
            breaker_cooldown_ms = 1
            dead_letter_topic = dead""".replace("\n", "\r\n").encode("utf-8-sig"))
        result = self.ackline("relay", "--config", config, "--drain", "--json",
                              env={"WHERE": self.url})
        seen = [(each["destination"], each["topic"], each["outcome"])
                for each in parse(result.stdout)]
        self.assertCountEqual(seen, [(long_id, "t", "acked"), ("strict", "t", "failed"),
                                     ("strict", "t", "failed"), ("strict", "dead", "acked")])


class Operating(OutboxTest):
    def fail_two_keys(self):
        self.store(keyed([0, 1], 2, topic="bad") + keyed([2, 3], 2))
        self.drain(*FAIL_AT_ONCE, status=1)

    def test_only_init_creates_and_it_can_be_repeated(self):
        for verb in ("stats", "list", "requeue", "discard --all", "purge"):
            result = self.ackline("outbox", *verb.split(), "--outbox", self.url, status=1)
            self.assertEqual(result.stdout, "")
        self.assertEqual(list(self.folder.iterdir()), [])
        self.assertEqual(self.outbox("init"), [{"ready": True}])
        self.assertEqual(self.stats(), {
            "pending": 0, "held": 0, "failed": 0, "completed": 0, "pending_bytes": 0,
            "oldest_pending_seconds": None, "destinations": []})
        self.store(keyed([1], 1))
        self.outbox("init")
        self.assertEqual(self.stats()["pending"], 1)

    def test_stats_and_list_show_failures_and_what_they_block(self):
        self.fail_two_keys()
        self.store(keyed([9], 1), "--destination", "other")
        stats = self.stats()
        self.assertEqual((stats["pending"], stats["failed"]), (3, 2))
        self.assertTrue(0 <= stats["oldest_pending_seconds"] < 600)
        self.assertCountEqual([(each["destination"], each["pending"], each["failed"])
                               for each in stats["destinations"]],
                              [("default", 2, 2), ("other", 1, 0)])
        failed = self.outbox("list", "--state", "failed")
        self.assertEqual([(row["id"], row["attempts"], "rejected" in row["reason"])
                          for row in failed], [("k0.0", 1, True), ("k1.1", 1, True)])
        for arguments, expected in [
            (("--state", "pending", "--destination", "default"), ["k0.2", "k1.3"]),
            (("--id", "k1.3"), ["k1.3"]),
            (("--after", str(failed[0]["sequence"]), "--limit", "2"), ["k1.1", "k0.2"]),
        ]:
            self.assertEqual(ids_of(self.outbox("list", *arguments)), expected)

    def test_requeue_and_discard_each_let_one_key_go_on(self):
        self.fail_two_keys()
        self.assertEqual(self.outbox("discard", "--held", "--all"), [{"discarded": 0}])
        self.assertEqual(self.outbox("requeue", "--id", "k0.0"), [{"requeued": 1}])
        self.assertEqual(ids_of(self.drain(status=1)), ["k0.0", "k0.2"])
        self.assertEqual(self.outbox("discard", "--all"), [{"discarded": 1}])
        self.assertEqual(ids_of(self.drain()), ["k1.3"])

    def test_purge_takes_only_completed_records_that_are_old_enough(self):
        self.store(keyed([1, 2], 2))
        self.drain("-X", "keep_completed_ms=3600000")
        self.store(keyed([3], 1))
        self.assertEqual(self.outbox("purge", "--older-than", "3000"), [{"purged": 0}])
        self.assertEqual(self.outbox("purge"), [{"purged": 2}])
        self.assertEqual(ids_of(self.outbox("list")), ["k0.3"])

    def test_list_keeps_any_body_and_one_line_for_each_record(self):
        self.ackline("send", "--outbox", self.url, "--no-relay", "--topic", "a\nb", "--format", "raw",
                     data=b"\xe9\0")
        self.assertEqual(self.outbox("list")[0]["body_hex"], "e900")
        table = self.ackline("outbox", "list", "--outbox", self.url).stdout
        self.assertRegex(table, r"^sequence .*\n.* ready .* a\?b .*\n$")
