"""examples/c_server.c, as whichever build of it C_SERVER names."""

import asyncio
import os
import signal
import socket
import subprocess

from rig import PATIENCE_S, Case


class CServer:
    def __init__(self, store):
        self.store = store
        self.process = None

    async def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = probe.getsockname()
        self.url = f"opc.tcp://127.0.0.1:{address[1]}"
        self.process = subprocess.Popen([os.environ["C_SERVER"], self.store, self.url], stdout=subprocess.DEVNULL)
        async with asyncio.timeout(PATIENCE_S):
            while self.process.poll() is None:
                with socket.socket() as visitor:
                    if visitor.connect_ex(address) == 0:
                        return
                await asyncio.sleep(0.05)
        raise AssertionError(f"the server ended with {self.process.returncode}")

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(PATIENCE_S)


class Backlog(Case):
    async def test_a_client_gets_its_backlog_from_a_server_that_was_killed(self):
        self.server = CServer(self.directory / "store")
        self.addCleanup(self.server.stop)
        await self.server.start()
        session = await self.connect()
        subscription = await session.subscribe(per_message=100)
        await session.monitor(subscription)
        await session.write(range(1, 50))
        while not (await session.publish()).NotificationMessage.NotificationData:
            pass
        await session.close()
        await (await self.connect()).write(range(50, 1000))

        self.assertEqual(self.server.stop(), -signal.SIGKILL)
        await self.server.start()
        await (await self.connect()).write([1000])
        received = await (await self.connect()).take_over(subscription, until=lambda all: 1000 in all.values())
        # Input is 0 at each start.
        self.assertEqual(received.values(), [*range(1000), 0, 1000])
        self.assertEqual(self.server.stop(signal.SIGINT), 0)
