"""The example server, through absences and kills."""

import asyncio
import random
import socket
import subprocess

from asyncua import ua
from rig import PLANT, Case, Security, alarm_filter, alarms_for, names

PASSWORD = "correct-horse-battery"
USERS = ("--user", f"alice:{PASSWORD}", "--user", "bob:staple-staple")


class Restart(Case):
    async def story(self, leave, **login):
        numbers = random.Random(4)
        values, alarms = [0], []

        async def produce():
            batch = [numbers.uniform(1, 120) for _ in range(400)]
            writer = await self.connect()
            await writer.write(batch)
            values.extend(batch)
            return batch

        first = await self.connect(timeout_ms=2000 if leave == "timing out" else 600_000, **login)
        subscription = await first.subscribe(per_message=100)
        items = [
            await first.monitor(subscription),
            await first.monitor(subscription, PLANT, handle=2, only=alarm_filter()),
        ]
        before = await produce()
        while not (await first.publish()).NotificationMessage.NotificationData:
            pass  # One message is left unacknowledged.
        if leave == "closing":
            await first.close()
        else:
            first.vanish()

            async def timed_out():
                count = ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary_SessionTimeoutCount
                return await watcher.client.get_node(count).read_value() == 1

            watcher = await self.connect()
            await self.eventually(timed_out)
        alarms += alarms_for(before + await produce())
        for _ in range(2):
            self.server.crash()
            values.append(0)  # Input starts afresh.
            alarms += alarms_for(await produce())

        if "user" in login:
            stranger = await self.connect("bob", "staple-staple", security=Security.SignAndEncrypt)
            self.assertEqual(names(await stranger.transfer(subscription)), ["BadUserAccessDenied"])
        last = await self.connect(**login)
        received = await last.take_over(subscription)
        self.assertEqual(received.messages[0].SequenceNumber, 1)
        self.assertEqual(received.values(), values)
        self.assertGreater(len(alarms), 400)
        self.assertEqual(received.alarms(2), alarms)
        self.assertEqual(len({fields[2] for fields in received[2]}), len(alarms))
        self.assertEqual(await last.call(ua.ObjectIds.Server_GetMonitoredItems, subscription), [items, [1, 2]])

    async def test_leaving_by_closing(self):
        self.serve("DURABLE_SERVER", "--allow-insecure")
        await self.story("closing")

    async def test_leaving_by_timing_out(self):
        self.serve("DURABLE_SERVER", "--allow-insecure")
        await self.story("timing out")

    async def test_encrypted_with_a_named_user(self):
        self.serve("DURABLE_SERVER", *USERS)
        for leave in ("timing out", "closing"):
            await self.story(leave, user="alice", password=PASSWORD, security=Security.SignAndEncrypt)
            self.server.crash()
        for text in (b"alice", b"open62541.value", b"open62541.event"):
            self.assertIn(text, self.server.stored_bytes())
        self.assertNotIn(PASSWORD.encode(), self.server.stored_bytes())
        self.assertNotIn(PASSWORD, self.server.log())

    async def test_kills_during_a_drain_lose_and_renumber_nothing(self):
        self.serve("DURABLE_SERVER", "--allow-insecure")
        numbers = random.Random(7)
        session = await self.connect()
        subscription = await session.subscribe(per_message=20)
        await session.monitor(subscription)
        await session.write([*range(1, 1501), 0])
        seen = {}

        def note(message):
            if message.NotificationData:
                self.assertEqual(seen.setdefault(message.SequenceNumber, message), message)

        for _ in range(5):
            for _ in range(numbers.randint(1, 9)):
                note((await session.publish(*[(subscription, n) for n in list(seen)[-2:-1]])).NotificationMessage)
            in_flight = [asyncio.create_task(session.publish()) for _ in range(4)]
            await asyncio.sleep(numbers.uniform(0, 0.004))
            self.server.crash()
            await asyncio.gather(*in_flight, return_exceptions=True)
            session = await self.connect()
            for number in (await session.transfer(subscription))[0].AvailableSequenceNumbers:
                note(await session.services.republish(subscription, number))
        for message in (await session.drain(subscription)).messages:
            note(message)
        self.assertEqual(sorted(seen), list(range(1, len(seen) + 1)))
        changes = [one for number in sorted(seen) for one in seen[number].NotificationData[0].MonitoredItems]
        self.assertEqual([change.Value.Value.Value for change in changes], [0, *range(1, 1501), 0])

    async def test_sigterm_keeps_a_subscription_whose_client_is_connected(self):
        self.serve("DURABLE_SERVER", "--allow-insecure")
        session = await self.connect()
        subscription = await session.subscribe(durable=False)
        self.assertEqual(await session.make_durable(subscription, 10_000), 720)
        created = await session.try_monitor(subscription, ua.NodeId("Input", 1), size=2**32 - 1)
        self.assertEqual((created.RevisedQueueSize, created.RevisedSamplingInterval), (1_000_000, 0))
        await session.write([1, 2])
        ordinary = await session.subscribe(durable=False)
        self.server.stop()
        self.server.start()
        later = await self.connect()
        self.assertEqual((await later.take_over(subscription)).values(), [0, 1, 2, 0])
        self.assertGreater(await later.subscribe(durable=False), ordinary)

    async def test_the_example_listens_on_loopback_and_explains_mistakes(self):
        server = self.serve("DURABLE_SERVER")
        port = server.url.rsplit(":", 1)[1]
        with self.assertRaises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", int(port)))
        (self.directory / "file").write_text("text")
        other = ("--store", self.directory / "other")
        for flags, status, words in [
            ((), 2, "--store and --port are required"),
            ((*other, "--port", "65536"), 2, "from 0 to 65535"),
            ((*other, "--port", "0", "--user", "alice"), 2, "NAME:PASSWORD"),
            ((*other, "--port", "0", "--trust", self.directory / "none"), 1, "must be a readable file"),
            ((*other, "--port", port), 1, "is in use"),
            (("--store", server.store, "--port", "0"), 1, "open"),
            (("--store", self.directory / "file", "--port", "0"), 1, "directory"),
        ]:
            run = subprocess.run([server.program, *flags], capture_output=True, text=True, timeout=60, check=False)
            self.assertEqual(run.returncode, status, run.stderr)
            self.assertIn(words, run.stderr)
