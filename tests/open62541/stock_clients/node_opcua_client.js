// usage: node node_opcua_client.js URL USER PASSWORD [--session-timeout MS] [--application-name NAME] [--structure NODE]
// An ordinary node-opcua client. It prints the values of Input and the plant's events until SIGTERM.
"use strict";

const { once } = require("node:events");
const { parseArgs } = require("node:util");
const { AttributeIds, OPCUAClient, TimestampsToReturn, UserTokenType, constructEventFilter } = require("node-opcua-client");

async function main() {
    const text = { type: "string" };
    const options = { "session-timeout": text, "application-name": text, structure: text };
    const { positionals, values } = parseArgs({ options, allowPositionals: true });
    const [url, userName, password] = positionals;
    const stopping = once(process, "SIGTERM");

    const requestedSessionTimeout = Number(values["session-timeout"]) || undefined;
    // Its ApplicationUri is made of the host's name and this one.
    const applicationName = values["application-name"];
    const client = OPCUAClient.create({ endpointMustExist: false, requestedSessionTimeout, applicationName });
    await client.connect(url);
    const session = await client.createSession({ type: UserTokenType.UserName, userName, password });
    const subscription = await session.createSubscription2({ publishingEnabled: true });
    subscription.on("keepalive", () => console.log("keepalive"));

    const input = { nodeId: "ns=1;s=Input", attributeId: AttributeIds.Value };
    const changes = await subscription.monitor(input, {}, TimestampsToReturn.Both);
    changes.on("changed", ({ statusCode, value }) =>
        console.log(statusCode.isBad() ? `status ${statusCode.name}` : `value ${value.value}`),
    );

    if (values.structure) {
        const parts = await subscription.monitor({ nodeId: values.structure, attributeId: AttributeIds.Value }, {}, TimestampsToReturn.Both);
        parts.on("changed", ({ value }) => console.log(`structure ${JSON.stringify(value.value)}`));
    }

    const plant = { nodeId: "ns=1;s=Plant", attributeId: AttributeIds.EventNotifier };
    const events = await subscription.monitor(plant, { filter: constructEventFilter(["Message"]) }, TimestampsToReturn.Both);
    events.on("changed", ([message]) => console.log(`event ${message.value?.text ?? ""}`));
    console.log("subscribed to Input and Plant");

    await stopping;
    await subscription.terminate();
    await session.close();
    await client.disconnect();
}

main();
