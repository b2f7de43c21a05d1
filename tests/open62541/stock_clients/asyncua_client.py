"""usage: asyncua_client.py URL USER PASSWORD [--session-timeout MS]

An ordinary asyncua client. It prints the values of Input and the plant's events until SIGTERM.
"""

import argparse
import asyncio
import signal

from asyncua import Client


class Printer:
    def datachange_notification(self, node, value, data):
        status = data.monitored_item.Value.StatusCode
        print(f"status {status.name}" if status.is_bad() else f"value {value}", flush=True)

    def event_notification(self, event):
        print("event", event.Message.Text if event.Message else "", flush=True)


async def subscribe(client):
    subscription = await client.create_subscription(500, Printer())
    await subscription.subscribe_data_change(client.get_node("ns=1;s=Input"))
    await subscription.subscribe_events(client.get_node("ns=1;s=Plant"))
    return subscription


async def run(subscribe):
    parser = argparse.ArgumentParser()
    for name in "url", "user", "password":
        parser.add_argument(name)
    parser.add_argument("--session-timeout", type=int)
    chosen, _ = parser.parse_known_args()

    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    client = Client(chosen.url, auto_reconnect=True)
    client.set_user(chosen.user)
    client.set_password(chosen.password)
    client.session_timeout = chosen.session_timeout or client.session_timeout
    async with client:
        subscription = await subscribe(client)
        print("subscribed to Input and Plant", flush=True)
        await stopping.wait()
        await subscription.delete()


if __name__ == "__main__":
    asyncio.run(run(subscribe))
