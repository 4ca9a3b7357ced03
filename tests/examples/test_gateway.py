"""The example gateway that GATEWAY names, as its clients and its supervisor see it."""
import http.client
import os
import re
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

GUARD_SECONDS = 60


class Case(unittest.TestCase):
    def start(self, *arguments):
        # The port stays bound, so nobody else is given it. libevent sets SO_REUSEADDR too.
        reserved = socket.socket()
        self.addCleanup(reserved.close)
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self.port = reserved.getsockname()[1]
        self.process = subprocess.Popen([os.environ["GATEWAY"], str(self.port), *arguments],
                                        env={**os.environ, "TOPIC": "orders"})
        self.addCleanup(self.process.wait)
        self.addCleanup(self.process.kill)
        self.until(self.is_listening)

    def is_listening(self):
        self.assertIsNone(self.process.poll())
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def until(self, condition):
        deadline = time.monotonic() + GUARD_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def ask(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=GUARD_SECONDS)
        self.addCleanup(connection.close)
        connection.request(method, path, body)
        return connection

    def status(self, *request):
        return self.ask(*request).getresponse().status

    def metrics(self):
        response = self.ask("GET", "/metrics").getresponse()
        self.assertIn("version=0.0.4", response.getheader("Content-Type"))
        return response.read().decode()

    def accepted(self):
        return int(re.search(r"^ackline_\w*accepted\w*\{.*\} (\d+)$", self.metrics(), re.M)[1])

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        self.assertEqual(self.process.wait(GUARD_SECONDS), 0)


class Memory(Case):
    def test_events_are_confirmed_and_counted(self):
        self.start("memory://", "max_message_bytes=100")
        self.assertEqual(self.status("GET", "/ready"), 200)
        self.assertEqual(self.status("POST", "/events", b"hello"), 200)
        self.assertEqual(self.status("POST", "/events", b""), 200)
        self.assertEqual(self.status("POST", "/events", b"x" * 101), 413)
        self.assertEqual(self.status("GET", "/events"), 405)
        self.assertEqual(self.status("GET", "/"), 404)
        self.assertEqual(self.accepted(), 2)
        self.stop(signal.SIGINT)

    def test_a_failure_is_answered_and_then_fails_fast(self):
        self.start("memory://", "env.topic=TOPIC", "fail_topic=orders",
                   "breaker_cooldown_ms=3600000")
        self.assertEqual(self.status("POST", "/events", b"a"), 502)
        self.assertEqual(self.status("POST", "/events", b"b"), 503)
        self.stop()

    def test_it_refuses_events_and_is_not_ready_while_it_stops(self):
        self.start("memory://")
        self.assertEqual(self.status("GET", "/ready"), 200)
        # Stopped while it accepts nobody, it meets the signal one turn before any new request.
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        self.process.send_signal(signal.SIGTERM)
        late = [self.ask("POST", "/events", b"a"), self.ask("GET", "/ready")]
        self.process.send_signal(signal.SIGCONT)
        self.assertEqual([each.getresponse().status for each in late], [503, 503])
        self.assertEqual(self.process.wait(GUARD_SECONDS), 0)

    def test_a_bad_argument_is_named(self):
        for arguments, cause in [(["pigeon://"], "must start with"),
                                 (["memory://", "topic"], '"topic" has no value')]:
            result = subprocess.run([os.environ["GATEWAY"], "0", *arguments], text=True,
                                    capture_output=True, timeout=GUARD_SECONDS)
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)

    def test_the_one_in_c_is_under_a_hundred_lines(self):
        source = Path(__file__).parents[2] / "docs/examples/gateway.c"
        self.assertLess(len(source.read_text().splitlines()), 100)


class SlowBroker(Case):
    def test_an_event_that_may_have_arrived_is_answered_504(self):
        broker = subprocess.Popen([os.environ["ACKLINE_MOCK_KAFKA"], "1"], text=True,
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(broker.communicate)
        self.start("kafka://" + broker.stdout.readline().strip())
        self.until(lambda: self.status("POST", "/events", b"a") == 200)
        print("delay 3600000", file=broker.stdin, flush=True)
        self.assertEqual(broker.stdout.readline(), "ok\n")
        self.assertEqual(self.status("POST", "/events", b"b"), 504)


class SilentBroker(Case):
    def setUp(self):
        broker = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(broker.close)
        self.start(f"amqp://127.0.0.1:{broker.getsockname()[1]}", "ring_bytes=4096",
                   "fail_fast=off", "connect_timeout_ms=3600000", "delivery_timeout_ms=3600000")

    def test_it_is_not_ready_and_each_event_is_answered_by_its_deadline(self):
        self.assertEqual(self.status("GET", "/ready"), 503)
        waiting = [self.ask("POST", "/events", b"x" * 3000) for _ in range(8)]
        self.assertEqual({each.getresponse().status for each in waiting}, {429, 502})
        self.stop()

    def test_a_stop_answers_those_that_wait_and_survives_those_that_left(self):
        waiting, leaving = self.ask("POST", "/events", b"a"), self.ask("POST", "/events", b"b")
        self.until(lambda: self.accepted() == 2)
        leaving.close()
        self.stop()
        self.assertEqual(waiting.getresponse().status, 502)
