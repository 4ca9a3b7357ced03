"""An OTLP/HTTP collector on loopback, which decodes with OpenTelemetry's own definitions."""

import os
import queue
import ssl
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

GUARD_SECONDS = 60


@dataclass
class Answer:
    status: int | None = 200  # None hangs up without a word
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    held_until: threading.Event | None = None


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    arrived: float

    def decoded(self) -> ExportTraceServiceRequest:
        """Raises on text that is not UTF-8, and on any field that OpenTelemetry lacks."""
        message = ExportTraceServiceRequest.FromString(self.body)
        size = message.ByteSize()
        message.DiscardUnknownFields()
        assert message.ByteSize() == size, "a field has the wrong number or wire type"
        return message

    def spans(self) -> list[Span]:
        resources = self.decoded().resource_spans
        return [span for each in resources for scope in each.scope_spans for span in scope.spans]


def attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    values = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}
    assert len(values) == len(list(pairs)), "an attribute is repeated"
    return values


def clean_environment() -> dict[str, str]:
    """Without the settings that would send spans anywhere but where a test says."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("OTEL_") and not name.lower().endswith("_proxy")
    }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Collector"

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = self.server.take(Request(self.path, self.headers, body, time.monotonic()))
        if answer.held_until:
            answer.held_until.wait(GUARD_SECONDS)
            self.close_connection = True
        if answer.status is None:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Collector(ThreadingHTTPServer):
    """Gives the scripted answers in order, and then `otherwise`."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script: list[Answer] = []
        self.otherwise = Answer()
        self.requests: list[Request] = []
        self.arrivals: queue.Queue[Request] = queue.Queue()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self, request: Request) -> Answer:
        answer = self.script.pop(0) if self.script else self.otherwise
        self.requests.append(request)
        self.arrivals.put(request)
        return answer

    def await_request(self) -> Request:
        return self.arrivals.get(timeout=GUARD_SECONDS)

    def spans(self, name: str = "") -> list[Span]:
        return [span for each in self.requests for span in each.spans() if span.name.startswith(name)]

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
