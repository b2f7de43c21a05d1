"""A host that changes while it runs: its nodes, its users and sessions, and the devices that it polls."""

import asyncio

from asyncua import ua
from asyncua.ua.ua_binary import struct_to_binary
from rig import PATIENCE_S, PRESS, Case, Mode, Received, X, Y, every_event, names, outcome

GONE = "BadNodeIdUnknown"
DENIED = "BadUserAccessDenied"
CAPABILITIES = "Server_ServerCapabilities_"


class HostCase(Case):
    async def start(self, *flags):
        self.serve("HOST", *flags)
        self.plant = await self.connect("plant")
        await self.plant.write([0], X)
        self.alice = await self.connect("alice")

    async def change(self, what):
        await self.plant.raise_events("Line", (what, 0), method="Change")

    def said(self, prefix):
        return [line.removeprefix(prefix) for line in self.server.log().splitlines() if line.startswith(prefix)]

    async def until_said(self, prefix, line, times=1):
        async def is_said():
            return self.said(prefix).count(line) >= times

        await self.eventually(is_said)

    async def values(self, session, subscription, last):
        return (await session.drain(subscription, until=lambda got: last in got.values())).values()


class Nodes(HostCase):
    async def monitor_both(self, session, durable):
        subscription = await session.subscribe(durable)
        await session.monitor(subscription, X)
        await session.monitor(subscription, PRESS, handle=2, only=every_event())
        return subscription

    async def test_sampling_goes_on_after_a_mark_when_nodes_are_added_again(self):
        for kept, steps in ((False, ["reload"]), (False, ["delete", "add"]), (True, ["reload"])):
            with self.subTest(kept=kept, steps=steps):
                await self.start(*(("--keep", "alice") if kept else ()))
                subscription = await self.monitor_both(self.alice, durable=not kept)
                await self.plant.raise_events("Press", ("before", 100))
                await self.alice.close(delete_subscriptions=kept)
                for step in steps:
                    await self.change(step)
                # Its items wake together, and the next request is served only after that.
                await self.plant.write([1], X)
                alice = await self.connect("alice")
                if kept:
                    subscription = await self.monitor_both(alice, durable=False)
                else:
                    await alice.transfer(subscription)
                received = await alice.drain(subscription, until=lambda got: 1 in got.values())
                await self.plant.write([2, 3], X)
                await self.plant.raise_events("Press", ("after", 100))
                await alice.drain(subscription, received, lambda got: 3 in got.values() and "after" in got.alarms(2))
                # The new variable may be sampled before it has a value.
                self.assertEqual([one for one in received.values() if one is not None], [0, GONE, 1, 2, 3])
                self.assertEqual(list(dict.fromkeys(received.alarms(2))), ["before", "OVF", "after"])

    async def test_a_kept_client_fetches_the_backlog_of_a_node_that_has_gone(self):
        await self.start("--keep", "alice")
        await self.alice.drain(await self.monitor_both(self.alice, durable=False))
        await self.alice.close(delete_subscriptions=True)
        await self.plant.write([1, 2], X)
        await self.plant.raise_events("Press", ("before", 100))
        await self.change("delete")
        self.assertEqual(names([await self.plant.try_monitor(await self.plant.subscribe(False), X)]), [GONE])
        alice = await self.connect("alice")
        subscription = await self.monitor_both(alice, durable=False)
        self.assertEqual(names([await alice.try_monitor(subscription, ua.NodeId("Never", 1))]), [GONE])
        received = await alice.drain(subscription, until=lambda got: GONE in got.values() and got[2])
        await self.change("add")
        await self.plant.write([3], X)
        await alice.drain(subscription, received, lambda got: 3 in got.values())
        self.assertEqual([one for one in received.values() if one is not None], [1, 2, GONE, 3])
        self.assertEqual(received.alarms(2)[:2], ["before", "OVF"])

    async def test_a_restored_item_outlives_its_node_and_its_parent(self):
        await self.start()
        subscription = await self.alice.subscribe()
        await self.alice.monitor(subscription, ua.NodeId("X.EURange", 1))
        self.server.crash()
        self.plant, alice = await self.connect("plant"), await self.connect("alice")
        await self.change("reload")
        await self.plant.write([1], ua.NodeId("X.EURange", 1))
        received = await alice.take_over(subscription, until=lambda got: 1 in got.values())
        self.assertEqual([one for one in received.values() if one is not None], [GONE, 1])

    async def test_a_change_that_fails_for_want_of_the_node_does_not_stop_an_item(self):
        await self.start()
        subscription = await self.alice.subscribe()
        item = await self.alice.monitor(subscription, X, interval=10)
        await self.change("delete")
        self.assertEqual(names([await self.alice.modify(subscription, item, interval=0)]), [GONE])
        await self.change("add")
        await self.plant.write([1], X)
        self.assertIn(GONE, await self.values(self.alice, subscription, 1))

    async def test_a_data_source_is_read_for_an_absent_owner_also_after_the_server_was_stopped_and_started(self):
        await self.start("--meter")
        subscription = await self.alice.subscribe()
        await self.alice.monitor(subscription, ua.NodeId("Meter", 1), interval=10)
        await self.alice.close()
        self.server.stop()
        self.server.start("--start-twice")
        meter = (await self.connect("plant")).client.get_node(ua.NodeId("Meter", 1))

        # The meter counts every read, so a number that is missed here went to the absent owner.
        async with asyncio.timeout(PATIENCE_S):
            last = await meter.read_value()
            while (now := await meter.read_value()) == last + 1:
                last = now
            alice = await self.connect("alice")
            await alice.transfer(subscription)
            received = Received()
            while last + 1 not in received.values():
                if (message := (await alice.publish()).NotificationMessage).NotificationData:
                    received.add(message)


