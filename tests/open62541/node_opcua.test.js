// The example server with node-opcua-client.
"use strict";

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { after, before, describe, test } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");

const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "duraq-node-"));
// node-opcua keeps its certificates there.
process.env.XDG_CONFIG_HOME = scratch;
after(() => fs.rmSync(scratch, { recursive: true }));

const ua = require("node-opcua-client");

const input = "ns=1;s=Input";
const alice = { type: ua.UserTokenType.UserName, userName: "alice", password: "correct-horse" };
const bob = { type: ua.UserTokenType.UserName, userName: "bob", password: "battery-staple" };
const encrypted = {
    securityMode: ua.MessageSecurityMode.SignAndEncrypt,
    securityPolicy: ua.SecurityPolicy.Basic256Sha256,
};
const alarmFilter = new ua.EventFilter({
    selectClauses: ua.constructEventFilter(["SourceName", "Message"]).selectClauses,
});

class Site {
    constructor(context, flags) {
        this.context = context;
        this.flags = ["--store", path.join(fs.mkdtempSync(path.join(scratch, "site-")), "store"), ...flags];
        this.port = 0;
        this.values = [];
        this.alarms = [];
        this.written = 0;
        this.clients = [];
        context.after(async () => {
            for (const client of this.clients) await client.disconnect();
            this.server.kill("SIGKILL");
        });
    }

    async start() {
        const flags = [...this.flags, "--port", this.port];
        this.server = spawn(process.env.DURABLE_SERVER, flags, { stdio: ["ignore", "pipe", "ignore"] });
        const [line] = await once(this.server.stdout, "data");
        this.port = Number(/^listening on opc.tcp:\/\/127.0.0.1:(\d+)/.exec(line)[1]);
        this.values.push(0);
    }

    async crash() {
        this.server.kill("SIGKILL");
        await once(this.server, "exit");
        await this.start();
    }

    async connect(options = {}, user = undefined) {
        const client = ua.OPCUAClient.create({
            endpointMustExist: false,
            keepPendingSessionsOnDisconnect: true,
            connectionStrategy: { maxRetry: 0 },
            ...options,
        });
        this.clients.push(client);
        await client.connect(`opc.tcp://127.0.0.1:${this.port}`);
        return { client, session: await client.createSession(user) };
    }

    /** Writes 200 new values, of which every other one is above the alarm limit. */
    async produce() {
        const batch = Array.from({ length: 200 }, (_, index) => (index % 2 ? 1 : -1) * (++this.written + 100));
        const { client, session } = await this.connect();
        const value = (number) => ({ value: { dataType: ua.DataType.Double, value: number } });
        const results = await session.write(
            batch.map((number) => ({ nodeId: input, attributeId: ua.AttributeIds.Value, value: value(number) })),
        );
        assert.ok(results.every((status) => status.isGood()));
        await client.disconnect();
        const wasHigh = this.values.at(-1) > 90;
        this.values.push(...batch);
        this.alarms.push(...batch.slice(wasHigh ? 0 : 1).map((n) => `Input is ${n > 90 ? "high" : "normal"}: ${n}`));
    }
}

async function makeDurable(session, subscriptionId) {
    const result = await session.call({
        objectId: ua.ObjectIds.Server,
        methodId: ua.MethodIds.Server_SetSubscriptionDurable,
        inputArguments: [subscriptionId, 24].map((value) => ({ dataType: ua.DataType.UInt32, value })),
    });
    assert.equal(result.outputArguments[0].value, 24);
}

async function until(condition) {
    while (!(await condition())) await sleep(20, undefined, { ref: false });
}

function noteAlarm(alarms, [source, message]) {
    if (source.value === "Input") alarms.push(message.value.text);
}

const settings = {
    requestedPublishingInterval: 50,
    requestedLifetimeCount: 1000,
    requestedMaxKeepAliveCount: 4,
    maxNotificationsPerPublish: 100,
    publishingEnabled: true,
};
const dataItem = { nodeId: input, attributeId: ua.AttributeIds.Value };
const eventItem = { nodeId: "ns=1;s=Plant", attributeId: ua.AttributeIds.EventNotifier };
const queue = { samplingInterval: 0, queueSize: 100000 };

async function subscribeByHand(session) {
    const { subscriptionId } = await session.createSubscription(settings);
    await makeDurable(session, subscriptionId);
    const monitoringMode = ua.MonitoringMode.Reporting;
    await session.createMonitoredItems({
        subscriptionId,
        timestampsToReturn: ua.TimestampsToReturn.Both,
        itemsToCreate: [
            { itemToMonitor: dataItem, monitoringMode, requestedParameters: queue },
            { itemToMonitor: eventItem, monitoringMode, requestedParameters: { ...queue, filter: alarmFilter } },
        ],
    });
    return subscriptionId;
}

