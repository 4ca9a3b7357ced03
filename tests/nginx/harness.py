"""A real nginx with the module, in a temporary folder and on a loopback port, and curl to call it."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from dataclasses import dataclass
from pathlib import Path

NGINX = shutil.which("nginx") or "/usr/sbin/nginx"
MODULE = os.environ["ACKLINE_NGINX_MODULE"]
PATIENCE_SECONDS = 120
USER = "user root;" if os.geteuid() == 0 else ""
OWN_FILES = "access_log access.log brief;" + "".join(
    f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
HTTP_PREAMBLE = "log_format brief '$status $uri';" + OWN_FILES

TRACE_ID, SPAN_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE_ID}-{SPAN_ID}-01"


def wait_until(what, holds):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := holds()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.02)
    return result


@dataclass
class Answer:
    status: int
    headers: dict
    body: str


class Call:
    """One run of curl, which may still be waiting."""

    def __init__(self, url, body, options):
        command = ["curl", "-q", "-si", "--noproxy", "*", "-m", str(PATIENCE_SECONDS), *options, url]
        with tempfile.TemporaryFile() as file:
            if body is not None:
                file.write(body)
                file.seek(0)
                command += ["--data-binary", "@-"]
            self.process = subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE)

    def answer(self):
        """The status is 0 if there was none."""
        text = self.process.communicate()[0].decode().removeprefix("HTTP/1.1 100 Continue\r\n\r\n")
        head, _, body = text.partition("\r\n\r\n")
        first, *lines = head.split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        return Answer(int(first.split()[1]) if first else 0, headers, body)

    def hang_up(self):
        self.process.kill()
        self.process.communicate()


class Nginx:
    def __init__(self, test):
        self.test = test
        self.folder = Path(tempfile.mkdtemp(prefix="ackline-nginx-"))
        self.process = None
        self.expected_alerts = None
        # nginx inherits it, so the port is never free for another test to take.
        self.listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.listener.setblocking(False)
        self.port = self.listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http2 = ("--http2-prior-knowledge", "--unix-socket", f"{self.folder}/http2")
        self.command = [NGINX, "-p", f"{self.folder}/", "-c", "nginx.conf", "-e", "error.log",
                        "-g", "daemon off; pid nginx.pid;"]
        test.addCleanup(self.remove)

    def write(self, text):
        (self.folder / "nginx.conf").write_text(text)

    def configure(self, http, server="", workers=1, main="", events=""):
        self.write(f"""load_module {MODULE}; {USER} {main}
            worker_processes {workers};
            error_log error.log notice;
            events {{ {events} }}
            http {{
                {HTTP_PREAMBLE}
                {http}
                server {{
                    listen 127.0.0.1:{self.port};
                    listen unix:{self.folder}/http2 http2;
                    add_header X-Worker $pid always;
                    add_header X-Number $arg_number always;
                    location = /metrics {{ ackline_metrics; }}
                    {server}
                }}
            }}""")
        return self

    def check(self):
        return subprocess.run([*self.command, "-t"], capture_output=True, text=True, check=False)

    def start(self):
        descriptor = self.listener.fileno()
        (self.folder / "http2").unlink(missing_ok=True)
        self.process = subprocess.Popen(
            self.command, env=os.environ | {"NGINX": f"{descriptor};"}, pass_fds=[descriptor],
            stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        probe = self.begin("/metrics", None)
        wait_until("nginx answers or ends",
                   lambda: probe.process.poll() is not None or self.process.poll() is not None)
        probe.hang_up()
        self.test.assertIsNone(self.process.poll(), self.log())
        return self

    def log(self, name="error.log"):
        return (self.folder / name).read_text(errors="replace")

    def await_log(self, part, name="error.log"):
        wait_until(f"{name} has '{part}'", lambda: part in self.log(name))

    def workers(self):
        log = self.log().rpartition("using inherited sockets")[2]
        started = re.findall(r"start worker process (\d+)", log)
        return {int(pid) for pid in started if f"worker process {pid} exited" not in log}

    def reload(self):
        old = wait_until("there are workers", self.workers)
        self.process.send_signal(signal.SIGHUP)
        wait_until("the old workers are gone", lambda: not old & self.workers())

    def stop(self, how=signal.SIGQUIT):
        self.process.send_signal(how)
        self.await_end()

    def await_end(self):
        self.test.assertEqual(self.process.wait(PATIENCE_SECONDS), 0)

    def kill(self):
        self.process.kill()
        self.process.wait()
        for pid in self.workers():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def remove(self):
        """A crashed worker or a leaked connection fails the test, whatever it was about."""
        try:
            if self.process and self.process.poll() is None:
                self.stop()
            if self.process:
                alerts = re.findall(r".*\[(?:alert|crit|emerg)\].*", self.log())
                expected = self.expected_alerts
                self.test.assertEqual(
                    [line for line in alerts if not (expected and expected in line)], [])
        finally:
            if self.process and self.process.poll() is None:
                self.kill()
            self.listener.close()
            shutil.rmtree(self.folder)

    def begin(self, path, body=b"x", *options):
        return Call(self.url + path, body, options)

    def post(self, path, body=b"x", *options):
        return self.begin(path, body, *options).answer()

    def post_when_available(self, *arguments):
        """A worker on a slow machine may start to serve before its outbox is open."""
        def attempt():
            answer = self.post(*arguments)
            return answer.body != "refused: unavailable\n" and answer

        return wait_until("it is available", attempt)

    def get(self, path):
        return self.post(path, None)

    def connect(self, path):
        """Sends a POST, and returns the socket for status_of."""
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_SECONDS)
        client.sendall(f"POST {path} HTTP/1.0\r\nContent-Length: 1\r\n\r\nx".encode())
        return client

    @staticmethod
    def status_of(client):
        with client, client.makefile("rb") as answer:
            return int(answer.read().split()[1])

    @contextlib.contextmanager
    def paused(self):
        """The workers meet all that arrives meanwhile in one turn of their loops."""
        workers = self.workers()
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in workers:
                os.kill(pid, signal.SIGCONT)

    def metric(self, name, labels=""):
        """The sum of the series whose labels hold this text."""
        series = re.findall(rf"^ackline_{name}({{.*}})? (\S+)$", self.get("/metrics").body, re.M)
        return sum(float(value) for its_labels, value in series if labels in its_labels)

    def await_metric(self, name, value, labels=""):
        wait_until(f"{name} {labels} is {value}", lambda: self.metric(name, labels) == value)


class NginxTest(unittest.TestCase):
    def serve(self, *arguments, **options):
        return Nginx(self).configure(*arguments, **options).start()

    def assert_answer(self, answer, status, body=""):
        self.assertEqual((answer.status, answer.body), (status, body))