class Sessions(HostCase):
    async def test_the_session_of_an_absent_owner_takes_attributes_as_any_other(self):
        await self.start()
        await self.alice.monitor(await self.alice.subscribe(), X)
        # In 1.4 no session takes any.
        usual = await outcome(self.change("label"))
        await self.alice.close()
        await self.plant.write([1], X)
        self.assertEqual(await outcome(self.change("label")), usual)

    async def test_the_session_of_an_absent_owner_cannot_be_closed(self):
        for flags in ((), ("--keep", "alice")):
            await self.start(*flags)
            subscription = await self.alice.subscribe()
            await self.alice.monitor(subscription, X)
            await self.alice.close()
            await self.plant.write([1], X)
            await self.assert_fails("BadSessionIdInvalid", self.change("close"))
            await self.plant.write([2], X)
            received = await (await self.connect("alice")).take_over(subscription, until=lambda got: 2 in got.values())
            self.assertEqual(received.values(), [0, 1, 2])

    async def test_a_subscription_goes_on_when_the_host_closes_its_session(self):
        await self.start()
        subscription = await self.alice.subscribe()
        await self.alice.monitor(subscription, X)
        await self.change("close")
        await self.assert_fails("BadSessionIdInvalid", self.alice.subscribe())
        await self.plant.write([1], X)
        self.assertEqual((await (await self.connect("alice")).take_over(subscription)).values(), [0, 1])

    async def test_access_control_may_close_the_session_of_a_revoked_user_whenever_it_is_asked(self):
        for occasion in ("request", "write", "timer"):
            with self.subTest(occasion):
                await self.start("--removed", self.directory, "--banned", self.directory)
                subscription = await self.alice.subscribe()
                for handle in (1, 2):
                    await self.alice.monitor(subscription, X, handle=handle, interval=10 * (occasion == "timer"))
                (self.directory / "alice").touch()
                if occasion == "request":
                    await outcome(self.alice.try_monitor(subscription, X, handle=3))
                elif occasion == "write":
                    await self.plant.write([0], X)

                async def is_stopped():
                    return "no longer admitted" in self.server.log()

                await self.eventually(is_stopped)
                await self.plant.write([1, 2], X)
                (self.directory / "alice").unlink()
                alice = await self.connect("alice")
                received = await alice.take_over(subscription, until=lambda got: 2 in got.values())
                self.assertEqual([received.values(1), received.values(2)], [[0, DENIED, 2]] * 2)


