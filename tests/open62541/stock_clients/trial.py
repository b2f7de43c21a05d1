"""One client, one server and one failure, in real processes; and what the client lost by it."""

import asyncio
import collections
import contextlib
import dataclasses
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import asyncua
from rig import Server, Session

from .proxy import Proxy

HERE = Path(__file__).parent
PATIENCE_S = 180  # Only ends a trial that hangs.
LONGEST_SAMPLING_INTERVAL_S = 0.25  # open62541's default. asyncua's is 50 ms, and node-opcua's 0.
SHORT_SESSION = ("--session-timeout", "5000")
SUBSCRIBED = "subscribed to Input and Plant"
LOGIN = ("historian", "secret")

# Each is a program's variable in the environment, and its flags.
EXAMPLE_SERVER = ("DURABLE_SERVER", "--user", ":".join(LOGIN), "--allow-insecure")
KEEPING_SERVER = (*EXAMPLE_SERVER, "--keep-for", LOGIN[0])
PLAIN_SERVER = ("PLAIN_SERVER",)

CLIENTS = {
    "asyncua": (sys.executable, "-B", HERE / "asyncua_client.py"),
    "node-opcua": ("node", HERE / "node_opcua_client.js"),
    "open62541": (os.environ["STOCK_CLIENT"],),
}


@dataclasses.dataclass
class Tally:
    """What became of the values, or of the events."""

    expected: list[int] = dataclasses.field(default_factory=list)
    received: collections.Counter = dataclasses.field(default_factory=collections.Counter)

    def lost(self):
        return [number for number in self.expected if number not in self.received]

    def duplicates(self):
        return sum(max(self.received[number] - 1, 0) for number in self.expected)

    def late(self):
        """Those whose first delivery came after that of a later one."""
        newest = itertools.accumulate(self.received, max)
        return [number for number, most in zip(self.received, newest, strict=True) if number < most]

    def has_newest(self):
        return self.expected[-1] in self.received


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


async def within(seconds, condition):
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(until(condition), seconds)
    return condition()


