"""What release 0.2.0 kept for absent clients reaches them. tests/release/kept-0.2/README.md describes the store."""

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from rig import alarms_for
from stock_clients.collector import CollectorCase, logins

KEPT = Path(__file__).parent.parent / "release" / "kept-0.2"
KEPT_USERS = ("left", "killed", "carried", "moved", "coarse", "asked")
FLAGS = (*logins(*KEPT_USERS, "unkept"), *(word for user in KEPT_USERS for word in ("--keep-for", user)))
URIS = ("urn:container:1", "urn:container:2", "urn:container:3")
DEADBAND = 50
SUBSCRIPTIONS = {"asked": 4, "unkept": 5}
DOWNTIME = "BadNoCommunication"
LIVE = 999


def readings(first, last):
    """Each fifth one raises an alarm, and only it and the next pass the deadband."""
    return [number + 100 if number % 5 == 0 else number for number in range(first, last + 1)]


BACKLOG = readings(11, 40)
# The last reading that the clients acknowledged was high. Input starts afresh at 0.
ALARMS = alarms_for(readings(10, 40))[1:] + alarms_for([LIVE])


class Upgrade(CollectorCase):
    def copy(self):
        store = Path(tempfile.mkdtemp(dir=self.directory)) / "store"
        shutil.copytree(KEPT / "store", store)
        # Making a certificate would take most of the time of a start.
        for path in self.directory.glob("server_*.der"):
            shutil.copy(path, store)
        return store

    def upgrade(self, store):
        self.serve("DURABLE_SERVER", *FLAGS, "--store", store)
        for path in store.glob("server_*.der"):
            shutil.copy(path, self.directory)

    def assert_values(self, got, expected, who):
        """Each start of the server adds its mark, and Input's 0."""
        self.assertEqual(got[: len(expected) + 1], [*expected, DOWNTIME], who)
        self.assertEqual([value for value in got[len(expected) :] if value not in (DOWNTIME, 0)], [LIVE], who)

    def assert_alarms(self, got, who):
        self.assertEqual(got[: len(ALARMS)], [*ALARMS[:-1], "OVF"], who)
        self.assertEqual([alarm for alarm in got if alarm != "OVF"], ALARMS, who)

    async def subscribe_again(self, user):
        collector = await self.collector(user)
        await collector.monitor()
        await collector.monitor_alarms()
        await collector.until(lambda: LIVE in collector.values() and ALARMS[-1] in collector.alarms)
        self.assert_values(collector.values(), BACKLOG, user)
        self.assert_alarms(collector.alarms, user)

    async def return_as(self, uri, first):
        collector = await self.collector("moved", uri)
        await collector.monitor()
        got = await collector.until_value(LIVE)
        # It may begin with values that 0.2.0 kept for another of the user's ApplicationUris.
        self.assertIn(got[0], readings(11, first), got)
        self.assert_values(got, BACKLOG[BACKLOG.index(got[0]) :], uri)
        await collector.leave()

    async def return_with_deadband(self):
        collector = await self.collector("coarse")
        await collector.monitor_with_deadband(DEADBAND)
        passed = [value for value in BACKLOG if value % 5 in (0, 1)]
        self.assert_values(await collector.until_value(LIVE), passed, "coarse")

    async def transfer(self, user):
        # These are the handles that asyncua gave the two items.
        values, alarms = 201, 202
        session = await self.connect(user)
        await session.transfer(SUBSCRIPTIONS[user])
        # The test ends at a keep-alive, which asyncua has set to be rare.
        often = {"RequestedPublishingInterval": 20, "RequestedLifetimeCount": 15_000, "RequestedMaxKeepAliveCount": 3}
        await session.ask("ModifySubscription", SubscriptionId=SUBSCRIPTIONS[user], **often)
        got = await session.take_over(
            SUBSCRIPTIONS[user], until=lambda got: LIVE in got.values(values) and ALARMS[-1] in got.alarms(alarms)
        )
        if user in KEPT_USERS:
            self.assert_values(got.values(values), BACKLOG, user)
            self.assert_alarms(got.alarms(alarms), user)
        else:
            self.assertEqual((got.values(values), got.alarms(alarms)), ([*BACKLOG, 0, LIVE], ALARMS))

    async def check_everyone(self):
        await (await self.connect()).write([LIVE])
        await asyncio.gather(
            *map(self.subscribe_again, ("left", "killed", "carried")),
            *map(self.transfer, SUBSCRIPTIONS),
            self.return_as("urn:container:4", 11),
            self.return_with_deadband(),
        )

    async def test_each_client_gets_its_backlog_from_the_files(self):
        self.upgrade(self.copy())
        await self.check_everyone()

    async def test_and_from_the_archive(self):
        store = self.directory / "imported"
        subprocess.run([os.environ["DURAQ"], "import", KEPT / "store.archive", store], check=True, capture_output=True)
        self.upgrade(store)
        await self.check_everyone()

    async def test_each_application_uri_gets_what_was_kept_for_it(self):
        self.upgrade(self.copy())
        await (await self.connect()).write([LIVE])
        for uri, first in reversed(list(zip(URIS, (11, 21, 31), strict=True))):
            await self.return_as(uri, first)

    async def test_a_client_with_a_durable_subscription_may_also_subscribe_again(self):
        self.upgrade(self.copy())
        await (await self.connect()).write([LIVE])
        await self.subscribe_again("asked")

    async def test_a_kill_during_the_first_start_loses_nothing(self):
        def start(store):
            """Returns when the server first writes to the store."""
            before = stamps(store)
            command = [os.environ["DURABLE_SERVER"], "--store", store, "--port", "0", *FLAGS]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            while stamps(store) == before:
                self.assertIsNone(process.poll())
            return process

        def stamps(store):
            return [(store / name).stat().st_mtime_ns for name in ("data.mdb", "side.0", "side.1")]

        with start(store := self.copy()) as process:
            began = time.monotonic()
            process.stdout.readline()
            duration = time.monotonic() - began
            process.kill()
        kills = 8
        for step in range(kills):
            self.upgrade(store)
            await self.check_everyone()
            with start(store := self.copy()) as process:
                time.sleep(duration * step / (kills - 1))
                process.kill()
        self.upgrade(store)
        await self.check_everyone()
