"""TLS, logins and access lists, enforced by Kafka itself."""

import base64
import json
import os
import time
import unittest

from harness import LIBRDKAFKA, SERVER_FOLDER, SOON, Case, create_topic, java, send, stored_ids

TLS_BROKERS = os.environ["TEST_KAFKA_TLS_BROKERS"]
SASL_BROKERS = os.environ["TEST_KAFKA_SASL_BROKERS"]
SASL_TLS_BROKERS = os.environ["TEST_KAFKA_SASL_TLS_BROKERS"]
TRUSTING = f"ssl.ca.location={SERVER_FOLDER}/ca.pem"
# Before this, librdkafka sends SCRAM's nonce twice, which Kafka 4 refuses.
HAS_SOUND_SCRAM = LIBRDKAFKA >= (2, 6, 1)
TOPIC_AUTHORIZATION_FAILED = 29


def login(mechanism, password="sesame", protocol="sasl_plaintext"):
    return (f"security.protocol={protocol}", f"sasl.mechanism={mechanism}", "sasl.username=alice",
            f"sasl.password={password}")


def unsigned_token(user, seconds_left):
    now = int(time.time())
    parts = ({"alg": "none"}, {"sub": user, "iat": now - 7200, "exp": now + seconds_left})
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "."
                   for part in parts)


class Secured(Case):
    def setUp(self):
        self.topic = create_topic()

    def allow_only(self, user, operation="write"):
        java("allow", self.topic, user=user, operation=operation)

    def expect_delivery(self, brokers, *properties):
        confirmations = send(self.topic, [{"body": "hello"}], *properties, brokers=brokers)
        self.expect_acked(confirmations, 1)
        self.expect_outcomes_hold(self.topic, confirmations)

    def expect_denial(self, reason, brokers, *properties):
        (confirmation,) = send(self.topic, [{"body": "hello"}], *properties, brokers=brokers)
        self.expect_failed(confirmation, "denied", reason)
        self.assertEqual(stored_ids(self.topic), [])
        return confirmation


class Tls(Secured):
    def test_a_trusted_broker_is_served(self):
        self.expect_delivery(TLS_BROKERS, "security.protocol=ssl", TRUSTING)

    def test_an_untrusted_broker_is_not(self):
        self.expect_denial("certificate verify failed", TLS_BROKERS, SOON, "security.protocol=ssl",
                           f"ssl.ca.location={SERVER_FOLDER}/stranger.pem")

    def test_a_certificate_for_another_host_is_refused(self):
        self.expect_denial("certificate verify failed",
                           TLS_BROKERS.replace("localhost", "127.0.0.1"), SOON,
                           "security.protocol=ssl", TRUSTING)

    def test_a_client_certificate_names_the_user(self):
        client = ("security.protocol=ssl", TRUSTING, f"ssl.key.location={SERVER_FOLDER}/client.key",
                  f"ssl.certificate.location={SERVER_FOLDER}/client.pem")
        self.allow_only("alice")
        self.expect_denial("Topic authorization failed", TLS_BROKERS, *client)
        self.allow_only("CN=client")
        self.expect_delivery(TLS_BROKERS, *client)


class Passwords(Secured):
    def test_plain_logs_in_over_tls(self):
        self.allow_only("alice")
        self.expect_delivery(SASL_TLS_BROKERS, *login("PLAIN", protocol="sasl_ssl"), TRUSTING)

    def test_plain_with_a_wrong_password_is_denied(self):
        confirmation = self.expect_denial("Invalid username or password", SASL_BROKERS, SOON,
                                          *login("PLAIN", "swordfish"))
        self.assertNotIn("swordfish", confirmation["reason"])

    @unittest.skipUnless(HAS_SOUND_SCRAM, "librdkafka is too old")
    def test_scram_logs_in(self):
        self.allow_only("alice")
        self.expect_delivery(SASL_BROKERS, *login("SCRAM-SHA-256"))
        self.expect_delivery(SASL_TLS_BROKERS, *login("SCRAM-SHA-512", protocol="sasl_ssl"),
                             TRUSTING)

    @unittest.skipUnless(HAS_SOUND_SCRAM, "librdkafka is too old")
    def test_scram_with_a_wrong_password_is_denied(self):
        confirmation = self.expect_denial("invalid credentials", SASL_BROKERS, SOON,
                                          *login("SCRAM-SHA-512", "swordfish"))
        self.assertNotIn("2.6.1", confirmation["reason"])

    @unittest.skipIf(HAS_SOUND_SCRAM, "librdkafka is new enough")
    def test_scram_on_an_old_librdkafka_names_the_version_needed(self):
        self.expect_denial(r"2\.6\.1", SASL_BROKERS, SOON, *login("SCRAM-SHA-512"))


class Tokens(Secured):
    BEARER = ("security.protocol=sasl_plaintext", "sasl.mechanism=OAUTHBEARER")

    def from_file(self, token):
        path = self.temporary_folder() / "token"
        path.write_text(token + "\n")
        return (*self.BEARER, f"token_file={path}")

    def test_librdkafkas_own_token_logs_in(self):
        self.allow_only("bob")
        self.expect_delivery(SASL_BROKERS, *self.BEARER,
                             "enable.sasl.oauthbearer.unsecure.jwt=true",
                             "sasl.oauthbearer.config=principal=bob")

    def test_a_token_from_a_file_names_the_user(self):
        self.allow_only("bob")
        self.expect_denial("Topic authorization failed", SASL_BROKERS,
                           *self.from_file(unsigned_token("carol", 3600)))
        self.expect_delivery(SASL_BROKERS, *self.from_file(unsigned_token("bob", 3600)))

    def test_a_token_that_the_broker_refuses_is_denied(self):
        token = unsigned_token("", 3600)
        confirmation = self.expect_denial("invalid_token", SASL_BROKERS, SOON,
                                          *self.from_file(token))
        self.assertNotIn(token, confirmation["reason"])


class AccessLists(Secured):
    def test_a_user_who_may_only_look_cannot_write(self):
        self.allow_only("alice", "describe")
        confirmation = self.expect_denial("Topic authorization failed", SASL_BROKERS,
                                          *login("PLAIN"))
        self.assertEqual(confirmation["code"], TOPIC_AUTHORIZATION_FAILED)

    def test_a_forbidden_topic_costs_only_itself(self):
        for user, operation in (("bob", "write"), ("alice", "describe")):
            with self.subTest(user=user, operation=operation):
                self.allow_only(user, operation)
                permitted = create_topic()
                messages = [{"topic": topic, "body": ""} for topic in (permitted, self.topic) * 50]
                confirmations = send(permitted, messages, *login("PLAIN"), brokers=SASL_BROKERS)
                self.expect_acked(confirmations[::2], 50)
                self.expect_outcomes_hold(permitted, confirmations[::2])
                for each in confirmations[1::2]:
                    self.expect_failed(each, "denied", "Topic authorization failed")
                self.assertEqual(stored_ids(self.topic), [])
