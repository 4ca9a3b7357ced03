"""What reaches Kafka, and what happens to requests while it is away."""

import random
import signal

from harness import TRACEPARENT, NginxTest
from kafka import Kafka
from load import Load

SERVER = """
    client_body_buffer_size 8k;
    location /confirmed { ackline_pass p topic=confirmed key=$arg_key id=$arg_id; }
    location /accepted { ackline_pass p topic=accepted ack=accepted; }
    location /in-file { client_body_in_file_only clean; ackline_pass p topic=confirmed; }
    location /chosen { ackline_pass p topic=$http_topic; }
"""
TOPIC_AUTHORIZATION_FAILED = 29


class WithKafka(NginxTest):
    def start(self, properties="", **options):
        self.kafka = Kafka(self)
        for topic in ("confirmed", "accepted"):
            self.kafka.tell(f"topic {topic} 1")
        self.nginx = self.serve(self.kafka.producer("p", properties), SERVER, **options)

    def test_a_record_has_the_key_id_type_and_parent_of_its_request(self):
        self.start()
        answer = self.nginx.post("/confirmed?key=k&id=i", b"{}", "-H", f"TraceParent: {TRACEPARENT}",
                                 "-H", "Content-Type: application/json", "-H", "Cookie: private")
        self.assert_answer(answer, 200)
        [record] = self.kafka.records("confirmed")
        self.assertEqual((record["key"], record["payload"]), ("k", "{}"))
        self.assertEqual(record["headers"], {"MessageId": "i", "traceparent": TRACEPARENT,
                                             "content-type": "application/json"})

    def test_every_content_coding_goes_with_the_record(self):
        self.start()
        for options in (("-H", "Content-Encoding: gzip"),
                        ("-H", "content-encoding: gzip", "-H", "Content-Encoding: br", *self.nginx.http2)):
            self.assert_answer(self.nginx.post("/confirmed", b"x", *options), 200)
        self.assertEqual([record["headers"]["content-encoding"]
                          for record in self.kafka.records("confirmed")], ["gzip", "gzip, br"])

    def test_a_malformed_or_repeated_traceparent_is_ignored(self):
        self.start()
        for options in (("-H", "traceparent: 00-nonsense"), ("-H", f"traceparent: {TRACEPARENT}") * 2):
            self.assert_answer(self.nginx.post("/confirmed", b"x", *options), 200)
        self.assertEqual(["traceparent" in record["headers"]
                          for record in self.kafka.records("confirmed")], [False, False])

    def test_tracestate_goes_with_its_parent_and_baggage_always(self):
        self.start()
        lists = ("-H", "TraceState: a=1", "-H", "tracestate: b=2", "-H", "Baggage: user=7;p")
        for parent in (TRACEPARENT, "00-nonsense"):
            answer = self.nginx.post("/confirmed", b"x", "-H", f"traceparent: {parent}", *lists)
            self.assert_answer(answer, 200)
        self.assertEqual([(record["headers"].get("tracestate"), record["headers"]["baggage"])
                          for record in self.kafka.records("confirmed")],
                         [("a=1,b=2", "user=7;p"), (None, "user=7;p")])

    def test_a_body_arrives_whole_from_memory_pieces_or_disk(self):
        self.start()
        sent = []
        for path, options in (("/confirmed", ()), ("/confirmed", self.nginx.http2), ("/in-file", ()),
                              ("/confirmed", ("-H", "Transfer-Encoding: chunked"))):
            for size in (10, 4000, 300000):
                sent.append(random.Random(len(sent)).randbytes(size // 2).hex())
                self.assert_answer(self.nginx.post(path, sent[-1].encode(), *options), 200)
        self.assertIn("buffered to a temporary file", self.nginx.log())
        self.assertTrue(self.kafka.bodies("confirmed") == sent)

    def test_a_topic_that_kafka_forbids_answers_400(self):
        self.start()
        self.assert_answer(self.nginx.post("/chosen", b"x", "-H", "Topic: a b"), 400,
                           "refused: invalid\n")

    def test_the_brokers_text_goes_to_the_log_and_not_to_the_client(self):
        self.start()
        self.kafka.tell(f"refuse {TOPIC_AUTHORIZATION_FAILED}")
        self.assert_answer(self.nginx.post("/confirmed"), 502, "failed: denied\n")
        self.assertIn("authorization failed", self.nginx.log())

    def test_a_full_ring_answers_503_until_the_broker_is_back(self):
        self.start("ring_bytes=4096 max_in_flight=2 fail_fast=off")
        self.kafka.tell("down")
        answers = [self.nginx.post("/accepted", b"x" * 900) for _ in range(10)]
        self.assert_answer(answers[-1], 503, "refused: full\n")
        self.assertEqual(answers[-1].headers["retry-after"], "1")
        accepted = sum(answer.status == 202 for answer in answers)
        self.kafka.tell("up")
        self.nginx.await_metric("messages_confirmed_total", accepted, 'outcome="acked"')
        self.assertEqual(len(self.kafka.bodies("accepted")), accepted)
        self.assert_answer(self.nginx.post("/confirmed"), 200)

    def leave_waiting(self, *each_options):
        self.kafka.tell("down")
        calls = [self.nginx.begin("/confirmed", b"waited", *options) for options in each_options]
        self.nginx.await_metric("messages_accepted_total", len(calls))
        return calls

    def test_a_client_may_hang_up_while_it_waits(self):
        self.start("fail_fast=off")
        *leavers, stayer = self.leave_waiting((), self.nginx.http2, ())
        for call in leavers:
            call.hang_up()
        self.nginx.await_log("499 /confirmed", "access.log")
        self.kafka.tell("up")
        self.assert_answer(stayer.answer(), 200)
        self.nginx.await_metric("messages_confirmed_total", 3, 'outcome="acked"')
        self.assertEqual(self.kafka.bodies("confirmed"), ["waited"] * 3)

    def test_a_graceful_stop_answers_the_clients_that_wait(self):
        self.start("fail_fast=off")
        calls = self.leave_waiting((), self.nginx.http2)
        self.nginx.process.send_signal(signal.SIGQUIT)
        self.nginx.await_log("gracefully shutting down")
        self.kafka.tell("up")
        self.assertEqual([call.answer().status for call in calls], [200, 200])
        self.nginx.await_end()

    def test_a_graceful_stop_delivers_what_was_accepted(self):
        self.start("fail_fast=off")
        self.kafka.tell("down")
        self.assert_answer(self.nginx.post("/accepted", b"owed"), 202)
        self.nginx.process.send_signal(signal.SIGQUIT)
        self.nginx.await_log("exiting")
        self.kafka.tell("up")
        self.nginx.await_end()
        self.assertEqual(self.kafka.bodies("accepted"), ["owed"])

    def test_worker_shutdown_timeout_ends_the_wait_and_the_loss_is_logged(self):
        self.start("fail_fast=off", main="worker_shutdown_timeout 100ms;")
        [call] = self.leave_waiting(())
        self.nginx.stop()
        self.assertEqual(call.answer().status, 0)
        self.assertIn("stopping with messages that no broker has confirmed", self.nginx.log())

    def test_a_fast_stop_cuts_off_the_clients_that_wait(self):
        self.start("fail_fast=off")
        self.nginx.expected_alerts = "exited on signal 9"  # the master's, on a slow machine
        [call] = self.leave_waiting(())
        self.nginx.stop(signal.SIGTERM)
        self.assertEqual(call.answer().status, 0)

    def test_every_200_is_at_the_broker_after_reloads_and_a_restart(self):
        self.start("delivery_timeout_ms=1000 breaker_cooldown_ms=50 breaker_max_cooldown_ms=100",
                   workers=2)
        load = Load(self.nginx, "/confirmed")
        load.await_more(200)
        self.nginx.reload()
        load.await_more(200)
        self.kafka.tell("down")
        load.await_more(502, count=1)
        load.await_more(503, count=1)
        self.nginx.reload()
        self.kafka.tell("up")
        load.await_more(200)
        self.nginx.stop()
        load.stop()

        delivered = set(self.kafka.bodies("confirmed"))
        self.assertEqual(load.answered(200) - delivered, set())
        self.assertEqual(load.answered(503) & delivered, set())
        self.assertEqual(load.statuses(), {200, 502, 503})

    def test_every_202_is_at_a_healthy_broker_after_a_reload_and_a_stop(self):
        self.start("linger.ms=200", workers=2)
        load = Load(self.nginx, "/accepted")
        load.await_more(202)
        self.nginx.reload()
        load.await_more(202)
        self.nginx.stop()
        load.stop()
        self.assertEqual(load.answered(202) - set(self.kafka.bodies("accepted")), set())
        self.assertEqual(load.statuses(), {202})
