"""ack=durable with PostgreSQL as the store. Run it under tests/servers/postgres."""

import os
from unittest import mock

from harness import NginxTest
from load import Load

HTTP = f"""
    ackline_producer p memory://;
    ackline_outbox "{os.environ["ACKLINE_TEST_POSTGRES"]}";
"""
SERVER = "location /durable { ackline_pass p topic=t ack=durable; }"


class WithPostgres(NginxTest):
    def test_the_workers_deliver_all_that_they_stored_through_a_reload(self):
        nginx = self.serve(HTTP, SERVER, workers=2)
        load = Load(nginx, "/durable")
        load.await_more(200)
        nginx.reload()
        load.await_more(200)
        load.stop()
        nginx.reload()  # the old workers' counts are then final

        stored = nginx.metric("outbox_scheduled_total")
        self.assertGreaterEqual(stored, len(load.answered(200)))
        nginx.await_metric("outbox_attempts_total", stored, "completed")
        nginx.await_metric("outbox_pending_rows", 0)

    def test_workers_log_in_as_the_masters_environment_says(self):
        user, _, address = os.environ["ACKLINE_TEST_POSTGRES"].partition("//")[2].partition("@")
        name, _, password = user.partition(":")
        for variables, settings in (({"PGUSER": name, "PGPASSWORD": password}, ""),
                                    ({"WHO": name, "SECRET": password, "PGPASSWORD": "wrong"},
                                     "env.user=WHO env.password=SECRET")):
            with mock.patch.dict(os.environ, variables):
                nginx = self.serve(f"""ackline_producer p memory://;
                    ackline_outbox "postgresql://{address}" {settings};""", SERVER)
            self.assert_answer(nginx.post_when_available("/durable"), 200)
            nginx.await_metric("outbox_attempts_total", 1, "completed")
            nginx.await_metric("outbox_pending_rows", 0)
            nginx.stop()
