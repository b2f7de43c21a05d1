"""What docs/differences.md promises of a durable subscription, where the differential test allows a difference."""

from datetime import UTC, datetime

from asyncua import ua
from rig import PRESS, Case, Mode, Times, X, Y, every_event

Trigger = ua.DataChangeTrigger


class Differences(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        self.serve("HOST")
        self.session = await self.connect("alice")
        self.id = await self.session.subscribe()
        await self.session.write([0], X)

    async def test_an_overflow_in_sampling_mode_is_marked(self):
        data = await self.session.monitor(self.id, X, size=2, mode=Mode.Sampling)
        events = await self.session.monitor(self.id, PRESS, handle=2, size=1, mode=Mode.Sampling, only=every_event())
        await self.session.write([1, 2], X)
        await self.session.raise_events("Press", ("one", 100), ("two", 100))
        await self.session.set_mode(self.id, Mode.Reporting, data, events)
        received = await self.session.drain(self.id)
        self.assertEqual((received.values(), received.alarms(2)), (["1*", 2], ["OVF", "two"]))

    async def test_a_trigger_releases_what_is_queued_and_nothing_later(self):
        source = await self.session.monitor(self.id, Y, handle=2)
        linked = await self.session.monitor(self.id, X, mode=Mode.Sampling)
        await self.session.ask("SetTriggering", SubscriptionId=self.id, TriggeringItemId=source, LinksToAdd=[linked])
        for value, node in ((1, X), (7, Y), (2, X)):
            await self.session.write([value], node)
        self.assertEqual((await self.session.drain(self.id)).values(), [0, 1])

    async def test_an_item_that_is_enabled_again_always_sends_a_first_value(self):
        target = ua.ReadValueId(X, ua.AttributeIds.BrowseName)
        only = ua.MonitoringParameters(1, 0, ua.DataChangeFilter(Trigger.Status), 5, True)
        asked = {"TimestampsToReturn": Times.Both, "SubscriptionId": self.id}
        request = ua.MonitoredItemCreateRequest(target, Mode.Reporting, only)
        (created,) = (await self.session.ask("CreateMonitoredItems", **asked, ItemsToCreate=[request])).Results
        for mode in (Mode.Disabled, Mode.Reporting):
            await self.session.set_mode(self.id, mode, created.MonitoredItemId)
        self.assertEqual((await self.session.drain(self.id)).values(), [ua.QualifiedName("X")])

    async def test_a_new_source_timestamp_triggers_although_it_is_not_returned(self):
        only = ua.DataChangeFilter(Trigger.StatusValueTimestamp)
        await self.session.monitor(self.id, X, times=Times.Neither, only=only)
        await self.session.write([ua.DataValue(0.0, SourceTimestamp=datetime(2001, 1, 1, tzinfo=UTC))], X)
        self.assertEqual((await self.session.drain(self.id)).values(), [0, 0])

    async def test_a_good_status_that_is_spelled_out_is_no_change(self):
        await self.session.monitor(self.id, X)
        await self.session.write([ua.DataValue(0.0, None), ua.DataValue(0.0, ua.StatusCode())], X)
        self.assertEqual((await self.session.drain(self.id)).values(), [0])

    async def test_an_invalid_mode_fails_the_whole_request(self):
        item = await self.session.monitor(self.id, X)
        await self.assert_fails("BadMonitoringModeInvalid", self.session.set_mode(self.id, 9, item))
