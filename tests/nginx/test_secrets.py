"""Workers use what the master read. A topic stands for a password, since tests can see it."""

import os
import subprocess
from pathlib import Path
from unittest import mock

from gateway import GatewayTest
from harness import Nginx, wait_until

SERVER = "location /send { ackline_pass k; }"


class Secrets(GatewayTest):
    def assert_sends_to_t(self):
        self.assert_answer(self.nginx.post("/send", b"sent"), 200)
        self.assertEqual(self.kafka.bodies("t"), ["sent"])

    @mock.patch.dict(os.environ, SECRET="t")
    def test_a_variable_needs_no_env_directive_and_a_signal_does_not_need_the_variable(self):
        self.start(SERVER, kafka="env.topic=SECRET")
        old = self.nginx.workers()
        del os.environ["SECRET"]
        subprocess.run([*self.nginx.command, "-s", "reload"], check=True, capture_output=True)
        wait_until("the old workers are gone", lambda: not old & self.nginx.workers())
        self.assert_sends_to_t()

    @mock.patch.dict(os.environ, SECRET="other")
    def test_an_env_directives_value_comes_before_the_masters(self):
        self.start(SERVER, kafka="env.topic=SECRET", main="env SECRET=t;")
        self.assert_sends_to_t()

    def test_a_file_is_read_by_the_master_at_each_reload(self):
        path = Path(Nginx(self).folder, "secret")
        path.write_text("other\n")
        self.start(SERVER, kafka=f"file.topic={path}")
        path.write_text("t\n")
        self.nginx.reload()
        path.unlink()
        self.assert_sends_to_t()

    def test_a_check_fails_without_the_secret(self):
        for http, cause in (
            ("ackline_producer p memory:// env.topic=ACKLINE_UNSET;", "is not set"),
            ("ackline_producer p memory:// file.topic=missing;", "No such file"),
            ("ackline_outbox sqlite:a env.lease_ms=ACKLINE_UNSET;", "is not set"),
        ):
            result = Nginx(self).configure(http).check()
            self.assertEqual(result.returncode, 1)
            self.assertIn(cause, result.stderr)
