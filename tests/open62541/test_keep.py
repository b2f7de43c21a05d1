"""Keep rules. These clients never call SetSubscriptionDurable, and come back with no memory."""

import asyncio
import random
import re

from asyncua import ua
from rig import PRESS, Case, Mode, Received, Security, X, Y, deadband, every_event, names, outcome

SUMMARY = ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary


class KeepCase(Case):
    async def start(self, *flags):
        self.serve("HOST", *flags)
        self.plant = await self.connect("plant")
        await self.write(0)

    async def write(self, *values):
        await self.plant.write(values, X)
        self.last_value = values[-1]

    async def crash(self, *flags):
        held = ua.WriteValue(X, ua.AttributeIds.Value, None, ua.DataValue(float(self.last_value)))
        self.server.crash(*self.server.holding([held]), *flags)
        self.plant = await self.connect("plant")

    async def arrive(self, user="alice", only=None, **channel):
        """A client that subscribes to X as stock clients do, with a queue of 1."""
        session = await self.connect(user, **channel)
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription, X, size=1, only=only)
        return session, subscription

    async def fetch(self, *arguments, **login):
        """What a newly arrived client gets. It deletes its item, and so leaves nothing behind."""
        session, subscription = await self.arrive(*arguments, **login)
        values = (await session.drain(subscription, until=Received.values)).values()
        (items, _) = await session.call(ua.ObjectIds.Server_GetMonitoredItems, subscription)
        await session.ask("DeleteMonitoredItems", SubscriptionId=subscription, MonitoredItemIds=items)
        await session.close(delete_subscriptions=True)
        return values

    async def leave_backlog(self, *values, user="alice", **channel):
        """The client has acknowledged the first value, and gone."""
        session, subscription = await self.arrive(user, **channel)
        await session.drain(subscription)
        await session.close(delete_subscriptions=True)
        await self.write(*values)
        return subscription

    def lines(self, pattern):
        return [
            line for line in self.server.log().splitlines() if line.startswith("duraq: ") and re.search(pattern, line)
        ]

    async def stored_subscriptions(self):
        await self.crash()
        return int(re.findall(r"restored \d+ of (\d+) subscriptions", self.server.log())[-1])


