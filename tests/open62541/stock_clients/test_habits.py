"""Under a keep rule, no ordinary habit of a collector or its operator loses a value unmarked."""

import asyncio
import itertools
import json
import os
import re
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from asyncua import ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from rig import CLIENT_URI, INPUT, PATIENCE_S, Mode, Received, Security, Session, outcome

from .collector import Collector, CollectorCase, logins

USER = "historian"
KEEPING = (*logins(USER), "--keep-for", USER)
DOWNTIME = "BadNoCommunication"


class HabitCase(CollectorCase):
    async def start(self, *flags, program="DURABLE_SERVER"):
        self.serve(program, *flags)
        self.plant = await self.connect()
        self.numbers = itertools.count(1)

    async def restart(self, *flags):
        """After a kill, with other flags."""
        self.server.flags = flags
        self.server.crash()
        self.plant = await self.connect()

    async def write(self, count):
        """Each value is new, and greater than the one before."""
        values = list(itertools.islice(self.numbers, count))
        await self.plant.write(values)
        return values

    async def arrive(self, user=USER, **login):
        collector = await self.collector(user, **login)
        await collector.monitor()
        return collector

    async def first_visit(self, **login):
        """The collector is still there, and has acknowledged everything."""
        collector = await self.arrive(**login)
        await collector.until(collector.values)
        return collector

    async def assert_gets(self, collector, expected):
        """Exactly that, and then a live value."""
        (live,) = await self.write(1)
        self.assertEqual(await collector.until_value(live), [*expected, live])

    def duraq(self, *words):
        return subprocess.check_output([os.environ["DURAQ"], "info", self.server.store, *words], text=True)

    def queue_count(self):
        return len(json.loads(self.duraq("--json"))["queues"])

    async def logged(self, pattern):
        async def is_there():
            return re.search(pattern, self.server.log())

        await self.eventually(is_there)

    async def assert_counted(self, cause, count):
        async def is_counted():
            series = f'duraq_kept_lost_values_total{{cause="{cause}",store="{self.server.store}"}} {count}'
            return series in self.duraq("--prometheus").splitlines()

        await self.eventually(is_counted)


class Stopping(HabitCase):
    async def test_it_deletes_or_disables_each_item_before_it_leaves(self):
        await self.start(*KEEPING)
        collector = await self.first_visit()
        for disables, deletes in (False, True), (True, False), (True, True):
            if disables:
                await collector.subscription.set_monitoring_mode(Mode.Disabled)
            backlog = await self.write(50) if disables else []
            if deletes:
                await collector.subscription.unsubscribe(collector.items)
            await collector.leave()
            backlog += await self.write(150)
            collector = await self.arrive()
            await self.assert_gets(collector, backlog)

    async def test_it_returns_under_another_application_uri_each_time(self):
        await self.start(*KEEPING)
        collector = await self.first_visit(uri="urn:container:0")
        for number in range(1, 4):
            await collector.leave()
            backlog = await self.write(150)
            collector = await self.arrive(uri=f"urn:container:{number}")
            await self.assert_gets(collector, backlog)
        self.assertEqual(self.queue_count(), 1)

    async def test_it_sets_a_deadband_after_it_has_subscribed(self):
        await self.start(*KEEPING)
        backlog = [0]
        for _ in range(3):
            collector = await self.arrive()
            await collector.subscription.modify_monitored_item(collector.items[0], 0, mod_filter_val=0.5)
            await self.assert_gets(collector, backlog)
            await collector.leave()
            backlog = await self.write(150)
        self.assertEqual(self.queue_count(), 1)

    async def test_a_rolling_update_makes_no_later_restart_repeat_anything(self):
        await self.start(*KEEPING)
        old = await self.first_visit()
        collector = await self.first_visit()
        await old.leave()
        for _ in range(5):
            await collector.until_value((await self.write(50))[-1])
            await collector.leave()
            backlog = await self.write(100)
            collector = await self.arrive()
            await self.assert_gets(collector, backlog)

    async def test_it_is_back_from_a_power_loss_while_its_old_connection_looks_alive(self):
        await self.start(*KEEPING)
        (await self.first_visit()).lose_power()
        backlog = await self.write(150)
        await self.assert_gets(await self.arrive(), backlog)

    async def test_one_of_two_equal_programs_restarts_while_the_other_is_down(self):
        await self.start(*KEEPING)
        one, other = await self.first_visit(), await self.first_visit()
        (both,) = await self.write(1)
        for collector in one, other:
            await collector.until_value(both)
        await other.leave()
        missed_by_other = await self.write(200)
        await one.until_value(missed_by_other[-1])
        await one.leave()
        missed_by_both = await self.write(10)

        # The server cannot tell which of the two is back, so it may repeat what `one` has.
        one = await self.arrive()
        self.assertEqual((await one.until_value(missed_by_both[-1]))[-10:], missed_by_both)
        await self.assert_gets(await self.arrive(), missed_by_other + missed_by_both)


