"""Flags, the settings file, the duraq command on a gateway's store, and the metrics."""

import json
import os
import re
import shutil
import subprocess

from gateway import parties
from gateway.parties import ends_with

ROOT = parties.HERE.parent.parent
LEAST = "--upstream", "opc.tcp://127.0.0.1:1", "--store", "unused", "--user", "ann:hidden"
SETTINGS = 'upstream = "opc.tcp://127.0.0.1:1"\nstore = "unused"\nuser = "ann:hidden"\n'


class Operation(parties.Case):
    def run_gateway(self, *flags):
        return subprocess.run(
            [os.environ["GATEWAY"], *flags], capture_output=True, text=True, cwd=self.directory, timeout=60
        )

    def file(self, content):
        path = self.directory / "file"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def assert_refused(self, cause, *flags):
        with self.subTest(cause):
            result = self.run_gateway("--check", *flags)
            self.assertNotEqual(result.returncode, 0)
            self.assertIn(cause, result.stderr)
            self.assertNotIn("hidden", result.stderr)

    def test_wrong_flags_are_named(self):
        self.assert_refused("--upstream and --store are required")
        self.assert_refused("nobody could log in", *LEAST[:4])
        for cause, *flags in [
            ("'--pasword' is not an option", "--pasword=hidden"),
            ("a word follows no flag", "--user", "bob:very", "hidden"),
            ("--port needs a whole number", "--port", "70000"),
            ("such as opc.tcp://plc:4840", "--upstream", "127.0.0.1:4840"),
            ("--upstream takes no login", "--upstream", "opc.tcp://bob:hidden@127.0.0.1"),
            ("--user needs NAME:PASSWORD", "--user", "hidden"),
            ("'ann' is given twice", "--user", "ann:hidden"),
            ("--keep-for 'anne' needs a user", "--keep-for", "anne"),
            ("--writer 'ann:...' needs a user", "--writer", "ann:hidden"),
            ("'weeks' in --keep-for is no term", "--keep-for", "ann,weeks=2"),
            ("needs --upstream-user", "--upstream-password", "hidden"),
            ("in place of the three dots", "--user", "bob:..."),
            ("--listen needs an address alone", "--listen", "127.0.0.1:4841"),
            ("--keep-anonymous needs --anonymous", "--keep-anonymous"),
            ("cannot read absent", "--users-file", "absent"),
            ("absent", "--config", "absent"),
        ]:
            self.assert_refused(cause, *LEAST, *flags)
        self.assert_refused("line 2 needs NAME:PASSWORD", *LEAST, "--users-file", self.file("bob:x\nhidden\n"))
        self.assert_refused(
            "line 1: a name or password begins or ends", *LEAST, "--users-file", self.file("bob:hidden \n")
        )

    def test_wrong_keys_and_values_are_named(self):
        for cause, line in [
            ("line 4: 'prot' is not a key", "prot = 1"),
            ("--port needs a whole number", "port = 70000"),
            ("line 4: 'port' needs one value", "port = [1, 2]"),
            ("line 4: 'port' needs one value", "port ="),
            ("line 4: 'anonymous' needs true or false", 'anonymous = "no"'),
            ("line 4: 'upstream-password' needs a whole number from 0 up, or a text", "upstream-password = hidden"),
            ("line 4: a quote is not closed", 'upstream-password = "hidden'),
            ("line 4: put a text with a backslash", r'upstream-password = "hidden\n"'),
            ("line 4: 'user' is given twice", 'user = "bob:hidden"'),
            ("line 4: write KEY = VALUE", "[upstream]"),
            ("line 4: write KEY = VALUE", "hidden"),
            ("line 4: this list has no ']'", 'writer = ["ann",'),
        ]:
            self.assert_refused(cause, "--config", self.file(SETTINGS + line))
        self.assert_refused("the file is UTF-16", "--config", self.file(SETTINGS.encode("utf-16")))

    def test_every_flag_is_a_key_and_is_in_the_manual(self):
        flags = set(re.findall(r"^  (--[a-z-]+)", self.run_gateway("--help").stdout, re.MULTILINE))
        self.assertGreater(len(flags), 25)
        manual = (ROOT / "docs/gateway.md").read_text()
        for flag in flags - {"--config", "--version"}:
            self.assertNotIn(
                "is not a key", self.run_gateway("--check", "--config", self.file(f"{flag[2:]} = 1")).stderr
            )
            self.assertRegex(manual, f"`(--)?{flag[2:]}[` ]")
        example = self.run_gateway("--check", "--config", ROOT / "tools/gateway/gateway.toml", "--user", "historian:x")
        self.assertIn("user historian: reads, kept for 30 days", example.stdout, example.stderr)

    async def test_it_runs_from_a_file_as_windows_saves_it(self):
        await self.start_plc("open62541")
        password = "a #b, [c] 'd' = \\e"
        lines = [
            "# The line",
            "allow-insecure = true  # for a trial",
            "port = 1",
            "user = [",
            '  "ann:secret",  # reads',
        ]
        lines += [
            "  \"historian:a #b, [c] 'd' = \\\\e\",",
            "]",
            "keep-for = ['historian, days=2, values=7']",
            "quota = 6_4",
            "",
        ]
        settings = self.file(b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
        await self.start_gateway("--config", settings, usual=())
        self.assertIn(
            "kept for 2 days and 7 values", self.run_gateway(*self.gateway.flags, "--store", "x", "--check").stdout
        )
        session = await self.connect("historian", password)
        created = await session.try_monitor(await session.subscribe(durable=False), parties.rig.INPUT, size=1)
        self.assertEqual(created.RevisedQueueSize, 7)
        self.assertRegex(self.gateway.metrics_path.read_text(), f"quota_bytes.* {64 << 20}\n")

        for cause, *flags in [
            ("is in use", "--port", self.gateway.url.rpartition(":")[2]),
            ("cannot write the metrics", "--metrics", "absent/metrics"),
            (str(self.gateway.store), "--store", self.gateway.store),
        ]:
            second = self.run_gateway(*LEAST, "--port", "0", *flags)
            self.assertEqual((second.returncode, cause in second.stderr), (1, True), second.stderr)

    async def test_the_duraq_command_and_the_metrics(self):
        await self.start("open62541")
        session = await self.login("historian")
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, await session.node("A"))
        await session.drain(subscription, until=ends_with(0))
        await session.close()
        await (await self.direct()).write([1.5, 2.5], await (await self.login()).node("A"))
        await self.until_metric("upstream_notifications_total", 3)
        self.assertEqual(self.gateway.metric("upstream_connected"), 1)
        promtool = shutil.which("promtool", path=os.environ["PROMTOOL_DIRECTORY"])
        if promtool or os.environ.get("CI") == "true":
            subprocess.run([promtool, "check", "metrics"], input=self.gateway.metrics_path.read_bytes(), check=True)
        else:
            print("promtool is not installed, so the form of the metrics is not checked")

        def duraq(*words):
            return subprocess.run([os.environ["DURAQ"], *words], capture_output=True, text=True, check=True).stdout

        self.assertIn("nsu=urn:test:nodes;s=A", duraq("info", self.gateway.store))
        self.gateway.stop()
        self.assertEqual(self.gateway.metric("upstream_connected"), 0)
        duraq("verify", self.gateway.store)
        self.assertIn("historian", json.dumps(json.loads(duraq("info", "--json", self.gateway.store))))
        self.assertRegex(duraq("dump", self.gateway.store), r"(?s)1\.5.*2\.5")
        duraq("compact", self.gateway.store)
        await self.gateway.begin()
        session = await self.login("historian")
        self.assertEqual((await session.take_over(subscription, until=ends_with(2.5))).values(), [1.5, 2.5])
