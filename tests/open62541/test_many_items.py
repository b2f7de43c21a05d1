"""More items than one timer samples, or than one turn of the server's loop removes."""

from asyncua import ua
from rig import INPUT, Case, Mode, Times, names, parameters

COUNT = 2100


class ManyItems(Case):
    async def asyncSetUp(self):
        await super().asyncSetUp()
        self.serve("DURABLE_SERVER", "--allow-insecure", "--user", "alice:-", "--user", "root:-", "--admin", "root")
        alice = await self.connect("alice")
        self.id = await alice.subscribe()
        target = ua.ReadValueId(INPUT, ua.AttributeIds.Value)
        items = [
            ua.MonitoredItemCreateRequest(target, Mode.Reporting, parameters(handle, size=10, interval=500))
            for handle in range(COUNT)
        ]
        created = await alice.ask(
            "CreateMonitoredItems", SubscriptionId=self.id, TimestampsToReturn=Times.Both, ItemsToCreate=items
        )
        self.items = [result.MonitoredItemId for result in created.Results]
        self.alice = alice

    async def test_each_item_is_sampled_until_it_is_deleted_or_disabled(self):
        deleted = await self.alice.ask("DeleteMonitoredItems", SubscriptionId=self.id, MonitoredItemIds=self.items[:9])
        self.assertEqual(set(names(deleted.Results)), {"Good"})
        await self.alice.set_mode(self.id, Mode.Disabled, self.items[9])
        await self.alice.modify(self.id, self.items[10], handle=10, size=10, interval=200)
        await self.alice.write([1])
        received = await self.alice.drain(self.id, until=lambda got: all(1 in got.values(n) for n in range(10, COUNT)))
        self.assertEqual([received.values(handle) for handle in range(10)], [[]] * 10)
        self.assertEqual({tuple(received.values(handle)) for handle in range(10, COUNT)}, {(0, 1)})

    async def test_items_are_sampled_while_they_are_changed_again_and_again(self):
        changes = [
            ua.MonitoredItemModifyRequest(item, parameters(handle, size=10, interval=500))
            for handle, item in enumerate(self.items)
        ]
        received = await self.alice.drain(self.id)
        await self.alice.write([1])

        async def are_sampled():
            await self.alice.ask(
                "ModifyMonitoredItems", SubscriptionId=self.id, TimestampsToReturn=Times.Both, ItemsToModify=changes
            )
            await self.alice.drain(self.id, received)
            return all(1 in received.values(handle) for handle in range(COUNT))

        await self.eventually(are_sampled)

    async def test_an_erased_subscription_is_gone_at_once(self):
        await self.alice.close()
        admin, alice = await self.connect("root"), await self.connect("alice")
        await admin.client.get_node(ua.NodeId("Administration", 1)).call_method(
            ua.NodeId("EraseSubscription", 1), ua.Variant(self.id, ua.VariantType.UInt32)
        )
        for _ in range(20):
            (result,) = await alice.transfer(self.id)
            self.assertEqual(result.StatusCode.name, "BadSubscriptionIdInvalid")
            await self.assert_fails("BadSubscriptionIdInvalid", alice.make_durable(self.id))
        subscription = await alice.subscribe()
        await alice.monitor(subscription, interval=500)
        await alice.write([2])
        self.assertEqual((await alice.drain(subscription, until=lambda got: 2 in got.values())).values(), [0, 2])
