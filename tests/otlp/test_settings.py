"""The OTEL_* variables."""

from collector import attributes
from harness import ExportCase

PARENT = "parent 00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"


class Settings(ExportCase):
    def request_with(self, **variables):
        self.collector.requests.clear()
        self.assertEqual(self.run_host("send 1 orders", **variables), "")
        (request,) = self.collector.requests
        return request

    def resource_with(self, **variables):
        (spans,) = self.request_with(**variables).decoded().resource_spans
        self.assertEqual([each.scope.name for each in spans.scope_spans], ["ackline"])
        return attributes(spans.resource.attributes)

    def test_nothing_is_exported_without_an_endpoint_or_when_turned_off(self):
        for variables in (
            dict(EXPORTER_OTLP_ENDPOINT="", EXPORTER_OTLP_HEADERS="unread"),
            dict(SDK_DISABLED="TRUE"),
            dict(TRACES_EXPORTER="none"),
        ):
            with self.subTest(variables):
                host = self.host(**variables)
                host.order("send 1 orders")
                self.assertEqual(
                    host.stats(), dict(queued=0, exported=0, full=0, failed=0, retries=0, metric=-1)
                )
                self.assertEqual((host.end(), self.collector.requests), ("", []))

    def test_the_general_endpoint_gains_a_path_and_the_traces_one_does_not(self):
        for name, suffix, path in (
            ("ENDPOINT", "", "/v1/traces"),
            ("ENDPOINT", "/\r\n", "/v1/traces"),
            ("ENDPOINT", "/a%20b?tenant=7", "/a%20b/v1/traces?tenant=7"),
            ("TRACES_ENDPOINT", "", "/"),
            ("TRACES_ENDPOINT", "/spans", "/spans"),
        ):
            with self.subTest(name=name, suffix=suffix):
                variables = {f"EXPORTER_OTLP_{name}": self.collector.url + suffix}
                self.assertEqual(self.request_with(**variables).path, path)

    def test_headers_are_trimmed_and_decoded(self):
        headers = self.request_with(
            EXPORTER_OTLP_HEADERS="x-general=unused",
            EXPORTER_OTLP_TRACES_HEADERS=" Authorization = Basic%20YQ== ,x-list=a%2Cb+c,x-empty=,",
        ).headers
        self.assertEqual(
            [headers[name] for name in ("Authorization", "x-list", "x-empty", "x-general")],
            ["Basic YQ==", "a,b+c", "", None],
        )
        self.assertEqual(headers["Content-Type"], "application/x-protobuf")

    def test_the_service_name_wins_over_the_resources(self):
        given = dict(RESOURCE_ATTRIBUTES="service.name=listed,zone=old,zone=caf%C3%A9%FF")
        self.assertEqual(self.resource_with()["service.name"], "unknown_service:otlp-host")
        self.assertEqual(self.resource_with(**given)["service.name"], "listed")
        resource = self.resource_with(SERVICE_NAME="gateway", **given)
        self.assertEqual((resource["service.name"], resource["zone"]), ("gateway", "café\ufffd"))

    def test_options_can_stand_in_for_the_environment(self):
        host = self.host(f"{self.collector.url}/own", SDK_DISABLED="true", SERVICE_NAME="unread")
        host.order("send 1 orders")
        host.end()
        request = self.collector.requests[0]
        resource = attributes(request.decoded().resource_spans[0].resource.attributes)
        self.assertEqual(
            (request.path, request.headers["x-from"], resource["service.name"]),
            ("/own", "options", "from-options"),
        )

    def test_a_bad_setting_is_refused_by_name_and_its_secret_kept(self):
        for name, value, cause in (
            ("EXPORTER_OTLP_ENDPOINT", "127.0.0.1:hunter2", "must start with http://"),
            ("EXPORTER_OTLP_ENDPOINT", "http://u:hunter2@127.0.0.1:port", "is not a URL"),
            ("EXPORTER_OTLP_PROTOCOL", "grpc", "only http/protobuf"),
            ("EXPORTER_OTLP_HEADERS", "a=b,Bearer hunter2", "entry 2 is not name=value"),
            ("EXPORTER_OTLP_HEADERS", "a=hunter2%0D%0Ab: c", "not a valid HTTP header"),
            ("EXPORTER_OTLP_HEADERS", "a: b=hunter2", "not a valid HTTP header"),
            ("EXPORTER_OTLP_HEADERS", "a=hunter2%00", "holds %00"),
            ("RESOURCE_ATTRIBUTES", ",".join(f"k{i}=v" for i in range(65)), "more than 64"),
            ("RESOURCE_ATTRIBUTES", "k=" + "v" * 20_000, "longer than 16384 bytes"),
            ("SERVICE_NAME", "s" * 70_000, "too long"),
        ):
            with self.subTest(name=name, cause=cause):
                log = self.host(**{name: value}).end(expected_status=2)
                self.assertIn(f"OTEL_{name}", log)
                self.assertIn(cause, log)
                self.assertNotIn("hunter2", log)

    def test_a_missing_certificate_is_refused_at_the_start(self):
        log = self.host(EXPORTER_OTLP_CERTIFICATE="/no/such.pem").end(expected_status=2)
        self.assertIn("/no/such.pem: No such file", log)

    def test_a_bad_number_or_sampler_warns_and_takes_the_default(self):
        for name, value in (
            ("BSP_MAX_QUEUE_SIZE", "0"),
            ("BSP_MAX_QUEUE_SIZE", "-1"),
            ("EXPORTER_OTLP_TIMEOUT", "10s"),
            ("EXPORTER_OTLP_COMPRESSION", "zstd"),
            ("TRACES_SAMPLER", "xray"),
            ("TRACES_SAMPLER_ARG", "nan"),
            ("TRACES_SAMPLER_ARG", "0,5"),
        ):
            with self.subTest(name=name, value=value):
                self.collector.requests.clear()
                log = self.run_host("send 1 orders", **{"TRACES_SAMPLER": "traceidratio", name: value})
                self.assertIn(f"OTEL_{name}={value} is ignored", log)
                self.assertEqual(len(self.collector.spans()), 2)


