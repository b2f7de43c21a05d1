"""Unchanged clients lose nothing under a keep rule."""

import asyncio
import os
import subprocess
import sys
import tempfile
import unittest

from .trial import CASES, CLIENTS, EXAMPLE_SERVER, HERE, KEEPING_SERVER, PLAIN_SERVER, SHORT_SESSION, Trial, run_trials

# It calls SetSubscriptionDurable, and after a transfer it stalls for a little longer than its session timeout.
ASKING = (sys.executable, "-B", HERE / "asyncua_durable_client.py")
FOR_ANOTHER_USER = (*EXAMPLE_SERVER, "--user", "other:secret", "--keep-for", "other")

# The slowest come first.
PLANS = {
    "asks, kept": (ASKING, KEEPING_SERVER, Trial.server_killed),
    "asks, kept, long cut": (ASKING, KEEPING_SERVER, Trial.long_cut),
    **{(client, case): (CLIENTS[client], KEEPING_SERVER, CASES[case]) for client in CLIENTS for case in CASES},
    "asks, no remedy": ((*ASKING, *SHORT_SESSION), EXAMPLE_SERVER, Trial.server_killed),
    "asks, remedy": ((*ASKING, "--remedy"), EXAMPLE_SERVER, Trial.server_killed),
    "asks, remedy, long cut": ((*ASKING, "--remedy"), EXAMPLE_SERVER, Trial.long_cut),
    "without duraq": (CLIENTS["open62541"], PLAIN_SERVER, Trial.client_killed),
    "not kept": (CLIENTS["open62541"], FOR_ANOTHER_USER, Trial.client_leaves),
    "downtime": (CLIENTS["open62541"], (*KEEPING_SERVER, "--report-downtime"), Trial.server_killed),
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

    def test_asyncua_with_a_durable_subscription_needs_the_remedy_without_a_rule(self):
        self.assert_backlog_lost("asks, no remedy")
        self.assert_whole("asks, remedy")
        self.assert_whole("asks, remedy, long cut")

    def test_downtime_is_reported_only_on_request(self):
        def statuses(name):
            return [line for line in self.trial(name).other_lines if line.startswith("status ")]

        self.assert_whole("downtime")
        self.assertEqual(statuses("downtime"), ["status BadNoCommunication"])
        self.assertEqual(statuses(("open62541", "server killed")), [])

    def test_the_log_tells_what_becomes_of_a_subscription(self):
        self.assertRegex(
            self.trial(("open62541", "server killed")).server_log, "(?s)info: .*is durable.*is restored.*takes over"
        )


class Flags(unittest.TestCase):
    def test_a_kept_user_must_exist(self):
        with tempfile.TemporaryDirectory() as directory:
            flags = "--store", directory, "--port", "0", "--user", "alice:secret", "--keep-for", "bob"
            refused = subprocess.run([os.environ["DURABLE_SERVER"], *flags], capture_output=True, text=True, timeout=60)
        self.assertEqual(refused.returncode, 2)
        self.assertIn("--keep-for 'bob' needs a --user of that name", refused.stderr)
