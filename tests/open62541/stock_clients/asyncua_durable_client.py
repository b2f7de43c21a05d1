"""As asyncua_client.py, but it asks for a durable subscription. --remedy adds the lines of docs/open62541.md."""

import asyncio
import sys

from asyncua import ua
from asyncua_client import Printer, run


def publish_after_restore(client, subscription):
    restore = subscription.restore

    async def restore_and_publish():
        subscription.last_publish_at = None  # Or the watchdog may delete it meanwhile.
        await restore()
        client.uaclient.ensure_publish_loop()

    subscription.restore = restore_and_publish


async def subscribe(client):
    subscription = await client.create_subscription(500, Printer())
    if "--remedy" in sys.argv:
        publish_after_restore(client, subscription)
    id_and_hours = [ua.Variant(number, ua.VariantType.UInt32) for number in (subscription.subscription_id, 1)]
    await client.nodes.server.call_method(ua.NodeId(ua.ObjectIds.Server_SetSubscriptionDurable), *id_and_hours)
    await subscription.subscribe_data_change(client.get_node("ns=1;s=Input"), queuesize=100_000)
    await subscription.subscribe_events(client.get_node("ns=1;s=Plant"), queuesize=100_000)
    return subscription


asyncio.run(run(subscribe))
