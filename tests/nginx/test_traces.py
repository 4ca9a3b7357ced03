"""A worker's spans reach a collector. tests/otlp checks what is in them."""

import http.server
import threading

from harness import SPAN_ID, TRACE_ID, TRACEPARENT, NginxTest

PRODUCER = "ackline_producer p memory://;"
SERVER = "location / { ackline_pass p topic=orders; }"


class Collector(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received += self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


class Traces(NginxTest):
    def test_the_requests_traceparent_is_the_parent_of_the_publish_span(self):
        collector = http.server.HTTPServer(("127.0.0.1", 0), Collector)
        collector.received = b""
        threading.Thread(target=collector.serve_forever, args=[0.05]).start()
        self.addCleanup(collector.server_close)
        self.addCleanup(collector.shutdown)
        nginx = self.serve(PRODUCER, SERVER, main=f"""
            env OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{collector.server_port};
            env OTEL_SERVICE_NAME=gateway;""")

        self.assert_answer(nginx.post("/", b"x", "-H", f"traceparent: {TRACEPARENT}"), 200)
        nginx.stop()
        # In protobuf: a Span's trace_id is field 1, and its parent_span_id field 4.
        for part in (b"gateway", b"publish orders", bytes.fromhex(f"0a10{TRACE_ID}"),
                     bytes.fromhex(f"2208{SPAN_ID}")):
            self.assertIn(part, collector.received)

    def test_a_malformed_setting_is_logged_and_stops_no_request(self):
        nginx = self.serve(PRODUCER, SERVER, main="env OTEL_EXPORTER_OTLP_ENDPOINT=ftp://127.0.0.1;")
        self.assert_answer(nginx.post("/"), 200)
        self.assertRegex(nginx.log(), r"\[warn\].* ackline: cannot export traces")
