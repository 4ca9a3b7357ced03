"""Runs the built command, which the environment names, as a user would."""

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
import unittest
import uuid
from pathlib import Path

ACKLINE = os.environ["ACKLINE_COMMAND"]
PATIENCE = 120  # seconds; only a hang takes this long
MEMORY = ("--to", "memory://")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}


def jsonl(objects):
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def parse(output):
    return [json.loads(line) for line in output.splitlines()]


def counts(stderr):
    """The summary's acked, failed and unknown."""
    found = re.search(r"(\d+) acked, (\d+) failed, (\d+) unknown\r?\nrate", stderr)
    assert found, stderr
    return tuple(map(int, found.groups()))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


class CommandTest(unittest.TestCase):
    maxDiff = 2000

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="ackline-command.")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, data):
        (self.folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    def start(self, *arguments, program=ACKLINE, env=None, **streams):
        for name in ("stdin", "stdout", "stderr"):
            streams.setdefault(name, subprocess.PIPE)
        process = subprocess.Popen([program, *arguments], cwd=self.folder, bufsize=0,
                                   env={**ENVIRONMENT, **(env or {})}, **streams)
        self.addCleanup(self.reap, process)
        return process

    @staticmethod
    def reap(process):
        process.kill()
        with contextlib.suppress(BrokenPipeError), process:
            pass

    def finish(self, process, status=0, data=None):
        stdout, stderr = process.communicate(data, timeout=PATIENCE)
        stderr = (stderr or b"").decode(errors="replace")
        self.assertEqual(process.returncode, status, stderr[-4000:])
        return subprocess.CompletedProcess(process.args, status, (stdout or b"").decode(), stderr)

    def ackline(self, *arguments, data=b"", status=0, **options):
        return self.finish(self.start(*arguments, **options), status, data)

    def refused(self, cause, *arguments, **options):
        """Expects exit status 2, a message with this text, and no output."""
        result = self.ackline(*arguments, status=2, **options)
        self.assertIn(cause, result.stderr)
        self.assertEqual(result.stdout, "")
        return result

    def spy(self, *arguments, **options):
        """Runs the copy built with spy.c, and adds `delivered`: what the transport was given."""
        log = self.folder / "delivered"
        log.write_text("")
        result = self.ackline(*arguments, program=os.environ["ACKLINE_SPY"],
                              env={"ACKLINE_SPY_LOG": str(log)}, **options)
        result.delivered, result.attributes = [], []
        for line in log.read_text().splitlines():
            fields = [bytes.fromhex(field) for field in line.split(",")[:-1]]
            result.attributes.append(fields.pop(0))
            message = dict(zip(("id", "topic", "key", "body", "traceparent"), fields))
            message["headers"] = list(zip(fields[5::2], fields[6::2]))
            result.delivered.append(message)
        result.bodies = [message["body"] for message in result.delivered]
        return result


class OutboxTest(CommandTest):
    """Has an empty outbox at `url`: in PostgreSQL if the environment names a server."""

    server = os.environ.get("ACKLINE_TEST_POSTGRES")

    def setUp(self):
        super().setUp()
        self.url = f"sqlite:{self.folder}/outbox.db"
        if self.server:
            database = "test_" + uuid.uuid4().hex
            subprocess.run(["psql", "-qXc", f"CREATE DATABASE {database}"], check=True)
            self.url = f"{self.server.rpartition('/')[0]}/{database}"

    def store(self, lines, *arguments, **options):
        return self.ackline("send", "--outbox", self.url, "--no-relay", "--format", "jsonl",
                            "--topic", "t", *arguments, data=jsonl(lines), **options)

    def drain(self, *arguments, **options):
        return parse(self.ackline("relay", "--outbox", self.url, *MEMORY, "--drain", "--json",
                                  *arguments, **options).stdout)

    def outbox(self, verb, *arguments):
        return parse(self.ackline("outbox", verb, "--outbox", self.url, "--json",
                                  *arguments).stdout)

    def stats(self):
        return self.outbox("stats")[0]

    def shares(self):
        """How many partitions each live relay owns, by the name it was given."""
        return {owner["instance"]: owner["partitions"]
                for destination in self.stats()["destinations"] for owner in destination["owners"]}

    def assert_first_deliveries_in_order(self, ids):
        """Ids are KEY.NUMBER, with numbers that rise in the order of storing."""
        latest = {}
        for each in dict.fromkeys(ids):
            key, number = each.split(".")
            self.assertGreater(int(number), latest.get(key, -1), f"{each} came late")
            latest[key] = int(number)


def keyed(numbers, keys, **fields):
    return [{"id": f"k{i % keys}.{i}", "key": f"k{i % keys}", "body": str(i), **fields}
            for i in numbers]


def ids_of(objects):
    return [each["id"] for each in objects]
