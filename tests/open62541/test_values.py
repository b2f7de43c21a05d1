"""What values may hold, where they may come from, and how large they may be."""

import asyncio
import os
import struct
import unittest
import uuid
from datetime import UTC, datetime

from asyncua import ua
from asyncua.ua.ua_binary import extensionobject_to_binary, nodeid_to_binary, struct_to_binary, variant_to_binary
from rig import OVERFLOW, Case, field

Type = ua.VariantType
MOMENT = datetime(2001, 2, 3, 4, 5, 6, 7, UTC)


def link(space, target, inner=None):
    """The host's own structure."""
    name = struct_to_binary(ua.QualifiedName("name", target.NamespaceIndex))
    body = struct.pack("<I", 1) + nodeid_to_binary(target) + name + extensionobject_to_binary(inner)
    return ua.ExtensionObject(ua.NodeId(5001, space), body)


def every_type(own, other):
    """`own` is the index of the namespace with the host's structure, and `other` that of another."""
    node = ua.NodeId("target", other)
    scalars = {
        Type.Boolean: True,
        Type.SByte: -128,
        Type.Byte: 255,
        Type.Int16: -(2**15),
        Type.UInt16: 2**16 - 1,
        Type.Int32: -(2**31),
        Type.UInt32: 2**32 - 1,
        Type.Int64: -(2**63),
        Type.UInt64: 2**64 - 1,
        Type.Float: float("inf"),
        Type.Double: -1.5e300,
        Type.String: "grüß\0dich",
        Type.DateTime: MOMENT,
        Type.Guid: uuid.UUID(int=2**127 + 1),
        Type.ByteString: bytes(range(256)),
        Type.XmlElement: ua.XmlElement("<a/>"),
        Type.NodeId: node,
        Type.ExpandedNodeId: ua.ExpandedNodeId("target", other),
        Type.StatusCode: ua.StatusCode(ua.StatusCodes.BadTimeout),
        Type.QualifiedName: ua.QualifiedName("name", other),
        Type.LocalizedText: ua.LocalizedText("text", "de"),
        Type.ExtensionObject: ua.Argument("name", node, -1, [], ua.LocalizedText("text")),
        Type.DataValue: ua.DataValue(ua.Variant(node), SourceTimestamp=MOMENT),
        Type.DiagnosticInfo: ua.DiagnosticInfo(AdditionalInfo="more"),
    }
    values = [ua.Variant(value, kind) for kind, value in scalars.items()]
    values += [ua.Variant([value] * 3, kind) for kind, value in scalars.items()]
    return values + [
        ua.Variant([], Type.Int32),
        ua.Variant([[1, 2, 3], [4, 5, 6]], Type.Int32),
        ua.Variant([[node] * 2] * 2, Type.NodeId),
        ua.Variant([ua.Variant(node), ua.Variant(1.5)], Type.Variant),
        ua.Variant(ua.ExpandedNodeId("remote", 2, ServerIndex=5), Type.ExpandedNodeId),
        ua.Variant(link(own, node, link(own, ua.NodeId(1, own))), Type.ExtensionObject),
        ua.Variant([link(own, node)] * 2, Type.ExtensionObject),
        ua.Variant(ua.ExtensionObject(ua.NodeId(9, other), b"unknown to the server"), Type.ExtensionObject),
    ]


def encoded(variants):
    return [variant_to_binary(variant) for variant in variants]


