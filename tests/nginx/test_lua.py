"""resty.ackline in Debian's Lua module, and the example gateway."""

import signal
from pathlib import Path

from gateway import GatewayTest
from harness import HTTP_PREAMBLE, MODULE, TRACEPARENT, USER, Nginx, wait_until
from kafka import Kafka

ROOT = Path(__file__).resolve().parents[2]
LUA_MODULES = "".join(f"load_module /usr/lib/nginx/modules/{name}_module.so;"
                      for name in ("ndk_http", "ngx_http_lua"))
PATH = f'lua_package_path "{ROOT}/tools/nginx/?.lua;;";'
# Runs the request's body as Lua, and prints what that returns.
RUN = """
    location /run {
        lua_check_client_abort on;
        content_by_lua_block {
            ngx.req.read_body()
            local chunk = assert(loadstring("local k, m = ...; " .. ngx.req.get_body_data()))
            local producer = require("resty.ackline").producer
            local result, err, status, retry_after = chunk(producer("k"), producer("m"))
            if type(result) == "table" then
                ngx.print(result.outcome, " ", result.id, " ", result.partition, " ", result.offset)
            else
                ngx.print(result, " ", err, " ", status, " ", retry_after ~= nil)
            end
        }
    }"""
WAIT = b"return k:send{topic = 't', id = 'w', body = 'waited'}"


