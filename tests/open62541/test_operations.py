"""The duraq command and the example server's administration, on stores that real servers write."""

import asyncio
import csv
import io
import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import ua
from rig import PLANT, Case, alarm_filter, names, outcome
from test_values import every_type

ROOT = Path(__file__).parent.parent.parent
HOSTILE = '=cmd|"x"\\\n\x1b[2J\u202e;@a'
USERS = ("alice", "bob", "root")
LOGIN = ("--allow-insecure", *(word for name in USERS for word in ("--user", f"{name}:-")), "--admin", "root")
FIXED_COLUMNS = ["queue", "name", "source_time", "server_time", "status", "after_gap", "value"]


class Operations(Case):
    def duraq(self, command, *words):
        return subprocess.check_output([os.environ["DURAQ"], command, self.server.store, *map(str, words)]).decode()

    def info(self):
        return json.loads(self.duraq("info", "--json"))

    def table(self, *words):
        return list(csv.DictReader(io.StringIO(self.duraq("dump", *words))))

    def metrics(self):
        """By their names and labels, without the label that names the store."""
        lines = re.sub(r'\{store=".*"\}|,store=".*"', "", self.duraq("info", "--prometheus")).splitlines()
        return {name: float(value) for name, value in (one.rsplit(" ", 1) for one in lines if one[0] != "#")}

    async def until_connected(self, wanted):
        async def is_noted():
            return self.info()["subscriptions"][0]["connected"] is wanted

        await self.eventually(is_noted)
        return self.info()["subscriptions"][0]

    async def fill(self, *flags):
        """Input, alarms about Input, and Input again in a queue that overflows."""
        self.serve("DURABLE_SERVER", *LOGIN, *flags)
        client = await self.connect("alice")
        self.id = await client.subscribe()
        self.items = [
            await client.monitor(self.id),
            await client.monitor(self.id, PLANT, handle=2, only=alarm_filter()),
            await client.monitor(self.id, handle=3, size=2),
        ]
        await client.write([1.5, 95, 20.25])
        return client

    def promtool(self, *words, **how):
        program = shutil.which("promtool", path=os.environ["PROMTOOL_DIRECTORY"] + os.pathsep + os.environ["PATH"])
        if program is None and os.environ.get("CI") != "true":
            self.skipTest("promtool is not installed")
        done = subprocess.run([program, *words], capture_output=True, text=True, cwd=self.directory, **how)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)


class Info(Operations):
    async def test_it_follows_the_client_and_the_server(self):
        began = datetime.now(UTC)
        client = await self.fill("--quota", "64")
        present = await self.until_connected(True)
        self.assertEqual((present["owner"]["user_id"], present["expires"]), ("alice", None))
        self.assertEqual(
            [one["name"] for one in self.info()["queues"]], [f"ns=1;s={n}" for n in ("Input", "Plant", "Input")]
        )
        self.assertEqual(self.info()["store"]["quota_bytes"], 64 << 20)
        text = self.duraq("info")
        self.assertRegex(text, r"Store: in use\nSpace: .* used, \d+% of the quota of 64.0 MiB")
        self.assertRegex(text, rf"name\n +{self.id}/{self.items[2]} data +2 +2 100.0% .* ns=1;s=Input\n")

        await client.close()
        away = await self.until_connected(False)
        seen, expires = (datetime.fromisoformat(away[name]) for name in ("last_seen", "expires"))
        self.assertTrue(began <= seen <= datetime.now(UTC))
        self.assertTrue(began + timedelta(minutes=59) <= expires <= datetime.now(UTC) + timedelta(hours=1))

        await (await self.connect("alice")).transfer(self.id)
        await self.until_connected(True)
        self.server.stop(9)
        self.assertFalse(self.info()["store"]["open"])
        self.assertEqual([self.info()["subscriptions"][0][name] for name in ("connected", "expires")], [False, None])
        self.server.start()
        self.assertGreaterEqual((await self.until_connected(False))["last_seen"], away["last_seen"])

    async def test_metrics_have_the_backlog_and_pass_promtool(self):
        await (await self.fill("--quota", "64", "--keep-for", "bob")).close()
        await self.until_connected(False)
        found = self.metrics()
        worst = f'{{queue="{self.id}/{self.items[2]}",name="ns=1;s=Input"}}'
        expected = {
            "duraq_backlog_values": 8,
            "duraq_dropped_values": 2,
            "duraq_queue_dropped_values" + worst: 2,
            "duraq_queue_fill_ratio" + worst: 1,
            f'duraq_subscription_connected{{subscription="{self.id}",owner="alice"}}': 0,
            "duraq_quota_bytes": 64 << 20,
            "duraq_refused_values_total": 0,
            "duraq_commit_failures_total": 0,
        }
        self.assertEqual({name: found[name] for name in expected}, expected)
        self.assertGreater(found["duraq_oldest_value_age_seconds"], 0)

        # Some metrics exist only with a kept user.
        kept = await self.connect("bob")
        await kept.monitor(await kept.subscribe(durable=False))
        await kept.close(delete_subscriptions=True)
        found = self.metrics()
        self.promtool("check", "metrics", input=self.duraq("info", "--prometheus"))

        rules = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/operations.md").read_text(), re.DOTALL)[1]
        self.assertLessEqual(set(re.findall(r"duraq_\w+", rules)), {name.split("{")[0] for name in found})
        (self.directory / "rules.yml").write_text(rules)
        self.promtool("test", "rules", shutil.copy(ROOT / "tests/tools/alerts_test.yml", self.directory))


