"""A client sees the same through the gateway as directly, in front of three servers."""

import asyncio
from datetime import UTC, datetime, timedelta

from asyncua import ua
from gateway import parties
from gateway.parties import call, ends_with, read, zigzag
from rig import INPUT, PLANT, alarms_for, deadband, every_event, names, outcome

OBJECTS, SERVER = ua.NodeId(ua.ObjectIds.ObjectsFolder), ua.NodeId(ua.ObjectIds.Server)
NOWHERE = ua.NodeId("Nowhere", 1)


def everything_below(node):
    return ua.BrowseDescription(node, ua.BrowseDirection.Forward, ua.NodeId(), True, 0, ua.BrowseResultMask.All)


def stamped(values):
    start = datetime(2020, 1, 1, tzinfo=UTC)
    return [
        ua.DataValue(ua.Variant(float(one)), SourceTimestamp=start + timedelta(seconds=n))
        for n, one in enumerate(values)
    ]


async def attributes(session):
    nodes = [INPUT, PLANT, NOWHERE, ua.NodeId(ua.ObjectIds.Server_NamespaceArray), await session.node("Any")]
    targets = [ua.ReadValueId(node, attribute) for node in nodes for attribute in range(1, 24)]
    results = await session.services.read(ua.ReadParameters(0, ua.TimestampsToReturn.Source, targets))
    return [(one.StatusCode, one.Value) for one in results]


async def browse(session, node, most):
    parameters = ua.BrowseParameters(RequestedMaxReferencesPerNode=most, NodesToBrowse=[everything_below(node)])
    pages = await session.services.browse(parameters)
    while pages[-1].ContinuationPoint:
        pages += await session.services.browse_next(ua.BrowseNextParameters(False, [pages[-1].ContinuationPoint]))
    return [(page.StatusCode, page.References) for page in pages]


async def translate(session):
    def path(*steps):
        hierarchy = ua.NodeId(ua.ObjectIds.HierarchicalReferences)
        elements = [ua.RelativePathElement(hierarchy, False, True, ua.QualifiedName(step)) for step in steps]
        return ua.BrowsePath(OBJECTS, ua.RelativePath(elements))

    return await session.services.translate_browsepaths_to_nodeids([path("Server", "NamespaceArray"), path("None")])


async def read_registered(session):
    (registered,) = await session.services.register_nodes([INPUT])
    value = await read(session, registered)
    await session.services.unregister_nodes([registered])
    return value


async def history(session):
    details = ua.ReadRawModifiedDetails(
        False, ua.get_win_epoch().replace(year=2000), ua.get_win_epoch().replace(year=2021)
    )
    node, pages = ua.HistoryReadValueId(await session.node("B")), []
    while not pages or node.ContinuationPoint:
        asked = ua.HistoryReadParameters(details, ua.TimestampsToReturn.Source, False, [node])
        (result,) = await session.services.history_read(asked)
        node.ContinuationPoint = result.ContinuationPoint
        pages.append((result.StatusCode, result.HistoryData))
    return pages


async def refused_items(session):
    subscription = await session.subscribe(durable=False)
    wrong = [(NOWHERE, None), (ua.NodeId("Input", 77), None), (NOWHERE, every_event())]
    return names([await session.try_monitor(subscription, node, only=only) for node, only in wrong])


