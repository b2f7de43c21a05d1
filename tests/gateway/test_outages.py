"""What the gateway fetches after each kind of outage, and what it marks."""

import contextlib
import os
import re
import subprocess

from asyncua import ua
from gateway import parties
from gateway.parties import NO_LINE, call, ends_with, read, without_marks, zigzag
from gateway.test_transparency import stamped
from rig import INPUT, PLANT, PRESS, X, alarms_for, every_event

QUICK = "--upstream-timeout", "2"


def alarms_in(received):
    return [text for text in received.alarms(2) if not text.startswith("Level")]


class Outages(parties.Case):
    count = 0

    async def subscribe(self, user="historian", durable=False):
        session = await self.login(user)
        subscription = await session.subscribe(durable)
        await session.monitor(subscription)
        await session.monitor(subscription, PLANT, handle=2, only=every_event())
        return session, subscription

    async def leave_recordings(self):
        session, subscription = await self.subscribe()
        await session.drain(subscription, until=ends_with(0))
        await session.close(delete_subscriptions=True)

    async def produce(self, count):
        plc = await self.direct()
        await plc.write([zigzag(self.count + number + 1) for number in range(count)])
        self.count += count
        await plc.close()

    def has_all(self, received):
        last = zigzag(self.count)
        return ends_with(last)(received) and any(text.endswith(f" {last:g}") for text in alarms_in(received))

    async def collect(self):
        session, subscription = await self.subscribe()
        return await session.drain(subscription, until=self.has_all)

    def assert_whole(self, received):
        """The last value before an outage may come again, to end the Bad status."""
        expected = [zigzag(number + 1) for number in range(self.count)]
        values = [value for value in received.values() if value not in (NO_LINE, 0)]
        self.assertEqual(list(dict.fromkeys(values)), expected, self.gateway.log())
        self.assertEqual(alarms_in(received), alarms_for(expected))

    async def check_nothing_is_lost(self, kind):
        await self.start(kind, *QUICK)
        await self.leave_recordings()
        session, durable = await self.subscribe("ann", durable=True)
        await session.close()
        await self.produce(10)

        # These go into messages that never arrive.
        await self.silence_line()
        await self.produce(10)
        async with self.cut_line():
            await self.produce(10)
        await self.until(lambda: self.gateway.metric("upstream_republished_total") > 0)

        for stop in self.gateway.kill, self.gateway.stop:
            await self.produce(10)
            stop()
            await self.produce(10)
            await self.gateway.begin()
            # asyncua answers the old channel's requests on the new one, which ends it. So it can take several.
            await self.until(lambda: self.gateway.metric("upstream_transfers_total") > 0)
        self.assert_whole(await self.collect())
        self.assert_whole(await (await self.login()).take_over(durable, until=self.has_all))

    async def test_open62541_loses_nothing_to_a_cut_a_kill_or_a_stop(self):
        await self.check_nothing_is_lost("open62541")

    async def test_asyncua_loses_nothing_to_a_cut_a_kill_or_a_stop(self):
        await self.check_nothing_is_lost("asyncua")

    async def test_node_opcua_loses_nothing_to_a_cut_a_kill_or_a_stop(self):
        await self.check_nothing_is_lost("node-opcua")

    async def test_only_what_is_on_disk_is_acknowledged(self):
        await self.start("open62541", "--sync-interval", "86400000")
        await self.leave_recordings()
        for _ in range(3):
            before = self.gateway.metric("upstream_notifications_total")
            await self.produce(5)
            await self.until(lambda least=before + 10: self.gateway.metric("upstream_notifications_total") >= least)
        self.gateway.kill()
        self.gateway.lose_unsynced()
        await self.gateway.begin()
        await self.until(lambda: self.gateway.metric("upstream_republished_total") >= 3)
        values = [float(value[:-1]) if str(value).endswith("*") else value for value in (await self.collect()).values()]
        self.assertEqual([value for value in without_marks(values) if value], [zigzag(n + 1) for n in range(15)])

    async def test_what_a_restored_backup_lacks_is_marked(self):
        await self.start("open62541")
        await self.leave_recordings()
        await self.produce(4)
        await self.until(lambda: self.gateway.metric("upstream_notifications_total") >= 9)
        archive = self.directory / "backup"
        subprocess.run([os.environ["DURAQ"], "export", self.gateway.store, archive], check=True)
        for _ in range(3):
            await self.produce(2)
            await self.until(lambda: self.gateway.metric("upstream_notifications_total") > 2 * self.count)
        self.gateway.stop()
        self.gateway.store.rename(self.directory / "old")
        subprocess.run([os.environ["DURAQ"], "import", archive, self.gateway.store], check=True)
        await self.gateway.begin()

        session, subscription = await self.subscribe()
        received = await session.drain(subscription, until=ends_with(zigzag(self.count)))
        values = [value for value in received.values() if value != NO_LINE]
        self.assertEqual(values[:4], [zigzag(number) for number in range(1, 5)])
        self.assertTrue(str(values[4]).endswith("*"), values)

    async def check_overflow_is_marked(self, kind):
        await self.start(kind, "--upstream-queue", "10")
        await self.leave_recordings()
        self.gateway.stop()
        await self.produce(30)
        await self.gateway.begin()
        received = await self.collect()
        values = [value for value in dict.fromkeys(received.values()) if value not in (NO_LINE, 0)]
        self.assertEqual(values, [f"{zigzag(21):g}*", *[zigzag(n) for n in range(22, 31)]], self.gateway.log())
        self.assertEqual(alarms_in(received)[0], "OVF")

    async def test_an_overflow_in_the_plc_is_marked(self):
        await self.check_overflow_is_marked("open62541")

    async def test_an_overflow_that_the_plc_does_not_flag_is_marked(self):
        await self.check_overflow_is_marked("asyncua")

    async def test_it_serves_a_backlog_while_the_plc_is_down_and_marks_the_restart(self):
        await self.start("open62541")
        await self.leave_recordings()
        await self.produce(4)
        await self.until(lambda: self.gateway.metric("upstream_notifications_total") >= 9)
        self.gateway.kill()
        self.plc.kill()
        await self.gateway.begin()

        session, subscription = await self.subscribe()
        self.assertIn("urn:test:nodes", await session.client.get_namespace_array())
        self.assertEqual(await read(session, X), NO_LINE)
        await self.assert_fails(NO_LINE, session.client.nodes.objects.get_children())
        received = await session.drain(
            subscription, until=lambda got: ends_with(NO_LINE)(got) and len(alarms_in(got)) == 4
        )
        self.assertEqual(received.values(), [*map(zigzag, range(1, 5)), NO_LINE])

        await self.plc.begin()
        await session.drain(subscription, received, ends_with(0))
        await self.produce(1)
        await session.drain(subscription, received, self.has_all)
        self.assertEqual(received.values()[4:], [NO_LINE, "0*", zigzag(5)])
        self.assertEqual(alarms_in(received)[4:], ["OVF", "Input is high: 105"])

    async def test_it_serves_type_dictionaries_but_no_values_while_the_plc_is_down(self):
        await self.start("asyncua", plc=["--dictionary"])
        session = await self.login("historian")
        # These nearly fill the gateway's memory, so that it must make room on the way to the dictionaries.
        for letter in "abcdefghijklmnopqrst":
            await session.client.get_node(ua.NodeId(letter * 104_800, 1)).read_attributes([ua.AttributeIds.BrowseName])
        self.assertNotIn("look up more than", self.gateway.log())
        self.assertIn("OldPart", (await session.client.load_type_definitions())[1])
        self.assertIn("look up more than", self.gateway.log())
        await session.client.nodes.objects.get_children()
        self.assertEqual(await read(session, INPUT), 0)
        self.gateway.stop()
        self.plc.kill()
        await self.gateway.begin()

        session = await self.login("historian")
        self.assertIn("OldPart", (await session.client.load_type_definitions())[1])
        self.assertEqual(await read(session, INPUT), NO_LINE)

    async def test_it_starts_before_it_has_ever_seen_the_plc(self):
        await self.start_plc("open62541")
        self.plc.kill()
        await self.start_gateway()
        session = await self.login()
        await self.assert_fails(NO_LINE, session.monitor(await session.subscribe(durable=False)))
        self.assertIn("no connection to", self.gateway.log())
        await self.plc.begin()
        await self.until_readable(session)

    async def test_it_follows_renumbered_namespaces(self):
        await self.start("open62541")
        plc, session = await self.direct(), await self.login("historian")
        before = await session.node("Any")
        await plc.write([ua.Variant(ua.NodeId("first", before.NamespaceIndex))], before)
        await session.monitor(await session.subscribe(durable=False), before)
        await self.until_metric("upstream_notifications_total", 1)

        self.plc.kill()
        await self.plc.begin("--namespace", "urn:test:inserted")
        plc = await self.direct()
        after = await plc.node("Any")
        self.assertEqual(after.NamespaceIndex, before.NamespaceIndex + 1)
        await plc.write([ua.Variant(ua.NodeId("second", after.NamespaceIndex))], after)
        await self.until(lambda: "each client must connect again" in self.gateway.log())
        with self.assertRaises((ua.UaError, OSError)):
            await read(session, before)

        session = await self.login("historian")
        self.assertEqual(await session.node("Any"), after)
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, after)

        def named(received):
            return [one.Value.Value for one in received[1] if one.Value.Value is not None]

        received = await session.drain(subscription, until=lambda got: len(named(got)) == 2)
        self.assertEqual(named(received), [ua.NodeId(name, after.NamespaceIndex) for name in ("first", "second")])

    async def test_it_finds_a_namespace_that_comes_late(self):
        await self.start("asyncua")
        session = await self.login("historian")
        node = await session.node("A")
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, node)
        received = await session.drain(subscription, until=ends_with(0))

        self.plc.kill()
        await self.plc.begin("--late")
        await session.drain(subscription, received, ends_with("BadNodeIdUnknown"))
        await self.until_metric("upstream_missing_items", 1)
        plc = await self.direct()
        self.assertEqual(await call(plc, "Line", "Change", "add"), "Good")
        await plc.write([8], node)
        await session.drain(subscription, received, ends_with(8))
        self.assertEqual(received.values()[:3], [0, NO_LINE, "BadNodeIdUnknown"])
        self.assertIn("nsu=urn:test:nodes;s=A is not monitored: the upstream server refuses it", self.gateway.log())

    async def test_it_finds_a_node_that_node_opcua_makes_again(self):
        await self.start("node-opcua")
        plc, session = await self.direct(), await self.login("historian")
        node = await session.node("A")
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, node, interval=50)
        received = await session.drain(subscription, until=ends_with(0))
        await call(plc, "Line", "Change", "delete")
        await session.drain(subscription, received, ends_with("BadNodeIdUnknown"))
        await call(plc, "Line", "Change", "add")
        await plc.write([8], node)
        await session.drain(subscription, received, ends_with(8))

    async def test_a_still_value_comes_again_after_the_bad_status_in_time(self):
        await self.start("open62541", *QUICK)
        await (await self.direct()).write(stamped([5]))
        session, subscription = await self.subscribe()
        received = await session.drain(subscription, until=ends_with(5))
        for _ in range(2):
            async with self.cut_line():
                await session.drain(subscription, received, ends_with(NO_LINE))
            await session.drain(subscription, received, ends_with(5))
        self.assertEqual(received.values(), [5, NO_LINE, 5, NO_LINE, 5])
        times = [one.SourceTimestamp for one in received[1]]
        self.assertEqual(times, sorted(set(times)))

    async def test_a_backlog_of_large_values_holds_nothing_up(self):
        await self.start("open62541")
        plc = await self.direct()
        session, subscription = await self.subscribe()
        await session.monitor(subscription, await session.node("Any"), handle=3)
        await session.drain(subscription, until=lambda got: got[1] and got[3])
        await session.close()

        async def write_large(count):
            for number in range(count):
                await plc.write(
                    [ua.Variant(bytes([number]) * (4 << 20), ua.VariantType.ByteString)], await plc.node("Any")
                )

        # Nothing has told the gateway how large they are, so they come in one message that is over its limit.
        self.gateway.stop()
        await write_large(17)
        await self.gateway.begin()
        await self.until(lambda: "it may be over 64 MiB" in self.gateway.log())
        await self.produce(1)
        session = await self.login("historian")
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription)
        received = await session.drain(subscription, until=ends_with(zigzag(1)))
        self.assertEqual(received.values()[0], NO_LINE)
        self.assertRegex(str(received.values()[1]), r"\*$")

        # By now it has seen one, as the present value.
        await self.until(lambda: self.recorded_bytes() > 4 << 20)
        await self.until_readable(session)
        self.gateway.stop()
        await write_large(17)
        await self.gateway.begin()
        await self.until(lambda: self.recorded_bytes() > 18 * (4 << 20))
        self.assertEqual(self.gateway.metric("upstream_gaps_total"), 0)

    def recorded_bytes(self):
        return float(
            re.search(r"^duraq_backlog_bytes.* (\S+)$", self.gateway.metrics_path.read_text(), re.MULTILINE)[1]
        )

    async def test_stock_clients_start_and_get_their_backlog_while_the_plc_is_down(self):
        await self.start("asyncua")
        plc, output = await self.direct(), self.directory / "output"
        await plc.client.load_data_type_definitions()

        @contextlib.asynccontextmanager
        async def node_opcua():
            script = parties.HERE.parent / "open62541/stock_clients/node_opcua_client.js"
            with output.open("w") as file:
                client = subprocess.Popen(
                    ["node", script, self.gateway.url, "historian", "secret", "--structure", "ns=2;s=Any"],
                    stdout=file,
                    env={**os.environ, "HOME": str(self.directory)},
                )
            try:
                yield
            finally:
                client.kill()
                client.wait()

        async def look_up():
            client = (await self.login("historian")).client
            await (await client.create_subscription(100, None)).subscribe_events(ua.NodeId("Press", 1))
            return (await client.nodes.objects.get_child("Input")).nodeid

        async with node_opcua():
            await self.until(lambda: '"count":7' in output.read_text() and "subscribed" in output.read_text())
        found = await look_up()
        await plc.write([ua.Variant(ua.Part(8), ua.VariantType.ExtensionObject)], await plc.node("Any"))
        await self.until_metric("upstream_notifications_total", 3)
        self.gateway.stop()
        self.plc.kill()
        await self.gateway.begin()
        async with node_opcua():
            await self.until(lambda: '"count":8' in output.read_text())
        self.assertEqual(await look_up(), found)

    async def test_it_finds_a_node_that_comes_late(self):
        await self.start("open62541", *QUICK)
        plc, session = await self.direct(), await self.login("historian")
        await plc.write([1], X)
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, X, interval=10)
        await session.monitor(subscription, PRESS, handle=2, only=every_event())
        received = await session.drain(subscription, until=ends_with(1))
        async with self.cut_line():
            self.plc.kill()
            await self.plc.begin()
            plc = await self.direct()
            await call(plc, "Line", "Change", "delete")
        for number in 2, 3:
            await session.drain(subscription, received, ends_with("BadNodeIdUnknown"))
            await call(plc, "Line", "Change", "add")
            await plc.write([number], X)
            await session.drain(subscription, received, ends_with(number))
            if number == 2:
                await self.until_metric("upstream_items", 2)
                await plc.raise_events("Press", ("back", 1))
                await session.drain(subscription, received, lambda got: "back" in got.alarms(2))
                # The second time, it goes while the PLC runs.
                await call(plc, "Line", "Change", "delete")
        self.assertEqual(received.alarms(2)[0], "OVF")
