"""A service is confirmed only when its change is on disk."""

from rig import Case, Mode, X

BAD = "BadResourceUnavailable"


class FailedSync(Case):
    def start(self, *flags):
        self.refusal = self.directory / "refuse"
        self.serve("HOST", "--refuse-syncs-while", self.refusal, *flags)

    async def test_a_service_whose_sync_fails_answers_bad_and_leaves_no_item(self):
        self.start()
        session = await self.connect("alice")
        durable, ordinary = await session.subscribe(), await session.subscribe(durable=False)
        item = await session.monitor(durable, X)
        self.refusal.touch()
        await self.assert_fails(BAD, session.monitor(durable, X, handle=2))
        await self.assert_fails(BAD, session.set_mode(durable, Mode.Sampling, item))
        await self.assert_fails(BAD, session.ask("SetPublishingMode", SubscriptionIds=[durable]))
        await session.monitor(ordinary, X)
        await self.assert_fails(BAD, session.make_durable(await session.subscribe(durable=False)))
        self.refusal.unlink()
        # This sync reports the earlier failures, and succeeds.
        self.assertEqual(
            await session.set_mode(durable, Mode.Reporting, item, item + 1), ["Good", "BadMonitoredItemIdInvalid"]
        )

    async def test_a_kept_subscription_whose_sync_fails_is_not_created(self):
        self.start("--keep", "alice", "--subscriptions-per-session", "2")
        session = await self.connect("alice")
        await session.subscribe(durable=False)
        self.refusal.touch()
        for _ in range(3):
            await self.assert_fails(BAD, session.subscribe(durable=False))
        self.refusal.unlink()
        await session.monitor(await session.subscribe(durable=False), X)
