"""A collector made of asyncua's ordinary calls, which runs inside the test and has a line of its own to the server."""

import asyncio
import collections

from asyncua import Client
from rig import INPUT, PATIENCE_S, PLANT, Case, alarm_filter, shown

from .proxy import Proxy

PASSWORD = "-"


def logins(*users):
    """The example server's flags for these users."""
    return "--allow-insecure", *(word for user in users for word in ("--user", f"{user}:{PASSWORD}"))


class Collector:
    """It remembers nothing of an earlier start, never reconnects, and asks for every write with a queue of 1."""

    def __init__(self, server, user, uri=None):
        self.line = Proxy(server)
        self.user, self.uri = user, uri
        self.samples = collections.defaultdict(list)
        self.alarms = []
        self.items = []

    async def connect(self, secure=None):
        """`secure` may give the client its certificates."""
        await self.line.__aenter__()
        self.client = Client(self.line.url, timeout=PATIENCE_S, watchdog_intervall=PATIENCE_S)
        self.client.application_uri = self.uri or self.client.application_uri
        if self.user:
            self.client.set_user(self.user)
            self.client.set_password(PASSWORD)
        if secure:
            await secure(self.client)
        await self.client.connect()

    async def subscribe(self, publishing=True):
        self.subscription = await self.client.create_subscription(50, self, publishing)

    async def monitor(self, node=INPUT, **settings):
        variable = self.client.get_node(node)
        self.items.append(await self.subscription.subscribe_data_change(variable, sampling_interval=0, **settings))

    async def monitor_with_deadband(self, size):
        self.items.append(await self.subscription.deadband_monitor(self.client.get_node(INPUT), size))

    async def monitor_alarms(self, **settings):
        self.items.append(await self.subscription.subscribe_events(PLANT, evfilter=alarm_filter(), **settings))

    def datachange_notification(self, node, value, data):
        self.samples[node.nodeid].append(data.monitored_item.Value)

    def event_notification(self, event):
        self.alarms.append(event.Message.Text if event.SourceNode == PLANT else "OVF")

    def status_change_notification(self, status):
        pass

    def values(self, node=INPUT):
        return [shown(sample) for sample in self.samples[node]]

    async def until(self, condition):
        """Afterwards the server has the acknowledgement of all that has come."""
        try:
            async with asyncio.timeout(PATIENCE_S):
                while not condition():
                    await asyncio.sleep(0.02)
        except TimeoutError:
            raise AssertionError(f"the collector got only {self.values()} and {self.alarms}") from None
        await self.client.nodes.server_state.read_value()

    async def until_value(self, value, node=INPUT):
        """Returns all values so far."""
        await self.until(lambda: value in self.values(node))
        return self.values(node)

    async def leave(self):
        await self.subscription.delete()
        await self.client.disconnect()

    def lose_power(self):
        """The server's end of the connection stays open."""
        self.line.swallow()

    async def kill(self):
        """The server sees the connection close, and hears nothing else."""
        await self.line.__aexit__()
        self.client.disconnect_socket()
        await self.client.disconnect()


class CollectorCase(Case):
    async def collector(self, user, uri=None, secure=None):
        """With a subscription, but no items yet."""
        collector = Collector(self.server, user, uri)
        await collector.connect(secure)
        self.addAsyncCleanup(collector.kill)
        await collector.subscribe()
        return collector
