import json
import os
import pty
import re
import signal
import uuid

from harness import ACKLINE, PATIENCE, CommandTest, counts, eventually, jsonl, parse


def numbered(count):
    return b"".join(b"%d\n" % i for i in range(1, count + 1))


class Outcomes(CommandTest):
    def test_each_line_is_confirmed_once_under_a_new_uuid7(self):
        result = self.ackline("send", "--topic", "demo", "--json", data=numbered(1000))
        confirmed = parse(result.stdout)
        self.assertCountEqual([each["line"] for each in confirmed], range(1, 1001))
        self.assertEqual({(each["topic"], each["outcome"], each["reason"]) for each in confirmed},
                         {("demo", "acked", "")})
        ids = {uuid.UUID(each["id"]) for each in confirmed}
        self.assertEqual((len(ids), {each.version for each in ids}), (1000, {7}))
        self.assertRegex(result.stderr, r"^messages  1000: 1000 acked, 0 failed, 0 unknown\n"
                                        r"rate .* acked/s .*\nlatency   p50 .* p99 .* max .*\n"
                                        r"target .* nothing was delivered anywhere\n$")

    def test_only_the_default_target_is_remarked_on(self):
        self.assertNotIn("anywhere", self.ackline("send", "--to", "memory://", data=b"a").stderr)

    def test_standard_output_is_empty_without_json(self):
        self.assertEqual(self.ackline("send", data=b"a\n").stdout, "")

    def test_a_full_ring_is_waited_for_and_order_is_kept(self):
        result = self.spy("send", "-X", "ring_bytes=1024", "-X", "max_in_flight=4",
                          data=numbered(500))
        self.assertEqual(result.bodies, numbered(500).split())

    def test_failures_are_reported_and_trip_their_own_topics(self):
        lines = [{"id": str(i), "topic": topic, "body": ""} for i, topic in enumerate("abcab")]
        result = self.ackline("send", "--format", "jsonl", "--json", "--fail-topic", "a",
                              "--fail-topic", "c", data=jsonl(lines), status=1)
        failed = [each for each in parse(result.stdout) if each["outcome"] == "failed"]
        self.assertCountEqual([(each["id"], each["line"]) for each in failed],
                              [("0", 1), ("2", 3), ("3", 4)])
        self.assertTrue(all(each["reason"] and each["cause"] == "rejected" for each in failed))
        self.assertEqual(counts(result.stderr), (2, 3, 0))
        self.assertEqual(result.stderr.count("ackline: warning: "), 3)
        self.assertRegex(result.stderr, r"tripped   (a \(2\), c \(1\)|c \(1\), a \(2\))\n")

    def test_a_fail_fast_refusal_is_an_outcome(self):
        process = self.start("send", "--json", "--topic", "t", "--fail-topic", "t",
                             "-X", "fail_fast=true", "-X", "breaker_cooldown_ms=3600000")
        process.stdin.write(b"first\n")
        process.stdout.readline()
        (refused,) = parse(self.finish(process, 1, b"second\n").stdout)
        self.assertEqual((refused["line"], refused["outcome"]), (2, "failed"))
        self.assertIn("circuit is open", refused["reason"])

    def test_bad_input_outranks_a_failure(self):
        self.ackline("send", "--format", "jsonl", "--topic", "t", "--fail-topic", "t",
                     data=b'{"body": 1}\n{\n', status=2)

    def test_any_topic_gives_valid_json_and_a_printable_summary(self):
        topic = b'q"\n\x1b\xff' + "é".encode()
        result = self.ackline("send", "--json", "--topic", topic, "--fail-topic", topic, data=b"a",
                              status=1)
        self.assertEqual(parse(result.stdout)[0]["topic"], 'q"\n\x1b\ufffdé')
        self.assertNotIn("\x1b", result.stderr)


class Streams(CommandTest):
    def test_a_signal_while_the_pipe_is_open_reports_and_fails(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.start("send", "--json")
            process.stdin.write(b"a\n")
            self.assertEqual(json.loads(process.stdout.readline())["outcome"], "acked")
            process.send_signal(number)
            process.wait(PATIENCE)
            result = self.finish(process, 1)
            self.assertEqual(counts(result.stderr), (1, 0, 0))
            self.assertIn("nothing was sent from <stdin>:2 on", result.stderr)

    def test_a_file_that_vanishes_during_the_run_fails_it(self):
        process = self.start("send", "--json", "-", self.write("in", "b\n"))
        process.stdin.write(b"a\n")
        process.stdout.readline()
        (self.folder / "in").unlink()
        self.assertIn("in: No such file", self.finish(process, 1).stderr)

    def test_a_signal_in_mid_file_drains_and_says_where_to_resume(self):
        process = self.start("send", "--json", self.write("in", numbered(300000)))
        first = process.stdout.readline().decode()
        process.send_signal(signal.SIGINT)
        result = self.finish(process, 1)
        resume = int(re.search(r"nothing was sent from in:(\d+) on", result.stderr)[1])
        self.assertCountEqual([each["line"] for each in parse(first + result.stdout)],
                              range(1, resume))
        self.assertEqual(counts(result.stderr), (resume - 1, 0, 0))

    def test_a_named_pipe_is_read_when_its_writer_comes(self):
        os.mkfifo(self.folder / "pipe")
        process = self.start("send", "pipe")
        self.write("pipe", "a\nb\n")
        self.assertEqual(counts(self.finish(process).stderr), (2, 0, 0))

    def test_a_closed_output_pipe_stops_the_run_cleanly(self):
        reader, writer = os.pipe()
        os.close(reader)
        result = self.ackline("send", "--json", self.write("in", numbered(300000)), stdout=writer,
                              status=1)
        os.close(writer)
        self.assertEqual(result.stderr.count("cannot write to standard output: Broken pipe"), 1)
        self.assertIn(f"from in:{counts(result.stderr)[0] + 1} on", result.stderr)

    def test_a_full_disk_is_not_a_success(self):
        with open("/dev/full", "wb") as full:
            result = self.ackline("send", "--json", data=b"a\n", stdout=full, status=1)
        self.assertIn("No space left", result.stderr)

    def test_closed_standard_input_is_an_error(self):
        self.refused("<stdin>:1: Bad file descriptor", "-c", 'exec "$0" send <&-', ACKLINE,
                     program="sh")

    def test_a_terminal_shows_progress(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.start("send", stderr=terminal)
        os.close(terminal)
        process.stdin.write(b"a\nb\n")
        shown = bytearray()
        eventually(lambda: shown.extend(os.read(screen, 4096)) or b"\r\x1b[K2 acked" in shown)
        self.finish(process)
