"""What the exported spans say, and how they hang together."""

from collector import attributes
from harness import ExportCase
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
PARENT_ID = "b7ad6b7169203331"
PARENT = f"parent 00-{TRACE_ID}-{PARENT_ID}-01"


class Shape(ExportCase):
    def only(self, name):
        (span,) = self.collector.spans(name)
        return span

    def children(self, parent):
        found = [span for span in self.collector.spans() if span.parent_span_id == parent.span_id]
        for child in found:
            self.assertEqual(child.trace_id, parent.trace_id)
        return sorted(found, key=lambda span: span.start_time_unix_nano)

    def assert_settles(self, settle, publish):
        self.assertEqual(settle.parent_span_id, b"")
        self.assertNotEqual(settle.trace_id, publish.trace_id)
        self.assertEqual(
            [(link.trace_id, link.span_id) for link in settle.links],
            [(publish.trace_id, publish.span_id)],
        )

    def test_settle_links_to_publish_which_is_the_callers_child(self):
        self.run_host(PARENT, "send 1 orders")
        publish, settle = self.only("publish orders"), self.only("settle orders")

        self.assertEqual(len(self.collector.spans()), 2)
        self.assertEqual((publish.trace_id.hex(), publish.parent_span_id.hex()), (TRACE_ID, PARENT_ID))
        self.assertEqual(len(publish.links), 0)
        self.assert_settles(settle, publish)
        for span in publish, settle:
            self.assertEqual(span.kind, Span.SPAN_KIND_PRODUCER)
            self.assertEqual(span.status.code, Status.STATUS_CODE_UNSET)
            self.assertEqual(span.flags, 1)
            self.assertLess(1.6e18, span.start_time_unix_nano)
            self.assertLessEqual(span.start_time_unix_nano, span.end_time_unix_nano)
            self.assertEqual(attributes(span.attributes)["messaging.destination.name"], "orders")
            self.assertEqual(attributes(span.attributes)["messaging.message.id"], "m0")
        self.assertEqual(attributes(publish.attributes)["messaging.message.body.size"], 13)
        self.assertNotIn(b"secret", self.collector.requests[0].body)

    def test_a_failure_is_an_error_on_the_settle_span_alone(self):
        self.run_host("send 1 bad")
        settle = self.only("settle bad")

        self.assertEqual(settle.status.code, Status.STATUS_CODE_ERROR)
        self.assertTrue(settle.status.message)
        self.assertEqual(attributes(settle.attributes)["error.type"], "rejected")
        self.assertEqual(self.only("publish").status.code, Status.STATUS_CODE_UNSET)

    def test_text_that_is_not_utf8_is_repaired_and_the_rest_kept(self):
        surrogate, overlong, cut_short = b"\xed\xa0\x80", b"\xc0\xaf", b"\xe2\x82"
        topic = 'é"😀'.encode() + b"\xff" + surrogate + overlong + b"x" + cut_short
        self.run_host(b"send 1 " + topic)

        repaired = 'é"😀' + "\ufffd" * 6 + "x" + "\ufffd" * 2
        publish = self.only(f"publish {repaired}")
        self.assertEqual(attributes(publish.attributes)["messaging.destination.name"], repaired)

    def test_a_stray_byte_is_found_wherever_it_is(self):
        topics = [b"a" * before + b"\x80" + b"a" * (18 - before) for before in range(19)]
        topics += [b"a" * at + b"\x80" + b"a" * (size - at) for size in range(8) for at in range(size + 1)]
        self.run_host(*[b"send 1 " + topic for topic in topics])
        self.assertEqual(
            [span.name for span in self.collector.spans("publish")],
            ["publish " + topic.decode(errors="replace") for topic in topics],
        )

    def test_the_largest_spans_arrive_whole_in_requests_under_a_mebibyte(self):
        self.run_host(
            b"send 1000 bad" + b"\xff" * 252,
            BSP_MAX_QUEUE_SIZE="8192",
            BSP_MAX_EXPORT_BATCH_SIZE="8192",
        )
        spans = self.collector.spans()

        self.assertEqual(len(spans), 2000)
        self.assertGreater(len(self.collector.requests), 1)
        self.assertLessEqual(max(len(each.body) for each in self.collector.requests), 2**20)
        self.assertEqual({span.dropped_attributes_count for span in spans}, {0})
        self.assertEqual({span.name.split(" ")[1] for span in spans}, {"bad" + "\ufffd" * 252})

    def test_a_relayed_record_is_published_settled_and_marked_dispatched(self):
        self.run_host(PARENT, "outbox relayed")
        schedule, settle = self.only("outbox.record.schedule"), self.only("settle relayed")
        (attempt,) = self.children(schedule)
        (process,) = self.children(attempt)
        (publish,) = self.children(process)
        (mark,) = self.children(settle)

        self.assertEqual((schedule.trace_id.hex(), schedule.parent_span_id.hex()), (TRACE_ID, PARENT_ID))
        self.assertEqual(
            [span.name for span in (attempt, process, publish, mark)],
            ["outbox.record.attempt", "outbox.record.process", "publish relayed", "mark_dispatched"],
        )
        self.assert_settles(settle, publish)
        self.assertEqual(mark.kind, Span.SPAN_KIND_CLIENT)

    def test_attempts_are_siblings_and_the_last_holds_the_fallback(self):
        self.run_host(PARENT, "outbox handled")

        def process(span):
            return attributes(span.attributes)["ackline.outbox.role"], span.status.message

        def attempt(span):
            said = attributes(span.attributes)
            return said["ackline.outbox.attempt"], said["ackline.outbox.outcome"], [process(each) for each in self.children(span)]

        attempts = self.children(self.only("outbox.record.schedule"))
        self.assertEqual(
            [attempt(span) for span in attempts],
            [
                (1, "RETRY_SCHEDULED", [("primary", "attempt 1 broke")]),
                (2, "COMPLETED", [("primary", "attempt 2 broke"), ("fallback", "")]),
            ],
        )
        for poll in self.collector.spans("outbox.poll"):
            self.assertNotEqual(poll.trace_id.hex(), TRACE_ID)
