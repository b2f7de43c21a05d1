"""Real servers on loopback, and asyncua sessions that make each service call by hand."""

import asyncio
import logging
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from asyncua import Client, ua
from asyncua.crypto.security_policies import SecurityPolicyBasic256Sha256
from asyncua.ua.ua_binary import struct_from_binary, struct_to_binary

logging.disable(logging.ERROR)

PATIENCE_S = 60  # Only ends a test that hangs.
OVERFLOW = 0x0480
INPUT = ua.NodeId("Input", 1)
PLANT = ua.NodeId("Plant", 1)
X, Y, PRESS = (ua.NodeId(name, 1) for name in ("X", "Y", "Press"))
CLIENT_URI = "urn:test:client"
Mode = ua.MonitoringMode
Security = ua.MessageSecurityMode
Times = ua.TimestampsToReturn


class Server:
    launcher = ()

    def __init__(self, program, directory, flags):
        self.program = os.environ[program]
        self.store = directory / "store"
        self.log_path = directory / "log"
        self.flags = flags
        self.process = None
        self.start()

    def start(self, *more):
        command = [*self.launcher, self.program, "--store", self.store, "--port", "0", *self.flags, *more]
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        with self.process.stdout as output:
            line = output.readline()
        assert line.startswith("listening on opc.tcp://127.0.0.1:"), self.log()
        self.url = line.split()[-1]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        expected = 0 if how == signal.SIGTERM else -how
        assert self.process.wait(PATIENCE_S) == expected, f"exit {self.process.returncode}: {self.log()}"

    def crash(self, *flags):
        self.stop(signal.SIGKILL)
        self.start(*flags)

    def cut_power(self):
        self.stop(signal.SIGKILL)
        self.lose_unsynced()
        self.start()

    def lose_unsynced(self):
        """Without their headers, the side files count only as far as they were synced."""
        for name in ("side.0", "side.1"):
            (path,) = self.store.rglob(name)
            with path.open("r+b") as side_file:
                side_file.write(bytes(64))

    def holding(self, writes):
        """Flags for a HOST whose nodes have taken these WriteValues before it restores its subscriptions."""
        request, path = ua.WriteRequest(Parameters=ua.WriteParameters(list(writes))), self.store.with_name("writes")
        path.write_bytes(struct_to_binary(request.RequestHeader) + struct_to_binary(request.Parameters))
        return "--writes", path

    def log(self):
        return self.log_path.read_text()

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.store.rglob("*") if path.is_file())


def shown(sample):
    """A bad status stands for its value, and a value with the overflow flag is a string such as '3*'."""
    if sample.StatusCode.is_bad():
        return ua.StatusCode(sample.StatusCode.value & 0xFFFF0000).name
    return f"{sample.Value.Value:g}*" if sample.StatusCode.value == OVERFLOW else sample.Value.Value


class Received:
    """Notifications by client handle, from messages that must come in order and once."""

    def __init__(self):
        self.messages = []
        self.by_handle = {}

    def add(self, message):
        if self.messages:
            assert message.SequenceNumber == self.messages[-1].SequenceNumber + 1
        self.messages.append(message)
        for part in message.NotificationData:
            for change in getattr(part, "MonitoredItems", []):
                self.by_handle.setdefault(change.ClientHandle, []).append(change.Value)
            for event in getattr(part, "Events", []):
                fields = [field.Value for field in event.EventFields]
                self.by_handle.setdefault(event.ClientHandle, []).append(fields)

    def __getitem__(self, handle):
        return self.by_handle.get(handle, [])

    def values(self, handle=1):
        return [shown(sample) for sample in self[handle]]

    def alarms(self, handle):
        """For alarm_filter() and every_event()."""
        overflow = ua.NodeId(ua.ObjectIds.EventQueueOverflowEventType)
        return ["OVF" if fields[0] == overflow else fields[1].Text for fields in self[handle]]


def field(name):
    return ua.SimpleAttributeOperand(
        TypeDefinitionId=ua.NodeId(ua.ObjectIds.BaseEventType),
        BrowsePath=[ua.QualifiedName(name, 0)],
        AttributeId=ua.AttributeIds.Value,
    )


def alarm_filter(select=("EventType", "Message", "EventId", "SourceNode")):
    """The plant's alarms about Input, and not those about its level."""
    operands = [field("SourceName"), ua.LiteralOperand(ua.Variant("Input"))]
    where = ua.ContentFilter([ua.ContentFilterElement(ua.FilterOperator.Equals, operands)])
    return ua.EventFilter([field(name) for name in select], where)


