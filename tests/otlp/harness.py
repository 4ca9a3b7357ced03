"""A test case with a collector of its own, and the means to drive host.c."""

import json
import os
import subprocess
import tempfile
import unittest

from collector import GUARD_SECONDS, Collector, clean_environment


class Host:
    def __init__(self, arguments: list[str], variables: dict[str, str]) -> None:
        self.log = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            [os.environ["ACKLINE_OTLP_HOST"], *arguments],
            env={**clean_environment(), **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )

    def order(self, line: str | bytes) -> str:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(os.fsencode(line) + b"\n")
        self.process.stdin.flush()
        answer = self.process.stdout.readline()
        assert answer, self.end(expected_status=None)
        return answer.decode().strip()

    def flush(self) -> None:
        assert self.order(f"flush {GUARD_SECONDS * 10**9}") == "ok"

    def stats(self) -> dict[str, int]:
        return json.loads(self.order("stats"))

    def end(self, expected_status: int | None = 0) -> str:
        """Has it destroy its engine, and returns its log."""
        self.process.communicate(timeout=GUARD_SECONDS)
        self.log.seek(0)
        log = self.log.read().decode(errors="replace")
        assert expected_status in (None, self.process.returncode), (self.process.returncode, log)
        return log

    def kill(self) -> None:
        with self.process, self.log:
            self.process.kill()


class ExportCase(unittest.TestCase):
    def setUp(self) -> None:
        self.collector = Collector()
        self.addCleanup(lambda: self.collector.stop())

    def host(self, *arguments: str, **variables: str) -> Host:
        """Variables are named without OTEL_. Unless a test says so, no timer sends or gives up."""
        settings = {
            "EXPORTER_OTLP_ENDPOINT": self.collector.url,
            "EXPORTER_OTLP_TIMEOUT": "600000",
            "BSP_SCHEDULE_DELAY": "600000",
            "BSP_EXPORT_TIMEOUT": "600000",
            **variables,
        }
        host = Host(list(arguments), {f"OTEL_{name}": text for name, text in settings.items()})
        self.addCleanup(host.kill)
        return host

    def run_host(self, *orders: str | bytes, **variables: str) -> str:
        host = self.host(**variables)
        for order in orders:
            host.order(order)
        return host.end()