class Lua(GatewayTest):
    def start(self, server="", http="", main="", **options):
        super().start(RUN + server, PATH + http, main=LUA_MODULES + main, **options)

    def run_lua(self, code, *options):
        answer = self.nginx.post("/run", code.encode(), *options)
        self.assertEqual(answer.status, 200, self.nginx.log())
        return answer.body

    def test_a_send_returns_where_its_message_is(self):
        self.start()
        self.assertEqual(self.run_lua(
            """return k:send{topic = 't', key = 1234567890123456, id = 'i', body = 'a\\0b',
                             headers = {s = 'text', n = 0.5, b = false, e = ''}, timeout = 1e5}""",
            "-H", f"traceparent: {TRACEPARENT}", "-H", "tracestate: a=1", "-H", "baggage: b=2"),
            "acked i 0 0")
        _, generated, *place = self.run_lua("return k:send{topic = 't', body = ''}").split()
        self.assertEqual((len(generated), place), (36, ["0", "1"]))
        first, second = self.kafka.records("t")
        self.assertEqual((first["key"], first["payload"]), ("1234567890123456", "a\0b"))
        self.assertEqual(first["headers"], {
            "MessageId": "i", "s": "text", "n": "0.5", "b": "false", "e": "",
            "traceparent": TRACEPARENT, "tracestate": "a=1", "baggage": "b=2"})
        self.assertEqual((second["key"], second["headers"]), (None, {"MessageId": generated}))

    def test_the_id_header_gives_the_id(self):
        self.start()
        self.assertEqual(
            self.run_lua("return k:send{topic = 't', body = '', headers = {MessageId = 'mine'}}"),
            "acked mine 0 0")
        self.assertEqual(self.kafka.records("t")[0]["headers"], {"MessageId": "mine"})

    def test_a_refusal_that_nobody_reads_is_logged(self):
        self.start("""location /logged {
                log_by_lua_block {
                    package.loaded.misnamed:send{topic = 't', body = '', ack = 'accepted'}
                    require("resty.ackline").producer("m"):send{body = '', ack = 'accepted'}
                }
                return 204;
            }""", """init_by_lua_block {
                package.loaded.misnamed = require("resty.ackline").producer("nonesuch")
            }""")
        self.assert_answer(self.nginx.get("/logged"), 204)
        self.nginx.await_log("refused a send: no ackline_producer has this name")
        self.nginx.await_log("dropped a message for m: the topic is empty")
        self.await_dropped(1, "m", "invalid")

    def test_a_subrequest_sends_a_whole_body_or_none(self):
        self.start("""client_body_buffer_size 8k;
            location /capture {
                content_by_lua_block {
                    if ngx.var.arg_read then ngx.req.read_body() end
                    ngx.print(ngx.location.capture(
                        "/pass", {method = ngx.HTTP_POST, body = ngx.var.arg_own}).body)
                }
            }
            location /pass { ackline_pass k topic=t; }""")
        for framing in ((), ("-H", "Transfer-Encoding: chunked")):
            self.assert_answer(self.nginx.post("/capture", b"unread", *framing), 200,
                               "refused: partial_body\n")
            for query, body in (("read=1", b"read"), ("read=1", b"x" * 50000), ("own=own", b"x")):
                self.assert_answer(self.nginx.post("/capture?" + query, body, *framing), 200)
        self.assertTrue(self.kafka.bodies("t") == ["read", "x" * 50000, "own"] * 2)

    def test_each_ack_has_its_outcome(self):
        self.start()
        for ack, outcome in (("accepted", "accepted"), ("confirmed", "acked"),
                             ("durable", "stored"), ("durable", "duplicate")):
            self.assertEqual(
                self.run_lua(f"return m:send{{topic = 't', id = 7, body = 'x', ack = '{ack}'}}"),
                f"{outcome} 7 nil nil")
        self.assertEqual(self.stored(), ["x"])

    def test_a_failure_returns_its_outcome_cause_and_status(self):
        self.start(kafka="fail_fast=off")
        for fields, expected in (
            ("topic = 'bad'", "failed: rejected 502 false"),
            ("topic = 'bad'", "refused: tripped 503 true"),
            ("topic = 'bad', ack = 'accepted'", "refused: tripped 503 true"),
            ("", "refused: the topic is empty 400 false"),
            ("topic = 't', key = ('k'):rep(1025)",
             "refused: the key is longer than 1024 bytes 400 false"),
        ):
            self.assertEqual(self.run_lua(f"return m:send{{body = 'x', {fields}}}"),
                             "nil " + expected)
        self.kafka.tell("down")
        self.assertRegex(self.run_lua("return k:send{topic = 't', body = 'x', timeout = 50}"),
                         "^nil (unknown: timed_out|failed: expired) 502")
        self.kafka.tell("up")

    def test_a_mistake_is_named_and_sends_nothing(self):
        self.start()
        many = "(function() local t = {} for i = 1, 200 do t['h' .. i] = i end return t end)()"
        for fields, cause in (
            ("body = nil", "body must be a string"),
            ("body = '', topik = 't'", "no field topik"),
            ("body = '', key = {}", "strings or numbers"),
            ("body = '', id = false", "strings or numbers"),
            ("body = '', ack = 'soon'", "accepted, confirmed or durable"),
            ("body = '', timeout = 0.2", "whole milliseconds"),
            ("body = '', headers = {'a'}", "headers must map"),
            ("body = '', headers = 'a'", "headers must be a table"),
            (f"body = '', headers = {many}", "more than 124 headers"),
        ):
            self.assertRegex(self.run_lua(f"return k:send{{topic = 't', {fields}}}"),
                             f"^nil refused: .*{cause}.* 500")
        self.assertIn("nil no ackline_producer has this name",
                      self.run_lua("return require('resty.ackline').producer('nonesuch')"))
        self.assertEqual(self.nginx.metric("messages_accepted_total", 'producer="k"'), 0)

    def test_every_phase_can_send_and_those_that_cannot_wait_say_so(self):
        def send(phase, ack):
            return f"package.loaded.events:send{{topic = 't', body = '{phase}', ack = '{ack}'}}"

        kafka, nginx = Kafka(self), Nginx(self)
        kafka.tell("topic t 1")
        nginx.configure(f"""{PATH} {kafka.producer("k")}
            init_by_lua_block {{ package.loaded.events = require("resty.ackline").producer("k") }}
            init_worker_by_lua_block {{
                {send("init_worker", "accepted")}
                ngx.timer.at(0, function() {send("timer", "confirmed")} end)
            }}""", f"""location /phases {{
                access_by_lua_block {{ {send("access", "confirmed")} }}
                header_filter_by_lua_block {{ {send("header_filter", "accepted")} }}
                log_by_lua_block {{ {send("lost", "confirmed")} {send("log", "accepted")} }}
                empty_gif;
            }}""")
        # Lua's workers then start before the module's.
        nginx.write(LUA_MODULES + nginx.log("nginx.conf"))
        self.assertEqual(nginx.start().post("/phases", None, "-I").status, 200)
        nginx.await_log('the log phase cannot wait, so it needs ack = "accepted"')
        nginx.stop()
        self.assertCountEqual(kafka.bodies("t"),
                              ["init_worker", "timer", "access", "header_filter", "log"])

    def test_threads_that_wait_together_each_get_their_own_answer_in_order(self):
        self.start()
        self.assertEqual(self.run_lua("""
            local threads, wrong = {}, 0
            for i = 1, 2000 do
                threads[i] = ngx.thread.spawn(function()
                    return k:send{topic = 't', body = tostring(i), headers = {n = i},
                                  ack = i % 100 == 0 and 'accepted' or nil}
                end)
                if i % 250 == 0 then collectgarbage() end
            end
            for i = 1, 2000 do
                local _, result = ngx.thread.wait(threads[i])
                wrong = wrong + (result.offset == (i % 100 ~= 0 and i - 1 or nil) and 0 or 1)
            end
            return wrong""").split()[0], "0")
        self.assertTrue([(each["payload"], each["headers"]["n"]) for each in
                         self.await_records(2000)] == [(str(i), str(i)) for i in range(1, 2001)])

    def leave_waiting(self, count, main=""):
        self.start(kafka="fail_fast=off delivery_timeout_ms=3600000", main=main)
        self.kafka.tell("down")
        calls = [self.nginx.begin("/run", WAIT) for _ in range(count)]
        self.nginx.await_metric("messages_accepted_total", count, 'producer="k"')
        return calls

    def test_an_aborted_request_is_collected_before_or_after_its_answer(self):
        collect = "for _ = 1, 3 do collectgarbage() end return 0"
        early, late, stayer = self.leave_waiting(3)
        for call, count in ((early, 1), (late, 2)):
            self.run_lua(collect)
            call.hang_up()
            wait_until("it is gone", lambda: self.nginx.log("access.log").count("499") == count)
        self.kafka.tell("up")
        self.assertRegex(stayer.answer().body, "^acked w 0")
        self.nginx.await_metric("messages_confirmed_total", 3, 'producer="k"')
        self.run_lua(collect)
        self.assertEqual(self.run_lua(WAIT.decode()), "acked w 0 3")

    def test_killed_threads_leave_no_memory_behind(self):
        self.start()
        growth_kb = self.run_lua("""
            local function round()
                for _ = 1, 2000 do
                    ngx.thread.kill(ngx.thread.spawn(m.send, m, {topic = 't', body = 'x'}))
                end
                assert(m:send{topic = 't', body = 'x'})
                for _ = 1, 4 do collectgarbage() end
                return collectgarbage('count')
            end
            round()
            local before = round()
            round()
            return round() - before""").split()[0]
        self.assertLess(float(growth_kb), 200)  # the 4,000 waiters are over 1,000

    def test_a_graceful_stop_answers_those_that_wait(self):
        [call] = self.leave_waiting(1)
        self.nginx.process.send_signal(signal.SIGQUIT)
        self.nginx.await_log("gracefully shutting down")
        self.kafka.tell("up")
        self.assertEqual(call.answer().body, "acked w 0 0")
        self.nginx.await_end()

    def test_worker_shutdown_timeout_ends_the_wait(self):
        [call] = self.leave_waiting(1, "worker_shutdown_timeout 100ms;")
        self.nginx.stop()
        self.assertEqual(call.answer().status, 0)
        self.assertIn("stopping with messages that no broker has confirmed", self.nginx.log())

    def test_without_the_module_the_library_says_what_it_needs(self):
        nginx = Nginx(self)
        nginx.write(f"""{LUA_MODULES} {USER} events {{}} http {{ {HTTP_PREAMBLE} {PATH}
            server {{
                listen 127.0.0.1:{nginx.port};
                location / {{ content_by_lua_block {{ require "resty.ackline" }} }}
            }} }}""")
        self.assertIn("needs the ngx_http_ackline_module", nginx.start().log())