class Values(Case):
    async def test_every_type_survives_and_follows_its_namespace(self):
        self.serve("HOST")
        self.server.crash("--namespace", "urn:test:other")
        session = await self.connect()
        subscription = await session.subscribe()
        await session.monitor(subscription, await session.node("Any"))
        await session.write(every_type(3, 2), await session.node("Any"))
        (unacknowledged,) = (await session.publish()).AvailableSequenceNumbers
        await session.write(every_type(3, 2), await session.node("Any"))

        self.server.crash(
            "--namespace", "urn:test:new", "--namespace", "urn:test:nodes", "--namespace", "urn:test:other"
        )
        await (session := await self.connect()).write(every_type(3, 4), await session.node("Any"))
        self.server.crash()  # It lacks urn:test:other.
        session = await self.connect()
        received = await session.take_over(subscription)
        self.assertEqual(received.messages[0].SequenceNumber, unacknowledged)
        self.assertEqual((await session.client.get_namespace_array())[2:], ["urn:test:nodes", "urn:test:other"])
        empty, full = [ua.Variant()], every_type(2, 3)
        self.assertEqual(encoded(one.Value for one in received[1]), encoded(empty + full * 2 + empty + full + empty))

    async def test_an_event_filter_follows_its_namespace(self):
        self.serve("HOST")
        session = await self.connect()
        subscription = await session.subscribe()
        from_pump = [field("SourceNode"), ua.LiteralOperand(ua.Variant(ua.NodeId("Pump", 2)))]
        where = ua.ContentFilter([ua.ContentFilterElement(ua.FilterOperator.Equals, from_pump)])
        server = ua.NodeId(ua.ObjectIds.Server)
        await session.monitor(subscription, server, only=ua.EventFilter([field("SourceNode")], where))
        self.server.crash("--namespace", "urn:test:new")
        self.server.crash("--namespace", "urn:test:new", "--namespace", "urn:test:newer")
        received = await (await self.connect()).take_over(subscription)
        self.assertEqual(received[1], [[ua.NodeId("Pump", 4)]] * 2)

    async def test_statuses_times_and_index_ranges(self):
        self.serve("HOST")
        session = await self.connect()
        subscription, node = await session.subscribe(), await session.node("Any")
        await session.write([ua.Variant([1, 2, 3])], node)
        await session.monitor(subscription, node, index_range="1:2")
        await session.monitor(subscription, await session.node("Duration"), handle=2)
        self.server.crash()
        uncertain = ua.StatusCode(ua.StatusCodes.UncertainLastUsableValue)
        session = await self.connect()
        await session.write([ua.DataValue(ua.Variant([4, 5, 6]), uncertain, MOMENT)], node)
        received = await session.take_over(subscription)
        first, last = received[1][0], received[1][-1]
        self.assertEqual((first.Value.Value, last.Value.Value), ([2, 3], [5, 6]))
        self.assertEqual(last.StatusCode, uncertain)
        self.assertGreaterEqual(last.ServerTimestamp, first.ServerTimestamp)
        self.assertEqual(received.values(2), [0])

    async def test_picoseconds(self):
        self.serve("HOST")
        session = await self.connect()
        subscription, node = await session.subscribe(), await session.node("A")
        await session.modify(subscription, await session.monitor(subscription, node), ua.TimestampsToReturn.Source)
        await session.write(
            [ua.DataValue(ua.Variant(1.0), SourceTimestamp=MOMENT.replace(microsecond=0), SourcePicoseconds=77)], node
        )
        self.server.crash()
        sample = (await (await self.connect()).take_over(subscription))[1][1]
        self.assertEqual((sample.Value.Value, sample.SourcePicoseconds), (1, 77))

    async def test_a_missing_node_is_reported_and_sampled_once_it_is_back(self):
        self.serve("HOST")
        session = await self.connect()
        subscription, node = await session.subscribe(), await session.node("B")
        item = await session.monitor(subscription, node)
        await session.write([1], node)
        for _ in range(2):
            self.server.crash("--without", "B")
        session = await self.connect()
        self.assertEqual((await session.take_over(subscription)).values(), [0, 1, "BadNodeIdUnknown"])
        self.assertEqual(await session.call(ua.ObjectIds.Server_GetMonitoredItems, subscription), [[item], [1]])
        await session.client.nodes.objects.add_variable(node, "B", 5.0)
        self.assertEqual((await session.drain(subscription, until=lambda got: got[1])).values(), [5])

    async def test_messages_keep_within_the_clients_limit(self):
        self.serve("HOST")
        session = await self.connect()
        subscription, node = await session.subscribe(), await session.node("Any")
        await session.monitor(subscription, node)
        await session.publish()
        texts = [f"{n:0500}" for n in range(200)]
        await session.write(map(ua.Variant, [*texts, "x" * 9000, "last"]), node)
        self.server.crash()
        received = await (await self.connect(max_bytes=8192)).take_over(subscription)
        self.assertEqual(received.values(), [None, *texts, "BadEncodingLimitsExceeded", "last", None])
        sizes = [len(struct_to_binary(message)) for message in received.messages]
        self.assertTrue(4096 < max(sizes) < 8192, sizes)

    async def test_a_value_over_the_stores_limit_leaves_a_mark(self):
        self.serve("HOST")
        session = await self.connect()
        subscription, node = await session.subscribe(), await session.node("Any")
        await session.monitor(subscription, node)
        await session.write([ua.Variant(bytes(17 << 20)), 1], node)
        received = await session.drain(subscription)
        self.assertEqual([(one.Value.Value, one.StatusCode.value) for one in received[1]], [(None, 0), (1, OVERFLOW)])

    @unittest.skipIf(os.environ.get("UA_MULTITHREADING") == "0", "this open62541 is built without threads")
    async def test_values_from_another_thread(self):
        self.serve("HOST", "--count")
        session = await self.connect()
        subscription = await session.subscribe()
        await session.monitor(subscription, await session.node("Counter"))
        values = []
        for _ in range(20):
            await session.close()
            session = await self.connect()
            await session.transfer(subscription)
            for answer in await asyncio.gather(*[session.publish() for _ in range(3)]):
                for part in answer.NotificationMessage.NotificationData:
                    values += [change.Value.Value.Value for change in part.MonitoredItems]
        self.assertGreater(len(values), 20)
        self.assertEqual(values, [values[0] + n for n in range(len(values))])
