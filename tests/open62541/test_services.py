"""Each service on a durable subscription, with a kill between the call and its effect."""

import asyncio

from asyncua import ua
from rig import INPUT, OVERFLOW, PLANT, Case, Mode, Received, alarm_filter, field, names, with_status

GET_MONITORED_ITEMS = ua.ObjectIds.Server_GetMonitoredItems
RESEND_DATA = ua.ObjectIds.Server_ResendData


class Services(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        self.serve("HOST")
        self.session = await self.connect()
        self.id = await self.session.subscribe()
        self.a, self.b = await self.session.node("A"), await self.session.node("B")

    async def restart(self, *flags):
        self.server.crash(*flags)
        self.session = await self.connect()

    async def resume(self):
        await self.restart()
        self.assertEqual(names(await self.session.transfer(self.id)), ["Good"])

    async def test_set_subscription_durable_checks_in_order(self):
        session, other = self.session, await self.connect()
        ordinary = await session.subscribe(durable=False)
        item = await session.monitor(ordinary)
        await self.assert_fails("BadSubscriptionIdInvalid", session.make_durable(ordinary + 1))
        await self.assert_fails("BadUserAccessDenied", other.make_durable(ordinary))
        await self.assert_fails("BadInvalidState", session.make_durable(ordinary))
        while not (earlier := await session.publish()).NotificationMessage.NotificationData:
            pass
        await session.ask("DeleteMonitoredItems", SubscriptionId=ordinary, MonitoredItemIds=[item])
        self.assertEqual(await session.make_durable(ordinary, 0), 10)
        self.assertEqual(await session.make_durable(ordinary, 3), 3)
        await session.monitor(ordinary)
        self.assertEqual(await session.services.republish(ordinary, 1), earlier.NotificationMessage)
        self.assertEqual([message.SequenceNumber for message in (await session.drain(ordinary)).messages], [2])

    async def test_overflow_marks(self):
        for handle, oldest in ((1, True), (2, False)):
            await self.session.monitor(self.id, self.a, handle=handle, size=3, oldest=oldest)
            await self.session.monitor(self.id, PLANT, handle=handle + 2, size=3, oldest=oldest, only=alarm_filter())
        await self.session.write([1, 2, 3, 4, 0], self.a)
        await self.session.write([91, 2, 93, 4, 95])
        await self.restart()
        received = await self.session.take_over(self.id)
        self.assertEqual((received.values(1), received.values(2)), (["3*", 4, 0], [0, 1, "0*"]))
        short = [[text.split()[-1] for text in received.alarms(handle)] for handle in (3, 4)]
        self.assertEqual(short, [["OVF", "93", "4", "95"], ["91", "2", "95", "OVF"]])
        _, message, event_id, source = received[3][0]
        self.assertEqual((message.Text, len(event_id), source), ("Events were lost", 16, ua.NodeId(2253)))

    async def test_deadbands_and_triggers_keep_their_baseline(self):
        trigger = ua.DataChangeTrigger
        filters = [
            ua.DataChangeFilter(trigger.StatusValue, ua.DeadbandType.Absolute, 5),
            ua.DataChangeFilter(trigger.StatusValue, ua.DeadbandType.Percent, 5),
            ua.DataChangeFilter(trigger.Status),
        ]
        await self.session.write([3], self.a)
        for handle, only in enumerate(filters, 1):
            await self.session.monitor(self.id, self.a, handle=handle, only=only)
        await self.restart()
        await self.session.write([8, 9, 13, 14, 20], self.a)
        received = await self.session.take_over(self.id)
        self.assertEqual([received.values(handle) for handle in (1, 2, 3)], [[3, 9, 20], [3, 14], [3]])

    async def test_timed_sampling_goes_on_without_the_client(self):
        level = ua.NodeId("Level", 1)
        for handle, interval in ((1, -1), (2, 20), (3, 30)):
            await self.session.monitor(self.id, level, handle=handle, interval=interval)
        await self.restart()
        restarted = (await self.session.client.get_node(level).read_data_value()).SourceTimestamp

        def has_fresh_values(received):
            return all(sum(one.SourceTimestamp > restarted for one in received[handle]) > 2 for handle in (1, 2, 3))

        received = await self.session.take_over(self.id, until=has_fresh_values)
        times = [sample.SourceTimestamp for sample in received[1]]
        self.assertEqual(times, sorted(set(times)))

    async def test_modify_monitored_items(self):
        data = await self.session.monitor(self.id, self.a)
        events = await self.session.monitor(self.id, PLANT, handle=2, only=alarm_filter())
        await self.session.write([1, 2, 3, 4, 0], self.a)
        deadband = ua.DataChangeFilter(ua.DataChangeTrigger.StatusValue, ua.DeadbandType.Absolute, 10)
        changed = await self.session.modify(
            self.id, data, ua.TimestampsToReturn.Server, handle=7, size=3, only=deadband
        )
        self.assertEqual((changed.StatusCode.name, changed.RevisedQueueSize), ("Good", 3))
        await self.session.modify(self.id, events, handle=8, only=alarm_filter(["Severity"]))
        refused = [await self.session.modify(self.id, item, only=alarm_filter()) for item in (data, events + 1)]
        self.assertEqual(names(refused), ["BadFilterNotAllowed", "BadMonitoredItemIdInvalid"])
        await self.restart()
        await self.session.write([5], self.a)
        await self.session.write([99])
        received = await self.session.take_over(self.id)
        self.assertEqual((received.values(7), received[8]), (["3*", 4, 0], [[800]]))
        self.assertTrue(all(one.ServerTimestamp and not one.SourceTimestamp for one in received[7]))

    async def test_modify_subscription_and_publishing_mode(self):
        await self.session.monitor(self.id, self.a)
        changed = await self.session.ask(
            "ModifySubscription",
            SubscriptionId=self.id,
            RequestedPublishingInterval=1,
            RequestedLifetimeCount=1_000_000,
            RequestedMaxKeepAliveCount=2,
            MaxNotificationsPerPublish=2,
        )
        self.assertEqual((changed.RevisedPublishingInterval, changed.RevisedLifetimeCount), (2, 1_000_000))
        ids = [self.id, await self.session.subscribe(durable=False), 999_999]
        results = await self.session.ask("SetPublishingMode", PublishingEnabled=False, SubscriptionIds=ids)
        self.assertEqual(names(results.Results), ["Good", "Good", "BadSubscriptionIdInvalid"])
        await self.restart()
        await self.session.write([1, 2, 3, 4], self.a)
        self.assertEqual((await self.session.take_over(self.id)).messages, [])
        await self.session.ask("SetPublishingMode", PublishingEnabled=True, SubscriptionIds=[self.id])
        received = await self.session.drain(self.id, until=Received.values)
        self.assertEqual((received.values(), len(received.messages)), ([0, 1, 2, 3, 4], 3))

    async def test_monitoring_modes_and_triggering(self):
        source = await self.session.monitor(self.id, self.a)
        linked = await self.session.monitor(self.id, self.b, handle=2, mode=Mode.Sampling)
        unlinked = await self.session.monitor(self.id, self.b, handle=3, mode=Mode.Sampling)
        disabled = await self.session.monitor(self.id, self.b, handle=4)
        self.assertEqual(
            await self.session.set_mode(self.id, Mode.Disabled, disabled, 0), ["Good", "BadMonitoredItemIdInvalid"]
        )
        self.assertEqual(list((await self.session.drain(self.id)).by_handle), [1])
        ask = {"SubscriptionId": self.id, "TriggeringItemId": source}
        links = await self.session.ask("SetTriggering", **ask, LinksToAdd=[linked, unlinked, 0])
        self.assertEqual(names(links.AddResults), ["Good", "Good", "BadMonitoredItemIdInvalid"])
        await self.session.ask("SetTriggering", **ask, LinksToRemove=[unlinked])
        await self.restart()
        await self.session.write([1, 2], self.b)
        self.assertEqual((await self.session.take_over(self.id)).messages, [])
        await self.session.write([5], self.a)
        received = await self.session.drain(self.id, until=Received.values)
        self.assertEqual([received.values(handle) for handle in (1, 2, 3, 4)], [[5], [0, 1, 2], [], []])
        await self.session.set_mode(self.id, Mode.Reporting, unlinked, disabled)
        received = await self.session.drain(self.id, until=lambda got: got[3])
        self.assertEqual((received.values(3), received.values(4)), ([0, 1, 2], [2]))

    async def test_a_trigger_brings_a_linked_value_although_a_newer_one_has_replaced_it(self):
        source = await self.session.monitor(self.id, self.a)
        linked = await self.session.monitor(self.id, self.b, handle=2, size=1, mode=Mode.Sampling)
        await self.session.ask("SetTriggering", SubscriptionId=self.id, TriggeringItemId=source, LinksToAdd=[linked])
        await self.session.drain(self.id)
        for value, node in ((101, self.b), (1, self.a), (102, self.b)):
            await self.session.write([value], node)
        received = await self.session.drain(self.id)
        self.assertEqual((received.values(1), received.values(2)), ([1], [102]))

    async def test_a_discarded_value_passes_on_that_its_semantics_or_structure_changed(self):
        semantics, structure = 0x4000, 0x8000
        for handle, (size, oldest) in enumerate([(2, True), (2, False), (1, True)], 1):
            await self.session.monitor(self.id, self.a, handle=handle, size=size, oldest=oldest)
        await self.session.write([with_status(1, semantics), with_status(2, structure), 3, 0], self.a)
        await self.restart()
        received = await self.session.take_over(self.id)
        both = semantics | structure
        self.assertEqual(
            [[(one.Value.Value, one.StatusCode.value) for one in received[handle]] for handle in (1, 2, 3)],
            [[(3, both | OVERFLOW), (0, 0)], [(0, 0), (0, both | OVERFLOW)], [(0, both)]],
        )

    async def test_a_session_may_queue_more_publish_requests_than_it_has_subscriptions(self):
        await self.restart("--subscriptions-per-session", "150")
        for _ in range(150):
            created = await self.session.ask("CreateSubscription", RequestedPublishingInterval=3_600_000)
            await self.session.make_durable(created.SubscriptionId)
        waiting = [asyncio.create_task(self.session.publish()) for _ in range(151)]
        await self.session.node("A")
        self.assertFalse(any(request.done() for request in waiting))
        brisk = {"RequestedPublishingInterval": 2, "RequestedLifetimeCount": 10**6, "RequestedMaxKeepAliveCount": 1}
        await self.session.ask("ModifySubscription", SubscriptionId=created.SubscriptionId, **brisk)
        self.assertEqual([one.SubscriptionId for one in await asyncio.gather(*waiting)], [created.SubscriptionId] * 151)

    async def test_deletion(self):
        kept = await self.session.monitor(self.id, self.a)
        dropped = await self.session.monitor(self.id, self.b, handle=2)
        deleted = await self.session.ask("DeleteMonitoredItems", SubscriptionId=self.id, MonitoredItemIds=[dropped] * 2)
        self.assertEqual(names(deleted.Results), ["Good", "BadMonitoredItemIdInvalid"])
        other = await self.connect()
        by_service, by_closing, ordinary = [await other.subscribe(durable) for durable in (True, True, False)]
        results = await other.services.delete_subscriptions([self.id, by_service, ordinary])
        self.assertEqual(names(results), ["BadSubscriptionIdInvalid", "Good", "Good"])
        await other.close(delete_subscriptions=True)
        for _ in range(2):
            results = await self.session.transfer(by_service, by_closing)
            self.assertEqual(names(results), ["BadSubscriptionIdInvalid"] * 2)
            await self.resume()
        self.assertEqual(await self.session.call(GET_MONITORED_ITEMS, self.id), [[kept], [1]])
        self.assertGreater(await self.session.monitor(self.id, self.b), dropped)

    async def test_expiry(self):
        async def has_expired():
            return "has expired" in self.server.log()

        await self.session.monitor(self.id, self.a)
        brief = {"RequestedPublishingInterval": 10, "RequestedLifetimeCount": 3, "RequestedMaxKeepAliveCount": 1}
        await self.session.ask("ModifySubscription", SubscriptionId=self.id, **brief)
        await self.eventually(has_expired)
        (change,) = (await self.session.publish()).NotificationMessage.NotificationData
        self.assertEqual(change.Status.name, "BadTimeout")
        await self.assert_fails("BadNoSubscription", self.session.publish())
        await self.restart()
        self.assertEqual(names(await self.session.transfer(self.id)), ["BadSubscriptionIdInvalid"])

    async def test_republish_and_acknowledgements(self):
        await self.session.ask("SetPublishingMode", PublishingEnabled=False, SubscriptionIds=[self.id])
        await self.session.monitor(self.id, self.a)
        await self.session.monitor(self.id, PLANT, handle=2, size=1, only=alarm_filter())
        await self.session.write([91, 1])
        await self.session.ask("SetPublishingMode", PublishingEnabled=True, SubscriptionIds=[self.id])
        while not (sent := await self.session.publish()).NotificationMessage.NotificationData:
            pass
        self.assertEqual((len(sent.NotificationMessage.NotificationData), sent.AvailableSequenceNumbers), (2, [1]))
        await self.resume()
        self.assertEqual(await self.session.services.republish(self.id, 1), sent.NotificationMessage)
        await self.assert_fails("BadSubscriptionIdInvalid", (await self.connect()).services.republish(self.id, 1))
        answer = await self.session.publish((self.id, 1), (self.id, 1), (self.id + 1, 1))
        self.assertEqual(names(answer.Results), ["Good", "BadSequenceNumberUnknown", "BadSubscriptionIdInvalid"])
        await self.resume()
        await self.assert_fails("BadMessageNotAvailable", self.session.services.republish(self.id, 1))

    async def test_transfer_of_several_ids(self):
        durable = [self.id] + [await self.session.subscribe() for _ in range(3)]
        other = await self.connect()
        fifth = await other.subscribe()
        await self.restart()
        self.assertEqual(
            names(await self.session.transfer(durable[0], 999_999, durable[0], *durable[1:], fifth)),
            ["Good", "BadSubscriptionIdInvalid", "Good", "Good", "Good", "Good", "BadTooManySubscriptions"],
        )
        first, second = await self.connect("alice"), await self.connect("alice")
        mixed = [await first.subscribe(durable) for durable in (False, True)]
        self.assertEqual(names(await second.transfer(*mixed)), ["Good", "Good"])

    async def test_a_transfer_to_the_owning_session_is_good_and_keeps_the_backlog(self):
        await self.session.monitor(self.id, self.a)
        await self.session.publish()
        await self.session.write([1, 2], self.a)
        (result,) = await self.session.transfer(self.id)
        self.assertEqual((result.StatusCode.name, result.AvailableSequenceNumbers), ("Good", [1]))
        self.assertEqual((await self.session.drain(self.id)).values(), [1, 2])

    async def test_the_old_session_is_told_of_a_transfer(self):
        slow = {"RequestedPublishingInterval": 10, "RequestedLifetimeCount": 10**6, "RequestedMaxKeepAliveCount": 100}
        await self.session.ask("ModifySubscription", SubscriptionId=self.id, **slow)
        for request_is_waiting in (True, False):
            old, self.session = self.session, await self.connect()
            await old.publish()
            waiting = [asyncio.create_task(old.publish()) for _ in range(3 * request_is_waiting)]
            await old.node("A")
            await self.session.transfer(self.id)
            answers = await asyncio.gather(*waiting, old.publish(), return_exceptions=True)
            said = [one.NotificationMessage for one in answers if not isinstance(one, ua.uaerrors.BadNoSubscription)]
            changes = [part.Status.name for message in said for part in message.NotificationData]
            self.assertEqual(changes, ["GoodSubscriptionTransferred"])

    async def test_initial_values_and_resend_data(self):
        await self.session.monitor(self.id, self.a)
        await self.session.drain(self.id)
        await self.restart()
        await self.assert_fails("BadUserAccessDenied", self.session.call(RESEND_DATA, self.id))
        await self.assert_fails("BadUserAccessDenied", self.session.call(GET_MONITORED_ITEMS, self.id))
        self.assertEqual((await self.session.take_over(self.id, initial=True)).values(), [0])
        await self.session.call(RESEND_DATA, self.id)
        self.assertEqual((await self.session.drain(self.id, until=Received.values)).values(), [0])

    async def test_enabling_can_be_tried_again_but_succeeds_once(self):
        (self.directory / "file").write_text("text")
        await self.session.monitor(self.id, self.a)
        await self.restart("--store", self.server.store, "--store", self.directory / "file")
        first, second = [line for line in self.server.log().splitlines() if line.startswith("refused")]
        self.assertIn("directory", first)
        self.assertIn("has durable subscriptions already", second)
        self.assertEqual((await self.session.take_over(self.id)).values(), [0])
        ordinary = await self.session.subscribe(durable=False)
        self.assertEqual(await self.session.call(GET_MONITORED_ITEMS, ordinary), [[], []])

    async def test_a_power_cut_leaves_marks(self):
        await self.session.monitor(self.id, self.a)
        await self.session.monitor(self.id, PLANT, handle=2, only=alarm_filter())
        await self.session.publish()
        self.server.cut_power()
        received = await (await self.connect()).take_over(self.id)
        self.assertEqual((received.values(), received.alarms(2)), ([0, "0*"], ["OVF"]))

    async def test_bad_requests_change_nothing(self):
        ask, both = self.session.ask, ua.TimestampsToReturn.Both
        refused = [
            await self.session.try_monitor(self.id, ua.NodeId("Nowhere", 77)),
            await self.session.try_monitor(self.id, self.a, index_range="x"),
            await self.session.try_monitor(self.id, self.a, mode=9),
            await self.session.try_monitor(self.id, PLANT, only=ua.EventFilter([])),
        ]
        expected = ["BadNodeIdUnknown", "BadIndexRangeInvalid", "BadMonitoringModeInvalid", "BadEventFilterInvalid"]
        self.assertEqual(names(refused), expected)
        huge = ua.ContentFilterElement(ua.FilterOperator.Equals, [field("SourceName")] * 2)
        huge.FilterOperands[1] = ua.LiteralOperand(ua.Variant("x" * 2_000_000))
        too_large = ua.EventFilter([field("Message")], ua.ContentFilter([huge]))
        item = await self.session.monitor(self.id, PLANT, only=alarm_filter())
        refused = [await self.session.try_monitor(self.id, PLANT, only=too_large)]
        refused.append(await self.session.modify(self.id, item, only=too_large))
        self.assertEqual(names(refused), ["BadEncodingLimitsExceeded"] * 2)
        own = {"SubscriptionId": self.id}
        await self.assert_fails("BadNothingToDo", ask("CreateMonitoredItems", **own, TimestampsToReturn=both))
        await self.assert_fails("BadTimestampsToReturnInvalid", self.session.modify(self.id, item, times=4))
        await self.assert_fails(
            "BadTooManyOperations", ask("DeleteMonitoredItems", **own, MonitoredItemIds=[item] * 101)
        )
        await self.assert_fails("BadSubscriptionIdInvalid", (await self.connect()).try_monitor(self.id, INPUT))
        await self.session.write([99])
        await self.resume()
        self.assertEqual(await self.session.call(GET_MONITORED_ITEMS, self.id), [[item], [1]])
        self.assertEqual((await self.session.drain(self.id)).alarms(1), ["Input is high: 99"])
