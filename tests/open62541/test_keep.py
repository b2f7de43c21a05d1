"""Keep rules. These clients never call SetSubscriptionDurable, and come back with no memory."""

import asyncio
import json
import os
import random
import re
import subprocess

from asyncua import ua
from rig import PRESS, Case, Received, Security, X, Y, deadband, every_event, names, outcome

SUMMARY = ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary
DOWNTIME = "BadNoCommunication"
DENIED = "BadUserAccessDenied"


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

    async def receive(self, session, subscription):
        """All up to the value that X has now."""
        return (await session.drain(subscription, until=lambda got: self.last_value in got.values())).values()

    async def fetch(self, *arguments, **login):
        """What a newly arrived client gets. It acknowledges that, and leaves."""
        session, subscription = await self.arrive(*arguments, **login)
        values = await self.receive(session, subscription)
        await session.close(delete_subscriptions=True)
        return values

    async def leave_backlog(self, *values, user="alice", **channel):
        """The client has acknowledged the first value, and gone."""
        session, subscription = await self.arrive(user, **channel)
        await self.receive(session, subscription)
        await session.close(delete_subscriptions=True)
        await self.write(*values)
        return subscription

    def lines(self, pattern):
        return [
            line for line in self.server.log().splitlines() if line.startswith("duraq: ") and re.search(pattern, line)
        ]

    async def until_logged(self, pattern):
        async def is_logged():
            return self.lines(pattern)

        await self.eventually(is_logged)

    async def stored(self):
        """How many subscriptions and queues a restart leaves. A user's recordings count as one subscription."""
        await self.crash()
        info = json.loads(subprocess.check_output([os.environ["DURAQ"], "info", self.server.store, "--json"]))
        return len(info["subscriptions"]), len(info["queues"])


