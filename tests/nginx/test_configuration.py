"""nginx -t, and the configuration in the manual."""

import re
import select
import socket
from pathlib import Path

from harness import HTTP_PREAMBLE, MODULE, USER, Nginx, NginxTest
from kafka import Kafka

PRODUCER = "ackline_producer p memory://;"


def passing(parameters):
    return f"location / {{ ackline_pass {parameters}; }}"


class Configuration(NginxTest):
    def test_each_fault_is_named_with_its_line(self):
        nginx = Nginx(self)
        for http, server, cause in (
            ("ackline_producer p ftp://x;", "", "must start with memory://"),
            ("ackline_producer p memory:// colour=red;", "", 'no property "colour"'),
            ("ackline_producer p memory:// ring_bytes=big;", "", "ring_bytes"),
            ("ackline_producer p memory:// ring_bytes;", "", "name=value"),
            ("ackline_producer p memory:// name=q;", "", "the directive's first word"),
            ("ackline_producer p kafka://127.0.0.1:1 acks=0;", "", "acks"),
            ("ackline_producer 'p q' memory://;", "", "a name is 1 to 63"),
            (PRODUCER * 2, "", 'the name "p" is taken'),
            ("ackline_outbox mysql://x;", "", "must start with sqlite:"),
            ("ackline_outbox sqlite:a colour=red;", "", 'no property "colour"'),
            ("ackline_outbox sqlite:a lease_ms=9;", "", "lease_ms"),
            ("ackline_outbox sqlite:;", "", "a path must follow"),
            ("ackline_outbox sqlite://a.db;", "", "with no //"),
            ("ackline_outbox sqlite:a; ackline_outbox sqlite:b;", "", "is duplicate"),
            (PRODUCER, passing("q topic=t"), "no ackline_producer has this name"),
            (PRODUCER, passing("p"), "needs a topic="),
            (PRODUCER, passing("p topic="), "the topic is empty"),
            (PRODUCER, passing("p topic=a topic=b"), "topic= is given twice"),
            (PRODUCER, passing("p topic=${uri"), "topic= is malformed"),
            (PRODUCER, passing("p topic=t ack=soon"), "accepted, confirmed or durable"),
            (PRODUCER, passing("p topic=t ack=durable"), "needs an ackline_outbox"),
            (PRODUCER, passing("p topic=t prefix=shop."), "outside the allowed prefixes"),
            (PRODUCER, passing("p topic=t prefix=$host"), "without variables"),
            (PRODUCER, passing("p topic=t colour=red"), 'no parameter "colour"'),
            (PRODUCER, passing("p topic=t; ackline_metrics"), "already has a handler"),
            (PRODUCER, "location / { proxy_pass http://127.0.0.1:1; ackline_pass p topic=t; }",
             "already has a handler"),
            (PRODUCER, passing("p topic=t; proxy_pass http://127.0.0.1:1"), "another handler"),
            (PRODUCER, passing("p topic=t; grpc_pass 127.0.0.1:1"), "another handler"),
            (PRODUCER, "location @named { ackline_pass p topic=t; empty_gif; }", "another handler"),
            (PRODUCER, "location / { location ~ a { ackline_metrics; stub_status; } }",
             "ackline_metrics: a later directive"),
        ):
            with self.subTest(cause):
                result = nginx.configure(http, server).check()
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, re.escape(cause) + r".* in .*nginx.conf:\d+")

    def test_a_password_is_not_repeated(self):
        for http in ("ackline_producer p amqp://u:sesame@127.0.0.1:port;",
                     "ackline_producer p kafka://127.0.0.1:1 sasl.password=sesame sesame;",
                     "ackline_outbox postgress://u:sesame@127.0.0.1/db;"):
            result = Nginx(self).configure(http).check()
            self.assertEqual(result.returncode, 1)
            self.assertNotIn("sesame", result.stderr)

    def test_a_check_dials_nothing_and_creates_no_store(self):
        with socket.create_server(("127.0.0.1", 0)) as broker:
            nginx = Nginx(self).configure(
                f"ackline_producer p kafka://127.0.0.1:{broker.getsockname()[1]};"
                "ackline_outbox sqlite:outbox.db;", passing("p topic=t ack=durable"))
            result = nginx.check()
            self.assertEqual(result.returncode, 0, result.stderr)
            self.assertEqual(select.select([broker], [], [], 0)[0], [])
        self.assertFalse((nginx.folder / "outbox.db").exists())

    def test_the_module_may_be_loaded_and_not_used(self):
        nginx = Nginx(self)
        nginx.write(f"""load_module {MODULE}; {USER} events {{}}
            http {{ {HTTP_PREAMBLE} server {{ listen 127.0.0.1:{nginx.port}; return 204; }} }}""")
        self.assert_answer(nginx.start().post("/"), 204)

    def test_the_manuals_configuration_works(self):
        kafka = Kafka(self)
        nginx = Nginx(self)
        manual = (Path(__file__).parents[2] / "docs/nginx.md").read_text()
        text = re.search(r"```nginx\n(.*?)```", manual, re.S)[1]
        for theirs, ours in {
            "/usr/local/lib/nginx/modules/ngx_http_ackline_module.so": MODULE,
            "user www-data;": USER,
            "/var/log/nginx/": "",
            "/var/lib/ackline/": "",
            "localhost:9092 delivery_timeout_ms=5000": f"{kafka.brokers} delivery_timeout_ms=100000",
            "127.0.0.1:8080": f"127.0.0.1:{nginx.port}",
            "http {": "http {" + HTTP_PREAMBLE,
        }.items():
            self.assertIn(theirs, text)
            text = text.replace(theirs, ours)
        nginx.write(text)
        nginx.start()

        self.assert_answer(nginx.post("/clicks", b"click"), 202)
        self.assert_answer(nginx.post("/topics/shop.carts?key=alice", b"cart"), 200)
        self.assertEqual(nginx.post("/topics/secrets").status, 400)
        self.assert_answer(nginx.post_when_available("/orders", b"order"), 200)
        nginx.await_metric("messages_confirmed_total", 3, 'outcome="acked"')
        for topic, body in (("clicks", "click"), ("shop.carts", "cart"), ("orders", "order")):
            self.assertEqual(kafka.bodies(topic), [body])
