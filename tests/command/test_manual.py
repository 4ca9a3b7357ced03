"""The manual page and bash completion, against every command's --help."""

import os
import re
import subprocess
from pathlib import Path

from harness import ACKLINE, CommandTest

SOURCES = Path(__file__).resolve().parents[2] / "tools/command"


class FromHelp(CommandTest):
    def helps(self, *words):
        """Each command's words, its help, and the names of its own commands."""
        text = self.ackline(*words, "--help").stdout
        names = re.findall(r"^  (\w+) ", text.partition("Commands:")[2], re.M)
        yield words, text, names
        for name in names:
            yield from self.helps(*words, name)

    def complete(self, *words):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _ackline "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
        return subprocess.check_output(
            ["bash", "-c", script, SOURCES / "completion.bash", ACKLINE, *words], text=True).split()

    def test_the_manual_says_all_that_help_does(self):
        page = self.folder / "ackline.1"
        subprocess.run([SOURCES / "make-manual", ACKLINE, page], check=True)
        shown = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page],
                               capture_output=True, text=True, check=True,
                               env={**os.environ, "LC_ALL": "C"})
        self.assertEqual(shown.stderr, "")
        manual = " ".join(shown.stdout.split())
        self.assertIn(self.ackline("--version").stdout.strip(), manual)
        for words, text, _ in self.helps():
            with self.subTest(words):
                said = re.sub(r"^(Usage|Commands|Options):", "", text, flags=re.M)
                self.assertIn(" ".join(said.split()), manual)

    def test_completion_offers_every_command_and_option(self):
        for words, text, names in self.helps():
            with self.subTest(words):
                if names:
                    self.assertEqual(self.complete(*words, "")[:len(names)], names)
                else:
                    options = re.findall(r"^  .{4}(--\S+)", text.partition("Options:")[2], re.M)
                    self.assertIn("--help", options)
                    self.assertEqual(self.complete(*words, "--"), options)

    def test_completion_narrows_and_leaves_files_to_bash(self):
        self.assertEqual(self.complete("se"), ["send"])
        self.assertEqual(self.complete("--v"), ["--version"])
        self.assertEqual(self.complete("send", "file", "--fo"), ["--format"])
        self.assertEqual(self.complete("send", "--format", "j"), ["jsonl"])
        self.assertEqual(self.complete("send", "--topic", ""), [])
        self.assertEqual(self.complete("send", ""), [])
        self.assertEqual(self.complete("sned", ""), [])
