"""Two example servers, with a real Redis server between them."""

import json
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from rig import PATIENCE_S, PLANT, Case, Server, alarm_filter, alarms_for

LOGIN = ("--allow-insecure", "--user", "alice:correct-horse")
ALICE = {"user": "alice", "password": "correct-horse"}
FENCED = 3


class Failover(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [os.environ.get("REDIS_SERVER", "redis-server"), "--bind", "127.0.0.1", "--port", str(port)]
        command += [
            "--dir",
            self.directory,
            "--appendonly",
            "yes",
            "--appendfsync",
            "always",
            "--requirepass",
            "s3cret",
        ]
        redis = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(redis.kill)
        self.redis = redis
        self.assertTrue(any("Ready to accept connections" in line for line in redis.stdout))
        self.mirror = ("--mirror", f"redis://:s3cret@127.0.0.1:{port}?store=plant")

    def serve_active(self, *flags):
        self.server = Server(
            "DURABLE_SERVER", Path(tempfile.mkdtemp(dir=self.directory)), (*LOGIN, *self.mirror, *flags)
        )
        self.addCleanup(self.server.process.wait)
        self.addCleanup(self.server.process.kill)
        return self.server

    async def test_a_client_gets_its_backlog_from_the_standby(self):
        active = self.serve_active("--mirror-wait")
        client = await self.connect(**ALICE)
        subscription = await client.subscribe(per_message=100)
        await client.monitor(subscription)
        await client.monitor(subscription, PLANT, handle=2, only=alarm_filter())
        numbers = random.Random(7)
        values = [numbers.uniform(1, 120) for _ in range(1000)]
        await client.write(values)
        # It stays unacknowledged, and shows that the mirror has all that came before.
        while not (await client.publish()).NotificationMessage.NotificationData:
            pass
        witness = await client.subscribe()
        await client.monitor(witness)
        client.vanish()
        watcher = await self.connect(**ALICE)
        await watcher.take_over(witness, until=lambda received: received.values())
        active.stop(signal.SIGKILL)
        shutil.rmtree(active.store)

        standby = self.serve("DURABLE_SERVER", *LOGIN, *self.mirror, "--promote", "--numbers-skipped", "0")
        received = await (await self.connect(**ALICE)).take_over(subscription)
        self.assertEqual(received.messages[0].SequenceNumber, 1)
        # The standby cannot know that nothing came later, and its own Input starts at 0.
        self.assertEqual(received.values(), [0, *values, "0*"])
        self.assertEqual(received.alarms(2), [*alarms_for(values), "OVF"])
        self.assertNotIn("s3cret", active.log() + standby.log())

    async def test_the_command_shows_how_far_the_mirror_is_behind(self):
        active = self.serve_active()

        def info(flag):
            return subprocess.check_output([os.environ["DURAQ"], "info", active.store, flag], text=True)

        async def is_level():
            return json.loads(info("--json"))["store"]["mirror_lag_seconds"] == 0

        async def is_behind():
            return (json.loads(info("--json"))["store"]["mirror_lag_seconds"] or 0) > 0.5

        client = await self.connect(**ALICE)
        await client.monitor(await client.subscribe())
        await self.eventually(is_level)
        self.redis.send_signal(signal.SIGSTOP)
        await client.write([1])
        await self.eventually(is_behind)
        self.assertRegex(info("--prometheus"), r"\nduraq_commit_failures_total\{.*\} 0\n")
        self.assertRegex(info("--prometheus"), r"\nduraq_mirror_lag_seconds\{.*\} (0\.[5-9]|[1-9])")
        self.assertRegex(info("--all"), r"\nMirror: [0-9.]+ s behind\n")
        self.redis.send_signal(signal.SIGCONT)
        await self.eventually(is_level)
        active.stop(signal.SIGKILL)
        self.assertNotIn("mirror_lag", info("--prometheus"))

    async def test_a_paused_active_stops_when_it_resumes_and_does_not_start_again(self):
        active = self.serve_active("--mirror-wait")
        client = await self.connect(**ALICE)
        subscription = await client.subscribe()
        await client.monitor(subscription)
        await client.drain(subscription, until=lambda received: received.values())
        active.process.send_signal(signal.SIGSTOP)
        self.serve("DURABLE_SERVER", *LOGIN, *self.mirror, "--promote")
        active.process.send_signal(signal.SIGCONT)
        self.assertEqual(active.process.wait(PATIENCE_S), FENCED)
        self.assertIn("has been taken over", active.log())

        command = [active.program, "--store", active.store, "--port", "0", *self.mirror]
        self.assertEqual(subprocess.run(command, capture_output=True, timeout=PATIENCE_S).returncode, FENCED)
        successor = await self.connect(**ALICE)
        await successor.write([5])
        await successor.transfer(subscription)
        received = await successor.drain(subscription)
        self.assertEqual(received.values(), ["0*", 5])
        self.assertGreater(received.messages[0].SequenceNumber, 1_000_000)
