"""Who may transfer, and what an absent owner's subscription may read."""

from asyncua import ua
from rig import PLANT, Case, Received, Security, Session, alarm_filter, names

DENIED = "BadUserAccessDenied"


class Transfer(Case):
    async def check(self, owner, strangers, successor):
        """With the owner connected, gone, and after a restart."""
        session = await self.connect(**owner)
        subscription = await session.subscribe()
        for stage in ("connected", "gone", "restarted"):
            if stage == "gone":
                await session.close()
            if stage == "restarted":
                self.server.crash()
            for stranger in strangers:
                results = await (await self.connect(**stranger)).transfer(subscription)
                self.assertEqual(names(results), [DENIED], (stage, stranger))
        if successor is not None:
            self.assertEqual(names(await (await self.connect(**successor)).transfer(subscription)), ["Good"])

    async def test_named_users(self):
        self.serve("DURABLE_SERVER", "--user", "alice:a", "--user", "bob:b")
        signed = {"security": Security.Sign}
        alice, bob = signed | {"user": "alice", "password": "a"}, signed | {"user": "bob", "password": "b"}
        await self.check(alice, [bob, signed], alice | {"uri": "urn:elsewhere"})
        await self.assert_fails(DENIED, self.connect("alice", "wrong", **signed))

    async def test_certificate_users(self):
        self.serve("DURABLE_SERVER")
        owner = {"user_certificate": "owner", "security": Security.SignAndEncrypt}
        await self.check(owner, [owner | {"user_certificate": "namesake"}, owner | {"user_certificate": None}], owner)
        self.assertNotIn(self.certificate("owner")[0].read_bytes()[-64:], self.server.stored_bytes())

    async def test_anonymous_users_on_signed_channels(self):
        self.serve("DURABLE_SERVER", "--user", "alice:a")
        owner = {"security": Security.Sign}
        strangers = [{}, owner | {"uri": "urn:elsewhere"}, owner | {"user": "alice", "password": "a"}]
        await self.check(owner, strangers, {"security": Security.SignAndEncrypt})

    async def test_anonymous_users_without_security_need_the_hosts_consent(self):
        self.serve("DURABLE_SERVER")
        await self.check({}, [{}], None)
        self.serve("DURABLE_SERVER", "--allow-insecure")
        await self.check({}, [{"uri": "urn:elsewhere"}], {})

    async def test_the_log_says_at_once_that_no_other_session_can_transfer(self):
        self.serve("HOST", "--without", "insecure_transfer")
        for login in ({"user": "alice"}, {"security": Security.Sign}):
            await (await self.connect(**login)).subscribe()
        self.assertNotIn("allow_insecure_transfer", self.server.log())
        subscription = await (await self.connect()).subscribe()
        (line,) = [line for line in self.server.log().splitlines() if "allow_insecure_transfer" in line]
        for words in (f"subscription {subscription} ", "no other session", "user name", "signed channel"):
            self.assertIn(words, line)

    async def test_only_trusted_certificates_with_a_trust_list(self):
        self.serve("DURABLE_SERVER", "--trust", self.certificate("urn_test_client")[0])
        await self.connect(security=Security.Sign)
        with self.assertRaises((ua.UaError, ConnectionError)):
            await self.connect(security=Security.Sign, uri="urn:elsewhere")

    async def with_token(self, secret):
        client = await self.open_channel(security=Security.SignAndEncrypt)
        await client.create_session()
        policy = client.server_policy(ua.UserTokenType.IssuedToken)
        data, algorithm = client._encrypt_password(secret, client.security_policy.URI)
        challenge = client.security_policy.peer_certificate + client._server_nonce
        signature = client.security_policy.asymmetric_cryptography.signature(challenge)
        activation = ua.ActivateSessionParameters(
            ClientSignature=ua.SignatureData(client.security_policy.AsymmetricSignatureURI, signature),
            UserIdentityToken=ua.IssuedIdentityToken(policy.PolicyId, data, algorithm),
        )
        await client.uaclient.activate_session(activation)
        return Session(client)

    async def test_issued_tokens_need_a_user_id_and_are_not_stored(self):
        self.serve("HOST")
        subscription = await (await self.with_token("carol.first-secret")).subscribe()
        self.server.crash()
        self.assertEqual(names(await (await self.with_token("dave.first-secret")).transfer(subscription)), [DENIED])
        self.assertEqual(names(await (await self.with_token("carol.next-secret")).transfer(subscription)), ["Good"])
        self.server.crash("--without", "issued_user_id")
        session = await self.with_token("carol.next-secret")
        self.assertEqual(names(await session.transfer(subscription)), [DENIED])
        await self.assert_fails("BadNotSupported", session.subscribe())
        self.assertIn(b"carol", self.server.stored_bytes())
        self.assertNotIn(b"-secret", self.server.stored_bytes())

    async def test_ownership_follows_a_change_of_user(self):
        self.serve("HOST")
        session = await self.connect("alice")
        subscription = await session.subscribe()
        await session.client.activate_session("bob", "-")
        self.server.crash()
        self.assertEqual(names(await (await self.connect("alice")).transfer(subscription)), [DENIED])
        self.assertEqual(names(await (await self.connect("bob")).transfer(subscription)), ["Good"])


