// node-opcua's server as a PLC, with the nodes that the tests also find in open62541's test host.
"use strict";

const { parseArgs } = require("node:util");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");
const { DataType, StatusCodes } = require("node-opcua-client");
const { OPCUAServer } = require("node-opcua-server");

// The first line of the output must be the URL.
const print = console.log;
console.log = console.error;

function addNodes(space) {
    const own = space.getOwnNamespace();
    const objects = space.rootFolder.objects;
    const add = (namespace, name, dataType, value) =>
        namespace.addVariable({ organizedBy: objects, nodeId: `s=${name}`, browseName: name, dataType, minimumSamplingInterval: 0, value });
    const addSource = (name) => own.addObject({ organizedBy: objects, nodeId: `s=${name}`, browseName: name, eventNotifier: 1 });
    const raise = (source, text) => source.raiseEvent("BaseEventType", { message: { dataType: DataType.LocalizedText, value: { text } } });
    const zero = { dataType: DataType.Double, value: 0 };

    const nodes = space.registerNamespace("urn:test:nodes");
    for (const name of ["A", "B"]) add(nodes, name, "Double", zero);
    add(nodes, "Any", "Range", { dataType: DataType.ExtensionObject, value: space.constructExtensionObject(space.findDataType("Range"), { high: 7 }) });

    const plant = addSource("Plant");
    let isHigh = false;
    add(own, "Input", "Double", zero).on("value_changed", ({ value: { value } }) => {
        if (isHigh === value > 90) return;
        isHigh = !isHigh;
        raise(plant, `Input is ${isHigh ? "high" : "normal"}: ${value}`);
    });

    const press = addSource("Press");
    const inputArguments = [{ name: "Message", dataType: DataType.LocalizedText }, { name: "Severity", dataType: DataType.UInt16 }];
    own.addMethod(press, { nodeId: "s=Press.Raise", browseName: "Raise", inputArguments }).bindMethod(async ([message], context) => {
        raise(press, message.value.text);
        return { statusCode: StatusCodes.Good };
    });
    own.addMethod(addSource("Line"), { nodeId: "s=Line.Change", browseName: "Change", inputArguments }).bindMethod(async ([what], context) => {
        if (what.value.text === "delete") space.deleteNode(nodes.findNode("s=A"));
        else add(nodes, "A", "Double", zero);
        return { statusCode: StatusCodes.Good };
    });
}

async function main() {
    const text = { type: "string" };
    const { values } = parseArgs({ options: { store: text, port: text, "items-a-subscription": text } });
    const folder = (name) => new OPCUACertificateManager({ rootFolder: `${values.store}/${name}`, automaticallyAcceptUnknownCertificate: false });
    const server = new OPCUAServer({
        host: "127.0.0.1",
        hostname: "127.0.0.1",
        port: Number(values.port),
        serverCertificateManager: folder("server"),
        userCertificateManager: folder("users"),
        serverCapabilities: {
            minSupportedSampleRate: 0,
            maxMonitoredItemsPerSubscription: Number(values["items-a-subscription"] ?? 1000),
            operationLimits: { maxNodesPerRead: 200, maxMonitoredItemsPerCall: 4 },
        },
    });
    await server.initialize();
    addNodes(server.engine.addressSpace);
    await server.start();
    process.on("SIGTERM", () => process.exit(0));
    print(`listening on opc.tcp://127.0.0.1:${server.endpoints[0].port}`);
}

main();