class TakingOver(KeepCase):
    async def test_nothing_is_kept_by_default_or_for_a_user_whom_the_rule_does_not_name(self):
        for flags in ((), ("--keep", "bob")):
            await self.start(*flags)
            await self.leave_backlog(1, 2, 3)
            self.assertEqual(await self.fetch(), [3])
            session, subscription = await self.arrive()
            self.assertEqual((await session.try_monitor(subscription, X, size=1)).RevisedQueueSize, 1)
            self.assertEqual(await self.stored_subscriptions(), 0)

    async def test_every_way_of_leaving_keeps_values_and_events(self):
        await self.start("--keep", "alice")
        for turn, way in enumerate(["delete", "close and delete", "close", "vanish", "crash", None]):
            session = await self.connect("alice")
            subscription = await session.subscribe(durable=False)
            data, events = 10 + turn, 20 + turn
            await session.monitor(subscription, X, handle=data, size=1)
            await session.monitor(subscription, PRESS, handle=events, size=0, only=every_event())
            received = await session.drain(subscription, until=lambda got, data=data: got[data])
            expected = ([turn - 0.5, turn], ["one", "two"]) if turn else ([0], [])
            self.assertEqual((received.values(data), received.alarms(events)), expected, turn)
            if way == "delete":
                self.assertEqual(names(await session.services.delete_subscriptions([subscription])), ["Good"])
                await self.assert_fails("BadNoSubscription", session.publish())
                self.assertEqual(names(await session.transfer(subscription)), ["BadSubscriptionIdInvalid"])
            elif way == "vanish":
                session.vanish()
            elif way == "crash":
                await self.crash()
            else:
                await session.close(delete_subscriptions=way != "close")
            await self.write(turn + 0.5, turn + 1)
            await self.plant.raise_events("Press", ("one", 100), ("two", 100))

    async def test_what_was_sent_and_not_acknowledged_comes_first_with_its_own_times(self):
        await self.start("--keep", "alice")
        session, _ = await self.arrive()
        await self.write(1)
        sent = Received()
        while sent.values()[-1:] != [1]:
            if (message := (await session.publish()).NotificationMessage).NotificationData:
                sent.add(message)
        session.vanish()
        await self.write(2)
        session, subscription = await self.arrive()
        received = await session.drain(subscription, until=Received.values)
        self.assertEqual((received.values(), received[1][:2]), ([0, 1, 2], sent[1]))

    async def test_only_the_same_user_of_the_same_application_takes_an_equal_item_over(self):
        await self.start("--keep", "alice", "--keep", "bob", "--keep", "")
        await self.leave_backlog(1, 2, 3)
        for stage in ("running", "restarted"):
            for other in ({"user": "bob"}, {"user": None}, {"uri": "urn:elsewhere"}, {"only": deadband(0.5)}):
                self.assertEqual(await self.fetch(**other), [3], (stage, other))
            await self.crash()
        self.assertEqual(await self.fetch(), [1, 2, 3])

    async def test_an_anonymous_owner_needs_the_proof_of_a_signed_channel(self):
        await self.start("--keep", "", "--without", "insecure_transfer")
        await self.leave_backlog(1, 2, 3, user=None, security=Security.Sign)
        self.assertEqual(await self.fetch(None), [3])
        self.assertTrue(self.lines("is not kept.*allow_insecure_transfer"))
        self.assertEqual(await self.fetch(None, security=Security.Sign, uri="urn:elsewhere"), [3])
        self.assertEqual(await self.fetch(None, security=Security.SignAndEncrypt), [1, 2, 3])

    async def test_kept_items_go_on_reading_with_their_owners_rights(self):
        await self.start("--keep", "alice", "--keep", "bob")
        node = await self.plant.node("ByContext")
        for expected in (
            {"alice": [0], "bob": ["BadUserAccessDenied"]},
            {"alice": [1, 2], "bob": ["BadUserAccessDenied"]},
        ):
            for user, values in expected.items():
                session = await self.connect(user)
                subscription = await session.subscribe(durable=False)
                await session.monitor(subscription, node, size=1)
                self.assertEqual((await session.drain(subscription, until=Received.values)).values(), values)
                await session.close(delete_subscriptions=True)
            await self.plant.write([1, 2], node)

    async def test_nothing_is_taken_from_a_client_that_is_still_publishing(self):
        await self.start("--keep", "alice")
        first = await self.connect("alice")
        subscription = await first.subscribe(durable=False)
        await first.monitor(subscription, X, mode=Mode.Reporting)
        await first.ask("SetPublishingMode", PublishingEnabled=False, SubscriptionIds=[subscription])
        await self.write(1, 2)

        async def go_on_publishing():
            while not second.done():
                await first.publish()

        second = asyncio.create_task(self.fetch())
        await go_on_publishing()
        self.assertEqual(await second, [2])
        await first.ask("SetPublishingMode", PublishingEnabled=True, SubscriptionIds=[subscription])
        self.assertEqual((await first.drain(subscription, until=Received.values)).values(), [0, 1, 2])

    async def test_a_client_that_transfers_gets_the_standard_behaviour(self):
        await self.start("--keep", "alice")
        _, subscription = await self.arrive()
        await self.write(1, 2)
        await self.crash()
        self.assertEqual((await (await self.connect("alice")).take_over(subscription)).values(), [0, 1, 2])

    async def test_delete_monitored_items_really_deletes(self):
        await self.start("--keep", "alice")
        session = await self.connect("alice")
        subscription = await session.subscribe(durable=False)
        item = await session.monitor(subscription, X)
        await session.monitor(subscription, Y, handle=2)
        await self.write(1)
        await session.publish()
        await session.ask("DeleteMonitoredItems", SubscriptionId=subscription, MonitoredItemIds=[item])
        await session.close(delete_subscriptions=True)
        await self.write(2, 3)
        self.assertEqual(await self.fetch(), [3])
        await self.crash()
        await self.write(4, 5)
        self.assertEqual(await self.fetch(), [5])

    async def test_kills_around_a_take_over_lose_nothing(self):
        await self.start("--keep", "alice")
        numbers = random.Random(12)
        await self.leave_backlog(1)
        for value in range(2, 14):
            session = await self.connect("alice")
            subscription = await session.subscribe(durable=False)
            taking = asyncio.create_task(session.monitor(subscription, X, size=1))
            # Before the request, while it is served, after its answer, or after a message that is not acknowledged.
            if value % 3 == 0:
                await taking
                for _ in range(numbers.randint(0, 3)):
                    await session.publish()
            elif value % 3 == 1:
                await asyncio.sleep(numbers.uniform(0, 0.004))
            await self.crash()
            await asyncio.gather(taking, return_exceptions=True)
            await self.write(value)
        self.assertEqual(await self.fetch(), list(range(1, 14)))
        self.assertEqual(await self.stored_subscriptions(), 0)


