"""Ordinary subscriptions, beside durable ones and against a server built without duraq."""

from itertools import pairwise

from asyncua import ua
from rig import INPUT, PLANT, Case, Mode, Received, alarm_filter, names, outcome


class Ordinary(Case):
    async def transcript(self, with_a_durable_one):
        session, said = await self.connect("alice"), []
        said.append(await outcome(session.publish()))
        own = await session.subscribe(durable=False)
        if with_a_durable_one:
            await session.monitor(await session.subscribe())
        said.append(await session.try_monitor(own, INPUT, size=10**6))
        said.append(await session.try_monitor(own, INPUT, handle=2, size=3, oldest=False))
        said.append(await session.try_monitor(own, INPUT, handle=3, mode=Mode.Sampling))
        said.append(await session.try_monitor(own, PLANT, handle=4, size=2, only=alarm_filter()))
        said.append(await session.try_monitor(own, ua.NodeId(1, 9)))
        said.append(await session.ask("SetTriggering", SubscriptionId=own, TriggeringItemId=1, LinksToAdd=[3, 9]))
        said.append(await session.ask("ModifySubscription", SubscriptionId=own, RequestedLifetimeCount=10**9))

        async def drain():
            received = await session.drain(own)
            said.append([received.values(handle) for handle in (1, 2, 3)] + [len(received[4])])

        await session.write([*range(1, 150), 0, 99, 0])
        await drain()
        said.append(await session.modify(own, 1, size=2))
        said.append(await session.set_mode(own, Mode.Disabled, 2, 9))
        said.append(await session.call(ua.ObjectIds.Server_GetMonitoredItems, own))
        await session.call(ua.ObjectIds.Server_ResendData, own)
        await drain()
        said.append(await outcome(session.services.republish(own, 77)))
        said.append(names(await (await self.connect("bob")).transfer(own)))
        said.append((await session.ask("DeleteMonitoredItems", SubscriptionId=own, MonitoredItemIds=[4, 4])).Results)
        last = await session.subscribe(durable=False)
        await session.close()
        said.append(names(await (await self.connect("alice")).transfer(own, last)))
        self.server.crash()
        said.append(names(await (await self.connect("alice")).transfer(own)))
        return said

    async def test_they_behave_as_without_the_adapter(self):
        self.serve("STOCK_HOST")
        stock = await self.transcript(False)
        self.assertEqual(stock[1].RevisedQueueSize, 100)
        self.serve("HOST")
        self.assertEqual(await self.transcript(False), stock)
        self.serve("HOST")
        self.assertEqual(await self.transcript(True), stock)

    async def test_neither_kind_starves_the_other(self):
        self.serve("HOST")
        session = await self.connect()
        received = {await session.subscribe(durable, per_message=1): Received() for durable in (True, False)}
        for subscription in received:
            await session.monitor(subscription)
        await session.write(range(1, 100))
        turns = []
        while not all(99 in one.values() for one in received.values()):
            answer = await session.publish()
            if answer.NotificationMessage.NotificationData:
                received[answer.SubscriptionId].add(answer.NotificationMessage)
                turns.append(answer.SubscriptionId)
        self.assertEqual([one.values() for one in received.values()], [list(range(100))] * 2)
        self.assertGreater(sum(one != other for one, other in pairwise(turns)), 100)
