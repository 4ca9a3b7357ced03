"""ackline_metrics over several workers, as they come and go."""

import os
import signal
import subprocess

from harness import NginxTest, wait_until
from load import Load

HTTP = "ackline_producer p memory:// fail_topic=bad ring_bytes=65536;"
SERVER = """
    location /send { ackline_pass p topic=t; }
    location /fail { ackline_pass p topic=bad; }
"""


class Workers(NginxTest):
    def setUp(self):
        self.nginx = self.serve(HTTP, SERVER, workers=2)
        self.nginx.await_metric("ring_size_bytes", 2 * 65536)

    def send_through_both_workers(self):
        """Returns how many it sent."""
        served_by = []

        def has_met_both():
            served_by.append(self.nginx.post("/send").headers["x-worker"])
            return len(set(served_by)) == 2

        wait_until("both workers have answered", has_met_both)
        return len(served_by)

    def test_the_metrics_add_up_over_workers_and_pass_promtool(self):
        sent = self.send_through_both_workers()
        self.nginx.post("/fail")
        self.nginx.await_metric("messages_accepted_total", sent + 1, 'producer="p"')
        self.nginx.await_metric("confirm_latency_seconds_count", sent + 1)
        answer = self.nginx.get("/metrics")
        self.assertIn("version=0.0.4", answer.headers["content-type"])
        self.assertIn('topic="bad"', answer.body)
        subprocess.run(["promtool", "check", "metrics"], input=answer.body, text=True, check=True)

    def test_a_reload_keeps_the_counts_and_drops_the_old_gauges(self):
        sent = 0
        for _ in range(2):
            sent += self.send_through_both_workers()
            self.nginx.reload()
            self.assertEqual(self.nginx.metric("messages_accepted_total"), sent)
            self.nginx.await_metric("ring_size_bytes", 2 * 65536)

    def test_a_crash_keeps_the_counts(self):
        sent = self.send_through_both_workers()
        for pid in self.nginx.workers():
            # A worker posts its own figures before it answers, so ask until each has answered.
            wait_until("it has posted",
                       lambda: self.nginx.get("/metrics").headers["x-worker"] == str(pid))
        self.nginx.expected_alerts = "exited on signal 9"
        for pid in self.nginx.workers():
            os.kill(pid, signal.SIGKILL)
            self.nginx.await_log(f"worker process {pid} exited")
        self.assertEqual(self.nginx.metric("messages_accepted_total"), sent)
        self.nginx.await_metric("ring_size_bytes", 2 * 65536)

    def test_a_faulty_reload_leaves_the_old_workers_serving(self):
        self.nginx.expected_alerts = "ackline_producer"
        self.nginx.configure("ackline_producer p memory:// colour=red;", SERVER)
        self.nginx.process.send_signal(signal.SIGHUP)
        self.nginx.await_log('no property "colour"')
        self.assert_answer(self.nginx.post("/send"), 200)

    def test_reloads_under_load_refuse_nothing(self):
        load = Load(self.nginx, "/send")
        for _ in range(3):
            load.await_more(200)
            self.nginx.reload()
        load.await_more(200)
        load.stop()
        self.assertEqual(load.statuses(), {200})