class Limits(KeepCase):
    async def test_kept_items_expire(self):
        await self.start("--keep", "alice", "--keep-seconds", "1")
        session = await self.connect("alice")
        brief = {"RequestedPublishingInterval": 1000, "RequestedLifetimeCount": 3, "RequestedMaxKeepAliveCount": 1}
        subscription = (await session.ask("CreateSubscription", **brief)).SubscriptionId
        await session.monitor(subscription, X)
        await session.close(delete_subscriptions=True)
        await self.write(1, 2)

        async def has_expired():
            return self.lines(f"subscription {subscription} .*expired")

        await self.eventually(has_expired)
        self.assertEqual(await self.fetch(), [2])
        self.assertEqual(await self.stored_subscriptions(), 0)

    async def test_the_rule_raises_the_lifetime_and_the_queue_size(self):
        await self.start("--keep", "alice")
        session = await self.connect("alice")
        brief = {"RequestedPublishingInterval": 1000, "RequestedLifetimeCount": 60, "RequestedMaxKeepAliveCount": 10}
        created = await session.ask("CreateSubscription", **brief)
        modified = await session.ask("ModifySubscription", SubscriptionId=created.SubscriptionId, **brief)
        self.assertEqual((created.RevisedLifetimeCount, modified.RevisedLifetimeCount), (3600, 3600))
        items = [await session.try_monitor(created.SubscriptionId, X, size=size) for size in (0, 6000, 2**32 - 1)]
        self.assertEqual([item.RevisedQueueSize for item in items], [5000, 6000, 200_000])

    async def test_the_servers_limits_do_not_lock_out_a_returning_owner(self):
        await self.start("--keep", "alice", "--subscriptions", "1", "--items", "1")
        await self.leave_backlog(1, 2)
        for expected, leave in (([1, 2], "vanish"), ([3, 4], "crash"), ([5, 6], "close")):
            session, subscription = await self.arrive()
            self.assertEqual((await session.drain(subscription, until=Received.values)).values(), expected)
            self.assertEqual(names([await session.try_monitor(subscription, Y)]), ["BadTooManyMonitoredItems"])
            session.vanish() if leave == "vanish" else await (self.crash() if leave == "crash" else session.close())
            await self.write(*[value + 2 for value in expected])

    async def test_a_kept_owner_cannot_pile_up_items_beyond_the_servers_limits(self):
        await self.start("--keep", "alice", "--subscriptions", "3", "--items", "3")
        accepted = 0
        for size in range(1, 21):
            session = await self.connect("alice")
            if not isinstance(subscription := await outcome(session.subscribe(durable=False)), str):
                accepted += (await session.try_monitor(subscription, X, only=deadband(size))).StatusCode.is_good()
            await session.close(delete_subscriptions=True)
        self.assertEqual((accepted, await self.stored_subscriptions()), (3, 3))

    async def test_a_thousand_reconnections_leave_no_pile(self):
        await self.start("--keep", "", "--subscriptions", "3", "--items", "3")
        numbers, values = random.Random(5), set()
        session = await self.connect()
        for value in range(1, 1001):
            subscription = await session.subscribe(durable=False)
            await session.monitor(subscription, X, size=1)
            if value % 100 == 0:
                values.update((await session.drain(subscription, until=Received.values)).values())
            # The server has room for 100 sessions, and one that vanishes stays until it times out.
            if value % 25 == 0:
                session.vanish()
                session = await self.connect()
            else:
                await session.services.close_session(numbers.random() < 0.5)
                await session.client.create_session()
                await session.client.activate_session()
            await self.write(value)
        self.assertEqual(values, set(range(1000)))
        self.assertEqual((await self.plant.client.get_node(SUMMARY).read_value()).CurrentSubscriptionCount, 1)
        self.assertLess(len(self.lines("")), 400)
        self.assertEqual(await self.stored_subscriptions(), 1)


class Log(KeepCase):
    async def test_it_follows_a_subscription(self):
        await self.start("--keep", "alice")
        session, first = await self.arrive()
        self.assertEqual(len(self.lines(f"subscription {first} .*'alice'.*durable.*keep rule")), 1)
        await self.crash()
        self.assertEqual(len(self.lines(f"subscription {first} .*'alice'.*restored")), 1)
        self.assertEqual(names(await (await self.connect("bob")).transfer(first)), ["BadUserAccessDenied"])
        self.assertEqual(len(self.lines(f"transfer of subscription {first} .*'bob'.*refused.*another owner")), 1)
        _, second = await self.arrive()
        self.assertEqual(len(self.lines(f"subscription {second} takes over .*subscription {first}.*'alice'")), 1)
        self.assertEqual(self.lines("queue of 1"), [])

        session = await self.connect("bob")
        asked = await session.subscribe()
        self.assertEqual(len(self.lines(f"subscription {asked} .*'bob'.*durable.*SetSubscriptionDurable")), 1)
        await session.monitor(asked, X, size=2)
        self.assertEqual(self.lines("queue of 1"), [])
        for _ in range(3):
            await session.monitor(asked, X, size=1)
        self.assertEqual(len(self.lines(f"subscription {asked} has a queue of 1")), 1)

    async def test_it_does_not_flood(self):
        await self.start("--subscriptions-per-session", "100")
        session = await self.connect("alice")
        subscriptions = [await session.subscribe() for _ in range(100)]
        for subscription in subscriptions:
            await session.monitor(subscription, await session.node("B"), size=1)
        await (await self.connect("bob")).transfer(*subscriptions * 10)
        self.server.stop()
        self.server.start("--without", "B")
        self.server.stop()
        self.assertLess(len(self.lines("")), 100, self.server.log())
        self.assertTrue(self.lines("990 more lines about refused"))
        self.server.start()