def every_event(*more):
    return ua.EventFilter([field(name) for name in ("EventType", "Message", *more)])


def deadband(size, kind=ua.DeadbandType.Absolute):
    return ua.DataChangeFilter(ua.DataChangeTrigger.StatusValue, kind, size)


def with_status(number, code):
    return ua.DataValue(ua.Variant(float(number)), ua.StatusCode(code))


def alarms_for(values):
    """What the plant raises as Input takes these values, from 0."""
    pairs = zip([0, *values], values, strict=False)
    return [f"Input is {'high' if now > 90 else 'normal'}: {now:g}" for was, now in pairs if (was > 90) != (now > 90)]


def parameters(handle=1, size=100_000, interval=0, oldest=True, only=None):
    return ua.MonitoringParameters(handle, interval, only or ua.ExtensionObject(), size, oldest)


def names(statuses):
    return [getattr(status, "StatusCode", status).name for status in statuses]


async def outcome(call):
    """The call's result, or the name of its Bad status."""
    try:
        return await call
    except ua.UaStatusCodeError as failure:
        return ua.StatusCode(failure.code).name


class Session:
    def __init__(self, client):
        self.client = client
        self.services = client.uaclient.session

    async def node(self, name):
        return ua.NodeId(name, await self.client.get_namespace_index("urn:test:nodes"))

    async def call(self, method, *numbers):
        server = self.client.get_node(ua.ObjectIds.Server)
        return await server.call_method(ua.NodeId(method), *[ua.Variant(n, ua.VariantType.UInt32) for n in numbers])

    async def ask(self, service, **fields):
        request = getattr(ua, service + "Request")()
        for name, value in fields.items():
            assert hasattr(request.Parameters, name), name
            setattr(request.Parameters, name, value)
        response = struct_from_binary(
            getattr(ua, service + "Response"), await self.client.uaclient.protocol.send_request(request)
        )
        response.ResponseHeader.ServiceResult.check()
        return getattr(response, "Parameters", response)

    async def make_durable(self, subscription, hours=1):
        return await self.call(ua.ObjectIds.Server_SetSubscriptionDurable, subscription, hours)

    async def subscribe(self, durable=True, per_message=0):
        created = await self.ask(
            "CreateSubscription",
            RequestedPublishingInterval=20,
            RequestedLifetimeCount=15_000,
            RequestedMaxKeepAliveCount=3,
            MaxNotificationsPerPublish=per_message,
            PublishingEnabled=True,
        )
        if durable:
            await self.make_durable(created.SubscriptionId)
        return created.SubscriptionId

    async def try_monitor(
        self, subscription, node, mode=Mode.Reporting, index_range=None, times=Times.Both, **settings
    ):
        is_event = isinstance(settings.get("only"), ua.EventFilter)
        target = ua.ReadValueId(node, ua.AttributeIds.EventNotifier if is_event else ua.AttributeIds.Value, index_range)
        item = ua.MonitoredItemCreateRequest(target, mode, parameters(**settings))
        created = await self.ask(
            "CreateMonitoredItems",
            SubscriptionId=subscription,
            TimestampsToReturn=times,
            ItemsToCreate=[item],
        )
        return created.Results[0]

    async def monitor(self, subscription, node=INPUT, **settings):
        created = await self.try_monitor(subscription, node, **settings)
        created.StatusCode.check()
        return created.MonitoredItemId

    async def modify(self, subscription, item, times=Times.Both, **settings):
        change = ua.MonitoredItemModifyRequest(item, parameters(**settings))
        changed = await self.ask(
            "ModifyMonitoredItems", SubscriptionId=subscription, TimestampsToReturn=times, ItemsToModify=[change]
        )
        return changed.Results[0]

    async def set_mode(self, subscription, mode, *items):
        asked = {"SubscriptionId": subscription, "MonitoringMode": mode, "MonitoredItemIds": list(items)}
        return names((await self.ask("SetMonitoringMode", **asked)).Results)

    async def write(self, values, node=INPUT):
        def wrapped(value):
            if isinstance(value, ua.DataValue):
                return value
            return ua.DataValue(value if isinstance(value, ua.Variant) else ua.Variant(float(value)))

        await self.write_all(ua.WriteValue(node, ua.AttributeIds.Value, None, wrapped(value)) for value in values)

    async def write_all(self, writes):
        for status in await self.services.write(ua.WriteParameters(list(writes))):
            status.check()

    async def raise_events(self, source, *events, method="Raise"):
        """Each is a message and a severity. The source is Line or Press, of a HOST."""
        node, method = ua.NodeId(source, 1), ua.NodeId(f"{source}.{method}", 1)
        inputs = [[ua.Variant(ua.LocalizedText(text)), ua.Variant(n, ua.VariantType.UInt16)] for text, n in events]
        for result in await self.services.call([ua.CallMethodRequest(node, method, one) for one in inputs]):
            result.StatusCode.check()

    async def transfer(self, *subscriptions, initial=False):
        asked = {"SubscriptionIds": list(subscriptions), "SendInitialValues": initial}
        return (await self.ask("TransferSubscriptions", **asked)).Results

    async def publish(self, *acknowledged):
        acknowledgements = [ua.SubscriptionAcknowledgement(*one) for one in acknowledged]
        return (await asyncio.wait_for(self.services.publish(acknowledgements), PATIENCE_S)).Parameters

    async def drain(self, subscription, into=None, until=None):
        """Publishes and acknowledges until a keep-alive, and until `until` holds."""
        received = into or Received()
        pending = [(subscription, message.SequenceNumber) for message in received.messages]
        async with asyncio.timeout(PATIENCE_S):
            while True:
                response = await self.publish(*pending)
                pending = []
                message = response.NotificationMessage
                if response.SubscriptionId != subscription:
                    continue
                if message.NotificationData:
                    received.add(message)
                    pending = [(subscription, message.SequenceNumber)]
                elif until is None or until(received):
                    return received

    async def take_over(self, subscription, initial=False, until=None):
        """What a client does on its return: transfer, Republish what is unacknowledged, then Publish."""
        (result,) = await self.transfer(subscription, initial=initial)
        result.StatusCode.check()
        received = Received()
        for number in result.AvailableSequenceNumbers:
            received.add(await self.services.republish(subscription, number))
        return await self.drain(subscription, received, until)

    async def close(self, delete_subscriptions=False):
        await self.services.close_session(delete_subscriptions)
        self.vanish()

    def vanish(self):
        self.client.disconnect_socket()


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def serve(self, program, *flags):
        """The server must be alive at the end, and stop cleanly."""
        self.server = Server(program, Path(tempfile.mkdtemp(dir=self.directory)), flags)
        self.addCleanup(self.server.stop)
        return self.server

    def certificate(self, name, uri=CLIENT_URI):
        """All have the same subject."""
        files = self.directory / f"{name}.der", self.directory / f"{name}.pem"
        if not files[0].exists():
            command = [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "rsa:2048",
                "-nodes",
                "-subj",
                "/CN=test",
                "-outform",
                "DER",
            ]
            usage = "keyUsage=digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,keyCertSign"
            command += ["-addext", f"subjectAltName=URI:{uri}", "-addext", usage, "-out", files[0], "-keyout", files[1]]
            subprocess.run(command, check=True, capture_output=True)
        return files

    async def open_channel(self, security=None, uri=CLIENT_URI, timeout_ms=600_000, max_bytes=0, server=None):
        client = Client((server or self.server).url, timeout=PATIENCE_S)
        client.application_uri, client.session_timeout, client.max_messagesize = uri, timeout_ms, max_bytes
        if security:
            own = self.certificate(uri.replace(":", "_"), uri)
            await client.set_security(SecurityPolicyBasic256Sha256, *own, mode=security)
        await client.connect_socket()
        self.addCleanup(client.disconnect_socket)
        await client.send_hello()
        await client.open_secure_channel()
        return client

    async def connect(self, user=None, password="-", user_certificate=None, **channel):
        client = await self.open_channel(**channel)
        await client.create_session()
        if user_certificate:
            certificate, key = self.certificate(user_certificate)
            await client.load_client_certificate(str(certificate))
            await client.load_private_key(key)
        await client.activate_session(user, password if user else None, client.user_certificate)
        return Session(client)

    async def eventually(self, condition):
        async with asyncio.timeout(PATIENCE_S):
            while not await condition():
                await asyncio.sleep(0.05)

    async def assert_fails(self, status, call):
        with self.assertRaises(ua.UaStatusCodeError) as caught:
            await call
        self.assertEqual(ua.StatusCode(caught.exception.code).name, status)