class Callbacks(HostCase):
    async def start_notified(self, *flags):
        await self.start("--watch-items", *flags)
        if "this open62541 notifies" not in self.server.log():
            self.skipTest("open62541 has notification callbacks from 1.5 on")

    def notified(self, subscription):
        return self.said(f"notified: {subscription} alice ")

    async def test_a_device_is_polled_while_a_durable_item_or_a_recording_needs_it(self):
        for kept in (False, True):
            await self.start("--watch-items", *(("--keep", "alice") if kept else ()))
            subscription = await self.alice.subscribe(durable=not kept)
            item = await self.alice.monitor(subscription, Y)
            if kept:
                await self.alice.ask("DeleteMonitoredItems", SubscriptionId=subscription, MonitoredItemIds=[item])
            await self.alice.close()
            self.assertEqual(self.said("polling: "), ["start Y"])
            self.server.crash()
            self.assertEqual(self.said("polling: "), ["start Y"] * 2)
            if not kept:
                alice = await self.connect("alice")
                self.assertEqual((await alice.take_over(subscription)).values(), [101])
                await alice.close(delete_subscriptions=True)
                self.assertEqual(self.said("polling: "), ["start Y", "start Y", "stop Y"])

    async def test_polling_pauses_while_the_node_or_the_owner_is_gone(self):
        await self.start("--watch-items", "--removed", self.directory)
        await self.alice.monitor(await self.alice.subscribe(), X)
        await self.change("reload")
        await self.until_said("polling: ", "start X", 2)
        (self.directory / "alice").touch()
        await self.alice.close()
        (self.directory / "alice").unlink()
        await self.until_said("polling: ", "start X", 3)
        self.assertEqual(self.said("polling: "), ["start X", "stop X"] * 2 + ["start X"])

    async def test_each_service_is_notified_as_for_an_ordinary_subscription(self):
        await self.start_notified()
        told = []
        for durable in (False, True):
            first, second = await self.connect("alice"), await self.connect("alice")
            subscription = await first.subscribe(durable)
            item = await first.monitor(subscription, X, size=5)
            created = len(self.notified(subscription))
            await first.modify(subscription, item, size=7)
            for mode in (Mode.Sampling, Mode.Disabled):
                await first.set_mode(subscription, mode, item)
            await first.ask("ModifySubscription", SubscriptionId=subscription, RequestedPublishingInterval=30)
            await first.ask("SetPublishingMode", PublishingEnabled=False, SubscriptionIds=[subscription])
            await first.ask("DeleteMonitoredItems", SubscriptionId=subscription, MonitoredItemIds=[item])
            # Whether an ordinary one may be transferred on this channel depends on open62541's version.
            await (first if not durable else second).transfer(subscription)
            await (first if not durable else second).services.delete_subscriptions([subscription])
            told.append(self.notified(subscription)[created:])
        self.assertEqual(told[1], [*told[0][:-1], "transferred every=30 on=false", told[0][-1]])
        self.assertEqual(len(told[0]), 7)

    async def test_what_is_left_behind_restored_or_ended_is_notified(self):
        await self.start_notified()
        subscription = await self.alice.subscribe()
        await self.alice.monitor(subscription, X, size=5000, mode=Mode.Sampling)
        await self.alice.close()
        self.server.crash()
        alice = await self.connect("alice")
        await alice.transfer(subscription)
        await alice.close(delete_subscriptions=True)
        whole, item = " every=20 on=true", " X mode=1 size=5000"
        before = ["created" + whole, "modified" + whole, "created" + item, "transferred" + whole]
        after = ["created" + whole, "created" + item, "transferred" + whole, "deleted" + item, "deleted" + whole]
        self.assertEqual(self.notified(subscription), before + after)

    async def test_a_recording_is_notified_as_one_item_that_outlasts_its_client(self):
        await self.start_notified("--keep", "alice")
        subscription = await self.alice.subscribe(durable=False)
        for interval in (0, 50):
            await self.alice.monitor(subscription, X, interval=interval)
        await self.alice.close(delete_subscriptions=True)
        changes = [line.split()[0] for line in self.notified(subscription + 1) if " X mode=2 " in line]
        self.assertEqual(changes, ["created", "deleted"] * (len(changes) // 2) + ["created"])


class Limits(HostCase):
    async def capability(self, name):
        return await self.alice.client.get_node(getattr(ua.ObjectIds, CAPABILITIES + name)).read_value()

    async def test_the_server_advertises_durable_subscriptions_and_their_queue_size(self):
        await self.start()
        profiles = await self.capability("ServerProfileArray")
        self.assertEqual(profiles[-1], "http://opcfoundation.org/UA-Profile/Server/DurableSubscription")
        self.assertIn("http://opcfoundation.org/UA-Profile/Server/StandardUA2017", profiles)
        largest = await self.alice.try_monitor(await self.alice.subscribe(), X, size=2**32 - 1)
        self.assertEqual(await self.capability("MaxMonitoredItemsQueueSize"), largest.RevisedQueueSize)

    async def leave_large_messages(self, durable):
        """Several requests at once make the server prepare messages ahead. None is acknowledged."""
        self.texts = [f"{n:0500}" for n in range(600)]
        subscription = await self.alice.subscribe(durable, per_message=60)
        await self.alice.monitor(subscription, X)
        await self.values(self.alice, subscription, 0)
        await self.plant.write(map(ua.Variant, self.texts), X)
        while not any(one.NotificationMessage.NotificationData for one in await self.publish_twice()):
            pass
        await self.alice.close()
        return subscription

    async def publish_twice(self):
        return await asyncio.gather(self.alice.publish(), self.alice.publish())

    async def test_a_kept_backlog_comes_again_in_messages_that_fit_a_smaller_session(self):
        await self.start("--keep", "alice", "--without", "pace")
        subscription = await self.leave_large_messages(durable=False)
        small = await self.connect("alice", max_bytes=8192)
        await small.transfer(subscription)
        received = await small.drain(subscription, until=lambda got: self.texts[-1] in got.values())
        self.assertEqual(received.values(), self.texts)
        self.assertLess(max(len(struct_to_binary(message)) for message in received.messages), 8192)

    async def test_stored_messages_are_cut_to_fit_a_smaller_session(self):
        await self.start()
        subscription = await self.leave_large_messages(durable=True)
        self.server.crash()
        received = await (await self.connect("alice", max_bytes=8192)).take_over(subscription)
        self.assertEqual(received.values()[: len(self.texts)], self.texts)
        self.assertLess(max(len(struct_to_binary(message)) for message in received.messages), 8192)