class Returning(KeepCase):
    async def test_nothing_is_kept_by_default_or_for_a_user_whom_the_rule_does_not_name(self):
        for flags in ((), ("--keep", "bob")):
            await self.start(*flags)
            await self.leave_backlog(1, 2, 3)
            self.assertEqual(await self.fetch(), [3])
            session, subscription = await self.arrive()
            self.assertEqual((await session.try_monitor(subscription, X, size=1)).RevisedQueueSize, 1)
            self.assertEqual(await self.stored(), (0, 0))

    async def test_every_way_of_leaving_keeps_values_and_events(self):
        await self.start("--keep", "alice")
        expected = [0], []
        for turn, way in enumerate(["delete", "close and delete", "close", "vanish", "crash", None]):
            session = await self.connect("alice")
            subscription = await session.subscribe(durable=False)
            data, events = 10 + turn, 20 + turn
            await session.monitor(subscription, X, handle=data, size=1)
            await session.monitor(subscription, PRESS, handle=events, size=0, only=every_event())

            def has_newest(got, data=data, events=events, turn=turn):
                return turn in got.values(data) and (turn == 0 or "two" in got.alarms(events))

            received = await session.drain(subscription, until=has_newest)
            self.assertEqual((received.values(data), received.alarms(events)), expected, turn)
            expected = [turn + 0.5, turn + 1], ["one", "two"]
            if way == "delete":
                self.assertEqual(names(await session.services.delete_subscriptions([subscription])), ["Good"])
                await self.assert_fails("BadNoSubscription", session.publish())
                self.assertEqual(names(await session.transfer(subscription)), ["BadSubscriptionIdInvalid"])
            elif way == "vanish":
                session.vanish()
            elif way == "crash":
                await self.crash()
                expected = [DOWNTIME, turn, *expected[0]], ["OVF", *expected[1]]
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
        self.assertEqual(received.messages[0].SequenceNumber, 1)

    async def test_the_last_value_is_repeated_once_if_nothing_waits(self):
        await self.start("--keep", "alice")
        await self.leave_backlog(1, 2)
        self.assertEqual([await self.fetch() for _ in range(3)], [[1, 2], [2], [2]])

    async def test_another_user_gets_nothing_of_it(self):
        await self.start("--keep", "alice", "--keep", "bob", "--keep", "carol", "--keep", "")
        await self.leave_backlog(1, 2, 3)
        for other in ("bob", None, "dave"):
            self.assertEqual(await self.fetch(other), [3], other)
        await self.crash()
        self.assertEqual(await self.fetch("carol"), [3])
        self.assertEqual(await self.fetch(), [1, 2, 3, DOWNTIME, 3])

    async def test_a_deadband_thins_only_the_view_of_the_client_that_asks_for_it(self):
        await self.start("--keep", "alice")
        fine, coarse = {"uri": "urn:fine"}, {"uri": "urn:coarse", "only": deadband(5)}
        for client in fine, coarse:
            self.assertEqual(await self.fetch(**client), [0])
        await self.write(10, 11, 12, 20, 21, 30)
        self.assertEqual(await self.fetch(**coarse), [10, 20, 30])
        self.assertEqual(await self.fetch(**fine), [10, 11, 12, 20, 21, 30])
        self.assertEqual((await self.stored())[1], 1)

    async def test_a_new_item_starts_with_the_present_value_though_its_deadband_hid_that(self):
        await self.start("--keep", "alice")
        self.assertEqual(await self.fetch(only=deadband(10)), [0])
        await self.write(5)
        self.assertEqual(await self.fetch(only=deadband(10)), [5])

    async def test_a_deadband_applies_to_each_type_of_number_and_to_arrays(self):
        await self.start("--keep", "alice")
        kinds = ["SByte", "Byte", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Float", "Double"]
        for kind in kinds:
            steps = [ua.Variant(value, ua.VariantType[kind]) for value in (10, 15, 16, 12, 10, [1, 2], [6, 2], [1, 8])]
            await self.plant.write(steps[:1], Y)
            session = await self.connect("alice")
            subscription = await session.subscribe(durable=False)
            await session.monitor(subscription, Y, only=deadband(5))
            await self.plant.write(steps[1:], Y)
            got = await session.drain(subscription, until=lambda got: [1, 8] in got.values())
            self.assertEqual(got.values(), [10, 16, 10, [1, 2], [1, 8]], kind)
            await session.close(delete_subscriptions=True)

    async def test_a_node_with_a_read_callback_is_still_polled_after_a_visitor_asked_for_interval_0(self):
        await self.start("--keep", "alice")
        sessions = ua.NodeId(ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary_CurrentSessionCount)
        historian, visitor = await self.connect("alice"), await self.connect("alice", uri="urn:laptop")
        subscription = await historian.subscribe(durable=False)
        await historian.monitor(subscription, sessions, interval=100)
        await visitor.monitor(await visitor.subscribe(durable=False), sessions, interval=0)
        await self.connect("bob")
        got = await historian.drain(subscription, until=lambda got: 4 in got.values())
        self.assertEqual(got.values(), [3, 4])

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

    async def test_nothing_is_recorded_for_a_user_who_is_removed_while_the_server_runs(self):
        await self.start("--keep", "alice", "--removed", self.directory)
        await self.leave_backlog(1, 2)
        (self.directory / "alice").touch()
        await self.until_logged("'alice'.*no longer")
        await self.write(3, 4, 5)
        (self.directory / "alice").unlink()
        self.assertEqual(await self.fetch(), [1, 2, DENIED, 5])

    async def test_a_second_client_takes_nothing_from_one_that_is_still_there(self):
        await self.start("--keep", "alice")
        first, subscription = await self.arrive()
        await self.receive(first, subscription)
        await first.ask("SetPublishingMode", PublishingEnabled=False, SubscriptionIds=[subscription])
        await self.write(1, 2)
        self.assertEqual(await self.fetch(), [1, 2])
        await first.ask("SetPublishingMode", PublishingEnabled=True, SubscriptionIds=[subscription])
        self.assertEqual(await self.receive(first, subscription), [1, 2])

    async def test_a_client_may_transfer_after_a_restart(self):
        for asks in (False, True):
            await self.start("--keep", "alice")
            session = await self.connect("alice")
            subscription = await session.subscribe(durable=asks)
            await session.monitor(subscription, X, size=1)
            while not (await session.publish()).NotificationMessage.NotificationData:
                pass  # One message is left unacknowledged.
            await self.write(1, 2)
            await self.crash()
            back = await self.connect("alice")
            (result,) = await back.transfer(subscription)
            # Only a client that has asked for it gets its messages stored.
            self.assertEqual(result.AvailableSequenceNumbers or [], [1] if asks else [])
            received = await back.take_over(subscription, until=lambda got: got.values()[-2:] == [DOWNTIME, 2])
            self.assertEqual(received.values(), [0, 1, 2, DOWNTIME, 2], asks)

    async def test_delete_monitored_items_ends_only_that_item(self):
        await self.start("--keep", "alice")
        session = await self.connect("alice")
        subscription = await session.subscribe(durable=False)
        item = await session.monitor(subscription, X)
        await self.receive(session, subscription)
        await session.ask("DeleteMonitoredItems", SubscriptionId=subscription, MonitoredItemIds=[item])
        await self.write(1, 2)
        self.assertEqual((await session.drain(subscription)).values(), [])
        await session.monitor(subscription, X)
        self.assertEqual(await self.receive(session, subscription), [1, 2])

    async def test_the_terms_can_put_live_values_first(self):
        await self.start("--keep", "alice", "--live-first")
        backlog, live = list(range(1, 2001)), 9999
        await self.leave_backlog(*backlog)
        session, subscription = await self.arrive()
        await self.write(live)
        received = await session.drain(subscription, until=lambda got: got.values()[-2:] == [backlog[-1], live])
        # The live value comes again at the end, so that a client is not left with an old one.
        early = received.values()[:-2]
        self.assertIn(live, early)
        early.remove(live)
        self.assertEqual(early, backlog[:-1])

    async def test_kills_around_a_return_lose_nothing(self):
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
        # After each mark, X's value is sampled again.
        restarts = [one for value in range(2, 14) for one in (DOWNTIME, value - 1, value)]
        self.assertEqual(await self.fetch(), [1, *restarts])
        self.assertEqual((await self.stored())[1], 1)


class Limits(KeepCase):
    async def test_a_recording_ends_after_its_lifetime(self):
        await self.start("--keep", "alice", "--keep-seconds", "1")
        session = await self.connect("alice")
        brief = {"RequestedPublishingInterval": 1000, "RequestedLifetimeCount": 3, "RequestedMaxKeepAliveCount": 1}
        await session.monitor((await session.ask("CreateSubscription", **brief)).SubscriptionId, X)
        await self.write(1, 2)
        await session.close(delete_subscriptions=True)
        await self.until_logged("'alice'.* has lost 3 values of ns=1;s=X .*no client came within the lifetime")
        await self.crash()
        await self.write(3, 4)
        session, subscription = await self.arrive()
        self.assertEqual((await session.drain(subscription, until=Received.values)).values(), ["4*"])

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
        for expected, leave in (([1, 2], "vanish"), ([3, 4], "crash"), ([DOWNTIME, 4, 5, 6], "close")):
            session, subscription = await self.arrive()
            self.assertEqual(await self.receive(session, subscription), expected)
            self.assertEqual(names([await session.try_monitor(subscription, Y)]), ["BadTooManyMonitoredItems"])
            session.vanish() if leave == "vanish" else await (self.crash() if leave == "crash" else session.close())
            await self.write(expected[-1] + 1, expected[-1] + 2)

    async def test_a_kept_owner_cannot_pile_up_recordings_beyond_the_servers_limits(self):
        await self.start("--keep", "alice", "--subscriptions", "3", "--items", "3")
        accepted = 0
        for size in range(1, 21):
            session = await self.connect("alice")
            if not isinstance(subscription := await outcome(session.subscribe(durable=False)), str):
                accepted += (await session.try_monitor(subscription, X, index_range=f"0:{size}")).StatusCode.is_good()
            await session.close(delete_subscriptions=True)
        # With open62541 1.4 the host raises the limit by one, for an item of its own.
        self.assertIn((accepted, (await self.stored())[1]), [(3, 3), (4, 4)])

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
        self.assertLessEqual((await self.plant.client.get_node(SUMMARY).read_value()).CurrentSubscriptionCount, 3)
        self.assertLess(len(self.lines("")), 400)
        subscriptions, queues = await self.stored()
        self.assertEqual(queues, 1)
        self.assertLessEqual(subscriptions, 4)

    async def test_a_thousand_application_uris_leave_no_pile(self):
        await self.start("--keep", "alice")
        session = await self.connect("alice")
        for value in range(1, 1001):
            await session.monitor(await session.subscribe(durable=False), X, size=1)
            await session.services.close_session(True)
            await self.write(value)
            session.client.application_uri = f"urn:container:{value}"
            await session.client.create_session()
            await session.client.activate_session("alice", "-")
        self.assertEqual(await self.fetch(uri="urn:container:last"), list(range(1001)))
        self.assertLess(len(self.lines("")), 400)
        self.assertEqual(await self.stored(), (1, 1))


class Log(KeepCase):
    async def test_it_follows_a_subscription(self):
        await self.start("--keep", "alice")
        session, first = await self.arrive()
        self.assertEqual(len(self.lines(f"subscription {first} .*'alice'.*durable.*keep rule")), 1)
        await self.crash()
        self.assertEqual(len(self.lines(f"subscription {first} .*'alice'.*restored")), 1)
        self.assertEqual(names(await (await self.connect("bob")).transfer(first)), ["BadUserAccessDenied"])
        self.assertEqual(len(self.lines(f"transfer of subscription {first} .*'bob'.*refused.*another owner")), 1)
        await self.arrive()
        self.assertEqual(len(self.lines("'alice'.* starts to record ns=1;s=X")), 1)
        self.assertEqual(len(self.lines("'alice'.* returns to 3 values of ns=1;s=X")), 1)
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
