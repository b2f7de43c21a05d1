"""Alarms and ConditionRefresh, for an open62541 that is built with them. The ordinary subscription is the oracle."""

from asyncua import ua
from rig import PRESS, Case, Mode, X, every_event, outcome

JAM = ua.NodeId("Jam", 1)
Ids = ua.ObjectIds
KINDS = {Ids.RefreshStartEventType: "start", Ids.RefreshEndEventType: "end"}


def shown(events):
    return [KINDS.get(kind.Identifier) or message.Text for kind, message, *_ in events]


class Alarms(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        self.serve("HOST", "--keep", "bob")
        await self.enable()
        self.ids, self.sessions, self.items = [], [], []
        for durable in (False, True):
            session = await self.connect("alice")
            subscription = await session.subscribe(durable)
            only = every_event("EventId", "Severity")
            self.items.append(await session.monitor(subscription, PRESS, size=100, only=only))
            self.ids.append(subscription)
            self.sessions.append(session)

    async def enable(self):
        self.plant = await self.connect()
        await self.call(self.plant, JAM, Ids.ConditionType_Enable)

    async def call(self, session, node, method, *arguments):
        return await outcome(session.client.get_node(node).call_method(ua.NodeId(method), *arguments))

    async def refresh(self, side, *item):
        method = Ids.ConditionType_ConditionRefresh2 if item else Ids.ConditionType_ConditionRefresh
        numbers = [ua.Variant(number, ua.VariantType.UInt32) for number in (self.ids[side], *item)]
        return await self.call(self.sessions[side], Ids.ConditionType, method, *numbers)

    async def alarm(self, text):
        await self.plant.raise_events("Press", (text, 700), method="Alarm")

    async def both_get(self, *expected):
        ordinary, durable = [(await self.sessions[side].drain(self.ids[side]))[1] for side in (0, 1)]
        self.assertEqual([shown(ordinary), shown(durable)], [list(expected)] * 2)
        return ordinary, durable

    async def test_an_alarm_and_its_acknowledgement(self):
        await self.alarm("jammed")
        ordinary, durable = await self.both_get("jammed")
        self.assertEqual(ordinary, durable)
        arguments = ua.Variant(durable[0][2], ua.VariantType.ByteString), ua.LocalizedText("seen")
        method = Ids.AcknowledgeableConditionType_Acknowledge
        self.assertIsNone(await self.call(self.sessions[1], JAM, method, *arguments))
        ordinary, durable = [(await self.sessions[side].drain(self.ids[side]))[1] for side in (0, 1)]
        self.assertTrue(durable)
        self.assertEqual(ordinary, durable)

    async def test_a_refresh_comes_after_the_backlog_and_reaches_only_its_subscription(self):
        for text in ("first", "second"):
            await self.alarm(text)
        for side in (0, 1):
            self.assertIsNone(await self.refresh(side))
        await self.both_get("first", "second", "start", "second", "end")

    async def test_a_kept_client_gets_its_refresh(self):
        self.sessions[1] = bob = await self.connect("bob")
        self.ids[1] = await bob.subscribe(durable=False)
        await bob.monitor(self.ids[1], PRESS, only=every_event())
        await self.alarm("jammed")
        self.assertIsNone(await self.refresh(1))
        received = await bob.drain(self.ids[1], until=lambda got: "end" in shown(got[1]))
        self.assertEqual(shown(received[1]), ["jammed", "start", "jammed", "end"])

    async def test_a_refresh_of_one_item(self):
        await self.alarm("jammed")
        for side in (0, 1):
            await self.sessions[side].monitor(self.ids[side], X, handle=2, mode=Mode.Disabled)
            self.assertIsNone(await self.refresh(side, self.items[side]))
            self.assertEqual(await self.refresh(side, 999_999), "BadMonitoredItemIdInvalid")
        await self.both_get("jammed", "start", "jammed", "end")

    async def test_only_the_owning_session_may_refresh(self):
        await self.alarm("jammed")
        for side in (0, 1):
            self.sessions[side] = await self.connect("alice")
            self.assertEqual(await self.refresh(side), "BadSubscriptionIdInvalid")
            await self.sessions[side].transfer(self.ids[side])
            self.assertIsNone(await self.refresh(side))
        await self.both_get("jammed", "start", "jammed", "end")

    async def test_alarms_and_a_refresh_across_a_kill(self):
        await self.alarm("before")
        await self.refresh(1)
        self.server.crash()
        await self.enable()
        await self.alarm("after")
        self.sessions[1] = await self.connect("alice")
        await self.sessions[1].transfer(self.ids[1])
        self.assertIsNone(await self.refresh(1, self.items[1]))
        events = shown((await self.sessions[1].drain(self.ids[1]))[1])
        self.assertEqual(events[:4], ["before", "start", "before", "end"])
        self.assertEqual(events[-4:], ["after", "start", "after", "end"])
