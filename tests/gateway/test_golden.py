"""What the gateway of release 0.3 stored. The archive is never written again."""

import os
import subprocess
from pathlib import Path

from gateway import parties
from gateway.parties import NO_LINE, ends_with, zigzag
from rig import INPUT, PLANT, alarms_for, every_event

ARCHIVE = "gateway.archive"
VALUES = [zigzag(number) for number in range(1, 5)]


def duraq(*words):
    subprocess.run([os.environ["DURAQ"], *words], check=True, capture_output=True)


class Golden(parties.Case):
    async def subscribe(self):
        session = await self.login("historian")
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription)
        await session.monitor(subscription, PLANT, handle=2, only=every_event())
        return session, subscription

    async def check(self, archive):
        """The PLC is down at first, so all that the client gets comes from the store."""
        await self.start_plc("open62541")
        self.plc.kill()
        self.gateway = self.server = parties.Gateway(
            self.directory, ["--upstream", self.line.url, "--allow-insecure", *parties.USERS]
        )
        self.addCleanup(self.gateway.end)
        duraq("import", archive, self.gateway.store)
        await self.gateway.begin()

        session, subscription = await self.subscribe()
        self.assertIn("urn:test:nodes", await session.client.get_namespace_array())
        self.assertEqual((await session.client.get_node(INPUT).read_browse_name()).Name, "Input")
        received = await session.drain(subscription, until=lambda got: ends_with(NO_LINE)(got) and len(got[2]) >= 4)
        self.assertEqual(received.values(), [*VALUES, NO_LINE])
        self.assertEqual([text for text in received.alarms(2) if text.startswith("Input")], alarms_for(VALUES))

        await self.plc.begin()
        await session.drain(subscription, received, ends_with(0))
        self.assertEqual(received.values()[-1], "0*")

    async def test_the_archive_of_format_3_reaches_a_client_whole(self):
        await self.check(parties.HERE.parent / "release" / "format-3" / ARCHIVE)

    async def test_so_does_the_same_archive_when_it_is_written_today(self):
        await self.start("open62541")
        session, subscription = await self.subscribe()
        await session.client.get_node(INPUT).read_browse_name()
        await session.drain(subscription, until=ends_with(0))
        await session.close(delete_subscriptions=True)
        await (await self.direct()).write(VALUES)
        await self.until(lambda: self.gateway.metric("upstream_notifications_total") >= 9)
        self.gateway.stop()
        self.plc.stop()
        archive = Path(os.environ.get("DURAQ_KEEP_GOLDEN", self.directory)) / ARCHIVE
        duraq("export", self.gateway.store, archive)
        await self.check(archive)
