import contextlib
import resource
import sqlite3

from harness import CommandTest, jsonl, parse

URL = "sqlite:outbox.db"


class Mistakes(CommandTest):
    def test_options(self):
        for cause, *arguments in [
            ("need --outbox", "send", "--no-relay"),
            ("give --topic", "send", "--outbox", URL),
            ("to the relay instead", "send", "--outbox", URL, "--no-relay", "--to", "memory://"),
            ('no producer to take "typo"', "send", "--outbox", URL, "--no-relay", "--topic", "t",
             "-X", "typo=1"),
            ("--outbox is needed", "relay"),
            ("--outbox is needed", "outbox", "stats"),
            ("sqlite:", "relay", "--outbox", "outbox.db", "--to", "memory://"),
            ("must start with memory://", "relay", "--outbox", URL, "--to", "nowhere"),
            ("lease_ms must be", "relay", "--outbox", URL, "--to", "memory://", "-X", "lease_ms=0"),
            ("--to may be given only once", "send", "--to", "memory://", "--to", "memory://"),
            ("belong in the file", "relay", "--config", "x.ini", "--to", "memory://"),
            ("x.ini: No such file", "relay", "--config", "x.ini"),
            ("Is a directory", "relay", "--config", "."),
            ("--state must be", "outbox", "list", "--outbox", URL, "--state", "lost"),
            ("cannot be empty", "outbox", "discard", "--outbox", URL, "--id", ""),
        ]:
            with self.subTest(arguments):
                self.refused(cause, *arguments)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_configuration_files(self):
        route = "[destination a]\nurl = memory://\n"
        for cause, text in [
            ("no [destination ID]", ""),
            ("[destination b] has no url", route + "[destination b]\nwindow = 1\n"),
            ("c.ini:1: [outbox] or", "url = memory://\n"),
            ("c.ini:3: a section is", "\n[destinations]\nurl = memory://\n"),
            ("c.ini:1: name = value expected, or [section]", "[outbox\nurl = x\n"),
            ("c.ini:2: the destination's id is empty", "[destination]\nurl = memory://\n"),
            ("c.ini:2: the section's name is longer", f"[destination {'d' * 37}]\nurl = x\n"),
            ("c.ini:1: lines must end with LF", route.replace("\n", "\r")),
            ("c.ini:4: [destination a] already has a url", route + route),
            ("c.ini:3: the value's quote is not closed", route + 'name = "hunter2 ;x"\n'),
            ("c.ini:3: a comment after a value", route + "name = hunter2  # old\n"),
            ("c.ini:3: a comment after a value", route + 'name = "hunter2"\t# old\n'),
            ("c.ini:1: the line has a NUL byte; save the file as UTF-8", route.encode("utf-16")),
            ('c.ini:2: the outbox has no setting "leash"', "[outbox]\nleash = 1\n"),
            ("c.ini:3: name = value expected", route + "hunter2\n"),
            ("c.ini:3: backoff must be", route + "backoff = hunter2\n"),
            ("c.ini:3: the environment variable", route + "env.password = hunter2\n"),
            ("c.ini:3: the line is too large", route + "name = " + "x" * 9000),
            ('destination a: memory:// has no property "pasword"', route + "pasword = hunter2\n"),
        ]:
            with self.subTest(cause):
                result = self.refused(cause, "relay", "--outbox", URL, "--drain", "--config",
                                      self.write("c.ini", text))
                self.assertNotIn("hunter2", result.stderr)


class Files(CommandTest):
    def test_names_ignore_letter_case_and_values_may_be_quoted(self):
        for written, meant in [('"a b "', "a b "), ("'\"a'  ; note", '"a'), ('"a;#=b"', "a;#=b"),
                               ('a"b"', 'a"b"'), ("MiXed", "MiXed"), ('"a #b"', "a #b")]:
            self.ackline("send", "--outbox", URL, "--no-relay", "--topic", "t",
                         "--destination", "Main", data=b"a")
            config = self.write("c.ini", f'\ufeff[Outbox]\nURL = "{URL}"\n[ DESTINATION  Main ]\n'
                                         f"ENV.Url = 'Where'\nName = {written}\n")
            result = self.ackline("relay", "--config", config, "--drain", "-v",
                                  env={"Where": "memory://"})
            self.assertIn(f"ackline: {meant}: message ", result.stderr)

    def test_a_file_that_is_not_an_outbox_is_left_alone(self):
        text = "These are my notes.\n" * 100
        process = self.start("outbox", "init", "--outbox", "sqlite:" + self.write("notes", text))
        self.assertIn(b"notes", process.stderr.read())
        self.assertNotEqual(process.wait(), 0)
        self.assertEqual((self.folder / "notes").read_text(), text)

    def test_an_applications_database_is_joined_only_on_request(self):
        with contextlib.closing(sqlite3.connect(self.folder / "outbox.db")) as database:
            database.execute("CREATE TABLE orders (id)")
        self.ackline("outbox", "init", "--outbox", URL, status=1)
        self.ackline("outbox", "init", "--outbox", URL, "--join")
        self.ackline("send", "--outbox", URL, "--to", "memory://", "--topic", "t", data=b"a")

    def test_a_full_disk_leaves_a_prefix_that_a_second_run_completes(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (500000, 500000))

        def rows():
            return [row["id"] for row in
                    parse(self.ackline("outbox", "list", "--outbox", URL, "--json").stdout)]

        # Only the large line cannot fit, so the commits after its own would succeed.
        lines = [{"id": str(i), "body": "x" * 900000 if i == 100 else ""} for i in range(3000)]
        send = ("send", "--outbox", URL, "--no-relay", "--topic", "t", "--format", "jsonl",
                "--json", self.write("in", jsonl(lines)))
        result = self.ackline(*send, preexec_fn=limit_file_size, status=1)
        stored = [each["id"] for each in parse(result.stdout) if each["outcome"] == "stored"]
        self.assertIn(f"in:{len(stored) + 1}: not known to be stored", result.stderr)
        self.assertEqual(rows(), stored)
        self.ackline(*send)
        self.assertEqual(rows(), [line["id"] for line in lines])