class Containers(Operations):
    """Each `unshare` gives its program a PID namespace, in which that program is process 1."""

    ALONE = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child")

    async def asyncSetUp(self):
        await super().asyncSetUp()
        if subprocess.run([*self.ALONE, "true"]).returncode != 0 and os.environ.get("CI") != "true":
            self.skipTest("this user cannot make a PID namespace")
        self.store = self.directory / "store"

    def serve_and_run_info(self, *wrapper):
        command = [*self.ALONE, *wrapper, os.environ["DURABLE_SERVER"], "--store", self.store, "--port", "0"]
        server = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self.addCleanup(server.kill)
        self.assertIn(b"listening", server.stdout.readline())
        return subprocess.run([*self.ALONE, os.environ["DURAQ"], "info", self.store], capture_output=True, text=True)

    async def test_the_command_works_though_both_are_process_one(self):
        done = self.serve_and_run_info()
        self.assertEqual((done.returncode, done.stdout.splitlines()[:1]), (0, ["Store: in use"]), done.stderr)

    async def test_equal_process_ids_are_named_as_the_cause(self):
        # The shell makes the server process 2, as the command's child is.
        done = self.serve_and_run_info("sh", "-c", '"$@"; exit', "sh")
        self.assertEqual(done.returncode, 4)
        self.assertIn("the same process id", done.stderr)


