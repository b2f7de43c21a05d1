"""Unchanged clients lose nothing under a keep rule."""

import asyncio
import os
import subprocess
import sys
import tempfile
import unittest

from .trial import CASES, CLIENTS, EXAMPLE_SERVER, HERE, KEEPING_SERVER, PLAIN_SERVER, SHORT_SESSION, Trial, run_trials

# It calls SetSubscriptionDurable. After a transfer it sends no Publish request until it gets a new channel.
ASKING = (sys.executable, "-B", HERE / "asyncua_durable_client.py")
FOR_ANOTHER_USER = (*EXAMPLE_SERVER, "--user", "other:secret", "--keep-for", "other")
MOVING = ("node-opcua", "open62541")

# The slowest come first.
PLANS = {
    "asks, kept": (ASKING, KEEPING_SERVER, Trial.server_killed),
    "asks, kept, long cut": (ASKING, KEEPING_SERVER, Trial.long_cut),
    "asks, not kept": (ASKING, EXAMPLE_SERVER, Trial.server_killed),
    **{(client, case): (CLIENTS[client], KEEPING_SERVER, CASES[case]) for client in CLIENTS for case in CASES},
    "asks, short session": ((*ASKING, *SHORT_SESSION), EXAMPLE_SERVER, Trial.server_killed),
    "asks, remedy": ((*ASKING, "--remedy"), EXAMPLE_SERVER, Trial.server_killed),
    "asks, remedy, long cut": ((*ASKING, "--remedy"), EXAMPLE_SERVER, Trial.long_cut),
    "without duraq": (CLIENTS["open62541"], PLAIN_SERVER, Trial.client_killed),
    "not kept": (CLIENTS["open62541"], FOR_ANOTHER_USER, Trial.client_leaves),
    **{(client, "moves"): (CLIENTS[client], KEEPING_SERVER, Trial.client_moves) for client in MOVING},
}


class Keeping(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.outcomes = asyncio.run(run_trials(PLANS))

    def trial(self, name):
        if isinstance(self.outcomes[name], Exception):
            raise self.outcomes[name]
        return self.outcomes[name]

    def assert_whole(self, name, swallowed_may_be_late=False):
        with self.subTest(name):
            trial = self.trial(name)
            for tally in trial.values, trial.events:
                self.assertEqual(tally.lost(), [], trial.server_log)
                excused = trial.swallowed if swallowed_may_be_late else []
                self.assertEqual([number for number in tally.late() if number not in excused], [], trial.server_log)

    def assert_backlog_lost(self, name):
        trial = self.trial(name)
        self.assertGreaterEqual(len(trial.values.lost()), 3)
        self.assertGreaterEqual(len(trial.events.lost()), 1200)

    def test_each_client_gets_everything_in_order_after_each_failure(self):
        for client in CLIENTS:
            for case in CASES:
                # When it reconnects by itself, node-opcua skips a message in Republish, and gets that by Publish.
                self.assert_whole((client, case), client == "node-opcua" and not case.startswith("client"))

    def test_a_server_without_duraq_loses_the_backlog(self):
        self.assert_backlog_lost("without duraq")

    def test_a_user_whom_the_rule_does_not_name_is_not_kept(self):
        self.assert_backlog_lost("not kept")

    def test_asyncua_with_a_durable_subscription_loses_nothing_under_a_rule(self):
        self.assert_whole("asks, kept")
        self.assert_whole("asks, kept, long cut")

    def test_nor_without_a_rule(self):
        self.assert_whole("asks, not kept")

    def test_it_needs_the_remedy_if_its_watchdog_is_quicker_than_the_server(self):
        self.assert_backlog_lost("asks, short session")
        self.assert_whole("asks, remedy")
        self.assert_whole("asks, remedy, long cut")

    def test_a_client_may_return_under_another_application_uri(self):
        for client in MOVING:
            self.assert_whole((client, "moves"))
            self.assertRegex(self.trial((client, "moves")).server_log, "(?s)container-1.*container-2")

    def test_downtime_is_marked_for_a_kept_user_without_a_flag(self):
        def statuses(name):
            return [line for line in self.trial(name).other_lines if line.startswith("status ")]

        for client in CLIENTS:
            self.assertEqual(statuses((client, "server killed")), ["status BadNoCommunication"], client)
            self.assertEqual(statuses((client, "client killed")), [], client)
        self.assertEqual(statuses("asks, remedy"), [])

    def test_the_log_tells_what_becomes_of_a_subscription(self):
        self.assertRegex(
            self.trial(("open62541", "server killed")).server_log,
            "(?s)info: .*is durable.*starts to record.*restored.*returns to",
        )


class Flags(unittest.TestCase):
    def assert_refused(self, message, *flags):
        with tempfile.TemporaryDirectory() as directory:
            command = [os.environ["DURABLE_SERVER"], "--store", directory, "--port", "0", "--user", "alice:secret"]
            refused = subprocess.run([*command, *flags], capture_output=True, text=True, timeout=60)
        self.assertEqual(refused.returncode, 2)
        self.assertIn(message, refused.stderr)

    def test_a_kept_user_must_exist_or_be_a_thumbprint(self):
        for name in "bob", "", "a" * 39, "a" * 41, "a" * 40 + "  user.der":
            self.assert_refused(f"--keep-for '{name}' needs a --user of that name", "--keep-for", name)

    def test_terms_need_someone_to_keep(self):
        for flag in "--keep-seconds", "--keep-values":
            self.assert_refused("need --keep-for or --keep-anonymous", flag, "10")
            self.assert_refused(flag, "--keep-for", "alice", flag, "0")
