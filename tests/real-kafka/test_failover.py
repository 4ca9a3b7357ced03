"""On three nodes, the leader is killed in mid-stream."""

import json
import subprocess
import threading

from harness import (GUARD_SECONDS, SERVER, SERVER_FOLDER, Case, create_topic, java, jsonl,
                     new_name, send, send_command, wait_until)

LEADER, FOLLOWER, LAGGARD = 1, 2, 3
REPLICAS = [[LEADER, FOLLOWER, LAGGARD], [LEADER, LAGGARD, FOLLOWER], [FOLLOWER, LEADER, LAGGARD]]
KEYS = 20


def control(verb, node):
    subprocess.run([SERVER, verb, str(node)], check=True)


class Stream:
    """A running `ackline send`. Each message's id is its number."""

    def __init__(self, case, *properties):
        self.topic = create_topic(replicas=REPLICAS)
        self.written = 0
        self.confirmations = []
        self.outcomes = set()
        self.last_acked = [-1] * len(REPLICAS)  # by partition
        self.process = case.enterContext(subprocess.Popen(
            send_command(self.topic, *properties), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, text=True))
        case.addCleanup(self.process.kill)
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        for line in self.process.stdout:
            confirmation = json.loads(line)
            self.confirmations.append(confirmation)
            self.outcomes.add(confirmation["outcome"])
            if "partition" in confirmation:
                self.last_acked[confirmation["partition"]] = int(confirmation["id"])

    def write(self):
        """One message for each key."""
        self.process.stdin.write(jsonl({"id": self.written + key, "key": key, "body": "x" * 100}
                                       for key in range(KEYS)))
        self.process.stdin.flush()
        self.written += KEYS

    def is_served_from(self, number):
        return min(self.last_acked) >= number

    def bytes_on(self, node):
        folder = SERVER_FOLDER / f"{node}/data/{self.topic}-0"
        return b"".join(log.read_bytes() for log in folder.glob("*.log"))

    def has_unacked_copy_on(self, node):
        return self.bytes_on(node).count(b"MessageId") > self.bytes_on(LAGGARD).count(b"MessageId")

    def finish(self):
        self.process.stdin.close()
        self.process.wait(GUARD_SECONDS)
        self.reader.join()


def stream_until(streams, what, holds):
    pending = set(streams)

    def write_and_look():
        for stream in streams:
            stream.write()
        pending.difference_update(filter(holds, streams))
        return not pending

    wait_until(what, write_and_look)


class Cluster(Case):
    def test_acked_messages_survive_once_and_in_order_and_failed_ones_are_absent(self):
        patient = Stream(self, f"delivery_timeout_ms={5 * GUARD_SECONDS * 1000}")
        streams = [patient, Stream(self), Stream(self, "delivery_timeout_ms=2000")]
        stream_until(streams, "messages flow", lambda stream: stream.is_served_from(0))

        # The leader cannot ack what one replica lacks. So it dies with batches that the other has,
        # and a retry that is not recognised would repeat them.
        self.addCleanup(control, "start", LEADER)
        control("pause", LAGGARD)
        try:
            stream_until(streams, "a follower is ahead",
                         lambda stream: stream.has_unacked_copy_on(FOLLOWER))
            control("kill", LEADER)
            # With no quorum there is no new leader, so the other timeouts run out.
            stream_until(streams, "senders give up",
                         lambda stream: stream is patient or "unknown" in stream.outcomes)
        finally:
            control("resume", LAGGARD)
        killed_at = patient.written
        stream_until(streams, "messages flow again",
                     lambda stream: stream.is_served_from(killed_at))

        for stream in streams:
            stream.finish()
            self.assertNotIn(LEADER, java("describe", stream.topic)["leaders"])
            self.assertEqual(sorted(int(each["id"]) for each in stream.confirmations),
                             list(range(stream.written)))
            self.expect_outcomes_hold(stream.topic, stream.confirmations)
            self.expect_each_key_in_order(stream)
        self.expect_acked(patient.confirmations, patient.written)

    def expect_each_key_in_order(self, stream):
        acked = {each["id"] for each in stream.confirmations if each["outcome"] == "acked"}
        latest = {}
        for record in java("read", stream.topic):
            if (number := record["headers"]["MessageId"]) in acked:
                self.assertGreater(int(number), latest.get(record["key"], -1), record)
                latest[record["key"]] = int(number)
        self.assertEqual(len(latest), KEYS)

    def test_a_created_topic_has_the_replicas_asked_for(self):
        topic = new_name()
        self.expect_acked(send(topic, [{"body": ""}], "topology=create", "replication_factor=2"), 1)
        self.assertEqual(java("describe", topic)["replicas"], 2)
