"""Topics that do not exist yet."""

from harness import SOON, Case, create_topic, java, new_name, send, stored_ids

HELLO = [{"id": "hello", "body": "hello"}]


class Topics(Case):
    def expect_delivery(self, topic, *properties):
        self.expect_acked(send(topic, HELLO, *properties), 1)
        self.assertEqual(stored_ids(topic), ["hello"])

    def expect_no_topic(self, *properties):
        topic = new_name()
        (confirmation,) = send(topic, HELLO, *properties)
        self.expect_failed(confirmation, "unroutable", ".")
        self.assertNotIn(topic, java("topics"))

    def test_assume_lets_the_broker_create_it(self):
        self.expect_delivery(new_name())

    def test_validate_creates_nothing(self):
        self.expect_no_topic("topology=validate")

    def test_create_gives_it_partitions(self):
        topic = new_name()
        self.expect_delivery(topic, "topology=create", "partitions=5", "replication_factor=1")
        self.assertEqual(len(java("describe", topic)["leaders"]), 5)

    def test_create_gives_it_settings(self):
        topic = new_name()
        self.expect_acked(send(topic, [{"key": "a", "body": "1"}], "topology=create",
                               "topic_setting.cleanup.policy=compact"), 1)
        self.assertEqual(java("describe", topic)["settings"]["cleanup.policy"], "compact")

    def test_create_leaves_an_existing_topic_alone(self):
        topic = create_topic(replicas=[[1]] * 2)
        self.expect_delivery(topic, "topology=create", "partitions=5")
        self.assertEqual(len(java("describe", topic)["leaders"]), 2)

    def test_create_with_too_many_replicas_fails_its_messages(self):
        self.expect_no_topic(SOON, "topology=create", "replication_factor=2")

    def test_a_missing_partition_is_unroutable(self):
        (confirmation,) = send(create_topic(), [{"body": "", "partition": 1}])
        self.expect_failed(confirmation, "unroutable", "Unknown partition")

    def test_more_topics_than_max_topics_are_all_served(self):
        topics = [new_name() for _ in range(24)]
        messages = [{"topic": topic, "body": ""} for topic in topics]
        self.expect_acked(send("unused", messages, "max_topics=8"), len(topics))
        self.assertLessEqual(set(topics), set(java("topics")))
