"""One side of the differential test. What it reports leaves out what rightly differs, such as ids and clock times."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import NamedTuple

from asyncua import ua
from choices import EPOCH
from rig import OVERFLOW, Session, names, outcome

UNKNOWN_ID = 4_000_000_000
HANDLES_PER_ITEM = 1000
OVERFLOW_EVENT = "overflow event"


class Sample(NamedTuple):
    value: str
    status: str
    overflow: bool
    source_time: object
    has_server_time: bool

    @classmethod
    def of(cls, sample):
        code, time = sample.StatusCode.value, sample.SourceTimestamp
        if time is not None:
            time = (time - EPOCH).seconds if time.year == EPOCH.year else "now"
        value = f"{sample.Value.VariantType.name} {sample.Value.Value!r}"
        return cls(value, hex(code & ~OVERFLOW), code & OVERFLOW == OVERFLOW, time, sample.ServerTimestamp is not None)


def event_of(fields):
    if fields and fields[0].Value == ua.NodeId(ua.ObjectIds.EventQueueOverflowEventType):
        return OVERFLOW_EVENT
    unique = (ua.VariantType.ByteString, ua.VariantType.DateTime)
    return [field.VariantType.name if field.VariantType in unique else field.Value for field in fields]


class Subscriber:
    """A client with one subscription. Items go by the test's own numbers, from which their handles are made."""

    def __init__(self, case, server, durable):
        self.case, self.server, self.durable = case, server, durable
        self.session = self.id = self.limit = None
        self.item_ids = defaultdict(lambda: UNKNOWN_ID)
        self.unacknowledged = {}
        self.next_number = 1
        self.traffic = Counter()
        self.before_restart = Counter()

    async def connect(self, user="alice"):
        return await self.case.connect(user, server=self.server)

    async def subscribe(self, settings):
        self.session = await self.connect()
        self.id = (await self.session.ask("CreateSubscription", **settings, PublishingEnabled=True)).SubscriptionId
        if self.durable:
            await self.session.make_durable(self.id)
        # This also replaces the lifetime count that SetSubscriptionDurable has set.
        return await self.modify_subscription(settings)

    async def ask(self, service, **fields):
        """The response, or the name of the service's Bad result."""
        return await outcome(self.session.ask(service, SubscriptionId=self.id, **fields))

    def ids(self, items):
        return [self.item_ids[item] for item in items]

    async def modify_subscription(self, settings):
        self.limit = settings["MaxNotificationsPerPublish"]
        return await self.ask("ModifySubscription", **settings)

    async def set_publishing(self, enabled):
        asked = {"PublishingEnabled": enabled, "SubscriptionIds": [self.id, UNKNOWN_ID]}
        return names((await self.session.ask("SetPublishingMode", **asked)).Results)

    async def create_items(self, requests, times):
        answer = await self.ask("CreateMonitoredItems", TimestampsToReturn=times, ItemsToCreate=requests)
        if isinstance(answer, str):
            return answer
        for request, result in zip(requests, answer.Results, strict=True):
            if result.StatusCode.is_good():
                item = request.RequestedParameters.ClientHandle // HANDLES_PER_ITEM
                assert result.MonitoredItemId not in self.item_ids.values(), "an item's id was used again"
                self.item_ids[item], result.MonitoredItemId = result.MonitoredItemId, item
        return answer.Results

    async def modify_item(self, item, parameters, times):
        change = ua.MonitoredItemModifyRequest(self.item_ids[item], parameters)
        answer = await self.ask("ModifyMonitoredItems", TimestampsToReturn=times, ItemsToModify=[change])
        return getattr(answer, "Results", answer)

    async def set_mode(self, items, mode):
        answer = await self.ask("SetMonitoringMode", MonitoringMode=mode, MonitoredItemIds=self.ids(items))
        return answer if isinstance(answer, str) else names(answer.Results)

    async def set_triggering(self, item, add, remove):
        links = {"LinksToAdd": self.ids(add), "LinksToRemove": self.ids(remove)}
        answer = await self.ask("SetTriggering", TriggeringItemId=self.item_ids[item], **links)
        return (
            answer if isinstance(answer, str) else (names(answer.AddResults or []), names(answer.RemoveResults or []))
        )

    async def delete_items(self, items):
        answer = await self.ask("DeleteMonitoredItems", MonitoredItemIds=self.ids(items))
        return answer if isinstance(answer, str) else names(answer.Results)

    async def monitored_items(self):
        ids, handles = await self.session.call(ua.ObjectIds.Server_GetMonitoredItems, self.id)
        assert (ids or []) == self.ids(handle // HANDLES_PER_ITEM for handle in handles or [])
        return sorted(handles or [])

    async def resend_data(self):
        return await outcome(self.session.call(ua.ObjectIds.Server_ResendData, self.id))

    async def drain(self, keep):
        """Each item's notifications, up to a keep-alive. It leaves the newest `keep` messages unacknowledged."""
        by_item = defaultdict(list)
        promised_more = None
        while True:
            done = list(self.unacknowledged)[: max(len(self.unacknowledged) - keep, 0)]
            answer = await self.session.publish(*[(self.id, number) for number in [*done, self.next_number + 9]])
            message = answer.NotificationMessage
            assert names(answer.Results) == ["Good"] * len(done) + ["BadSequenceNumberUnknown"], answer.Results
            assert (answer.SubscriptionId, message.SequenceNumber) == (self.id, self.next_number), answer
            assert promised_more in (None, bool(message.NotificationData)), "moreNotifications was wrong"
            for number in done:
                del self.unacknowledged[number]
            self.traffic["PublishRequestCount"] += 1
            if message.NotificationData:
                self.take(message, by_item)
            assert (answer.AvailableSequenceNumbers or []) == list(self.unacknowledged), answer
            if not message.NotificationData:
                return by_item
            promised_more = answer.MoreNotifications

    def take(self, message, by_item):
        self.unacknowledged[self.next_number] = message
        self.next_number += 1
        changes = [one for part in message.NotificationData for one in getattr(part, "MonitoredItems", None) or []]
        events = [one for part in message.NotificationData for one in getattr(part, "Events", None) or []]
        count = len(changes) + len(events)
        assert 0 < count <= (self.limit or count), f"a message has {count} notifications"
        self.traffic.update(
            DataChangeNotificationsCount=len(changes), EventNotificationsCount=len(events), NotificationsCount=count
        )
        for change in changes:
            by_item[change.ClientHandle // HANDLES_PER_ITEM].append(Sample.of(change.Value))
        for event in events:
            by_item[event.ClientHandle // HANDLES_PER_ITEM].append(event_of(event.EventFields))

    async def republish(self, age):
        number = max(self.next_number - age, 0)
        again = await outcome(self.session.services.republish(self.id, number))
        # As text, since NaN equals nothing.
        assert repr(again) == repr(self.unacknowledged.get(number, "BadMessageNotAvailable")), again
        self.traffic["RepublishMessageCount"] += number in self.unacknowledged

    async def transfer(self, session, initial):
        (result,) = await session.transfer(self.id, initial=initial)
        if result.StatusCode.is_good():
            assert (result.AvailableSequenceNumbers or []) == list(self.unacknowledged), result
        return result.StatusCode.name

    async def transfer_to_itself(self, initial):
        return await self.transfer(self.session, initial)

    async def transfer_to_new_session(self, initial):
        previous, self.session = self.session, await self.connect()
        status = await self.transfer(self.session, initial)
        if previous is not None:
            (change,) = (await previous.publish()).NotificationMessage.NotificationData
            assert change.Status.name == "GoodSubscriptionTransferred", change
            await previous.close(delete_subscriptions=True)
        return status

    async def leave(self):
        """An ordinary subscription's session only falls silent: open62541 does not keep sampling without one."""
        if self.durable:
            await self.session.close()
            self.session = None

    async def reactivate(self, on_new_channel):
        old = self.session.client
        if on_new_channel:
            new = await self.case.open_channel(server=self.server)
            new.uaclient.session.restore_authentication_token(old.uaclient.session.authentication_token)
            new._server_nonce, new._policy_ids = old._server_nonce, old._policy_ids
            new.security_policy.peer_certificate = old.security_policy.peer_certificate
            self.session.vanish()
            self.session = Session(new)
        await self.session.client.activate_session("alice", "-")

    async def intrude(self, item):
        """What another user's session is told."""
        other, own = await self.connect("bob"), {"SubscriptionId": self.id}
        said = [
            await self.transfer(other, initial=True),
            await outcome(other.services.republish(self.id, self.next_number - 1)),
            await outcome(other.call(ua.ObjectIds.Server_ResendData, self.id)),
            await outcome(other.call(ua.ObjectIds.Server_GetMonitoredItems, self.id)),
            await outcome(other.ask("ModifySubscription", **own)),
            await outcome(other.ask("DeleteMonitoredItems", **own, MonitoredItemIds=self.ids([item]))),
            names((await other.ask("SetPublishingMode", SubscriptionIds=[self.id])).Results),
            names(await other.services.delete_subscriptions([self.id])),
        ]
        await other.close(delete_subscriptions=True)
        return said

    async def read_diagnostics(self):
        node = self.session.client.get_node(ua.ObjectIds.Server_ServerDiagnostics_SubscriptionDiagnosticsArray)
        (own,) = [one for one in await node.read_value() if one.SubscriptionId == self.id]
        return asdict(own)

    async def restart_counting(self):
        """A restart resets a durable subscription's counters."""
        self.traffic.clear()
        if not self.durable:
            shown = await self.read_diagnostics()
            self.before_restart = Counter({name: shown[name] for name in COUNTERS + TRAFFIC_COUNTERS})

    async def diagnostics(self):
        shown = await self.read_diagnostics()
        counted = {name: shown[name] - self.before_restart[name] for name in COUNTERS + TRAFFIC_COUNTERS}
        # The two sides may pack their messages differently, so each is held to what it has sent.
        traffic = {name: counted[name] for name in TRAFFIC_COUNTERS}
        assert traffic == {name: self.traffic[name] for name in TRAFFIC_COUNTERS}, (traffic, self.traffic)
        messages = shown["NextSequenceNumber"], shown["UnacknowledgedMessageCount"]
        assert messages == (self.next_number, len(self.unacknowledged)), shown
        return {name: shown[name] for name in SETTINGS} | {name: counted[name] for name in COUNTERS}

    async def delete(self):
        said = names(await self.session.services.delete_subscriptions([self.id, self.id]))
        said += [await outcome(self.session.publish()), await self.transfer(self.session, initial=False)]
        await self.session.close()
        return said


SETTINGS = (
    *("Priority", "PublishingInterval", "MaxKeepAliveCount", "MaxLifetimeCount", "MaxNotificationsPerPublish"),
    *("PublishingEnabled", "MonitoredItemCount", "DisabledMonitoredItemCount"),
)
COUNTERS = (
    *("ModifyCount", "DisableCount", "RepublishRequestCount", "RepublishMessageRequestCount", "TransferRequestCount"),
    *("DiscardedMessageCount", "MonitoringQueueOverflowCount"),
)
TRAFFIC_COUNTERS = (
    *("PublishRequestCount", "RepublishMessageCount"),
    *("DataChangeNotificationsCount", "EventNotificationsCount", "NotificationsCount"),
)