class Samplers(ExportCase):
    def test_each_sampler_keeps_what_its_name_says(self):
        everything = {"root", "sampled", "unsampled"}
        for sampler, ratio, kept in (
            ("", "0", {"root", "sampled"}),
            ("always_on", "0", everything),
            ("always_off", "1", set()),
            ("traceidratio", "1", everything),
            ("traceidratio", "0", set()),
            ("parentbased_always_on", "0", {"root", "sampled"}),
            ("ParentBased_Always_Off", "1", {"sampled"}),
            ("parentbased_traceidratio", "0", {"sampled"}),
        ):
            with self.subTest(sampler=sampler, ratio=ratio):
                self.collector.requests.clear()
                orders = "send 1 root", PARENT + "01", "send 1 sampled", PARENT + "00", "send 1 unsampled"
                self.run_host(*orders, TRACES_SAMPLER=sampler, TRACES_SAMPLER_ARG=ratio)
                self.assertCountEqual(
                    [span.name for span in self.collector.spans()],
                    [f"{step} {topic}" for topic in kept for step in ("publish", "settle")],
                )

    def test_a_ratio_keeps_its_share_in_whole_pairs(self):
        self.run_host("send 4000 orders", TRACES_SAMPLER="traceidratio", TRACES_SAMPLER_ARG="0.1")
        published = {span.span_id for span in self.collector.spans("publish")}
        self.assertAlmostEqual(len(published), 400, delta=150)  # eight standard deviations
        self.assertEqual({span.links[0].span_id for span in self.collector.spans("settle")}, published)

    def test_a_failure_is_exported_even_when_nothing_is_sampled(self):
        self.run_host("send 1 orders", "send 1 bad", TRACES_SAMPLER="traceidratio", TRACES_SAMPLER_ARG="0")
        self.assertEqual([span.name for span in self.collector.spans()], ["settle bad"])

    def test_always_off_exports_nothing_at_all(self):
        self.run_host("send 1 bad", PARENT + "01", "send 1 bad", "outbox handled", TRACES_SAMPLER="always_off")
        self.assertEqual(self.collector.requests, [])

    def test_parentbased_always_off_exports_a_failure_only_under_a_sampled_parent(self):
        orders = "send 1 bad.root", PARENT + "00", "send 1 bad.no", PARENT + "01", "send 1 bad.yes"
        self.run_host(*orders, TRACES_SAMPLER="parentbased_always_off")
        self.assertCountEqual([span.name for span in self.collector.spans()], ["publish bad.yes", "settle bad.yes"])
