"""A lack of memory, threads or descriptors is exit status 1, so that a supervisor retries."""

import resource

from harness import MEMORY, PATIENCE, OutboxTest

MIB = 1 << 20


class Limits(OutboxTest):
    def setUp(self):
        super().setUp()
        self.outbox("init")
        self.relay = ("relay", "--outbox", self.url, "--drain")
        self.commands = (("send", self.write("in", "a\n")), ("bench", "--seconds", "0.01"),
                         (*self.relay, *MEMORY, "--metrics", "127.0.0.1:0"))

    def limited(self, arguments, limits):
        def apply():
            for kind, most in limits.items():
                resource.setrlimit(kind, (most, most))

        process = self.start(*arguments, preexec_fn=apply)
        stderr = process.communicate(timeout=PATIENCE)[1].decode()
        return process.returncode, stderr

    def test_memory(self):
        for command in self.commands:
            with self.subTest(command):
                status, stderr = self.limited((*command, "-X", f"ring_bytes={1024 * MIB}"),
                                              {resource.RLIMIT_AS: 900 * MIB})
                self.assertEqual(status, 1, stderr)
                self.assertIn("no memory", stderr)

    def test_threads(self):
        """Each thread's stack is as large as the limit on the first one's."""
        for command in self.commands:
            with self.subTest(command):
                status, stderr = self.limited(
                    command, {resource.RLIMIT_STACK: 1024 * MIB, resource.RLIMIT_AS: 900 * MIB})
                self.assertEqual(status, 1, stderr)
                self.assertIn("cannot start", stderr)

    def test_descriptors(self):
        config = self.write("c.ini", "[destination a]\nurl = memory://\n")
        for command in (self.commands[0], (*self.relay, "--config", config)):
            with self.subTest(command):
                statuses = {self.limited(command, {resource.RLIMIT_NOFILE: most})[0]
                            for most in (4, 64)}
                self.assertEqual(statuses, {0, 1})