class Trial:
    def __init__(self, client_command, server_command, directory):
        self.client_command = client_command
        self.server_command = server_command
        self.directory = directory
        self.values = Tally()
        self.events = Tally()
        self.other_lines = collections.Counter()
        self.swallowed = []
        self.client = None
        self.writer = None

    async def start_client(self, *flags):
        self.other_lines[SUBSCRIBED] = 0
        with (self.directory / "client.log").open("a") as log:
            # node-opcua makes itself a certificate in the user's configuration.
            environment = os.environ | {"XDG_CONFIG_HOME": str(self.directory / "config")}
            command = [*self.client_command, self.proxy.url, *LOGIN, *flags]
            self.client = await asyncio.create_subprocess_exec(
                *command, stdout=subprocess.PIPE, stderr=log, env=environment
            )
        self.reading = asyncio.create_task(self.read_output(self.client.stdout))
        await until(lambda: self.other_lines[SUBSCRIBED] or self.reading.done())
        assert not self.reading.done(), "the client has ended"

    async def read_output(self, output):
        async for line in output:
            # Input is 0 at each start of the server.
            if found := re.fullmatch(rb"value -?([1-9]\d*)\b.*\n", line):
                self.values.received[int(found[1])] += 1
            elif found := re.fullmatch(rb"event Input is \w+: -?(\d+)\n", line):
                self.events.received[int(found[1])] += 1
            else:
                self.other_lines[line.decode().strip()] += 1

    async def stop_client(self, how):
        self.client.send_signal(how)
        await self.reading
        assert await self.client.wait() == (0 if how == signal.SIGTERM else -how), f"exit {self.client.returncode}"

    async def connect_writer(self):
        """Not through the proxy."""
        self.writer = asyncua.Client(self.server.url, timeout=PATIENCE_S, watchdog_intervall=PATIENCE_S)
        await self.writer.connect()

    async def drop_writer(self):
        if self.writer:
            await self.writer.disconnect()
        self.writer = None

    async def write(self, rounds, events=10):
        """Each round raises numbered events, and leaves Input at a numbered value until it must have been sampled."""
        for _ in range(rounds):
            first = self.events.expected[-1] + 1 if self.events.expected else 101
            numbers = range(first, first + events)
            # Odd numbers are above the alarm limit and even ones below, so each write is an event.
            await Session(self.writer).write([number if number % 2 else -number for number in numbers])
            self.events.expected += numbers
            # Sampling may rightly skip the others.
            self.values.expected.append(numbers[-1])
            # open62541 moves a new timer by up to a quarter of its interval, to join it to others.
            await asyncio.sleep(LONGEST_SAMPLING_INTERVAL_S * 1.25 + 0.01)
            # The server runs the timers that are due between two requests, however late it is scheduled.
            for _ in range(2):
                await self.writer.nodes.server_state.read_value()

    async def write_until_received(self):
        await self.write(1)
        while not await within(20, lambda: self.values.has_newest() and self.events.has_newest()):
            assert not self.reading.done(), "the client has ended"
            await self.write(1)

    async def write_backlog(self):
        """More events than one message holds."""
        await self.write(4, events=300)
        assert not self.values.has_newest(), "the client was not cut off"

    async def begin(self, *client_flags):
        """Afterwards the client has printed all that it could acknowledge, so nothing is lost inside it by a kill."""
        await self.start_client(*client_flags)
        for _ in range(2):
            await self.write_until_received()

    async def swallow_messages(self):
        # node-opcua asks for the wrong message again if the last one before a cut was a keep-alive.
        if self.client_command == CLIENTS["node-opcua"]:
            before = self.other_lines["keepalive"]
            await until(lambda: self.other_lines["keepalive"] > before)
        self.proxy.swallow()
        before = len(self.events.expected)
        await self.write(3)
        self.swallowed = self.events.expected[before:]
        assert not self.values.has_newest(), "the client was not cut off"

    async def finish(self):
        await self.write(2)
        await until(lambda: self.values.has_newest() or self.reading.done())
        await self.write_until_received()
        # A client with two subscriptions may get the newest from one while the other is behind.
        await within(
            2 if self.server_command == PLAIN_SERVER else 10, lambda: not self.values.lost() + self.events.lost()
        )
        await self.stop_client(signal.SIGTERM)

    async def short_cut(self):
        await self.begin()
        await self.swallow_messages()
        self.proxy.close_connections()
        await asyncio.gather(self.write(3), asyncio.sleep(1))
        self.proxy.restore()

    async def long_cut(self):
        await self.begin(*SHORT_SESSION)
        await self.swallow_messages()
        self.proxy.close_connections()
        sessions = self.writer.get_node(asyncua.ua.ObjectIds.Server_ServerDiagnostics_ServerDiagnosticsSummary)
        while (await sessions.read_value()).CurrentSessionCount > 1:
            await asyncio.sleep(0.2)
        await self.write_backlog()
        self.proxy.restore()

    async def server_killed(self):
        await self.begin()
        await self.swallow_messages()
        await self.drop_writer()
        await asyncio.to_thread(self.server.crash)
        self.proxy.close_connections()
        await self.connect_writer()
        await self.write_backlog()
        self.proxy.restore()

    async def client_killed(self):
        await self.begin()
        await self.swallow_messages()
        await self.stop_client(signal.SIGKILL)
        self.proxy.close_connections()
        await self.write_backlog()
        self.proxy.restore()
        await self.start_client()

    async def client_leaves(self):
        await self.begin()
        await self.stop_client(signal.SIGTERM)
        await self.write_backlog()
        await self.start_client()

    async def client_moves(self):
        """It returns under another ApplicationUri. open62541's client also deletes each item before it leaves."""
        is_node = self.client_command == CLIENTS["node-opcua"]
        flags = ("--application-name",) if is_node else ("--unsubscribe", "--application-uri")
        await self.begin(*flags, "container-1")
        await self.stop_client(signal.SIGTERM)
        await self.write_backlog()
        # A new container has no certificate yet.
        shutil.rmtree(self.directory / "config", ignore_errors=True)
        await self.start_client(*flags, "container-2")

    async def run(self, case):
        program, *flags = self.server_command
        self.server = await asyncio.to_thread(Server, program, self.directory, flags)
        try:
            async with Proxy(self.server) as self.proxy, asyncio.timeout(PATIENCE_S):
                await self.connect_writer()
                await case(self)
                await self.finish()
        finally:
            if self.client and self.client.returncode is None:
                self.client.kill()
                await self.client.wait()
            await self.drop_writer()
            await asyncio.to_thread(self.server.stop)


CASES = {
    "cut of 1 s": Trial.short_cut,
    "cut beyond the session timeout": Trial.long_cut,
    "server killed": Trial.server_killed,
    "client killed": Trial.client_killed,
    "client leaves and returns": Trial.client_leaves,
}


async def run_trial(client_command, server_command, case):
    with tempfile.TemporaryDirectory() as name:
        trial = Trial(client_command, server_command, Path(name))
        try:
            await trial.run(case)
        except Exception as failure:
            failure.add_note(f"in {case.__name__} of {client_command} with {server_command}")
            for log in sorted(Path(name).glob("*log")):
                failure.add_note(f"{log.name} ends:\n{log.read_text()[-1000:]}")
            raise
        trial.server_log = trial.server.log()
        return trial


async def run_trials(plans, at_once=8):
    """`plans` maps names to run_trial's arguments. The result maps them to a Trial, or to what it raised."""
    places = asyncio.Semaphore(at_once)

    async def run_one(plan):
        async with places:
            return await run_trial(*plan)

    outcomes = await asyncio.gather(*map(run_one, plans.values()), return_exceptions=True)
    return dict(zip(plans, outcomes, strict=True))
