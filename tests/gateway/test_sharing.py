"""Clients share one session with the PLC, and neither they nor the PLC can hold the others up."""

import asyncio
import signal

from asyncua import ua
from gateway import parties
from gateway.parties import NO_LINE, call, ends_with, read
from gateway.test_transparency import everything_below
from rig import INPUT, PRESS, Mode, X, every_event, names, outcome

STATE = ua.NodeId(ua.ObjectIds.Server_ServerStatus_State)


class Sharing(parties.Case):
    async def first_page(self, session):
        nodes = [everything_below(ua.NodeId(ua.ObjectIds.BaseDataType))]
        (page,) = await session.services.browse(
            ua.BrowseParameters(RequestedMaxReferencesPerNode=1, NodesToBrowse=nodes)
        )
        return page

    async def next_page(self, session, page):
        return names(await session.services.browse_next(ua.BrowseNextParameters(False, [page.ContinuationPoint])))[0]

    async def test_continuation_points_belong_to_one_client_and_one_upstream_session(self):
        await self.start("open62541")
        owner, other = await self.login(), await self.login()
        page = await self.first_page(owner)
        self.assertEqual(await self.next_page(other, page), "BadContinuationPointInvalid")
        self.assertEqual(await self.next_page(owner, page), "Good")
        self.assertEqual(await self.next_page(owner, page), "BadContinuationPointInvalid")

        # The PLC has five points for a session, so those of clients that have left must be released.
        for _ in range(8):
            leaver = await self.login()
            self.assertEqual(names([await self.first_page(leaver)]), ["Good"])
            await leaver.close()

        page = await self.first_page(owner)
        (registered,) = await owner.services.register_nodes([INPUT])
        self.plc.kill()
        await self.plc.begin()
        await self.until_readable(owner)
        self.assertEqual(await self.next_page(owner, page), "BadContinuationPointInvalid")
        self.assertEqual(await read(owner, registered), 0)

    async def test_items_come_change_and_go(self):
        await self.start("open62541")
        plc, session = await self.direct(), await self.login()
        subscription = await session.subscribe(durable=False)
        # The PLC makes this interval 10 ms.
        made = [
            await session.try_monitor(subscription, INPUT, handle=n, interval=ms) for n, ms in ((1, 1), (2, 10), (3, 1))
        ]
        self.assertEqual([one.RevisedSamplingInterval for one in made], [10, 10, 10])
        events = await session.monitor(subscription, PRESS, handle=4, only=every_event())
        await self.until_metric("upstream_items", 2)

        changed = await session.modify(subscription, made[0].MonitoredItemId, interval=0)
        self.assertEqual(changed.RevisedSamplingInterval, 0)
        await session.modify(subscription, events, handle=4, only=every_event("Severity"))
        self.assertEqual(
            names([await session.modify(subscription, events, only=ua.EventFilter())]), ["BadEventFilterInvalid"]
        )
        await plc.write([1, 2, 3])
        await plc.raise_events("Press", ("jam", 700))
        received = await session.drain(subscription, until=lambda got: ends_with(3)(got) and got[4])
        self.assertEqual(received.values()[-3:], [1, 2, 3])
        self.assertEqual([fields[2] for fields in received[4]], [700])
        await self.until_metric("upstream_items", 3)

        await session.set_mode(subscription, Mode.Disabled, made[0].MonitoredItemId)
        await self.until_metric("upstream_items", 2)
        await session.close(delete_subscriptions=True)
        await self.until_metric("upstream_items", 0)

    async def monitor_many(self, session, count):
        """Their intervals differ, so each needs an item upstream."""
        subscription = await session.subscribe(durable=False)
        target = ua.ReadValueId(INPUT, ua.AttributeIds.Value)
        items = [
            ua.MonitoredItemCreateRequest(target, Mode.Reporting, ua.MonitoringParameters(n, 100 + n))
            for n in range(count)
        ]
        created = await session.ask("CreateMonitoredItems", SubscriptionId=subscription, ItemsToCreate=items)
        return subscription, names(created.Results)

    async def test_it_keeps_within_a_limit_on_all_items(self):
        await self.start("open62541", plc=("--items", "150"))
        session = await self.login()
        _, results = await self.monitor_many(session, 160)
        self.assertEqual(results, ["Good"] * 150 + ["BadTooManyMonitoredItems"] * 10)
        await session.close(delete_subscriptions=True)
        await self.until_metric("upstream_items", 0)
        self.assertEqual((await self.monitor_many(await self.login(), 150))[1], ["Good"] * 150)

    async def test_it_keeps_within_limits_on_a_call_and_on_a_subscription(self):
        await self.start("node-opcua", "--max-items", "25", plc=("--items-a-subscription", "10"))
        session = await self.login()
        subscription, results = await self.monitor_many(session, 26)
        self.assertEqual(results, ["Good"] * 25 + ["BadTooManyMonitoredItems"])
        await (await self.direct()).write([7])
        await session.drain(subscription, until=lambda got: all(ends_with(7, n)(got) for n in range(25)))
        too_many = ua.ReadParameters(NodesToRead=[ua.ReadValueId(INPUT, ua.AttributeIds.Value)] * 201)
        await self.assert_fails("BadTooManyOperations", session.services.read(too_many))
        await self.until_metric("refused_requests_total", 1)

    async def test_a_stalled_plc_holds_up_only_those_who_ask_it(self):
        await self.start("open62541", "--upstream-timeout", "100", "--max-requests", "4")
        writer, collector = await self.login("walt"), await self.login("historian")
        subscription = await collector.subscribe(durable=False)
        await collector.monitor(subscription)
        await writer.write([1, 2, 3])
        await self.until_metric("upstream_notifications_total", 4)

        self.plc.process.send_signal(signal.SIGSTOP)
        # Past the proxy, which would take any amount.
        self.line.stall()
        large = ua.Variant(bytes(4 << 20), ua.VariantType.ByteString)
        waiting = [asyncio.create_task(writer.write([large], X)) for _ in range(4)]
        await self.until_metric("forwarded_requests_total", 5)
        await self.assert_fails("BadTcpServerTooBusy", read(writer, INPUT))
        self.assertEqual(await read(writer, STATE), 0)
        self.assertEqual((await collector.drain(subscription, until=ends_with(3))).values(), [0, 1, 2, 3])
        self.assertFalse(any(one.done() for one in waiting))
        self.plc.process.send_signal(signal.SIGCONT)
        self.line.resume()
        await asyncio.gather(*waiting)

    async def test_a_client_that_stops_reading_holds_up_nobody(self):
        await self.start("open62541")
        await (await self.direct()).write([ua.Variant(bytes(4 << 20), ua.VariantType.ByteString)], X)
        stalled, other = await self.login(), await self.login()
        stalled.client.uaclient.protocol.transport.pause_reading()
        waiting = [asyncio.create_task(read(stalled, X)) for _ in range(5)]
        await self.until_metric("forwarded_requests_total", 5)
        self.assertEqual(await read(other, INPUT), 0)
        stalled.client.uaclient.protocol.transport.resume_reading()
        self.assertEqual([len(value) for value in await asyncio.gather(*waiting)], [4 << 20] * 5)

    async def test_writes_and_calls_are_neither_queued_nor_repeated(self):
        await self.start("open62541", "--upstream-timeout", "2")
        plc, writer = await self.direct(), await self.login("walt")
        subscription = await plc.subscribe(durable=False)
        await plc.monitor(subscription, PRESS, only=every_event())
        self.line.swallow()
        self.assertEqual(await outcome(writer.write([1])), "BadCommunicationError")
        self.assertEqual(await outcome(writer.write([2])), NO_LINE)
        self.assertEqual(await outcome(call(writer, "Press", "Raise", "while cut")), NO_LINE)
        self.line.restore()
        await self.until_readable(writer)
        self.assertEqual(await call(writer, "Press", "Raise", "after"), "Good")
        self.assertEqual(await read(plc, INPUT), 0)
        self.assertEqual((await plc.drain(subscription, until=lambda got: got[1])).alarms(1), ["after"])

        refresh = ua.NodeId(ua.ObjectIds.ConditionType_ConditionRefresh)
        request = ua.CallMethodRequest(
            ua.NodeId(ua.ObjectIds.ConditionType), refresh, [ua.Variant(1, ua.VariantType.UInt32)]
        )
        self.assertEqual(names(await writer.services.call([request])), ["BadNotSupported"])
