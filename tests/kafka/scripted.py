"""Size limits, invalid records, quotas and logins. Usage: scripted.py ACKLINE [options]"""

import ctypes
import io
import itertools
import json
import os
import re
import ssl
import subprocess
import sys
import tempfile
import threading
import unittest
import urllib.request
from pathlib import Path

import scripted_broker as wire
from scripted_broker import NULL, pack, take, take_text, text

ACKLINE = sys.argv.pop(1)
DESCRIBE_CONFIGS = 32
TOO_LARGE, OUT_OF_ORDER, INVALID_RECORD, INVALID_DIFFERENT_RECORD = 10, 45, 87, -138
THROTTLE_MS = 7
LIBRDKAFKA = ctypes.CDLL("librdkafka.so.1")
NAMES_RECORDS = hasattr(LIBRDKAFKA, "rd_kafka_message_produce_errstr")
wire.VERSIONS[DESCRIBE_CONFIGS] = 0
wire.VERSIONS[wire.PRODUCE] = 8 if NAMES_RECORDS else 7


class Broker(wire.ScriptedBroker):
    """Limits a batch's size, finds some records invalid, and takes one secret."""

    def __init__(self, limit=1 << 20, tells=True, invalid=(), secret=b"", **options):
        self.limit, self.tells, self.invalid, self.secret = limit, tells, invalid, secret
        self.stored, self.creation_request = 0, b""
        self.numbers, self.next_sequences, self.producer_ids = [], {}, itertools.count(1)
        self.refused = threading.Event()
        super().__init__(**options)

    def answer(self, key, request):
        if key == wire.PRODUCE:
            return self.append(request)
        if key == wire.INIT_PRODUCER_ID:
            return pack("ihqh", 0, 0, next(self.producer_ids), 0)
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

    def judge(self, batch):
        """Like Kafka, it takes any sequence number from a producer that has stored nothing."""
        if len(batch) > self.limit:
            return TOO_LARGE
        if self.invalid:
            return INVALID_RECORD
        producer, epoch, sequence, count = take(io.BytesIO(batch[43:61]), "qhii")
        known_epoch, expected = self.next_sequences.get(producer, (epoch, sequence))
        if producer >= 0 and sequence != (expected if epoch == known_epoch else 0):
            return OUT_OF_ORDER
        self.next_sequences[producer] = epoch, sequence + count
        return 0

    def append(self, request: io.BytesIO):
        take(request, "hhii")
        take_text(request)
        batch = request.read(take(request, "iii")[2])
        error = self.judge(batch)
        answer = pack("i", 1) + text("orders") + pack("iihqqq", 1, 0, error, self.stored, -1, 0)
        if error:
            self.refused.set()
        else:
            self.stored += int.from_bytes(batch[57:61], "big")
            self.numbers += map(int, re.findall(rb"<line (\d+)>", batch))
        if NAMES_RECORDS:
            answer += pack("i", len(self.invalid))
            answer += b"".join(pack("i", i) + text(f"fault {i}") for i in self.invalid) + NULL
        return answer + pack("i", THROTTLE_MS)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, broker, *properties, verb=("send", "--topic", "orders")):
        self.enterContext(broker)
        command = [ACKLINE, *verb, "--json", "--to", f"kafka://127.0.0.1:{broker.port}"]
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

    def send_one_key(self, broker, count, *properties):
        lines = [json.dumps({"key": "k", "body": f"<line {i}>".ljust(200)}) for i in range(count)]
        verb = ("send", "--topic", "orders", "--format", "jsonl")
        outcomes = self.outcomes(self.start(broker, *properties, verb=verb), lines)
        self.assertTrue(broker.refused.is_set())
        return outcomes

    def test_a_limit_that_is_not_told_is_learnt_and_all_arrive_once_and_in_order(self):
        for limit, count in ((128 << 10, 5000), (3000, 300)):
            broker = Broker(limit=limit, tells=False)
            outcomes = self.send_one_key(broker, count, "linger.ms=50")
            self.assertEqual(outcomes.count("acked"), count, self.log[:2000])
            self.assertTrue(broker.numbers == [*range(count)])

    def test_a_refused_record_is_never_stored_after_a_later_one_of_its_key(self):
        broker = Broker(limit=20_000, tells=False)
        outcomes = self.send_one_key(broker, 500, "acks=1", "batch.num.messages=100")
        self.assertNotIn("unknown", outcomes)
        self.assertTrue(broker.numbers == [i for i, each in enumerate(outcomes) if each == "acked"])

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


class Quotas(Case):
    @unittest.skipIf(os.environ.get("WITH_SQLITE") == "0", "needs the SQLite store")
    def test_the_time_that_the_broker_throttled_is_a_metric(self):
        outbox = f"--outbox=sqlite:{self.folder}/out.db"
        subprocess.run([ACKLINE, "send", outbox, "--no-relay", "--topic=orders"],
                       input=b"a\nb\nc\n", check=True, capture_output=True)
        relay = self.start(Broker(), "batch.num.messages=1",
                           verb=("relay", outbox, "--metrics=127.0.0.1:0"))
        url = next(line.split()[-1] for line in relay.stderr if "metrics at" in line)
        for _ in range(3):
            self.assertEqual(json.loads(relay.stdout.readline())["outcome"], "acked")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            metrics = answer.read().decode()
        (seconds,) = re.findall(r"^ackline_broker_throttle_seconds_total\S* (.*)$", metrics, re.M)
        self.assertAlmostEqual(float(seconds), 3 * THROTTLE_MS / 1000)


class Logins(Case):
    def test_a_password_file_as_windows_saves_it_logs_in_or_is_named(self):
        file = self.folder / "secret"
        login = ("security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=alice",
                 f"password_file={file}")
        file.write_text("sesame\r\n", encoding="utf-8-sig")
        sender = self.start(Broker(secret=b"\0alice\0sesame"), *login)
        self.assertEqual(self.outcomes(sender, ["hello"]), ["acked"])

        file.write_text("sesame\r\n", encoding="utf-16")
        self.assertEqual(self.outcomes(self.start(Broker(), *login)), [])
        self.assertIn("save it as UTF-8", self.log)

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
