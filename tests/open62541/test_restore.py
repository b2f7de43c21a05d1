"""A restore brings back each item that was accepted, even one that would be refused now."""

from datetime import UTC, datetime

from asyncua import ua
from rig import PRESS, Case, Mode, X, deadband, every_event, with_status

RANGE = ua.NodeId("X.EURange", 1)


def write(node, value, attribute=ua.AttributeIds.Value):
    return ua.WriteValue(node, attribute, None, value if isinstance(value, ua.DataValue) else ua.DataValue(value))


class Restore(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        self.serve("HOST")
        self.session = await self.connect()
        self.id = await self.session.subscribe()
        await self.session.write([0], X)

    async def restart(self, *writes, flags=()):
        self.server.crash(*self.server.holding(writes), *flags)
        self.session = await self.connect()

    async def values(self, handle=1):
        return (await self.session.take_over(self.id)).values(handle)

    async def test_a_deadband_on_a_variable_that_has_no_value_yet(self):
        await self.session.monitor(self.id, X, only=deadband(0.5))
        await self.restart()
        await self.session.write([*range(10, 201, 10), 200.25], X)
        self.assertEqual(await self.values(), [0, None, *range(10, 201, 10)])

    async def test_an_interval_of_zero_on_a_variable_that_has_got_callbacks(self):
        await self.session.monitor(self.id, X, interval=0)
        await self.restart(write(X, 0.0), flags=["--callbacks"])
        await self.session.write([1], X)
        received = await self.session.take_over(self.id, until=lambda got: 1 in got.values())
        self.assertEqual(received.values(), [0, 1])

    async def test_a_deadband_on_a_variable_that_holds_text(self):
        await self.session.monitor(self.id, X, only=deadband(0.5))
        await self.restart(write(X, "starting"))
        await self.session.write([1, 1.25, 2], X)
        self.assertEqual(await self.values(), [0, "starting", 1, 2])

    async def test_a_percent_deadband_keeps_its_size_when_the_range_changes_or_goes(self):
        await self.session.write([ua.Variant(ua.Range(0, 100))], RANGE)
        await self.session.monitor(self.id, X, only=deadband(10, ua.DeadbandType.Percent))
        await self.restart(write(X, 0.0), write(RANGE, ua.Range(0, 1000)))
        await self.session.write([10, 11], X)
        await self.restart(write(X, 11.0))
        await self.session.write([21, 22], X)
        self.assertEqual(await self.values(), [0, 11, 22])

    async def test_a_deadband_on_a_subtype_of_double_keeps_its_baseline(self):
        span = ua.NodeId("Span", 1)
        await self.session.write([1], span)
        await self.session.monitor(self.id, span, only=deadband(2))
        await self.restart(write(span, 2.0))
        await self.session.write([3, 3.5], span)
        self.assertEqual(await self.values(), [1, 3.5])

    async def test_a_variable_that_passes_on_the_status_of_a_device(self):
        await self.session.monitor(self.id, X)
        statuses = ["BadNodeIdUnknown", "BadAttributeIdInvalid", "BadIndexRangeInvalid"]
        for name in statuses:
            await self.restart(write(X, with_status(0, getattr(ua.StatusCodes, name))))
            await self.session.write([1], X)
        self.assertEqual(await self.values(), [0, statuses[0], 1, statuses[1], 1, statuses[2], 1])

    async def test_an_index_range_that_the_value_does_not_reach(self):
        await self.session.write([ua.Variant([1, 2, 3])], X)
        await self.session.monitor(self.id, X, index_range="2")
        await self.restart(write(X, [1]))
        await self.session.write([ua.Variant([4, 5, 6])], X)
        self.assertEqual(await self.values(), [[3], "BadIndexRangeNoData", [6]])

    async def test_the_same_value_with_a_new_source_timestamp(self):
        def at(year):
            return ua.DataValue(ua.Variant(1.0), SourceTimestamp=datetime(year, 1, 1, tzinfo=UTC))

        await self.session.write([at(2001)], X)
        await self.session.monitor(self.id, X, only=ua.DataChangeFilter(ua.DataChangeTrigger.StatusValueTimestamp))
        for year in (2001, 2002):
            await self.restart(write(X, at(year)))
        self.assertEqual([one.SourceTimestamp.year for one in (await self.session.take_over(self.id))[1]], [2001, 2002])

    async def events_after_restart(self, *writes):
        await self.restart(*writes)
        await self.session.raise_events("Press", *[(str(number), 100) for number in range(5)])
        self.assertEqual((await self.session.take_over(self.id)).alarms(1), list("01234"))

    async def test_an_event_item_that_was_modified_to_select_an_unknown_field(self):
        item = await self.session.monitor(self.id, PRESS, only=every_event())
        modified = await self.session.modify(self.id, item, only=every_event("Unknown"))
        # open62541 1.4.19 refuses that, and the item must then come back as it was.
        self.assertIn(modified.StatusCode.name, ("Good", "BadEventFilterInvalid"))
        await self.events_after_restart()

    async def test_an_event_item_whose_source_takes_no_new_items(self):
        await self.session.monitor(self.id, PRESS, only=every_event())
        await self.events_after_restart(write(PRESS, ua.Variant(0, ua.VariantType.Byte), ua.AttributeIds.EventNotifier))

    async def test_more_subscriptions_and_items_than_the_server_now_allows(self):
        second = await self.session.subscribe()
        for subscription in (self.id, second):
            for handle in (1, 2):
                await self.session.monitor(subscription, X, handle=handle)
        await self.restart(write(X, 0.0), flags=("--subscriptions", "1", "--items", "1"))
        await self.session.write([1], X)
        for subscription in (self.id, second):
            received = await self.session.take_over(subscription)
            self.assertEqual((received.values(1), received.values(2)), ([0, 1], [0, 1]))

    async def test_an_item_whose_node_is_missing_can_be_modified(self):
        item = await self.session.monitor(self.id, await self.session.node("B"))
        await self.restart(flags=("--without", "B"))
        await self.session.take_over(self.id)
        self.assertEqual((await self.session.modify(self.id, item, handle=2)).StatusCode.name, "Good")
        await self.restart()
        self.assertEqual(await self.values(2), [0])

    async def test_the_time_that_nothing_was_sampled_can_be_reported(self):
        await self.session.monitor(self.id, X)
        await self.session.monitor(self.id, X, handle=2, size=1)
        await self.session.monitor(self.id, X, handle=3, mode=Mode.Disabled)
        await self.session.monitor(self.id, PRESS, handle=4, only=every_event())
        await self.restart(write(X, 0.0))
        await self.session.raise_events("Press", ("before", 100))
        await self.restart(write(X, 0.0), flags=["--report-downtime"])
        await self.session.raise_events("Press", ("after", 100))
        received = await self.session.take_over(self.id)
        # The value is queued again although it is the same, or the Bad status would stand.
        self.assertEqual(received.values(1), [0, "BadNoCommunication", 0])
        self.assertEqual(received.values(2), ["BadNoCommunication", 0])
        self.assertEqual((received[3], received.alarms(4)), ([], ["before", "OVF", "after"]))
        times = [sample.ServerTimestamp for sample in received[1]]
        self.assertEqual(times, sorted(times))
