"""check-includes on small trees, each with one include."""
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "tools/dev/scripts/check-includes"

ALLOWED = [
    ("tools/command/a.c", "engine/url/url.h"),
    ("producers/kafka/a.c", "engine/base/clock.h"),
    ("engine/outbox/relay/a.c", "engine/dispatch/client.h"),
    ("engine/outbox/a.c", "engine/outbox/writer/writer.h"),
    ("engine/dispatch/send/a.c", "engine/breaker/breaker.h"),
    ("tests/core/a.c", "engine/dispatch/engine.h"),
]
FORBIDDEN = [
    ("tools/nginx/a.c", "engine/dispatch/client.h"),
    ("producers/kafka/a.c", "engine/base/thread.h"),
    ("producers/kafka/a.c", "engine/url/url.h"),
    ("engine/otlp/a.c", "engine/telemetry/span.h"),
    ("engine/url/a.c", "producers/kafka/settings.h"),
    ("engine/include/ackline/a.h", "engine/base/clock.h"),
    ("engine/outbox/a.c", "engine/dispatch/engine.h"),
    ("engine/outbox/writer/a.c", "engine/outbox/relay/relay.h"),
    ("engine/outbox/relay/a.c", "engine/outbox/writer/writer.h"),
    ("engine/dispatch/a.c", "engine/outbox/outbox.h"),
    ("engine/breaker/a.c", "engine/dispatch/client.h"),
    ("engine/telemetry/a.c", "engine/dispatch/engine.h"),
    ("engine/base/clock.h", "engine/base/thread.h"),
    ("ring/a.c", "engine/base/clock.h"),
    ("ring/a.c", "tests/support/support.h"),
]


def check(source, header, spelling=None):
    with tempfile.TemporaryDirectory() as root:
        for name, text in ((header, ""), (source, "#include " + (spelling or f'"{header}"'))):
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)


class Includes(unittest.TestCase):
    def expect_violation(self, source, header, spelling=None):
        result = check(source, header, spelling)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stdout, f"^{source}:1: .* may not include {header}\n$")

    def test_an_include_that_points_down_passes(self):
        for source, header in ALLOWED:
            with self.subTest(source=source, header=header):
                result = check(source, header)
                self.assertEqual((result.returncode, result.stdout), (0, ""))

    def test_any_other_fails_and_is_named(self):
        for source, header in FORBIDDEN:
            with self.subTest(source=source, header=header):
                self.expect_violation(source, header)

    def test_the_spelling_does_not_matter(self):
        for spelling in ('"../dispatch/engine.h"', "<engine/dispatch/engine.h>"):
            with self.subTest(spelling=spelling):
                self.expect_violation("engine/breaker/a.c", "engine/dispatch/engine.h", spelling)

    def test_dispatch_may_not_include_the_public_outbox_header(self):
        self.expect_violation("engine/dispatch/a.c", "engine/include/ackline/outbox.h",
                              "<ackline/outbox.h>")

    def test_a_folder_without_a_rule_fails(self):
        result = check("engine/new/a.c", "ring/ring.h")
        self.assertEqual(result.returncode, 1)
        self.assertIn("engine/new/a.c: check-includes has no rule", result.stdout)


if __name__ == "__main__":
    unittest.main()
