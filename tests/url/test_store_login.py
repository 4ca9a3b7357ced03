"""A store's properties, in each command that opens one. Runs under tests/servers/postgres."""
import os

from harness import ENVIRONMENT, MEMORY, CommandTest, parse

RIGHT = ENVIRONMENT.pop("PGPASSWORD")
URL = f"postgresql://127.0.0.1:{os.environ['PGPORT']}"


class StoreLogin(CommandTest):
    def test_each_command_takes_the_password_and_the_schema(self):
        self.write("password", RIGHT + "\n")
        self.write("relay.ini", f"[outbox]\nurl = {URL}\nfile.password = password\nschema = mail\n"
                                "[destination default]\nurl = memory://\n")
        store = ("--outbox", URL, "-X", "file.outbox.password=password", "-X", "outbox.schema=mail")

        self.assertIn("password", self.ackline("outbox", "init", "--outbox", URL, status=1).stderr)
        self.ackline("outbox", "init", *store)
        for relay in (("--config", "relay.ini"), (*store, *MEMORY)):
            self.ackline("send", *store, "--no-relay", "--topic", "a", data=b"a\n")
            self.assertEqual(len(parse(self.ackline("outbox", "list", *store, "--json").stdout)), 1)
            result = self.ackline("relay", *relay, "--drain", "--json")
            self.assertEqual([each["outcome"] for each in parse(result.stdout)], ["acked"])
        self.ackline("bench", *store, *MEMORY, "--count", "10")
        # The schema was used: the default one has no outbox.
        self.assertNotEqual(self.start("outbox", "stats", *store[:4]).wait(), 0)

    def test_a_wrong_property_is_named_without_its_value(self):
        for cause, *arguments in [
            ("outbox.NAME=VALUE", "outbox", "stats", "-X", "password=hunter2"),
            ('no setting "create"', "outbox", "stats", "-X", "outbox.create=true"),
            ('no setting "pasword"', "relay", *MEMORY, "-X", "outbox.pasword=hunter2"),
            ('memory:// has no property "password"', "relay", *MEMORY, "-X", "password=hunter2"),
        ]:
            self.assertNotIn("hunter2", self.refused(cause, *arguments, "--outbox", URL).stderr)