class Losses(HabitCase):
    async def test_a_rule_is_not_cut_to_the_maxima_for_durable_subscriptions(self):
        lifetime = timedelta(hours=72)
        await self.start("--keep", USER, "--keep-seconds", f"{lifetime.total_seconds():.0f}", program="HOST")
        began = datetime.now(UTC)
        await (await self.first_visit()).leave()

        async def expiries():
            return [one["expires"] for one in json.loads(self.duraq("--json"))["subscriptions"] if one["expires"]]

        await self.eventually(expiries)
        for expires in await expiries():
            self.assertGreater(datetime.fromisoformat(expires), began + lifetime - timedelta(minutes=1))

    async def test_the_default_terms_and_the_example_servers_flags_for_others(self):
        other = "--keep-seconds", "7200", "--keep-values", "30"
        for flags, terms in ((), (30 * 24 * 3600, 1_000_000)), (other, (7200, 30)):
            await self.start(*KEEPING, *flags)
            session = await self.connect(USER)
            created = await session.ask("CreateSubscription", RequestedPublishingInterval=1000)
            item = await session.try_monitor(created.SubscriptionId, INPUT, size=1)
            self.assertEqual((created.RevisedLifetimeCount, item.RevisedQueueSize), terms)

    async def test_an_expiry_is_marked_counted_and_logged(self):
        await self.start("--keep", USER, "--keep-seconds", "2", program="HOST")
        collector = await self.collector(USER)
        # A client that asks for a longer lifetime than the rule's gets it.
        brief = ua.ModifySubscriptionParameters(collector.subscription.subscription_id, 1000, 3, 1)
        await collector.subscription.update(brief)
        await collector.monitor()
        await collector.until(collector.values)
        # While the collector is there, nothing can expire before all is written.
        await collector.subscription.set_publishing_mode(False)
        backlog = await self.write(150)
        await collector.leave()
        await self.logged(rf"user '{USER}'.* has lost 150 values of ns=1;s=Input between .* and .*: no client came")
        await self.assert_counted("expiry", 150)
        await self.assert_gets(await self.arrive(), [f"{backlog[-1]}*"])

    async def test_an_overflow_is_marked_counted_and_logged(self):
        await self.start("--keep", USER, "--without", "pace", program="HOST")
        await (await self.first_visit()).leave()
        backlog = await self.write(5100)
        await self.logged(
            rf"user '{USER}'.* has lost 100 values of ns=1;s=Input between .* and .*: its recording is full"
        )
        await self.assert_counted("overflow", 100)
        collector = await self.arrive()
        self.assertEqual(await collector.until_value(backlog[-1]), [f"{backlog[100]}*", *backlog[101:]])

    async def test_the_time_while_the_server_was_down_is_marked(self):
        await self.start(*KEEPING)
        collector = await self.first_visit()
        await collector.monitor_alarms()
        await collector.leave()
        before = await self.write(100)
        await self.restart(*KEEPING)
        after = await self.write(10)
        collector = await self.arrive()
        await collector.monitor_alarms()
        await self.assert_gets(collector, [*before, DOWNTIME, 0, *after])
        await collector.until(lambda: "Input is high: 101" in collector.alarms)
        self.assertEqual(collector.alarms, ["Input is high: 91", "OVF", "Input is high: 101"])

    async def test_nothing_is_recorded_while_nobody_has_the_users_name(self):
        await self.start(*KEEPING)
        await (await self.first_visit()).leave()
        await self.restart(*logins("other"), "--keep-for", "other")
        unowned = await self.write(150)
        await self.restart(*KEEPING)
        (owned,) = await self.write(1)
        got = await (await self.arrive()).until_value(owned)
        self.assertEqual([value for value in got if value in unowned], [])
        self.assertIn("BadUserAccessDenied", got)


class Identities(HabitCase):
    async def assert_kept(self, **login):
        await (await self.first_visit(user=None, **login)).leave()
        backlog = await self.write(150)
        await self.assert_gets(await self.arrive(None, **login), backlog)

    async def sign(self, client):
        await client.set_security(SecurityPolicyBasic256Sha256, *self.certificate("program"), mode=Security.Sign)

    async def test_a_certificate_user_is_named_as_common_tools_print_its_thumbprint(self):
        certificate, key = self.certificate("user")

        async def log_in(client):
            await self.sign(client)
            await client.load_client_certificate(str(certificate))
            await client.load_private_key(key)

        by_sha1sum = subprocess.check_output(["sha1sum", certificate], text=True).split()[0]
        openssl = ["openssl", "x509", "-inform", "DER", "-in", certificate, "-noout", "-fingerprint", "-sha1"]
        by_openssl = subprocess.check_output(openssl, text=True).strip()
        for name in by_sha1sum, by_openssl, by_openssl.partition("=")[2]:
            await self.start("--keep-for", name)
            await self.assert_kept(uri=CLIENT_URI, secure=log_in)

    async def test_an_anonymous_client_is_kept_on_a_signed_channel(self):
        await self.start("--keep-anonymous")
        await self.assert_kept(uri=CLIENT_URI, secure=self.sign)


