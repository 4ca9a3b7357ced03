"""A message that is too large costs only itself."""

import os

from harness import Case, create_topic, java, run, send, send_command, stored_ids

LIMITED = {"max.message.bytes": str(128 * 1024)}
LOGIN = ("security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=alice",
         "sasl.password=sesame")
SASL_BROKERS = os.environ["TEST_KAFKA_SASL_BROKERS"]
TRACEPARENT = "00-0123456789abcdef0123456789abcdef-fedcba9876543210-01"


def topic_with_untold_limit(partitions=1):
    topic = create_topic({**LIMITED, "retention.ms": "-1"}, replicas=[[1]] * partitions)
    java("allow", topic, user="alice", operation="write")
    return topic


def sized(count, size):
    return [{"body": "x" * size}] * count


class Limits(Case):
    def test_a_record_just_under_the_default_limit_arrives(self):
        topic = create_topic()
        self.expect_acked(send(topic, sized(1, 999_000)), 1)
        self.assertEqual(len(java("read", topic)[0]["body"]), 999_000)

    def test_limits_can_be_raised_together(self):
        topic = create_topic({"max.message.bytes": "4000000"})
        self.expect_acked(send(topic, sized(1, 3_000_000), "message.max.bytes=4000000",
                               "max_message_bytes=4000000", "ring_bytes=16777216"), 1)
        self.assertEqual(len(java("read", topic)[0]["body"]), 3_000_000)

    def test_a_record_over_the_topics_limit_fails_for_good(self):
        topic = create_topic(LIMITED)
        (confirmation,) = send(topic, sized(1, 200_000))
        self.expect_failed(confirmation, "too_large", "too large")
        self.assertFalse(confirmation["retriable"])
        self.assertEqual(stored_ids(topic), [])

    def test_batches_keep_to_the_topics_limit(self):
        topic = create_topic(LIMITED)
        confirmations = send(topic, sized(5000, 200))
        self.expect_acked(confirmations, 5000)
        self.assertEqual(stored_ids(topic), [each["id"] for each in confirmations])

    def test_a_limit_that_the_broker_will_not_tell_is_learnt_from_a_refusal(self):
        topic = topic_with_untold_limit()
        confirmations, log = run([*send_command(topic, *LOGIN, brokers=SASL_BROKERS), "-v"],
                                 sized(5000, 200))
        self.expect_acked(confirmations, 5000)
        self.assertTrue(stored_ids(topic) == [each["id"] for each in confirmations])
        self.assertIn("reconnecting with batch.size", log)

    def test_refused_records_go_again_whole_and_in_their_keys_order(self):
        topic = topic_with_untold_limit(partitions=4)
        messages = [{"id": str(i), "key": f"key-{i % 23}", "timestamp": 1700000000000 + i,
                     "body": ("x" * 900, "y" * 2000, "", None)[i % 4], "traceparent": TRACEPARENT,
                     "headers": {"number": str(i)}} for i in range(6000)]
        confirmations, log = run(
            [*send_command(topic, *LOGIN, "linger.ms=20", brokers=SASL_BROKERS), "-v"], messages)
        self.expect_acked(confirmations, len(messages))
        self.assertIn("reconnecting with batch.size", log)
        stored = sorted(java("read", topic), key=lambda each: (each["key"], each["offset"]))
        self.assertEqual(len(stored), len(messages))
        for record, message in zip(stored, sorted(messages, key=lambda each: each["key"])):
            headers = {"MessageId": message["id"], "traceparent": TRACEPARENT, **message["headers"]}
            self.assertEqual(record["headers"], headers)
            for field in ("key", "body", "timestamp"):
                self.assertEqual(record[field], message[field])

    def expect_all_but_the_large_record(self, *options):
        """It fails, or is refused at the call if the limit is known by then."""
        told, untold = create_topic(LIMITED), topic_with_untold_limit()
        for topic, command in ((told, send_command(told)),
                               (untold, send_command(untold, *LOGIN, brokers=SASL_BROKERS))):
            messages = sized(150, 100) + sized(1, 200_000) + sized(149, 100)
            attempts, errors = run([*command, *(each.format(topic) for each in options)], messages)
            small = [each for each in attempts if each["line"] != 151]
            self.expect_acked(small, 299)
            self.assertCountEqual(stored_ids(topic), [each["id"] for each in small])
            self.assertNotIn("unknown", [each["outcome"] for each in attempts])
            self.assertRegex(errors, "max.message.bytes|too large")
            if options:
                self.assertIn("299 completed, 1 failed", errors)

    def test_several_large_records_in_one_burst_each_fail_for_certain(self):
        confirmations = send(topic_with_untold_limit(), (sized(300, 200) + sized(1, 200_000)) * 5,
                             *LOGIN, brokers=SASL_BROKERS)
        self.expect_acked([each for each in confirmations if each["line"] % 301], 1500)
        for each in confirmations:
            if each["line"] % 301 == 0:
                self.expect_failed(each, "too_large", "too large")

    def test_a_large_record_does_not_fail_its_neighbours(self):
        self.expect_all_but_the_large_record()

    def test_an_outbox_delivers_all_but_the_large_record(self):
        self.expect_all_but_the_large_record(f"--outbox=sqlite:{self.temporary_folder()}/{{}}.db")
