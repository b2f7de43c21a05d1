"""The defaults need logins, encryption and trusted certificates, and no secret is shown or stored."""

import re
import shutil
import subprocess
from pathlib import Path

from asyncua import ua
from gateway import parties
from gateway.parties import NO_LINE, ends_with, read
from rig import CLIENT_URI, INPUT, Security, outcome

ENCRYPTED = {"security": Security.SignAndEncrypt}
REFUSED = ua.UaError, OSError


class Safety(parties.Case):
    async def follow_advice(self, holder):
        """Runs the command that the log gives for trusting a certificate."""
        advice = re.compile(f"the certificate of {holder} is not trusted.*trust it with: (.*)")
        await self.until(lambda: advice.search(self.gateway.log()))
        subprocess.run(advice.findall(self.gateway.log())[-1], shell=True, check=True)

    async def start_secure_plc(self):
        await self.start_plc("asyncua", "--secure", *self.certificate("plc", "urn:test:plc"), "gate:upstream-secret")

    async def test_the_defaults_on_both_sides(self):
        await self.start_secure_plc()
        (self.directory / "password").write_bytes(b"\xef\xbb\xbfupstream-secret\r\n")
        (self.directory / "users").write_bytes(b"# Collectors\r\nhistorian:file-secret\r\n")
        flags = ["--upstream-user", "gate", "--upstream-password-file", self.directory / "password", "--verbose"]
        flags += ["--users-file", self.directory / "users", "--user", "ann:flag-secret", "--keep-for", "historian"]
        await self.start_gateway(*flags, usual=())
        self.assertNotIn(b"flag-secret", Path(f"/proc/{self.gateway.process.pid}/cmdline").read_bytes())

        plain = await self.open_channel()
        self.assertEqual({one.SecurityMode for one in await plain.get_endpoints()}, {Security.SignAndEncrypt})
        await self.assert_fails("BadSecurityPolicyRejected", plain.create_session())
        with self.assertRaises(REFUSED):
            await self.connect("ann", "flag-secret", **ENCRYPTED)
        await self.follow_advice("a client")
        session = await self.connect("historian", "file-secret", **ENCRYPTED)
        await self.assert_fails("BadUserAccessDenied", self.connect("ann", "wrong-secret", **ENCRYPTED))
        await self.assert_fails("BadUserAccessDenied", self.connect("typed-secret", "ann", **ENCRYPTED))
        for attempt in self.connect(**ENCRYPTED), self.connect("ann", "flag-secret", security=Security.Sign):
            with self.assertRaises(REFUSED):
                await attempt

        self.assertEqual(await read(session, INPUT), NO_LINE)
        await self.follow_advice("the upstream server")
        await self.until_readable(session)
        subscription = await session.subscribe(durable=False)
        await session.monitor(subscription)
        await session.drain(subscription, until=ends_with(0))
        self.assertIn(", with encryption", self.gateway.log())
        self.gateway.stop()
        self.assertNotIn(b"-secret", self.gateway.stored_bytes() + self.gateway.log().encode())
        self.assertEqual((self.gateway.store / "server_key.der").stat().st_mode & 0o077, 0)

        await self.gateway.begin("--upstream-user", "nobody")
        await self.until(lambda: "it refuses the login" in self.gateway.log())

    async def test_a_plc_without_encryption_needs_the_flag(self):
        await self.start_plc("asyncua")
        await self.start_gateway(usual=parties.USERS)
        await self.until(lambda: "--allow-insecure permits a plain one" in self.gateway.log())
        self.assertEqual(self.gateway.metric("upstream_connections_total"), 0)

    async def test_it_says_how_to_make_the_plc_trust_it(self):
        await self.start_plc("node-opcua")
        await self.start_gateway(usual=parties.USERS)
        await self.follow_advice("the upstream server")
        await self.until(
            lambda: f"add {self.gateway.store}/server_certificate.der to its trusted" in self.gateway.log()
        )
        (rejected,) = (self.plc.store / "server/rejected").iterdir()
        shutil.move(rejected, self.plc.store / "server/trusted/certs")
        await self.until_metric("upstream_connected", 1)

    async def test_certificate_users_and_anonymous_clients(self):
        await self.start_plc("open62541")
        flags = ["--user-certificate", f"robot:{self.certificate('robot')[0]}", "--writer", "robot"]
        await self.start_gateway(*flags, "--keep-for", "robot,values=5", "--anonymous", "--keep-anonymous", usual=())
        trusted = self.gateway.store / "certificates/clients/trusted"
        shutil.copy(self.certificate(CLIENT_URI.replace(":", "_"))[0], trusted)
        await self.follow_advice("the upstream server")
        await self.assert_fails("BadIdentityTokenRejected", self.connect(user_certificate="stranger", **ENCRYPTED))
        self.assertIn("--user-certificate NAME:FILE", self.gateway.log())

        async def subscribe(**login):
            session = await self.connect(**login, **ENCRYPTED)
            await self.until_readable(session)
            subscription = await session.subscribe(durable=False)
            await session.monitor(subscription, size=1)
            return session, subscription

        logins = {"user_certificate": "robot"}, {}
        for login in logins:
            session, subscription = await subscribe(**login)
            await session.drain(subscription, until=ends_with(0))
            await session.close(delete_subscriptions=True)
        self.assertEqual(await outcome((await self.connect(**ENCRYPTED)).write([1])), "BadUserAccessDenied")
        await (await self.connect(user_certificate="robot", **ENCRYPTED)).write(range(1, 9))
        await self.until_metric("upstream_notifications_total", 9)
        for login, expected in zip(logins, (["4*", 5, 6, 7, 8], [*range(1, 9)]), strict=True):
            session, subscription = await subscribe(**login)
            self.assertEqual((await session.drain(subscription, until=ends_with(8))).values(), expected)

    async def test_limits_on_sessions_and_messages(self):
        await self.start("open62541", "--max-sessions", "2")
        writer, other = await self.login("walt"), await self.login()
        await self.assert_fails("BadTooManySessions", self.login())
        with self.assertRaises(REFUSED):
            await writer.write([ua.Variant(bytes(17 << 20), ua.VariantType.ByteString)])
        self.assertEqual(await read(other, INPUT), 0)