class Rights(Case):
    async def test_sampling_has_the_owners_rights_whoever_writes(self):
        self.serve("HOST")
        subscriptions = {}
        for user in ("alice", "bob"):
            session = await self.connect(user)
            subscriptions[user] = await session.subscribe()
            nodes = [await session.node(name) for name in ("ByContext", "ByAttribute")]
            for handle, node in enumerate(nodes):
                await session.monitor(subscriptions[user], node, handle=handle)
                await session.monitor(subscriptions[user], node, handle=handle + 2, interval=10)
            await session.close()
        for restart in (True, False):
            for writer, values in (("alice", [1]), ("bob", [2, 0] if restart else [7])):
                for node in nodes:
                    await (await self.connect(writer)).write(values, node)
            if restart:
                self.server.crash()

        def saw_the_last(received):
            return received.values(2)[-1] == received.values(3)[-1] == 7

        allowed = await (await self.connect("alice")).take_over(subscriptions["alice"], until=saw_the_last)
        self.assertEqual([allowed.values(0), allowed.values(1)], [[0, 1, 2, 0, 1, 7]] * 2)
        denied = await (await self.connect("bob")).take_over(subscriptions["bob"])
        self.assertEqual([denied.values(handle) for handle in range(4)], [[DENIED]] * 4)

    async def test_nothing_is_sampled_for_an_owner_whom_the_host_rejects(self):
        name = "mallory\x1b[2J"
        self.serve("HOST", "--without", name)
        session = await self.connect(name)
        subscription = await session.subscribe()
        await session.monitor(subscription)
        await session.close()
        await (await self.connect()).write([1])
        self.server.crash()
        await (await self.connect()).write([2, 3])
        received = await (await self.connect(name)).take_over(subscription)
        self.assertEqual(received.values(), [0, DENIED, 3])
        self.assertRegex(self.server.log(), r"'mallory\\x1b\[2J'.* is no longer admitted.*: no such user")
        self.assertNotIn("\x1b", self.server.log())

    async def test_a_session_context_needs_the_hook(self):
        self.serve("HOST", "--without", "session_context")
        await self.assert_fails("BadNotSupported", (await self.connect("alice")).subscribe())
        self.assertIn("options::session_context", self.server.log())

        session = await self.connect()
        subscription = await session.subscribe()
        await session.monitor(subscription, await session.node("ByContext"))
        await session.client.activate_session("alice", "-")
        await session.write([1], await session.node("ByContext"))
        await self.assert_fails("BadNoSubscription", session.publish())
        received = await (await self.connect()).take_over(subscription, until=Received.values)
        self.assertEqual(received.values(), [DENIED])

    async def test_events_missed_without_rights_are_marked_across_a_restart(self):
        self.serve("HOST")
        self.server.crash("--without", "bob")
        session = await self.connect("bob")
        subscription = await session.subscribe()
        await session.monitor(subscription, PLANT, handle=2, only=alarm_filter())
        await session.write([95])
        await session.close()
        await (await self.connect()).write([1, 96, 2])
        self.server.crash()
        await (await self.connect()).write([97])
        received = await (await self.connect("bob")).take_over(subscription)
        self.assertEqual(received.alarms(2), ["Input is high: 95", "OVF", "Input is high: 97"])

    async def test_the_session_that_it_came_from_cannot_delete_it(self):
        self.serve("HOST")
        for delete_subscriptions in (True, False):
            first, second = await self.connect("alice"), await self.connect("alice")
            subscription = await first.subscribe(durable=False)
            self.assertEqual(names(await second.transfer(subscription)), ["Good"])
            await second.make_durable(subscription)
            await second.monitor(subscription)
            await second.write([1, 2, 3])
            await first.close(delete_subscriptions)
            self.assertEqual((await second.drain(subscription)).values()[1:], [1, 2, 3])

    async def test_a_confirmed_item_survives_a_power_cut(self):
        self.serve("HOST")
        session = await self.connect("alice")
        subscription = await session.subscribe()
        await session.monitor(subscription)
        self.server.cut_power()
        later = await self.connect("alice")
        await later.write([5])
        received = await later.take_over(subscription, until=Received.values)
        self.assertEqual(received[1][-1].Value.Value, 5)
