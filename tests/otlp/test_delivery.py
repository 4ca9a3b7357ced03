"""Batching, bounds, retries and the last flush."""

import socket
import ssl
import subprocess
import tempfile
import threading

from collector import Answer, Collector
from harness import ExportCase
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse


class Batching(ExportCase):
    def test_a_full_batch_goes_unprompted_and_none_is_larger(self):
        host = self.host(BSP_MAX_EXPORT_BATCH_SIZE="10")
        host.order("send 52 orders")
        self.collector.await_request()
        host.end()

        sizes = [len(request.spans()) for request in self.collector.requests]
        self.assertEqual((sum(sizes), max(sizes)), (104, 10))

    def test_a_small_batch_goes_after_the_delay(self):
        self.host(BSP_SCHEDULE_DELAY="20").order("send 1 orders")
        self.assertEqual(self.collector.await_request().spans()[0].name, "publish orders")

    def test_a_small_batch_waits_for_destroy(self):
        host = self.host()
        host.order("send 3 orders")
        self.assertEqual((host.stats()["queued"], self.collector.requests), (6, []))
        self.assertEqual(host.end(), "")
        self.assertEqual(len(self.collector.spans()), 6)

    def test_with_no_span_nothing_is_sent(self):
        self.run_host("flush 0")
        self.assertEqual(self.collector.requests, [])

    def test_a_stalled_collector_costs_spans_and_holds_up_no_sender(self):
        stall = threading.Event()
        self.collector.script = [Answer(held_until=stall)]
        host = self.host(BSP_MAX_QUEUE_SIZE="16", BSP_MAX_EXPORT_BATCH_SIZE="2")
        host.order("send 1 orders")
        kept = len(self.collector.await_request().spans()) + 16
        lost = 202 - kept

        host.order("send 100 orders")
        self.assertEqual(host.order("flush 1000000"), "timed out")
        self.assertEqual(
            host.stats(), dict(queued=kept, exported=0, full=lost, failed=0, retries=0, metric=lost)
        )
        stall.set()
        self.assertIn(f"dropped {lost} spans: its queue of 16 was full", host.end())
        self.assertEqual(len(self.collector.spans()), kept)

    def test_racing_senders_spans_arrive_once_or_are_counted(self):
        host = self.host(BSP_MAX_QUEUE_SIZE="37", BSP_MAX_EXPORT_BATCH_SIZE="16")
        for _ in range(20):
            host.order("race 50 orders")
            host.flush()
        stats, spans = host.stats(), self.collector.spans()
        host.end()

        self.assertEqual(stats["exported"] + stats["full"], 20 * 4 * 50 * 2)
        self.assertGreaterEqual(stats["exported"], 20 * 37)
        self.assertEqual([len(spans), len({span.span_id for span in spans})], [stats["exported"]] * 2)
        self.assertLessEqual({span.name for span in spans}, {"publish orders", "settle orders"})

    def test_a_forked_child_is_refused_and_sends_nothing(self):
        host = self.host()
        host.order("send 1 orders")
        self.assertEqual(host.order("fork"), "0")
        host.end()
        self.assertEqual(len(self.collector.spans()), 2)


