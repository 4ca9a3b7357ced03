"""Headers, templates, variables, methods and error_page."""

import json

from gateway import GatewayTest
from harness import Nginx

LOG = """log_format result
    '$uri $ackline_outcome $ackline_cause $ackline_id $ackline_partition $ackline_offset';"""


class Shaping(GatewayTest):
    def test_headers_take_variables_and_replace_the_requests(self):
        self.start("""location / {
            ackline_pass k topic=t header=tenant:$http_tenant header=tag:a:b "header=list: x y"
                         header=absent:$arg_none header=Content-Type:text/csv header=baggage:;
        }""")
        answer = self.nginx.post("/", b"x", "-H", "Tenant: acme", "-H", "baggage: secret=1")
        self.assert_answer(answer, 200)
        [record] = self.kafka.records("t")
        self.assertEqual(record["headers"], {"tenant": "acme", "tag": "a:b", "list": "x y",
                                             "Content-Type": "text/csv"})

    def test_a_clients_text_stays_text_in_json(self):
        self.start("""client_body_buffer_size 8k;
            location ~ ^/(\\w+) {
                ackline_pass k topic=t escape=json
                    'body={"path":"$1","who":"${http_who}!","none":"$arg_x","b":"$request_body"}';
            }""")
        awkward = '","admin":true,"\\ é\t$host'
        bodies = [awkward.encode() + b"\n\0\x1f", b'"spooled"' * 20000, b"a\xffb", b""]
        for body in bodies:
            answer = self.nginx.post("/in", body, "-H", f"Who: {awkward}",
                                     "-H", "Content-Encoding: identity")
            self.assert_answer(answer, 200)
        records = self.kafka.records("t")
        self.assertTrue([json.loads(record["payload"]) for record in records] == [
            {"path": "in", "who": awkward + "!", "none": "", "b": body.decode(errors="replace")}
            for body in bodies])
        self.assertEqual([record["headers"] for record in records], [{}] * 4)

    def test_a_template_takes_a_compressed_body_only_with_its_coding(self):
        self.start("""location /json { ackline_pass k topic=t escape=json body=$request_body; }
            location /labelled {
                ackline_pass k topic=t body=$request_body
                             header=content-encoding:$http_content_encoding;
            }
            location /ignored { ackline_pass k topic=t body=$uri; }""")
        coded = (b"packed", "-H", "Content-Encoding: br")
        self.assert_answer(self.nginx.post("/json", *coded), 415,
                           "refused: the body is compressed\n")
        for path in ("/labelled", "/ignored"):
            self.assert_answer(self.nginx.post(path, *coded), 200)
        self.assertEqual([(each["payload"], each["headers"]) for each in self.kafka.records("t")],
                         [("packed", {"content-encoding": "br"}), ("/ignored", {})])

    def test_the_id_header_gives_the_id(self):
        self.start("""add_header X-Result "$ackline_outcome $ackline_id";
            location /whole { ackline_pass k topic=t header=ce_id:$arg_id ack=durable; }
            location /lines { ackline_pass k topic=t header=ce_id:$arg_id split=lines; }""",
                   kafka="id_header=ce_id")
        for result in ("stored a", "duplicate a"):
            self.assertEqual(self.nginx.post("/whole?id=a").headers["x-result"], result)
        self.await_records(1)
        self.assert_answer(self.nginx.post("/lines?id=b", b"x\ny"), 200)
        self.assertEqual([each["headers"]["ce_id"] for each in self.kafka.records("t")],
                         ["a", "b:1", "b:2"])

    def test_a_template_is_not_escaped_unless_asked_and_has_the_producers_limit(self):
        self.start("""location /plain { ackline_pass k topic=t body=<$request_body>; }
            location /doubled { ackline_pass small topic=t body=$request_body$request_body; }
            location /ignored { ackline_pass small topic=t body=$uri; }""")
        self.assert_answer(self.nginx.post("/plain", b'"\\'), 200)
        self.assertEqual(self.kafka.bodies("t"), ['<"\\>'])
        self.assert_answer(self.nginx.post("/doubled", b"x" * 600), 413, "refused: too_large\n")
        self.assert_answer(self.nginx.post("/ignored", b"x" * 2000), 200)

    def test_variables_say_what_became_of_the_message(self):
        self.start("""access_log result.log result;
            location /acked {
                ackline_pass k topic=t id=$arg_id;
                add_header X-At $ackline_partition/$ackline_offset;
            }
            location /accepted { ackline_pass m topic=t ack=accepted; }
            location /bad { ackline_pass m topic=bad id=b; }
            location /stored { ackline_pass m topic=t id=s ack=durable; }
            location /generated { ackline_pass m topic=g ack=durable; add_header X-Id $ackline_id; }
            location /mirrored { mirror /accepted; ackline_pass m topic=t; }
            location /other { return 204; }""", LOG)
        self.assertEqual([self.nginx.post("/acked?id=a").headers["x-at"] for _ in range(2)],
                         ["0/0", "0/1"])
        generated = self.nginx.post("/generated").headers["x-id"]
        self.assertEqual(self.stored("id", "g"), [generated])
        for path in ("/accepted", "/bad", "/bad", "/stored", "/stored", "/mirrored", "/other"):
            self.nginx.post(path)
        self.nginx.get("/acked")
        self.nginx.stop()
        for line in ("/acked acked - a 0 1", "/accepted accepted - - - -", "/other - - - - -",
                     "/bad failed rejected b - -", "/bad refused tripped b - -",
                     "/stored stored - s - -", "/stored duplicate - s - -",
                     "/mirrored acked - - - -", "/acked refused use POST - - -"):
            self.assertIn(line, self.nginx.log("result.log").splitlines())

    def test_a_client_that_hangs_up_is_logged_as_unknown(self):
        self.start("access_log result.log result; location /wait { ackline_pass k topic=t id=w; }",
                   LOG, kafka="fail_fast=off")
        self.kafka.tell("down")
        call = self.nginx.begin("/wait")
        self.nginx.await_metric("messages_accepted_total", 1, 'producer="k"')
        call.hang_up()
        self.nginx.await_log("/wait unknown abandoned w", "result.log")
        self.kafka.tell("up")

    def test_put_and_patch_are_sent_and_mirrored(self):
        self.start("""location /direct { ackline_pass k topic=t; }
            location /api { mirror /copy; proxy_pass @SELF@/upstream; }
            location /upstream { return 204; }
            location = /copy { internal; ackline_pass k topic=t; }""")
        sent = []
        for path, status in (("/direct", 200), ("/api", 204)):
            for method in ("PUT", "PATCH"):
                sent.append(method + path)
                self.assert_answer(self.nginx.post(path, sent[-1].encode(), "-X", method), status)
        self.assertCountEqual([record["payload"] for record in self.await_records(4)], sent)

    def test_what_a_mirror_refuses_is_counted_and_logged(self):
        self.start("""location /api { mirror /copy; proxy_pass @SELF@/upstream; }
            location /upstream { return 204; }
            location = /copy { internal; ackline_pass small topic=t; }""")
        self.assert_answer(self.nginx.get("/api"), 204)
        self.assert_answer(self.nginx.post("/api", b"x", "-X", "DELETE"), 204)
        self.assert_answer(self.nginx.post("/api", b"x" * 2000), 204)
        self.await_dropped(1, "small", "too_large")
        self.await_dropped(1, "small", "invalid")
        self.nginx.await_log("dropped a message for small: too_large")

    def test_error_page_can_fall_back_to_the_outbox(self):
        self.start("""error_page 400 502 503 = @store;
            add_header X-Outcome $ackline_outcome always;
            location /on { ackline_pass m topic=$arg_topic intercept_errors=on; }
            location /off { ackline_pass m topic=bad; }
            location /uri { ackline_pass m topic=bad intercept_errors=on; error_page 503 = /store; }
            location /no-page { ackline_pass m topic=bad intercept_errors=on; error_page 404 /; }
            location /twice { ackline_pass m topic=bad intercept_errors=on; error_page 503 = @on; }
            location @on { ackline_pass m topic=bad intercept_errors=on; }
            location @store { ackline_pass k topic=t ack=durable; }
            location = /store { internal; ackline_pass k topic=t ack=durable; }""")
        sent = {"after 502": "/on?topic=bad", "after 503" * 9000: "/on?topic=bad", "uri": "/uri"}
        for body, path in sent.items():
            answer = self.nginx.post(path, body.encode())
            self.assert_answer(answer, 200)
            self.assertEqual(answer.headers["x-outcome"], "stored")
            self.assertNotIn("retry-after", answer.headers)
        for path in ("/off", "/no-page", "/twice"):
            self.assert_answer(self.nginx.post(path), 503, "refused: tripped\n")
        self.assert_answer(self.nginx.post("/on"), 400, "refused: the topic is empty\n")
        self.assertTrue(self.stored() == sorted(sent))

    def test_a_fallback_to_a_uri_works_in_a_mirror_and_with_recursive_error_pages(self):
        self.start("""error_page 502 503 = /store;
            location /recursive {
                recursive_error_pages on;
                ackline_pass m topic=bad intercept_errors=on;
            }
            location /api { mirror /copy; proxy_pass @SELF@/upstream; }
            location /upstream { return 204; }
            location = /copy { internal; ackline_pass m topic=bad intercept_errors=on; }
            location = /store { internal; ackline_pass k topic=t ack=durable; }""")
        self.assert_answer(self.nginx.post("/recursive", b"recursive"), 200)
        self.assert_answer(self.nginx.post("/api", b"mirrored"), 204)
        self.await_records(2)
        self.assertEqual(self.stored(), ["mirrored", "recursive"])

    def test_faults_in_the_configuration_are_named(self):
        nginx = Nginx(self)
        for directive, cause in (
            ("ackline_pass p header=tenant", "NAME:VALUE"),
            ("ackline_pass p header=$host:x", "NAME:VALUE"),
            ("ackline_pass p " + "header=a:b " * 125, "more than 124 headers"),
            ("ackline_pass p body=a$", "body= is malformed"),
            ("ackline_pass p body=$nonesuch", 'unknown "nonesuch" variable'),
            ("ackline_pass p escape=json", "needs a body="),
            ("ackline_pass p body=x escape=xml", "json or none"),
            ("ackline_pass p split=words", "must be lines"),
            ("ackline_pass p split=lines body=$uri", "needs $request_body"),
            ("ackline_pass p intercept_errors=maybe", "intercept_errors"),
            ("ackline_pass p if=$arg_a", "only for ackline_log"),
            ("ackline_log p", "needs a body="),
            ("ackline_log q body=x", "ackline_log q: no ackline_producer"),
            ("ackline_log p body=x ack=confirmed", "accepted or durable"),
            ("ackline_log p body=x ack=durable", "needs an ackline_outbox"),
            ("ackline_log p body=x intercept_errors=on", "only for ackline_pass"),
            ("ackline_log p body=x; ackline_log off", "both off and on"),
        ):
            with self.subTest(cause):
                nginx.configure("ackline_producer p memory:// topic=t;",
                                f"location / {{ {directive}; }}")
                result = nginx.check()
                self.assertEqual(result.returncode, 1)
                self.assertIn(cause, result.stderr)