class Dump(Operations):
    async def test_a_queue_a_subscription_and_the_store(self):
        await self.fill()
        other = await self.connect("bob")
        await other.monitor(await other.subscribe())
        self.assertEqual(
            [row["value"] for row in self.table(f"{self.id}/{self.items[0]}")], ["0", "1.5", "95", "20.25"]
        )

        rows = [row for row in self.table("subscription", self.id) if row["source_time"] or row["event.Message"]]
        fields = [f"event.{name}" for name in ("EventType", "Message", "EventId", "SourceNode")]
        self.assertEqual(list(rows[0]), FIXED_COLUMNS + fields)
        self.assertEqual(
            [(row["name"], row["value"], row["event.Message"], row["event.SourceNode"]) for row in rows[3:7]],
            [
                ("ns=1;s=Input", "20.25", "", ""),
                ("ns=1;s=Plant", "", "Input is high: 95", "ns=1;s=Plant"),
                ("ns=1;s=Plant", "", "Input is normal: 20.25", "ns=1;s=Plant"),
                ("ns=1;s=Input", "95", "", ""),
            ],
        )
        self.assertEqual(rows[6]["after_gap"], "true")
        self.assertEqual(len({row["queue"] for row in rows}), 3)
        self.assertEqual(len({row["queue"] for row in self.table()}), 4)
        events = [one["event"] for one in map(json.loads, self.duraq("dump", "--json").splitlines()) if "event" in one]
        self.assertEqual([one["Message"] for one in events], ["Input is high: 95", "Input is normal: 20.25"])

    async def test_every_type_as_a_scalar_and_an_array(self):
        self.serve("HOST")
        session = await self.connect()
        subscription = await session.subscribe()
        item = await session.monitor(subscription, await session.node("Any"))
        await session.write(every_type(2, 2), await session.node("Any"))
        lines = self.duraq("dump", f"{subscription}/{item}", "--json").splitlines()
        values = [one["value"] for one in map(json.loads, lines) if one["server_time"]][1:]
        node = "nsu=urn:test:nodes;s=target"
        scalars = [True, -128, 255, -(2**15), 2**16 - 1, -(2**31), 2**32 - 1, -(2**63), 2**64 - 1, "inf", -1.5e300]
        scalars += ["grüß\0dich", "2001-02-03T04:05:06.0000070Z", "80000000-0000-0000-0000-000000000001"]
        scalars += ["0x" + bytes(range(256)).hex(), "<a/>", node, node, "0x800A0000", "nsu=urn:test:nodes;name", "text"]
        scalars += [values[21], node, "more"]
        self.assertEqual(values[21]["type"], "i=298")
        self.assertEqual(values[:48], scalars + [[one] * 3 for one in scalars])
        self.assertEqual(values[48:52], [[], [[1, 2, 3], [4, 5, 6]], [[node] * 2] * 2, [node, 1.5]])
        self.assertEqual(bytes.fromhex(values[-1]["body"][2:]), b"unknown to the server")
        self.assertIn("[[1,2,3],[4,5,6]]", [row["value"] for row in self.table()])

    async def test_text_from_clients_stays_text(self):
        self.serve("HOST")
        session = await self.connect(HOSTILE, uri=HOSTILE)
        subscription = await session.subscribe()
        await session.monitor(subscription, await session.node("Any"))
        await session.write([ua.Variant(HOSTILE), ua.Variant([HOSTILE])], await session.node("Any"))
        for words in (["info"], ["info", "--json"], ["info", "--prometheus"], ["dump"], ["dump", "--json"]):
            output = self.duraq(*words)
            self.assertIn("cmd|", output)
            self.assertNotRegex(output, "[\x1b\u202e]")
        self.assertEqual(self.info()["subscriptions"][0]["owner"]["user_id"], HOSTILE)
        values = [json.loads(line)["value"] for line in self.duraq("dump", "--json").splitlines()]
        self.assertEqual([one for one in values if one], [HOSTILE, [HOSTILE]])
        self.assertNotRegex(self.duraq("dump"), r'(^|[,;])"?[=@]')
        self.assertEqual(json.loads([row["value"] for row in self.table() if row["value"]][1]), [HOSTILE])
        self.promtool("check", "metrics", input=self.duraq("info", "--prometheus"))


