"""Cuts each line and kills each party in a seeded mix, while values flow. Each arrives, or lies in a marked gap."""

import asyncio
import contextlib
import os
import random
import re
import subprocess

from gateway import parties
from gateway.parties import zigzag
from stock_clients.proxy import Proxy

SEEDS = range(1, 9) if os.environ.get("DURAQ_SOAK") else [1]


def unmarked_losses(stream):
    """`stream` has numbers, which may repeat, and None for each mark. Returns the losses, and how many were marked."""
    highest, is_marked, unmarked, marked = 0, False, [], 0
    for number in stream:
        if number is None:
            is_marked = True
        elif number > highest:
            marked += number - highest - 1 if is_marked else 0
            unmarked += [] if is_marked else range(highest + 1, number)
            highest, is_marked = number, False
    return unmarked, marked


class Mix(parties.Case):
    def start_client(self):
        command = [os.environ["STOCK_CLIENT"], self.far_line.url, "historian", "secret", "--every-write", "--show-gaps"]
        with self.output.open("a") as output:
            self.client = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)

    def kill_client(self):
        self.client.kill()
        self.client.wait()

    def streams(self):
        """The numbers of the values and of the alarms that the client has printed."""
        values, alarms = [], []
        for line in self.output.read_text().split("\n")[:-1]:
            if found := re.match(r"value -?(\d{3,})", line):
                values.append(int(found[1]) - 100)
            elif found := re.match(r"event Input is \w+: -?(\d+)", line):
                alarms.append(int(found[1]) - 100)
            elif line.startswith("gap "):
                values.append(None)
            elif line.startswith("event ") and not line.startswith("event Level"):
                alarms.append(None)
        return values, alarms

    async def produce(self):
        """Writes a few values. It reaches the PLC by a line that is never cut."""
        await self.writer.write([zigzag(self.count + number) for number in range(1, 5)])
        self.count += 4
        await asyncio.sleep(0.02)

    async def produce_for(self, rounds):
        for _ in range(rounds):
            await self.produce()

    async def catch_up(self):
        async def has_arrived():
            await self.produce()
            await asyncio.sleep(0.2)
            return all(max(filter(None, stream), default=0) >= goal for stream in self.streams())

        goal = self.count + 1
        try:
            await self.eventually(has_arrived)
        except TimeoutError:
            self.fail(f"{goal} did not arrive:\n{self.output.read_text()[-500:]}\n{self.gateway.log()}")

    @contextlib.asynccontextmanager
    async def fault(self, name):
        if name.endswith("line"):
            line = self.line if name == "PLC's line" else self.far_line
            line.swallow()
            yield
            line.restore()
        elif name == "client":
            self.kill_client()
            yield
            self.start_client()
        elif name == "gateway":
            self.gateway.kill()
            yield
            await self.gateway.begin()
        else:
            self.plc.kill()
            await self.plc.begin()
            self.writer = await self.direct()
            yield

    async def run_mix(self, kind, seed):
        dice = random.Random(f"{kind} {seed}")
        await self.start(kind, "--upstream-timeout", "2", "--upstream-queue", "100")
        self.far_line = await self.enterAsyncContext(Proxy(self.gateway))
        self.output, self.count, self.writer = self.gateway.directory / "client", 0, await self.direct()
        self.start_client()
        self.addCleanup(self.kill_client)
        await self.until(lambda: "subscribed" in self.output.read_text())
        await self.catch_up()

        faults = ["PLC's line", "client's line", "client", "gateway"] * 2 + ["PLC"]
        dice.shuffle(faults)
        while faults:
            async with contextlib.AsyncExitStack() as ongoing:
                for name in dict.fromkeys(faults.pop() for _ in range(min(dice.randint(1, 2), len(faults)))):
                    await ongoing.enter_async_context(self.fault(name))
                    await self.produce_for(dice.choice([1, 5, 15, 40]))
            await (self.catch_up() if dice.random() < 0.5 else self.produce_for(dice.randint(0, 20)))
        await self.catch_up()

        for name, stream in zip(("values", "alarms"), self.streams(), strict=True):
            unmarked, marked = unmarked_losses(stream)
            print(f"{kind}, seed {seed}: of {self.count} {name}, {marked} lie in {stream.count(None)} marks")
            self.assertEqual(unmarked, [], f"{name}\n{self.gateway.log()}")
            self.assertLess(marked, self.count * 0.8)

    def test_the_check_finds_an_unmarked_loss(self):
        self.assertEqual(unmarked_losses([1, 2, None, 2, 5, 1, 6, 8]), ([7], 2))


for plc in parties.PLCS:
    for number in SEEDS:

        async def test(self, kind=plc, seed=number):
            await self.run_mix(kind, seed)

        setattr(Mix, f"test_{plc.replace('-', '_')}_{number}", test)
