"""The mock Kafka cluster of tests/servers, and kcat to read it back."""

import json
import os
import subprocess

QUICK_RECOVERY = "reconnect.backoff.max.ms=100 topic.metadata.refresh.fast.interval.ms=50"


class Kafka:
    def __init__(self, test):
        self.process = subprocess.Popen([os.environ["ACKLINE_MOCK_KAFKA"], "1"], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        test.addCleanup(self.process.communicate)
        self.brokers = self.process.stdout.readline().strip()
        self.url = f"kafka://{self.brokers}"

    def producer(self, name="p", properties=""):
        return (f"ackline_producer {name} {self.url} delivery_timeout_ms=100000 {QUICK_RECOVERY} "
                f"{properties};")

    def tell(self, command):
        print(command, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "ok\n"

    def records(self, topic):
        command = ["kcat", "-q", "-J", "-F", "/dev/null", "-b", self.brokers, "-C", "-e", "-t", topic,
                   "-o", "beginning", "-X", "fetch.wait.max.ms=10"]
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        records = [json.loads(line) for line in output.splitlines()]
        for record in records:
            headers = record.get("headers", [])
            record["headers"] = dict(zip(headers[::2], headers[1::2]))
        return records

    def bodies(self, topic):
        return [record["payload"] for record in self.records(topic)]
