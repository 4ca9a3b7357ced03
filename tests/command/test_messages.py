"""Tombstones, timestamps, partitions and the headers that stand for fields."""

from harness import OutboxTest, ids_of, jsonl

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
WHOLE = {"id": "a", "key": "k", "body": None, "timestamp": 1700000000123, "partition": 0}
JSONL = ("--format", "jsonl", "--topic", "t")


class Messages(OutboxTest):
    def test_the_transport_gets_the_attributes_and_none_carries_over(self):
        plain = {"body": "null", "timestamp": None, "partition": ""}
        result = self.spy("send", *JSONL, data=jsonl([WHOLE, plain]))
        self.assertEqual(result.bodies, [b"", b"null"])
        self.assertEqual(result.attributes, [b"3 1700000000123000000 0", b"0 0 0"])

    def test_a_number_that_would_be_changed_makes_the_line_bad(self):
        for field, values in {"timestamp": (0, -1, 1.5, "7", True, 9223372036855, 10 ** 30),
                              "partition": (-1, 0.5, "0", [], 2 ** 31)}.items():
            result = self.refused(f'"{field}" must be a whole number', "send", *JSONL, "--json",
                                  data=jsonl({"body": "", field: value} for value in values))
            self.assertIn(f"bad lines {len(values)},", result.stderr)

    def test_headers_give_the_id_and_the_parent(self):
        line = {"body": "", "headers": {"MessageId": "lifted", "traceparent": PARENT}}
        (sent,) = self.spy("send", *JSONL, data=jsonl([line])).delivered
        self.assertEqual((sent["id"], sent["traceparent"], sent["headers"]),
                         (b"lifted", PARENT.encode(), [(b"MessageId", b"lifted")]))
        self.store([line])
        (row,) = self.outbox("list")
        self.assertEqual((row["id"], row["traceparent"]), ("lifted", PARENT))

    def test_an_outbox_lists_and_relays_the_attributes(self):
        self.store([WHOLE, {"id": "b", "key": "k", "body": ""}])
        rows = self.outbox("list")
        self.assertEqual(ids_of(rows), ["a", "b"])
        self.assertEqual([(row["body"], row["timestamp"], row["partition"]) for row in rows],
                         [(None, 1700000000123, 0), ("", None, None)])
        self.assertIn(" [tombstone] [partition 0] [timestamp 1700000000123]\n",
                      self.ackline("outbox", "list", "--outbox", self.url).stdout)
        relayed = self.spy("relay", "--outbox", self.url, "--to", "memory://", "--drain")
        self.assertEqual(relayed.attributes, [b"3 1700000000123000000 0", b"0 0 0"])