class Administration(Operations):
    @staticmethod
    async def call(session, method, *ids):
        node = session.client.get_node(ua.NodeId("Administration", 1))
        return await outcome(
            node.call_method(ua.NodeId(method, 1), *[ua.Variant(n, ua.VariantType.UInt32) for n in ids])
        )

    async def test_only_an_administrator_lists_and_erases(self):
        owner = await self.fill()
        admin, demoted = await self.connect("root"), await self.connect("root")
        await demoted.client.activate_session("bob", "-")
        for other in (owner, demoted, await self.connect()):
            for words in (["ListSubscriptions"], ["EraseSubscription", self.id], ["EraseKeptItem", self.id, 1]):
                self.assertEqual(await self.call(other, *words), "BadUserAccessDenied")
        lines = await self.call(admin, "ListSubscriptions")
        self.assertEqual(lines[0], f"subscription {self.id} of 'alice': connected")
        self.assertEqual(lines[1], f"item {self.items[0]} on ns=1;s=Input: 4 values")
        self.assertEqual(await self.call(admin, "EraseKeptItem", self.id, self.items[0]), "BadInvalidState")

        self.assertIsNone(await self.call(admin, "EraseSubscription", self.id))
        (change,) = (await owner.publish()).NotificationMessage.NotificationData
        self.assertEqual(change.Status.name, "BadTimeout")
        self.assertEqual(await self.call(admin, "EraseSubscription", self.id), "BadSubscriptionIdInvalid")
        await owner.write([3])
        self.server.crash()
        self.assertEqual((self.info()["subscriptions"], self.info()["queues"]), ([], []))
        self.assertIn(f"subscription {self.id} is erased by the host", self.server.log())

    async def test_a_waiting_publish_request_tells_of_an_erasure(self):
        owner = await self.fill()
        admin = await self.connect("root")
        await owner.drain(self.id)
        await owner.ask(
            "ModifySubscription",
            SubscriptionId=self.id,
            RequestedPublishingInterval=600_000,
            RequestedLifetimeCount=1000,
            RequestedMaxKeepAliveCount=100,
        )
        waiting = [asyncio.create_task(outcome(owner.publish())) for _ in range(2)]
        await asyncio.sleep(0)
        # Its answer shows that the server has the requests before it.
        await owner.client.get_namespace_array()
        self.assertIsNone(await self.call(admin, "EraseSubscription", self.id))
        first, second = await asyncio.gather(*waiting)
        self.assertEqual([one.Status.name for one in first.NotificationMessage.NotificationData], ["BadTimeout"])
        self.assertEqual(second, "BadNoSubscription")

    async def recordings(self, admin):
        """The id under which alice's recordings are listed, and each one's id by its node."""
        text = "\n".join(await self.call(admin, "ListSubscriptions"))
        listed = re.findall(r"subscription (\d+) of 'alice', kept: .*((?:\nitem .*)*)", text)
        ((subscription, items),) = [one for one in listed if int(one[0]) != self.id]
        return int(subscription), {node: int(item) for item, node in re.findall(r"item (\d+) on ns=1;s=(\w+)", items)}

    async def values_at_return(self, last):
        back = await self.connect("alice")
        subscription = await back.subscribe(durable=False)
        await back.monitor(subscription)
        return (await back.drain(subscription, until=lambda got: last in got.values())).values()

    async def test_a_recording_goes_and_the_others_stay(self):
        owner = await self.fill("--keep-for", "alice")
        admin = await self.connect("root")
        subscription, items = await self.recordings(admin)
        # Both items on Input read one recording.
        self.assertEqual(len(self.info()["queues"]), 2)
        self.assertEqual(await self.call(admin, "EraseKeptItem", subscription, items["Plant"]), "BadInvalidState")
        await owner.close(delete_subscriptions=True)
        self.assertRegex((await self.call(admin, "ListSubscriptions"))[0], "'alice', kept: expires 2")
        for answer in None, "BadMonitoredItemIdInvalid":
            self.assertEqual(await self.call(admin, "EraseKeptItem", subscription, items["Plant"]), answer)
        await admin.write([99])
        self.assertEqual([one["name"] for one in self.info()["queues"]], ["ns=1;s=Input"])
        self.assertEqual(await self.values_at_return(99), [0, 1.5, 95, 20.25, 99])
        self.assertEqual(self.duraq("verify"), "the store is intact\n")

    async def test_all_recordings_of_a_user_go_together(self):
        await (await self.fill("--keep-for", "alice")).close(delete_subscriptions=True)
        admin = await self.connect("root")
        subscription, _ = await self.recordings(admin)
        self.assertIsNone(await self.call(admin, "EraseSubscription", subscription))
        await admin.write([3, 4])
        self.assertEqual((self.info()["subscriptions"], self.info()["queues"]), ([], []))
        self.assertEqual(await self.values_at_return(4), [4])

    async def test_an_absent_clients_item_goes_and_the_other_backlogs_stay(self):
        owner = await self.fill("--keep-for", "alice")
        admin = await self.connect("root")
        self.assertEqual(await self.call(admin, "EraseKeptItem", self.id, self.items[1]), "BadInvalidState")
        await owner.close()
        for answer in None, "BadMonitoredItemIdInvalid":
            self.assertEqual(await self.call(admin, "EraseKeptItem", self.id, self.items[1]), answer)
        self.assertEqual([one["name"] for one in self.info()["queues"]], ["ns=1;s=Input"])
        # After a transfer the client would not notice that an item is gone.
        self.assertEqual(names(await (await self.connect("alice")).transfer(self.id)), ["BadSubscriptionIdInvalid"])
        await admin.write([99])
        self.assertEqual(await self.values_at_return(99), [0, 1.5, 95, 20.25, 99])

    async def test_an_absent_clients_backlog_goes_with_its_subscription(self):
        await (await self.fill("--keep-for", "alice")).close()
        admin = await self.connect("root")
        self.assertIsNone(await self.call(admin, "EraseSubscription", self.id))
        await admin.write([3, 4])
        self.assertEqual(self.info()["queues"], [])
        self.assertEqual(await self.values_at_return(4), [4])
