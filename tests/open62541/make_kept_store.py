"""usage: make_kept_store.py DIRECTORY

Made tests/release/kept-0.2, whose README tells what it holds. DURABLE_SERVER and DURAQ must be those of release 0.2.0.
"""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rig import Server, Session
from stock_clients.collector import Collector
from test_upgrade import DEADBAND, FLAGS, URIS, readings


async def fill(server):
    async def arrive(user, uri=None, publishing=True):
        collector = Collector(server, user, uri)
        await collector.connect()
        await collector.subscribe(publishing)
        return collector

    async def visit(uri, last):
        collector = await arrive("moved", uri)
        await collector.monitor()
        await collector.until_value(readings(last, last)[0])
        await collector.leave()

    writer = Collector(server, None)
    await writer.connect()
    write = Session(writer.client).write

    clients = {user: await arrive(user) for user in ("left", "killed", "carried", "asked", "unkept")}
    for user in "asked", "unkept":
        await Session(clients[user].client).make_durable(clients[user].subscription.subscription_id, 720)
        print(user, "has subscription", clients[user].subscription.subscription_id)
    for client in clients.values():
        await client.monitor(queuesize=1000)
        await client.monitor_alarms(queuesize=1000)
    moved, coarse = await arrive("moved", URIS[0]), await arrive("coarse")
    await moved.monitor()
    await coarse.monitor_with_deadband(DEADBAND)
    for number in range(1, 11):
        await write(readings(number, number))
        await asyncio.sleep(0.3)
    for client in (*clients.values(), moved, coarse):
        await client.until_value(readings(10, 10)[0])

    for client in clients.pop("left"), moved, coarse:
        await client.leave()
    for client in clients.values():
        client.lose_power()
    for first in range(11, 41, 5):
        for batch in readings(first, first + 3), readings(first + 4, first + 4):
            await write(batch)
            await asyncio.sleep(0.3)
        if first == 16:
            # The server has answered their last Publish request, and the line has swallowed the message.
            for client in clients.values():
                await client.kill()
            await visit(URIS[1], 20)
        if first == 26:
            halfway = await arrive("carried", publishing=False)
            await halfway.monitor()
            await halfway.kill()
            await visit(URIS[2], 30)
    await writer.client.disconnect()


def main(target):
    with tempfile.TemporaryDirectory() as directory:
        server = Server("DURABLE_SERVER", Path(directory), FLAGS)
        try:
            asyncio.run(fill(server))
        finally:
            server.stop()
        print(server.log())
        shutil.copytree(server.store, target / "store", ignore=shutil.ignore_patterns("*.der", "lock*"))
        subprocess.run([os.environ["DURAQ"], "export", server.store, target / "store.archive"], check=True)


main(Path(sys.argv[1]))
