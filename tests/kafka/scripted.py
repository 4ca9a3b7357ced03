"""Size limits, invalid records and logins that change. Usage: scripted.py ACKLINE [options]"""

import ctypes
import io
import json
import ssl
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import scripted_broker as wire
from scripted_broker import NULL, pack, take, take_text, text

ACKLINE = sys.argv.pop(1)
DESCRIBE_CONFIGS = 32
TOO_LARGE, INVALID_RECORD, INVALID_DIFFERENT_RECORD = 10, 87, -138
LIBRDKAFKA = ctypes.CDLL("librdkafka.so.1")
NAMES_RECORDS = hasattr(LIBRDKAFKA, "rd_kafka_message_produce_errstr")
wire.VERSIONS[DESCRIBE_CONFIGS] = 0
wire.VERSIONS[wire.PRODUCE] = 8 if NAMES_RECORDS else 7


class Broker(wire.ScriptedBroker):
    """Limits a batch's size, finds some records invalid, and takes one secret."""

    def __init__(self, limit=1 << 20, tells=True, invalid=(), secret=b"", **options):
        self.limit, self.tells, self.invalid, self.secret = limit, tells, invalid, secret
        self.stored, self.creation_request = 0, b""
        self.refused = threading.Event()
        super().__init__(**options)

    def answer(self, key, request):
        if key == wire.PRODUCE:
            return self.append(request)
        if key == DESCRIBE_CONFIGS:
            start = pack("iih", 0, 1, 0 if self.tells else wire.TOPIC_DENIED)
            entry = text("max.message.bytes") + text(str(self.limit)) + bytes(3)
            entries = pack("i", 1) + entry if self.tells else pack("i", 0)
            return start + NULL + b"\2" + text("orders") + entries
        if key == wire.SASL_HANDSHAKE:
            return pack("hi", 0, 1) + text(take_text(request))
        if key == wire.SASL_AUTHENTICATE:
            if self.secret in request.read():
                return pack("h", 0) + NULL + pack("i", 0)
            self.refused.set()
            return pack("h", wire.AUTHENTICATION_FAILED) + text("Bad login") + pack("i", 0)
        if key == wire.CREATE_TOPICS:
            self.creation_request = request.getvalue()
        return super().answer(key, request)

    def append(self, request: io.BytesIO):
        take(request, "hhii")
        take_text(request)
        batch = request.read(take(request, "iii")[2])
        error = TOO_LARGE if len(batch) > self.limit else INVALID_RECORD if self.invalid else 0
        answer = pack("i", 1) + text("orders") + pack("iihqqq", 1, 0, error, self.stored, -1, 0)
        if error:
            self.refused.set()
        else:
            self.stored += int.from_bytes(batch[57:61], "big")
        if NAMES_RECORDS:
            answer += pack("i", len(self.invalid))
            answer += b"".join(pack("i", i) + text(f"fault {i}") for i in self.invalid) + NULL
        return answer + pack("i", 7)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, broker, *properties):
        self.enterContext(broker)
        command = [ACKLINE, "send", "--json", "--to", f"kafka://127.0.0.1:{broker.port}"]
        command += ["--topic", "orders"]
        for each in ("delivery_timeout_ms=60000", *properties):
            command += ["-X", each]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        sender = self.enterContext(subprocess.Popen(command, text=True, **pipes))
        self.addCleanup(sender.kill)
        return sender

    def finish(self, sender, lines=()):
        output, self.log = sender.communicate("".join(f"{line}\n" for line in lines), timeout=120)
        return sorted(map(json.loads, output.splitlines()), key=lambda each: each["line"])

    def outcomes(self, sender, lines=()):
        return [each["outcome"] for each in self.finish(sender, lines)]


