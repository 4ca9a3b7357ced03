"""A message that is too large costs only itself."""

import os

from harness import Case, create_topic, java, run, send, send_command, stored_ids

LIMITED = {"max.message.bytes": str(128 * 1024)}
LOGIN = ("security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=alice",
         "sasl.password=sesame")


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
        topic = create_topic(LIMITED)
        java("allow", topic, user="alice", operation="write")
        # Only what is in flight at the refusal can fail, and the linger makes that one batch.
        confirmations = send(topic, sized(5000, 200), *LOGIN, "max_in_flight=1000",
                             "linger.ms=200", brokers=os.environ["TEST_KAFKA_SASL_BROKERS"])
        self.expect_outcomes_hold(topic, confirmations)
        self.expect_acked(confirmations[2000:], 3000)
        for each in confirmations:
            self.assertTrue(each["outcome"] == "acked" or each["retriable"], each)

    def expect_all_but_the_large_record(self, *options):
        """It fails, or is refused at the call if the limit is known by then."""
        topic = create_topic(LIMITED)
        messages = sized(150, 100) + sized(1, 200_000) + sized(149, 100)
        attempts, errors = run([*send_command(topic), *options], messages)
        small = [each for each in attempts if each["line"] != 151]
        self.expect_acked(small, 299)
        self.assertCountEqual(stored_ids(topic), [each["id"] for each in small])
        self.assertRegex(errors, "max.message.bytes|too large")
        return errors

    def test_a_large_record_does_not_fail_its_neighbours(self):
        self.expect_all_but_the_large_record()

    def test_an_outbox_delivers_all_but_the_large_record(self):
        errors = self.expect_all_but_the_large_record(
            f"--outbox=sqlite:{self.temporary_folder()}/out.db")
        self.assertIn("299 completed, 1 failed", errors)
