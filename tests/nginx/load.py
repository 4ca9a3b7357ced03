"""wrk, sending numbered requests until it is told to stop."""

import re
import signal
import subprocess
from pathlib import Path

from harness import PATIENCE_SECONDS, wait_until


class Load:
    def __init__(self, nginx, path):
        self.output = nginx.folder / f"wrk-{path.strip('/')}"
        script = Path(__file__).with_name("numbered.lua")
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                ["wrk", "-t1", "-c16", "-d10m", "-s", script, nginx.url + path], stdout=output)
        nginx.test.addCleanup(self.stop)

    def answers(self):
        return re.findall(r"^(\d{3}) (\S+)\n", self.output.read_text(), re.M)

    def statuses(self):
        return {int(status) for status, _ in self.answers()}

    def answered(self, *statuses):
        return {number for status, number in self.answers() if int(status) in statuses}

    def await_more(self, *statuses, count=200):
        goal = len(self.answered(*statuses)) + count
        wait_until(f"{count} more answers of {statuses}",
                   lambda: len(self.answered(*statuses)) >= goal)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(PATIENCE_SECONDS)
