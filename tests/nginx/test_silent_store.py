"""A worker stops although PostgreSQL is silent. Run it under tests/servers/postgres."""

import os
import signal

from harness import NginxTest
from silent_proxy import SilentProxy

GUARD_SECONDS = 45  # short of the store's own limit on a silent server
SERVER = "location /durable { ackline_pass p topic=t ack=durable; }"


class SilentStore(NginxTest):
    def setUp(self):
        self.proxy = SilentProxy(self, os.environ["ACKLINE_TEST_POSTGRES"])

    def start(self):
        return self.serve(f"""ackline_producer p memory://;
                              ackline_outbox "{self.proxy.url}?connect_timeout=3600";""",
                          SERVER, main="worker_shutdown_timeout 200ms;")

    def quit(self, nginx):
        nginx.process.send_signal(signal.SIGQUIT)
        self.assertEqual(nginx.process.wait(GUARD_SECONDS), 0)

    def test_a_request_in_flight_is_not_answered_200(self):
        nginx = self.start()
        self.assert_answer(nginx.post_when_available("/durable"), 200)
        self.proxy.go_silent()
        call = nginx.begin("/durable")
        self.proxy.await_unanswered()
        self.quit(nginx)
        nginx.listener.close()
        self.assertNotEqual(call.answer().status, 200)

    def test_a_store_that_is_still_opening_is_left_behind(self):
        self.proxy.go_silent()
        nginx = self.start()
        self.assert_answer(nginx.post("/durable"), 503, "refused: unavailable\n")
        self.quit(nginx)