class Limits(Case):
    def test_batches_fit_the_limit_that_the_broker_tells(self):
        broker = Broker(limit=128 << 10)
        outcomes = self.outcomes(self.start(broker), ["x" * 200] * 5000)
        self.assertEqual((outcomes.count("acked"), broker.stored), (5000, 5000))
        self.assertFalse(broker.refused.is_set())

    def test_one_large_record_fails_alone(self):
        for place in (0, 1, 150):
            lines = ["small"] * 299
            lines.insert(place, "x" * 200_000)
            confirmations = self.finish(self.start(Broker(limit=128 << 10)), lines)
            acked = {each["line"] for each in confirmations if each["outcome"] == "acked"}
            self.assertEqual({*range(1, 301)} - acked, {place + 1})

    def test_a_limit_that_is_not_told_is_learnt_from_the_first_refusal(self):
        broker = Broker(limit=128 << 10, tells=False)
        sender = self.start(broker, "linger.ms=200")
        burst = ["x" * 200] * 3000
        for _ in range(10):
            print(*burst[:600], sep="\n", file=sender.stdin, flush=True)
            if {json.loads(sender.stdout.readline())["outcome"] for _ in range(600)} != {"acked"}:
                break
        self.assertTrue(broker.refused.is_set())
        self.assertEqual(self.outcomes(sender, burst), ["acked"] * len(burst))

    def test_a_compressed_record_may_be_larger_than_the_limit(self):
        sender = self.start(Broker(limit=10_000), "compression.type=gzip")
        self.assertEqual(self.outcomes(sender, ["x" * 50_000] * 3), ["acked"] * 3)

    def test_a_new_topic_gets_its_settings(self):
        broker = Broker(topic_error=wire.UNKNOWN_TOPIC)
        sender = self.start(broker, "topology=create", "topic_setting.cleanup.policy=compact")
        self.assertEqual(self.outcomes(sender, ["hello"]), ["acked"])
        self.assertIn(text("cleanup.policy") + text("compact"), broker.creation_request)


class InvalidRecords(Case):
    def test_each_record_gets_its_own_code_and_text_if_librdkafka_has_them(self):
        for invalid in ([1], [0, 2]):
            sender = self.start(Broker(invalid=invalid), "linger.ms=30000", "batch.num.messages=3")
            confirmations = self.finish(sender, "abc")
            self.assertEqual([each["outcome"] for each in confirmations], ["failed"] * 3)
            for i, each in enumerate(confirmations):
                if not NAMES_RECORDS:
                    self.assertEqual(each["reason"], "Broker: Broker failed to validate record")
                elif i in invalid:
                    self.assertRegex(each["reason"], f"validate record: fault {i}$")
                else:
                    self.assertIn("part of a batch", each["reason"])
            bystanders = 3 - len(invalid) if NAMES_RECORDS else 0
            self.assertEqual(self.log.count(f"code {INVALID_DIFFERENT_RECORD}"), bystanders)


class Logins(Case):
    def expect_replacement(self, option, *properties):
        file = self.folder / "secret"
        file.write_text("stale-secret\n")
        broker = Broker(secret=b"fresh-secret")
        sender = self.start(
            broker, "security.protocol=sasl_plaintext", f"{option}={file}", *properties
        )
        print("waits", file=sender.stdin, flush=True)
        self.assertTrue(broker.refused.wait(60))
        file.write_text("fresh-secret\n")
        self.assertEqual(self.outcomes(sender), ["acked"])
        self.assertNotIn("-secret", self.log)

    def test_a_password_is_replaced_without_losing_a_message(self):
        self.expect_replacement("password_file", "sasl.mechanism=PLAIN", "sasl.username=alice")

    def test_a_token_is_replaced_without_losing_a_message(self):
        self.expect_replacement("token_file", "sasl.mechanism=OAUTHBEARER")

    def certificate(self, name):
        key, certificate = self.folder / f"{name}.key", self.folder / f"{name}.pem"
        command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        command += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [*command, "-keyout", key, "-out", certificate], check=True, capture_output=True
        )
        return certificate, key

    def test_a_certificate_is_replaced_without_losing_a_message(self):
        (trusted, _), (certificate, key) = self.certificate("old"), self.certificate("new")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        sender = self.start(
            Broker(tls=context), "security.protocol=ssl", f"ssl.ca.location={trusted}"
        )
        print("waits", file=sender.stdin, flush=True)
        self.assertTrue(any("certificate verify failed" in line for line in sender.stderr))
        certificate.replace(trusted)
        self.assertEqual(self.outcomes(sender), ["acked"])

    def test_a_refused_scram_login_says_if_librdkafka_is_too_old(self):
        sender = self.start(
            Broker(secret=b"never"),
            *("security.protocol=sasl_plaintext", "sasl.mechanism=SCRAM-SHA-256"),
            *("sasl.username=alice", "sasl.password=sesame"),
        )
        print("waits", file=sender.stdin, flush=True)
        warning = next(line for line in sender.stderr if "Bad login" in line)
        self.assertEqual("too old" in warning, LIBRDKAFKA.rd_kafka_version() < 0x02060100)


if __name__ == "__main__":
    unittest.main()
