"""--trace and --metrics. Export to a collector is tested in tests/otlp."""

import contextlib
import http.client
import re
import signal
import socket
import subprocess

from harness import MEMORY, PATIENCE, CommandTest, OutboxTest, eventually, jsonl

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
PARENT = f"00-{TRACE_ID}-b7ad6b7169203331"
REJECTED = "ERROR rejected: rejected by should_fail"


def trees(stderr):
    """Each tree's lines, without their times."""
    drawn = re.findall(r"^\w.*, trace \w{32}\)\n(?:[ │├└].*\n)*", stderr, re.MULTILINE)
    return [[line.rpartition("  (")[0] for line in tree.splitlines()] for tree in drawn]


class Trace(CommandTest):
    def send(self, lines, *arguments, **options):
        return self.ackline("send", "--format", "jsonl", "--fail-topic", "bad", *arguments,
                            data=jsonl({"body": "secret", **line} for line in lines), **options)

    def test_each_message_gets_a_tree_and_a_failure_says_why(self):
        lines = [{"id": "a", "topic": "good"}, {"id": "b", "topic": "bad"}]
        result = self.send(lines, "--trace", status=1)
        self.assertCountEqual(trees(result.stderr), [
            ["publish good  id=a", "└── settle good  outcome=acked"],
            ["publish bad  id=b", f"└── settle bad  outcome=failed  {REJECTED}"],
        ])
        self.assertNotIn("secret", result.stderr)
        self.assertEqual(result.stdout, "")

    def test_nothing_is_drawn_unasked(self):
        self.assertNotIn("publish", self.send([{"topic": "good"}]).stderr)

    def test_many_trees_stay_whole(self):
        result = self.send([{"id": str(i), "topic": "t"} for i in range(2000)], "--trace")
        self.assertEqual(trees(result.stderr), [
            [f"publish t  id={i}", "└── settle t  outcome=acked"] for i in range(2000)])

    def test_a_trace_that_is_not_sampled_is_drawn_under_its_id(self):
        result = self.send([{"topic": "t", "traceparent": f"{PARENT}-00"}], "--trace")
        self.assertEqual([len(tree) for tree in trees(result.stderr)], [2])
        self.assertIn(f"trace {TRACE_ID})", result.stderr)

    def test_a_topic_cannot_steer_the_terminal(self):
        result = self.ackline("send", "--trace", "--topic", b"a\x1b[2J\n", data=b"x\n")
        self.assertRegex(trees(result.stderr)[0][0], r"^publish a\?\[2J\?")


class RelayTrace(OutboxTest):
    def test_a_record_is_followed_from_its_schedule_to_its_mark(self):
        stored = self.store([{"id": "r", "body": "x", "traceparent": f"{PARENT}-01"}], "--trace")
        relayed = self.ackline("relay", "--outbox", self.url, *MEMORY, "--drain", "--trace")

        self.assertEqual(trees(stored.stderr), [["outbox.record.schedule  id=r"]])
        self.assertEqual(trees(relayed.stderr), [[
            "outbox.record.attempt  id=r  destination=default  attempt=1  outcome=COMPLETED",
            "└── outbox.record.process  role=primary",
            "    └── publish t",
            "        └── settle t  outcome=acked",
            "            └── mark_dispatched",
        ]])
        for result in stored, relayed:
            self.assertIn(f"trace {TRACE_ID})", result.stderr)

    def test_a_failed_attempt_is_drawn_while_the_relay_runs(self):
        self.store([{"id": "r", "body": "x"}])
        log = self.folder / "log"
        with log.open("wb") as stderr:
            self.start("relay", "--outbox", self.url, *MEMORY, "--fail-topic", "t", "--trace", stderr=stderr)
        eventually(lambda: re.search(r"settle.*\n", log.read_text(errors="replace")))

        self.assertEqual(trees(log.read_text(errors="replace"))[0], [
            "outbox.record.attempt  id=r  destination=default  attempt=1  outcome=RETRY_SCHEDULED",
            f"└── outbox.record.process  role=primary  {REJECTED}",
            "    └── publish t",
            f"        └── settle t  outcome=failed  {REJECTED}",
        ])


class Metrics(OutboxTest):
    def serve(self, *arguments):
        log = self.folder / "log"
        with log.open("wb") as stderr:
            relay = self.start("relay", "--outbox", self.url, *MEMORY, "--metrics", "127.0.0.1:0",
                               *arguments, stderr=stderr)
        announced = r"metrics at http://127\.0\.0\.1:(\d+)/metrics"
        self.port = int(eventually(lambda: re.search(announced, log.read_text()))[1])
        return relay

    def ask(self, path="/metrics", method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.headers["Content-Type"], response.read().decode()

    def test_a_scrape_shows_what_went_and_what_is_stuck(self):
        topic = 'say "no"\n\\'
        self.store([{"body": "x"}] * 3 + [{"body": "x", "topic": topic}])
        relay = self.serve("--fail-topic", topic)
        wanted = (
            r'ackline_outbox_attempts_total\{outcome="completed"\} 3',
            r'ackline_outbox_pending_rows\{destination="default"\} 1',
            r'ackline_outbox_oldest_pending_age_seconds\{destination="default"\} \d+\.\d+',
            r'ackline_confirm_latency_seconds_count\{producer="\w+"\} ([4-9]|\d\d+)',
            r'ackline_breaker_state\{producer="\w+",topic="say \\"no\\"\\n\\\\"\} 2',
        )

        def complete_scrape():
            text = self.ask()[2]
            return all(re.search(f"^{line}$", text, re.MULTILINE) for line in wanted) and text

        text = eventually(complete_scrape)
        subprocess.run(["promtool", "check", "metrics"], input=text.encode(), check=True)
        relay.send_signal(signal.SIGTERM)
        self.finish(relay)

    def test_only_metrics_are_served_and_an_idle_client_blocks_nothing(self):
        self.store([{"body": "x"}])
        relay = self.serve()
        with socket.create_connection(("127.0.0.1", self.port)) as idle:
            idle.sendall(b"GET /metr")
            self.assertEqual(self.ask("/metrics?a=b")[:2],
                             (200, "text/plain; version=0.0.4; charset=utf-8"))
            self.assertEqual(self.ask(method="HEAD")[::2], (200, ""))
            self.assertEqual(self.ask("/")[0], 404)
            self.assertEqual(self.ask(method="POST")[0], 405)
            relay.send_signal(signal.SIGTERM)
            self.finish(relay)

    def test_a_bad_address_is_refused_before_anything_is_delivered(self):
        self.store([{"body": "x"}])
        with socket.create_server(("127.0.0.1", 0)) as taken:
            for address, cause in (
                ("9464", "HOST:PORT"),
                (":9464", "HOST:PORT"),
                ("http://127.0.0.1:9464", "HOST:PORT"),
                ("127.0.0.1:65536", "the port of --metrics"),
                (f"127.0.0.1:{taken.getsockname()[1]}", "already in use"),
            ):
                with self.subTest(address):
                    self.refused(cause, "relay", "--outbox", self.url, *MEMORY, "--json", "--metrics", address)
        self.assertEqual(len(self.drain()), 1)
