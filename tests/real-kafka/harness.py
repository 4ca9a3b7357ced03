"""The ackline command, and Java's client, on the cluster of tests/servers/apache-kafka."""

import atexit
import ctypes
import functools
import json
import os
import subprocess
import tempfile
import time
import unittest
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

ACKLINE = os.environ["ACKLINE_COMMAND"]
BROKERS = os.environ["TEST_KAFKA_BROKERS"]
SERVER = os.environ["TEST_KAFKA"]
SERVER_FOLDER = Path(os.environ["TEST_KAFKA_DIR"])
LIBRDKAFKA = tuple(ctypes.CDLL("librdkafka.so.1").rd_kafka_version().to_bytes(4, "big")[:3])
GUARD_SECONDS = 120
PATIENT = "delivery_timeout_ms=60000"
# For messages that fail only at their deadline: time enough to meet the true cause.
SOON = "delivery_timeout_ms=3000"

Json = dict[str, Any]


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + GUARD_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)


@functools.cache
def java_process() -> subprocess.Popen[str]:
    source = Path(__file__).with_name("JavaClient.java")
    process = subprocess.Popen(
        [SERVER, "java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", source],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(process.communicate)
    return process


def java(verb: str, topic: str | None = None, **fields: object) -> Any:
    """One request of JavaClient.java."""
    process = java_process()
    print(json.dumps({"verb": verb, "topic": topic, **fields}), file=process.stdin, flush=True)
    reply = json.loads(process.stdout.readline())
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["result"]


def new_name() -> str:
    return f"orders-{uuid.uuid4().hex}"


def create_topic(settings: Json | None = None, replicas: Iterable[list[int]] = ([1],)) -> str:
    """`replicas` lists the nodes of each partition, the leader first."""
    topic = new_name()
    java("create", topic, settings=settings, replicas=list(replicas))
    wait_until("the broker knows the topic", lambda: topic in java("topics"))
    return topic


def stored_ids(topic: str) -> list[str]:
    return [record["headers"]["MessageId"] for record in java("read", topic)]


def send_command(topic: str, *properties: str, brokers: str = BROKERS) -> list[str]:
    return [ACKLINE, "send", "--json", "--format=jsonl", f"--to=kafka://{brokers}",
            f"--topic={topic}", *(word for each in properties for word in ("-X", each))]


def jsonl(messages: Iterable[Json]) -> str:
    return "".join(json.dumps(message) + "\n" for message in messages)


def run(command: list[str], messages: Iterable[Json]) -> tuple[list[Json], str]:
    """The confirmations, in the order of the input, and standard error."""
    result = subprocess.run(command, input=jsonl(messages), capture_output=True, text=True,
                            timeout=GUARD_SECONDS)
    confirmations = [json.loads(line) for line in result.stdout.splitlines()]
    if not confirmations or result.returncode < 0:
        raise RuntimeError(f"ackline ended with {result.returncode}:\n{result.stderr}")
    return sorted(confirmations, key=lambda each: each["line"]), result.stderr


def send(topic: str, messages: Iterable[Json], *properties: str,
         brokers: str = BROKERS) -> list[Json]:
    return run(send_command(topic, PATIENT, *properties, brokers=brokers), messages)[0]


class Case(unittest.TestCase):
    def temporary_folder(self) -> Path:
        return Path(self.enterContext(tempfile.TemporaryDirectory()))

    def expect_acked(self, confirmations: list[Json], count: int) -> None:
        others = [each for each in confirmations if each["outcome"] != "acked"]
        self.assertFalse(len(others), f"not acked, such as {others[:2]}")
        self.assertEqual(len(confirmations), count)

    def expect_failed(self, confirmation: Json, cause: str, reason: str) -> None:
        self.assertEqual((confirmation["outcome"], confirmation.get("cause")), ("failed", cause),
                         confirmation)
        self.assertRegex(confirmation["reason"], reason)

    def expect_outcomes_hold(self, topic: str, confirmations: list[Json]) -> None:
        """Each acked message is there once, where its ack says, and no failed one is."""
        records = java("read", topic)
        stored = {record["headers"]["MessageId"]: record for record in records}
        self.assertEqual(len(stored), len(records), "a message is there twice")
        for each in confirmations:
            if each["outcome"] != "unknown":
                self.assertEqual(each["id"] in stored, each["outcome"] == "acked", each)
            for field in each.keys() & {"partition", "offset"}:
                self.assertEqual(each[field], stored[each["id"]][field], each)