class Delivery(HabitCase):
    async def test_a_backlog_does_not_overrun_a_small_buffer(self):
        """asyncua's iterator holds 1,000 values, and drops the oldest."""
        await self.start(*KEEPING)
        await (await self.first_visit()).leave()
        backlog = await self.write(4000)
        collector = Collector(self.server, USER)
        await collector.connect()
        self.addAsyncCleanup(collector.kill)
        subscription = await collector.client.create_subscription(100)
        await subscription.subscribe_data_change(collector.client.get_node(INPUT), sampling_interval=0)
        got = []
        async with asyncio.timeout(PATIENCE_S):
            async for change in subscription:
                got.append(change.value)
                if change.value == backlog[-1]:
                    break
                # A millisecond a value. One long sleep overruns less than many short ones on a busy machine.
                if len(got) % 100 == 0:
                    await asyncio.sleep(0.1)
        self.assertEqual(len(got), len(backlog))
        self.assertEqual(got, backlog)

    async def test_data_flows_while_it_still_adds_items(self):
        await self.start(*KEEPING)
        objects = self.plant.client.nodes.objects
        tags = [(await objects.add_variable(ua.NodeId(f"Tag{n}", 1), f"Tag{n}", 0.0)).nodeid for n in range(50)]
        collector = await self.collector(USER)
        for tag in tags:
            await collector.monitor(tag)
        await collector.until(lambda: len(collector.samples) == len(tags))
        await collector.leave()

        collector = await self.collector(USER)
        while tags and not collector.samples:
            await collector.monitor(tags.pop())
            await asyncio.sleep(0.25)
        self.assertTrue(tags, "nothing came before the last item")

    async def test_a_backlog_has_its_source_timestamps(self):
        """A collector can only store a backlog under the right times if it uses these."""
        await self.start(*KEEPING)
        await (await self.first_visit()).leave()
        times = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=number) for number in range(150)]
        await self.plant.write(ua.DataValue(float(n), SourceTimestamp=time) for n, time in enumerate(times, 1))
        written = datetime.now(UTC)
        collector = await self.arrive()
        await collector.until_value(len(times))
        self.assertEqual([sample.SourceTimestamp for sample in collector.samples[INPUT]], times)
        self.assertLessEqual(max(sample.ServerTimestamp for sample in collector.samples[INPUT]), written)

    async def test_a_session_that_stops_publishing_after_a_cut_is_made_to_start_again(self):
        """gopcua, which Telegraf uses, reactivates its session and then sends no request until its connection closes.

        These calls imitate it. Only a refused reactivation makes it transfer, and publish again.
        """

        async def reactivate(old):
            new = await self.open_channel()
            new.uaclient.session.restore_authentication_token(old.uaclient.session.authentication_token)
            new._server_nonce, new._policy_ids = old._server_nonce, old._policy_ids
            new.security_policy.peer_certificate = old.security_policy.peer_certificate
            return new, await outcome(new.activate_session(USER, "-"))

        await self.start(*KEEPING)
        session = await self.connect(USER)
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription)
        await session.drain(subscription, until=Received.values)
        session.vanish()
        backlog = await self.write(150)
        stuck, answer = await reactivate(session.client)
        self.assertIsInstance(answer, ua.ActivateSessionResult)

        async def is_closed():
            return stuck.uaclient.protocol.is_closed

        await self.eventually(is_closed)
        self.assertEqual((await reactivate(stuck))[1], "BadSessionIdInvalid")
        got = await (await self.connect(USER)).take_over(subscription, until=lambda got: backlog[-1] in got.values())
        self.assertEqual(got.values(), backlog)


class Wear(HabitCase):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        # The usual temporary directory may be in memory, where Linux counts no written bytes.
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(dir="/var/tmp")))

    def bytes_written(self):
        return int(re.search(r"^write_bytes: (\d+)", Path(f"/proc/{self.server.process.pid}/io").read_text(), re.M)[1])

    async def bytes_for_each_message(self, durable):
        await self.start(*KEEPING, "--commit-interval", "3600000")
        collector = await self.collector(USER)
        if durable:
            await Session(collector.client).make_durable(collector.subscription.subscription_id)
        await collector.monitor()
        await collector.until(collector.values)
        messages, before = 40, self.bytes_written()
        for _ in range(messages):
            await collector.until_value((await self.write(10))[-1])
        return (self.bytes_written() - before) / messages

    async def test_a_message_is_not_written_to_the_disk_unless_the_client_asks(self):
        page = 4096
        self.assertGreaterEqual(await self.bytes_for_each_message(durable=True), page)
        self.assertLess(await self.bytes_for_each_message(durable=False), page / 4)