class Transparency:
    async def compare(self, look, *arguments):
        there, here = [await outcome(look(session, *arguments)) for session in (self.there, self.here)]
        self.assertEqual(here, there, look.__name__)
        return here

    async def test_a_client_sees_the_same(self):
        await self.start(self.kind)
        self.there, self.here = await self.direct(), await self.login()
        await self.check_services()
        await self.check_notifications()
        await self.check_writes()

    async def check_services(self):
        if self.kind == "open62541":
            unknown = ua.ExtensionObject(ua.NodeId(4711, 2), Body=b"not known to anyone")
            await self.there.write([ua.Variant(unknown)], await self.there.node("Any"))
        self.assertEqual(len(await self.compare(attributes)), 115)
        self.assertGreater(len((await self.compare(browse, OBJECTS, 0))[0][1]), 5)
        await self.compare(browse, NOWHERE, 0)
        pages = await self.compare(browse, ua.NodeId(ua.ObjectIds.BaseDataType), 3)
        self.assertEqual(len(pages) > 1, self.kind != "asyncua")
        self.assertEqual(names(await self.compare(translate)), ["Good", "BadNoMatch"])
        self.assertEqual(await self.compare(read_registered), 0)
        await self.there.write(stamped(range(1, 11)), await self.there.node("B"))
        if self.kind == "asyncua":

            async def has_history():
                return len(await history(self.there)) == 3

            await self.eventually(has_history)
        await self.compare(history)
        self.assertNotIn("Good", await self.compare(refused_items))
        await self.assert_fails("BadServiceUnsupported", self.here.services.delete_nodes(ua.DeleteNodesParameters()))

    async def check_notifications(self):
        """The values come in one burst, which sampling them again would lose."""
        values = [zigzag(number) for number in range(1, 41)]
        sessions = [self.there, self.here, await self.login("historian")]
        subscriptions = [await session.subscribe(durable=False) for session in sessions]
        for session, subscription in zip(sessions, subscriptions, strict=True):
            await session.monitor(subscription, size=100)
            await session.monitor(subscription, PLANT, handle=2, size=100, only=every_event("EventId", "Time"))
            await session.monitor(subscription, handle=3, size=100, only=deadband(260))
            await session.monitor(subscription, await session.node("Any"), handle=4)
        first = await asyncio.gather(
            *[
                session.drain(subscription, until=lambda received: received[1] and received[3] and received[4])
                for session, subscription in zip(sessions, subscriptions, strict=True)
            ]
        )
        await self.there.write(stamped(values))

        def alarms(received):
            return [fields for fields in received[2] if fields[1].Text.startswith("Input")]

        seen = []
        for session, subscription, received in zip(sessions, subscriptions, first, strict=True):
            await session.drain(subscription, received, lambda got: len(got[1]) > 40 and len(alarms(got)) == 40)
            samples = [(one.Value, one.StatusCode, one.SourceTimestamp) for one in received[1][1:]]
            seen.append((samples, alarms(received), received.values(3), received[4][0].Value))
        self.assertEqual([value.Value for value, _, _ in seen[0][0]], values)
        self.assertEqual([fields[1].Text for fields in seen[0][1]], alarms_for(values))
        self.assertEqual(seen[1], seen[0])
        self.assertEqual(seen[2][:2], seen[0][:2])
        # Two users have eight items. The kept one's deadband is applied in the gateway.
        await self.until_metric("upstream_items", 4)

    async def check_writes(self):
        await self.assert_fails("BadUserAccessDenied", self.here.write([5]))
        self.assertEqual(await call(self.here, "Press", "Raise", "refused"), "BadUserAccessDenied")
        writer = await self.login("walt")
        subscription = await writer.subscribe(durable=False)
        await writer.monitor(subscription, await writer.node("A"))
        await writer.monitor(subscription, ua.NodeId("Press", 1), handle=2, only=every_event())
        self.assertEqual(await call(writer, "Press", "Raise", "permitted"), "Good")
        await writer.write([6], await writer.node("A"))
        received = await writer.drain(subscription, until=lambda got: ends_with(6)(got) and got[2])
        self.assertEqual(received.alarms(2), ["permitted"])
        self.assertEqual(await read(self.there, INPUT), zigzag(40))


class Open62541(Transparency, parties.Case):
    kind = "open62541"


class Asyncua(Transparency, parties.Case):
    kind = "asyncua"


class NodeOpcua(Transparency, parties.Case):
    kind = "node-opcua"