class Retries(ExportCase):
    def export_one(self, *script, **variables):
        self.collector.requests.clear()
        self.collector.script = list(script)
        host = self.host(**variables)
        host.order("send 1 orders")
        host.flush()
        return host.stats(), host.end()

    def test_throttling_a_bad_gateway_and_a_hang_up_are_retried_with_the_same_body(self):
        for status in 429, 502, 503, 504, None:
            with self.subTest(status):
                stats, log = self.export_one(Answer(status))
                first, second = self.collector.requests
                self.assertEqual(first.body, second.body)
                self.assertEqual((stats["exported"], stats["retries"], log), (2, 1, ""))

    def test_other_refusals_are_dropped_at_once(self):
        for status in 307, 400, 401, 404, 413, 500:
            with self.subTest(status):
                stats, log = self.export_one(Answer(status, {"Location": "/elsewhere"}))
                self.assertEqual(len(self.collector.requests), 1)
                self.assertEqual((stats["exported"], stats["failed"], stats["metric"]), (0, 2, 2))
                self.assertIn(f"dropped 2 of 2 spans: the collector answered HTTP {status}", log)

    def test_the_pause_doubles(self):
        self.export_one(*[Answer(503)] * 3)
        times = [request.arrived for request in self.collector.requests]
        for retry, least in enumerate([0.1, 0.2, 0.4]):
            self.assertGreaterEqual(times[retry + 1] - times[retry], least)

    def test_retry_after_is_waited_out(self):
        self.export_one(Answer(429, {"Retry-After": "1"}))
        first, second = self.collector.requests
        self.assertGreaterEqual(second.arrived - first.arrived, 1)

    def test_a_retry_after_past_the_limit_drops_the_batch_and_binds_the_next(self):
        self.collector.script = [Answer(503, {"Retry-After": "86400"})]
        host = self.host()
        host.order("send 1 orders")
        host.flush()
        host.order("send 1 orders")
        self.assertEqual(host.order("flush 50000000"), "timed out")
        self.assertIn("dropped 2 spans that were queued at close", host.end())
        self.assertEqual(len(self.collector.requests), 1)

    def test_a_batch_is_given_up_in_time_and_the_next_goes(self):
        self.collector.otherwise = Answer(503)
        host = self.host(BSP_EXPORT_TIMEOUT="50")
        host.order("send 1 lost")
        host.flush()
        self.assertEqual(host.stats()["failed"], 2)

        self.collector.otherwise = Answer()
        for _ in range(1000):  # on a busy machine, even a good request can run out of time
            host.order("send 1 later")
            host.flush()
            if host.stats()["exported"]:
                return
        self.fail("no later batch was exported")

    def test_a_partial_success_is_counted_and_not_retried(self):
        response = ExportTraceServiceResponse()
        response.partial_success.rejected_spans = 1
        response.partial_success.error_message = "too\nold"
        stats, log = self.export_one(Answer(body=response.SerializeToString()))

        self.assertEqual((stats["exported"], stats["failed"], stats["retries"]), (1, 1, 0))
        self.assertRegex(log, r"^OTLP export dropped 1 of 2 spans: the collector says: too\S+old\n$")

    def test_a_success_with_a_large_or_foreign_body_is_a_success(self):
        stats, log = self.export_one(Answer(body=b"<html>" * 100_000))
        self.assertEqual((stats["exported"], log), (2, ""))

    def test_destroy_retries(self):
        self.collector.script = [Answer(503)]
        self.assertEqual(self.run_host("send 1 orders"), "")
        self.assertEqual(len(self.collector.requests), 2)

    def test_destroy_outwaits_no_silent_collector(self):
        never = threading.Event()
        self.addCleanup(never.set)
        self.collector.otherwise = Answer(None, held_until=never)
        self.assertIn("dropped 2 of 2", self.run_host("send 1 orders", EXPORTER_OTLP_TIMEOUT="100"))

    def test_destroy_soon_gives_up_on_a_collector_that_is_down_and_keeps_its_password(self):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            log = self.run_host(
                "send 100 orders",
                EXPORTER_OTLP_ENDPOINT=f"http://user:hunter2@127.0.0.1:{deaf.getsockname()[1]}",
                BSP_MAX_EXPORT_BATCH_SIZE="2",
            )
        self.assertRegex(log, "dropped 19[89] spans that were queued at close")
        self.assertNotIn("hunter2", log)


class Tls(ExportCase):
    def test_the_collector_and_the_client_prove_who_they_are(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        certificate, key = f"{folder}/certificate.pem", f"{folder}/key.pem"
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        tls.load_verify_locations(certificate)
        tls.verify_mode = ssl.CERT_REQUIRED
        self.collector.stop()
        self.collector = Collector(tls)
        client = dict(EXPORTER_OTLP_CLIENT_CERTIFICATE=certificate, EXPORTER_OTLP_CLIENT_KEY=key)

        self.assertIn("certificate", self.run_host("send 1 orders", **client))
        self.assertEqual(self.collector.requests, [])
        self.run_host("send 1 orders", EXPORTER_OTLP_CERTIFICATE=certificate, **client)
        self.assertEqual(len(self.collector.spans()), 2)
