"""The ackline command, exporting where the OTEL_* variables say."""

import os
import subprocess
import tempfile

from collector import GUARD_SECONDS, attributes, clean_environment
from harness import ExportCase


class Command(ExportCase):
    def ackline(self, *arguments, **variables):
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.collector.url, **variables}
        return subprocess.run(
            [os.environ["ACKLINE_COMMAND"], *arguments],
            env={**clean_environment(), **settings},
            input="one\ntwo\n",
            text=True,
            capture_output=True,
            timeout=GUARD_SECONDS,
        )

    def test_send_exports_its_spans_before_it_exits(self):
        result = self.ackline("send", "--topic", "t", OTEL_SERVICE_NAME="shop")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertCountEqual([span.name for span in self.collector.spans()], ["publish t", "settle t"] * 2)
        resource = self.collector.requests[0].decoded().resource_spans[0].resource
        self.assertEqual(attributes(resource.attributes)["service.name"], "shop")

    def test_a_bad_setting_warns_and_delivery_goes_on(self):
        outbox = "--outbox", f"sqlite:{self.enterContext(tempfile.TemporaryDirectory())}/outbox.db"
        for setting, cause in (
            (dict(OTEL_EXPORTER_OTLP_PROTOCOL="grpc"), "only http/protobuf"),
            (dict(OTEL_RESOURCE_ATTRIBUTES="zone"), "not name=value"),
        ):
            for arguments, done in (
                (("send", "--topic", "t"), "2 acked"),
                (("send", *outbox, "--no-relay", "--topic", "t"), "2 new"),
                (("relay", *outbox, "--to", "memory://", "--drain"), "2 completed"),
            ):
                result = self.ackline(*arguments, **setting)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertRegex(result.stderr, f"warning: cannot export traces: .*{cause}")
                self.assertIn(done, result.stderr)
        self.assertEqual(self.collector.requests, [])

    def test_a_relay_continues_the_traces_that_another_process_began(self):
        outbox = "--outbox", f"sqlite:{self.enterContext(tempfile.TemporaryDirectory())}/outbox.db"
        for arguments in ("send", *outbox, "--no-relay", "--topic", "t"), ("relay", *outbox, "--to", "memory://", "--drain"):
            result = self.ackline(*arguments)
            self.assertEqual(result.returncode, 0, result.stderr)

        schedules = self.collector.spans("outbox.record.schedule")
        self.assertEqual(len(schedules), 2)
        self.assertCountEqual(
            [(span.trace_id, span.parent_span_id) for span in self.collector.spans("outbox.record.attempt")],
            [(span.trace_id, span.span_id) for span in schedules],
        )