class Example(GatewayTest):
    def test_the_example_gateway_serves_through_an_outage(self):
        kafka, nginx = Kafka(self), Nginx(self)
        for topic in ("acme.orders", "audit"):
            kafka.tell(f"topic {topic} 1")
        text = (ROOT / "docs/examples/lua/nginx.conf").read_text()
        for theirs, ours in {
            "/usr/local/lib/nginx/modules/ngx_http_ackline_module.so": MODULE,
            "user www-data;": USER,
            "/var/log/nginx/": "",
            "/var/lib/ackline/": "",
            "/usr/local/share/lua/5.1": f"{ROOT}/tools/nginx",
            "/etc/nginx/lua": f"{ROOT}/docs/examples/lua",
            "localhost:9092": kafka.brokers,
            "127.0.0.1:8080": f"127.0.0.1:{nginx.port}",
            "worker_processes auto": "worker_processes 1",
            "http {": "http {" + HTTP_PREAMBLE,
        }.items():
            self.assertIn(theirs, text)
            text = text.replace(theirs, ours)
        nginx.write(text)
        nginx.start()
        wait_until("it is ready", lambda: nginx.get("/ready").status == 200)

        def order(body, key="acme-demo-key"):
            answer = nginx.post("/events/orders?key=alice", body, "-H", f"X-Api-Key: {key}")
            return answer.status, answer.headers.get("x-outcome")

        self.assertEqual(order(b"stranger", "wrong"), (401, None))
        # A busy machine may miss the example's deadline, and the outbox then takes the order.
        wait_until("Kafka confirms one", lambda: order(b"x" * 50000) == (200, "acked"))
        kafka.tell("down")
        wait_until("the outbox takes one", lambda: order(b"late") == (202, "stored"))
        kafka.tell("up")
        wait_until("Kafka has all",
                   lambda: set(kafka.bodies("acme.orders")) == {"x" * 50000, "late"})
        wait_until("the stranger is on record",
                   lambda: any('"status":401' in body for body in kafka.bodies("audit")))
        self.assertEqual({(each["key"], each["headers"]["tenant"])
                          for each in kafka.records("acme.orders")}, {("alice", "acme")})
        self.assertGreater(nginx.metric("outbox_scheduled_total"), 0)
