"""The example server on the small disk that SMALL_DISK names, which another program fills while kills strike."""

import contextlib
import os
import random
import resource
import shutil
import signal
from pathlib import Path

from rig import Case, Server

ITEMS = 12


class FullDisk(Case):
    def crowd_out(self):
        with self.other.open("ab", buffering=0) as other, contextlib.suppress(OSError):
            while True:
                other.write(bytes(4096))

    def restart(self, how, luck):
        self.server.stop(how)
        self.server.start()
        if luck.random() < 0.5:
            pages = int(Path(f"/proc/{self.server.process.pid}/statm").read_text().split()[0])
            limit = pages * resource.getpagesize() + (150 << 20)
            resource.prlimit(self.server.process.pid, resource.RLIMIT_AS, (limit, limit))

    async def write(self, count):
        await (await self.connect()).write(range(self.written + 1, self.written + count + 1))
        self.written += count

    async def fetch(self, until=None):
        session = await self.connect()
        received = await session.take_over(self.subscription, until=until)
        await session.close()
        for handle in range(ITEMS):
            for value in received.values(handle):
                self.marked[handle] |= isinstance(value, str)
                # Input is 0 at each start.
                if number := int(float(str(value).rstrip("*"))):
                    self.assertGreater(number, self.last_read[handle])
                    self.assertTrue(number == self.last_read[handle] + 1 or self.marked[handle], number)
                    self.gaps += number != self.last_read[handle] + 1
                    self.last_read[handle], self.marked[handle] = number, False

    async def story(self, seed):
        luck, disk = random.Random(seed), Path(os.environ["SMALL_DISK"])
        self.other, home = disk / "other", self.directory / str(seed)
        home.mkdir()
        (disk / "store").mkdir()
        (home / "store").symlink_to(disk / "store")
        self.server = Server("DURABLE_SERVER", home, ("--allow-insecure", *(("--quota", "4") if seed % 2 else ())))
        self.written, self.last_read, self.marked = 0, [0] * ITEMS, [False] * ITEMS
        session = await self.connect()
        self.subscription = await session.subscribe()
        for handle in range(ITEMS):
            await session.monitor(self.subscription, handle=handle)
        await session.close()
        try:
            for _ in range(3):
                await self.write(luck.randrange(1, 500))
                steps = [self.crowd_out, lambda: self.restart(luck.choice([signal.SIGKILL, signal.SIGTERM]), luck)]
                for step in luck.sample(steps, 2):
                    step()
                await self.write(luck.randrange(1, 2500))
                if luck.random() < 0.5:
                    self.restart(signal.SIGKILL, luck)
                await self.fetch()
                self.other.unlink()
            await self.write(1)
            await self.fetch(until=lambda got: all(got[handle] for handle in range(ITEMS)))
            self.assertEqual(self.last_read, [self.written] * ITEMS)
            self.assertLess(len(self.server.log().splitlines()), 200)
        finally:
            self.server.stop(signal.SIGKILL)
            self.other.unlink(missing_ok=True)
            shutil.rmtree(disk / "store")

    async def test_every_value_arrives_or_its_gap_is_marked_and_a_full_disk_can_be_drained(self):
        self.gaps = 0
        for seed in range(40 if "DURAQ_SOAK" in os.environ else 2):
            with self.subTest(seed=seed):
                await self.story(seed)
        self.assertGreater(self.gaps, 0)
