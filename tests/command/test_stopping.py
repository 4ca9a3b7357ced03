"""A second signal ends a command, and a paused reader holds nothing. Needs PostgreSQL."""

import fcntl
import json
import os
import subprocess

from harness import MEMORY, OutboxTest, eventually, ids_of, keyed, parse
from silent_proxy import SilentProxy

ENDED_BY_FORCE = "still not stopped"


class Stopping(OutboxTest):
    def insist(self, process):
        """Signals that come close together count as one, so this repeats them."""
        eventually(lambda: process.terminate() or process.poll() is not None)

    def test_a_relay_gives_up_on_a_silent_database(self):
        self.store(keyed([1], 1))
        for arguments, status in (((), 0), (("--drain", "--fail-topic", "t"), 1)):
            with self.subTest(arguments):
                self.store(keyed([2 + status], 1))
                proxy = SilentProxy(self, self.url)
                relay = self.start("relay", "--outbox", proxy.url, *MEMORY, "--json",
                                   "-X", "lease_ms=1000", *arguments)
                relay.stdout.readline()
                proxy.go_silent()
                proxy.await_unanswered()
                self.insist(relay)
                stderr = self.finish(relay, status).stderr
                self.assertIn("records   ", stderr)
                self.assertNotIn(ENDED_BY_FORCE, stderr)

    def test_send_gives_up_on_a_silent_database_and_names_the_line_in_doubt(self):
        proxy = SilentProxy(self, self.url)
        writer = self.start("send", "--outbox", proxy.url, "--no-relay", "--topic", "t", "--json")
        writer.stdin.write(b"a\n")
        self.assertEqual(json.loads(writer.stdout.readline())["outcome"], "stored")
        proxy.go_silent()
        writer.stdin.write(b"b\n")
        proxy.await_unanswered()
        self.insist(writer)
        result = self.finish(writer, 1)
        self.assertEqual([(each["line"], each["outcome"]) for each in parse(result.stdout)],
                         [(2, "unknown")])
        self.assertIn("1 new, 0 duplicate, 0 conflict, 1 unknown", result.stderr)
        self.assertNotIn(ENDED_BY_FORCE, result.stderr)

    def test_a_relay_ends_although_nobody_reads_its_output(self):
        self.store(keyed([1], 1))
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
        relay = self.start("relay", "--outbox", self.url, *MEMORY, "--json", "--fail-topic", "t",
                           stdout=writer)
        self.assertIn(b"warning", relay.stderr.readline())  # its confirmation is printed next
        self.insist(relay)
        self.assertIn(ENDED_BY_FORCE, self.finish(relay, 1).stderr)

    def test_a_listing_into_a_paused_pipe_holds_no_snapshot(self):
        lines = [{"id": str(i), "body": "x" * 200000} for i in range(100)]
        self.store(lines)
        listing = self.start("outbox", "list", "--outbox", self.url, "--json")
        first = listing.stdout.read(1).decode()
        snapshots = subprocess.run(
            ["psql", "-qXAt", self.url, "-c", """
                SELECT count(*) FROM pg_stat_activity
                WHERE datname = current_database() AND backend_type = 'client backend'
                  AND pid <> pg_backend_pid() AND xact_start IS NOT NULL"""],
            stdout=subprocess.PIPE, check=True).stdout
        self.assertEqual(snapshots, b"0\n")
        self.assertEqual(ids_of(parse(first + self.finish(listing).stdout)), ids_of(lines))
