"""What the adapter stored in each format. The archives are never written again."""

import os
import subprocess
from pathlib import Path

from rig import PLANT, Case, alarm_filter, alarms_for

RELEASE = Path(__file__).parent.parent / "release"
ARCHIVE = "open62541.archive"
LOGIN = ("--allow-insecure", "--user", "alice:correct-horse")
ALICE = {"user": "alice", "password": "correct-horse"}
VALUES = [1.5, 95, 20.25, 99]


class Golden(Case):
    async def check(self, archive):
        store = self.directory / "imported"
        subprocess.run([os.environ["DURAQ"], "import", archive, store], check=True, capture_output=True)
        self.serve("DURABLE_SERVER", *LOGIN, "--store", store)
        client = await self.connect(**ALICE)
        await client.write([91])
        received = await client.take_over(1)
        self.assertEqual(received.messages[0].SequenceNumber, 1)
        # Input starts afresh, and both items go on.
        self.assertEqual(received.values(), [0, *VALUES, 0, 91])
        self.assertEqual(received.alarms(2), alarms_for(VALUES) + alarms_for([91]))

    async def test_the_archive_of_format_1_reaches_a_client_whole(self):
        await self.check(RELEASE / "format-1" / ARCHIVE)

    async def test_so_does_that_of_format_2(self):
        await self.check(RELEASE / "format-2" / ARCHIVE)

    async def test_so_does_that_of_format_3(self):
        await self.check(RELEASE / "format-3" / ARCHIVE)

    async def test_so_does_the_same_archive_when_it_is_written_today(self):
        server = self.serve("DURABLE_SERVER", *LOGIN)
        client = await self.connect(**ALICE)
        subscription = await client.subscribe()
        await client.monitor(subscription)
        await client.monitor(subscription, PLANT, handle=2, only=alarm_filter())
        await client.write(VALUES[:2])
        while not (await client.publish()).NotificationMessage.NotificationData:
            pass  # One message is left unacknowledged.
        await client.write(VALUES[2:])
        server.stop()
        archive = Path(os.environ.get("DURAQ_KEEP_GOLDEN", self.directory)) / ARCHIVE
        subprocess.run([os.environ["DURAQ"], "export", server.store, archive], check=True, capture_output=True)
        await self.check(archive)