function publish(session, subscriptionAcknowledgements = []) {
    return new Promise((resolve, reject) => {
        session.publish({ subscriptionAcknowledgements }, (error, answer) => (error ? reject(error) : resolve(answer)));
    });
}

async function takeOver(session, subscriptionId) {
    const { results } = await session.transferSubscriptions({ subscriptionIds: [subscriptionId] });
    assert.equal(results[0].statusCode.name, "Good");
    const messages = [];
    for (const retransmitSequenceNumber of results[0].availableSequenceNumbers) {
        messages.push((await session.republish({ subscriptionId, retransmitSequenceNumber })).notificationMessage);
    }
    for (;;) {
        const acknowledged = messages.slice(-1).map(({ sequenceNumber }) => ({ subscriptionId, sequenceNumber }));
        const { notificationMessage } = await publish(session, acknowledged);
        if (notificationMessage.notificationData === null) return messages;
        messages.push(notificationMessage);
    }
}

async function story(context, leave, security, user) {
    const logins = [alice, bob].flatMap(({ userName, password }) => ["--user", `${userName}:${password}`]);
    const site = new Site(context, user ? logins : ["--allow-insecure"]);
    await site.start();
    const timeout = leave === "timing out" ? { requestedSessionTimeout: 5000 } : {};
    const first = await site.connect({ ...security, ...timeout }, user);
    const subscriptionId = await subscribeByHand(first.session);
    await publish(first.session); // This message is left unacknowledged.
    if (leave === "closing") await first.session.close(false);
    await first.client.disconnect();
    if (leave === "timing out") {
        const { session } = await site.connect();
        const nodeId = ua.VariableIds.Server_ServerDiagnostics_ServerDiagnosticsSummary_SessionTimeoutCount;
        await until(async () => (await session.read({ nodeId })).value.value === 1);
    }
    await site.produce();
    for (let kills = 0; kills < 2; ++kills) {
        await site.crash();
        await site.produce();
    }
    if (user) {
        const { session } = await site.connect(security, bob);
        const { results } = await session.transferSubscriptions({ subscriptionIds: [subscriptionId] });
        assert.equal(results[0].statusCode.name, "BadUserAccessDenied");
    }

    const messages = await takeOver((await site.connect(security, user)).session, subscriptionId);
    const parts = messages.flatMap((message) => message.notificationData);
    const values = parts.flatMap((part) => part.monitoredItems ?? []).map((change) => change.value.value.value);
    const alarms = [];
    for (const event of parts.flatMap((part) => part.events ?? [])) noteAlarm(alarms, event.eventFields);
    assert.deepEqual(values, site.values);
    assert.deepEqual(alarms, site.alarms);
    assert.equal(messages.at(-1).sequenceNumber, messages.length);
}

async function reconnection(context) {
    const site = new Site(context, ["--user", `alice:${alice.password}`]);
    await site.start();
    const connectionStrategy = { initialDelay: 200, maxDelay: 500, maxRetry: -1 };
    const { session } = await site.connect({ ...encrypted, connectionStrategy }, alice);
    const subscription = await session.createSubscription2(settings);
    const { subscriptionId } = subscription;
    await makeDurable(session, subscriptionId);
    const values = [];
    const alarms = [];
    const monitor = (item, parameters) =>
        ua.ClientMonitoredItem.create(subscription, item, parameters, ua.TimestampsToReturn.Both);
    monitor(dataItem, queue).on("changed", (sample) => values.push(sample.value.value));
    const events = monitor(eventItem, { ...queue, filter: alarmFilter });
    events.on("changed", (fields) => noteAlarm(alarms, fields));
    await once(events, "initialized");

    for (let kills = 0; kills <= 2; ++kills) {
        if (kills > 0) await site.crash();
        await site.produce();
        await until(() => values.at(-1) === site.values.at(-1) && alarms.at(-1) === site.alarms.at(-1));
    }
    assert.deepEqual(values, site.values);
    assert.deepEqual(alarms, site.alarms);
    assert.equal(subscription.subscriptionId, subscriptionId);
    await subscription.terminate();
}

describe("node-opcua", { concurrency: true, timeout: 120000 }, () => {
    // Or the clients would race to make their one certificate.
    before(async () => {
        const client = ua.OPCUAClient.create({});
        await client.clientCertificateManager.initialize();
        await client.createDefaultCertificate();
    });
    for (const leave of ["closing", "timing out"]) {
        test(`leaving by ${leave}`, (context) => story(context, leave, {}));
        test(`leaving by ${leave}, encrypted with a named user`, (context) => story(context, leave, encrypted, alice));
    }
    test("its own reconnection carries on through two restarts", reconnection);
});
