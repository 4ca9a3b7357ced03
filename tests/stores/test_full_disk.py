"""A relay drains a disk that plain INSERTs have filled. Run it in a mount namespace of its own."""

import os
import sqlite3
import subprocess

from harness import MEMORY, OutboxTest

ROWS_A_COMMIT = 10


class FullDisk(OutboxTest):
    def mount(self, size):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "small", self.folder],
                       check=True)
        self.addCleanup(subprocess.run, ["umount", self.folder], check=True)
        self.outbox("init")
        self.database = sqlite3.connect(self.folder / "outbox.db", isolation_level=None)
        self.addCleanup(self.database.close)

    def fill(self, body_bytes):
        """Returns how many rows fitted."""
        values = ",".join([f"('default', 't', zeroblob({body_bytes}))"] * ROWS_A_COMMIT)
        with self.assertRaisesRegex(sqlite3.OperationalError, "full"):
            for _ in range(100000):
                self.database.execute(
                    f"INSERT INTO ackline_outbox (destination, topic, body) VALUES {values}")
        self.assertEqual(os.statvfs(self.folder).f_bavail, 0)
        return self.ask("SELECT count(*) FROM ackline_outbox")

    def ask(self, query):
        return self.database.execute(query).fetchall()[0][0]

    def expect_drain(self, rows):
        self.assertGreater(rows, 0)
        ids = [each["id"] for each in self.drain()]
        self.assertEqual((len(ids), len(set(ids))), (rows, rows))
        self.assertEqual(self.ask("SELECT count(*) FROM ackline_outbox"), 0)
        self.assertEqual(self.ask("PRAGMA integrity_check"), "ok")

    def test_a_disk_is_drained_each_time_that_it_fills(self):
        self.mount("40m")
        for body_bytes in (5000, 50000):
            self.expect_drain(self.fill(body_bytes))
        self.store([{"body": "there is room again"}])

    def test_a_disk_smaller_than_one_log_is_drained(self):
        self.mount("4m")
        self.expect_drain(self.fill(1000))

    def test_relays_that_share_a_full_disk_do_not_fail_each_others_writes(self):
        self.mount("8m")
        self.fill(1000)
        relays = [self.start("relay", "--outbox", self.url, *MEMORY, "--drain", "-X", "window=64",
                             "-X", "poll_interval_ms=5") for _ in range(2)]
        for relay in relays:
            self.assertNotIn("could not", self.finish(relay).stderr)
        self.assertEqual(self.ask("SELECT count(*) FROM ackline_outbox"), 0)

    def test_more_tripped_rows_than_the_reserve_could_rewrite_at_once_are_drained(self):
        self.mount("56m")
        self.database.execute("""
            CREATE TRIGGER trip AFTER INSERT ON ackline_outbox BEGIN
                UPDATE ackline_outbox SET id = sequence, partition = 0, state = 3
                WHERE sequence = new.sequence;
            END""")
        self.expect_drain(self.fill(50000))
