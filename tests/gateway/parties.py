"""A PLC, the gateway and the lines between them, as real processes on loopback."""

import asyncio
import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

import rig
from asyncua import ua
from stock_clients.proxy import Proxy

HERE = Path(__file__).parent
PLCS = {
    "open62541": [os.environ["STOCK_HOST"]],
    "asyncua": [sys.executable, "-B", HERE / "asyncua_plc.py"],
    "node-opcua": ["node", HERE / "node_opcua_plc.js"],
}
# ann is an ordinary user, and walt may write.
USERS = (
    "--user historian:secret --keep-for historian,speed=0 --user ann:secret --user walt:secret --writer walt".split()
)
BRISK = "--upstream-interval 20 --metrics-interval 1".split()
NO_LINE = "BadNoCommunication"


class Party(rig.Server):
    """It starts in a thread, since the lines run in the test's own event loop."""

    def __init__(self, command, directory, flags):
        *self.launcher, self.program = command
        self.directory = Path(tempfile.mkdtemp(dir=directory))
        self.store, self.log_path = self.directory / "store", self.directory / "log"
        self.flags = list(flags)
        self.process = None

    async def begin(self, *flags):
        await asyncio.to_thread(self.start, *flags)
        return self

    def kill(self):
        self.stop(signal.SIGKILL)

    def end(self):
        """Unless the test has ended it, it must be alive and stop cleanly."""
        if self.process is not None and self.process.returncode is None:
            self.process.send_signal(signal.SIGCONT)
            self.stop()


class Gateway(Party):
    def __init__(self, directory, flags):
        super().__init__([os.environ["GATEWAY"]], directory, flags)
        self.metrics_path = self.directory / "metrics.prom"
        self.flags += [*BRISK, "--metrics", self.metrics_path]

    def metric(self, name):
        series = f'duraq_gateway_{name}{{store="{self.store}"}} '
        (line,) = [line for line in self.metrics_path.read_text().splitlines() if line.startswith(series)]
        return int(line.removeprefix(series))


def zigzag(number):
    """Values for Input, from number 1 on. Each raises an alarm."""
    return float(100 + number if number % 2 else -100 - number)


def without_marks(values):
    return [value for value in values if not isinstance(value, str)]


class Case(rig.Case):
    async def start_plc(self, kind, *flags):
        self.plc = Party(PLCS[kind], self.directory, flags)
        self.addCleanup(self.plc.end)
        await self.plc.begin()
        self.line = await self.enterAsyncContext(Proxy(self.plc))

    async def start_gateway(self, *flags, usual=("--allow-insecure", *USERS)):
        self.gateway = self.server = Gateway(self.directory, ["--upstream", self.line.url, *usual, *flags])
        self.addCleanup(self.gateway.end)
        await self.gateway.begin()

    async def start(self, kind, *flags, plc=()):
        await self.start_plc(kind, *plc)
        await self.start_gateway(*flags)

    async def direct(self):
        return await self.connect(server=self.plc)

    async def login(self, user="ann", **channel):
        return await self.connect(user, "secret", **channel)

    async def until(self, condition):
        async def check():
            return condition()

        try:
            await self.eventually(check)
        except TimeoutError:
            self.fail(f"waited in vain; the gateway's log:\n{self.gateway.log()}")

    async def until_metric(self, name, value):
        await self.until(lambda: self.gateway.metric(name) == value)

    async def until_readable(self, session):
        """Until the gateway reaches the PLC."""

        async def is_readable():
            return await read(session, rig.INPUT) != NO_LINE

        await self.eventually(is_readable)

    async def silence_line(self):
        """The metrics come once a second, so a 0 from before the connection must not pass for this outage."""
        await self.until_metric("upstream_connected", 1)
        self.line.swallow()

    @contextlib.asynccontextmanager
    async def cut_line(self):
        """The gateway has noticed the cut when the block begins."""
        if self.line.is_up:
            await self.silence_line()
        await self.until_metric("upstream_connected", 0)
        yield
        self.line.restore()


async def read(session, node):
    (result,) = await session.services.read(
        ua.ReadParameters(NodesToRead=[ua.ReadValueId(node, ua.AttributeIds.Value)])
    )
    return rig.shown(result)


async def call(session, source, method, text):
    inputs = [ua.Variant(ua.LocalizedText(text)), ua.Variant(1, ua.VariantType.UInt16)]
    request = ua.CallMethodRequest(ua.NodeId(source, 1), ua.NodeId(f"{source}.{method}", 1), inputs)
    return rig.names(await session.services.call([request]))[0]


def ends_with(value, handle=1):
    """For drain()."""
    return lambda received: (
        received.values(handle)[-1:] in ([value], [f"{value:g}*"] if isinstance(value, float | int) else [value])
    )
