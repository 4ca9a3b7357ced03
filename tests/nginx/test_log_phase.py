"""ackline_log."""

import json

from gateway import GatewayTest
from harness import TRACEPARENT, wait_until


class LogPhase(GatewayTest):
    def test_an_event_follows_a_proxied_request(self):
        self.start("""client_body_buffer_size 8k;
            location /upstream { return 201 made; }
            location /api {
                proxy_pass @SELF@/upstream;
                ackline_log k topic=t key=$arg_user id=$arg_id header=method:$request_method
                    escape=json 'body={"status":$status,"sent":"$request_body"}';
            }""")
        bodies = [None, b'"small"', b"spooled\n" * 10000]
        for body in bodies:
            answer = self.nginx.post("/api?user=u&id=i", body, "-H", f"traceparent: {TRACEPARENT}")
            self.assert_answer(answer, 201, "made")
        records = self.await_records(3)
        self.assertTrue([json.loads(record["payload"]) for record in records] ==
                        [{"status": 201, "sent": (body or b"").decode()} for body in bodies])
        self.assertEqual((records[0]["key"], records[0]["headers"]),
                         ("u", {"MessageId": "i", "method": "GET", "traceparent": TRACEPARENT}))

    def test_levels_inherit_as_access_log_does(self):
        self.start("""ackline_log k topic=t body=server$uri if=$arg_log;
            location /inherits { return 403; }
            location /off { ackline_log off; return 204; }
            location /own {
                ackline_log k topic=t body=first;
                ackline_log k topic=t body=second$request_body;
                return 204;
            }""")
        for path in ("/inherits?log=0", "/inherits", "/off?log=1", "/inherits?log=1", "/own"):
            self.nginx.post(path, b"never read")
        self.nginx.stop()
        self.assertEqual(self.kafka.bodies("t"), ["server/inherits", "first", "second"])

    def test_an_event_may_be_durable_or_split(self):
        self.start("""location / {
            ackline_pass m topic=other;
            ackline_log m topic=t ack=durable split=lines body=$ackline_outcome:$request_body;
        }""")
        self.assert_answer(self.nginx.post("/", b"b\nc"), 200)
        wait_until("they are stored", lambda: self.stored() == ["acked:b", "acked:c"])

    def test_the_lines_of_a_body_that_was_not_kept_are_counted_as_dropped(self):
        self.start("""location /api {
            ackline_log m topic=t split=lines body=$request_body;
            return 204;
        }""")
        self.assert_answer(self.nginx.get("/api"), 204)
        self.assert_answer(self.nginx.post("/api", b"a\nb"), 204)
        self.nginx.await_log("dropped a message for m: partial_body")
        self.await_dropped(1, "m", "invalid")

    def test_requests_are_served_while_events_are_dropped_and_counted(self):
        self.start("location /api { ackline_log k topic=t body=$args; return 204; }",
                   kafka="ring_bytes=4096 max_in_flight=2 fail_fast=off")
        self.kafka.tell("down")
        for _ in range(12):
            self.assert_answer(self.nginx.get("/api?" + "x" * 900), 204)
        dropped = self.nginx.metric("messages_refused_total", 'producer="k",cause="full"')
        self.assertGreater(dropped, 0)
        self.assertIn("ackline: k refused", self.nginx.log())
        self.kafka.tell("up")
        self.nginx.stop()
        self.assertEqual(len(self.kafka.bodies("t")) + dropped, 12)

    def test_an_event_that_no_producer_sees_is_counted_and_logged(self):
        self.start("location /api { ackline_log m topic=$arg_t prefix=a. body=x; return 204; }")
        self.assert_answer(self.nginx.get("/api?t=b"), 204)
        self.await_dropped(1, "m", "invalid")
        self.nginx.await_log("dropped a message for m: the topic is outside the allowed prefixes")
        self.nginx.reload()
        self.await_dropped(1, "m", "invalid")
