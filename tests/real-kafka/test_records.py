"""What Java's consumer reads, and where."""

from harness import Case, create_topic, java, send, wait_until

TRACEPARENT = "00-0123456789abcdef0123456789abcdef-fedcba9876543210-01"
INVALID_RECORD = 87


class Records(Case):
    def test_java_reads_the_whole_message(self):
        topic = create_topic(replicas=[[1]] * 3, settings={"retention.ms": "-1"})
        message = {"id": "order-7", "key": "clé", "body": "naïve", "headers": {"tenant": "north"},
                   "traceparent": TRACEPARENT, "partition": 2, "timestamp": 1700000000123}
        self.expect_acked(send(topic, [message]), 1)
        self.assertEqual(java("read", topic), [{
            "partition": 2, "offset": 0, "timestamp": 1700000000123, "key": "clé", "body": "naïve",
            "headers": {"MessageId": "order-7", "traceparent": TRACEPARENT, "tenant": "north"}}])

    def test_java_reads_every_compression(self):
        bodies = [f"order {i} " * 20 for i in range(50)]
        for codec in ("gzip", "snappy", "lz4", "zstd"):
            with self.subTest(codec):
                topic = create_topic()
                confirmations = send(topic, [{"body": body} for body in bodies],
                                     f"compression.type={codec}")
                self.expect_acked(confirmations, len(bodies))
                self.assertEqual([record["body"] for record in java("read", topic)], bodies)

    def test_java_picks_the_same_partition_for_each_key(self):
        # Every length of the hash's tail, and bytes that are negative in Java.
        keys = [f"{prefix}{i}" for i in range(120) for prefix in ("", "k", "é", "顧客", "a" * 99)]
        for partitions in (7, 12):
            topic = create_topic(replicas=[[1]] * partitions)
            java("produce", topic, keys=keys)
            by_java = {record["key"]: record["partition"] for record in java("read", topic)}
            confirmations = send(topic, [{"key": key, "body": ""} for key in keys])
            self.expect_acked(confirmations, len(keys))
            self.assertEqual({key: each["partition"] for key, each in zip(keys, confirmations)},
                             by_java)
            self.assertEqual(len(set(by_java.values())), partitions)

    def test_one_replica_may_answer(self):
        topic = create_topic()
        confirmations = send(topic, [{"body": "hello"}], "acks=1")
        self.expect_acked(confirmations, 1)
        self.expect_outcomes_hold(topic, confirmations)


class CompactedTopic(Case):
    def setUp(self):
        self.topic = create_topic({"cleanup.policy": "compact", "segment.ms": "1",
                                   "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0"})

    def contents(self):
        return [(record["key"], record["body"]) for record in java("read", self.topic)
                if record["key"] != "filler"]

    def test_a_tombstone_deletes_its_key_and_an_empty_body_does_not(self):
        history = [("gone", "1"), ("emptied", "1"), ("word", "1"),
                   ("gone", None), ("emptied", ""), ("word", "null")]
        self.expect_acked(send(self.topic, [{"key": k, "body": b} for k, b in history]), 6)

        def is_compacted():
            # The cleaner leaves the newest segment alone, and only a write starts another.
            self.expect_acked(send(self.topic, [{"key": "filler", "body": ""}]), 1)
            return len(self.contents()) <= 2

        wait_until("the topic is compacted", is_compacted)
        self.assertEqual(self.contents(), [("emptied", ""), ("word", "null")])

    def test_a_record_without_a_key_fails(self):
        messages = [{"key": "a", "body": "1"}, {"body": "2"}, {"key": "c", "body": "3"}]
        confirmations = send(self.topic, messages)
        self.expect_failed(confirmations[1], "rejected", "validate record|without key")
        self.assertEqual(confirmations[1]["code"], INVALID_RECORD)
        self.expect_outcomes_hold(self.topic, confirmations)
        for neighbour in confirmations[::2]:
            self.assertTrue(neighbour["outcome"] == "acked" or neighbour["retriable"], neighbour)
