"""asyncua's server as a PLC, with the nodes that the tests also find in open62541's test host."""

import argparse
import asyncio
import logging
import signal

from asyncua import Server, ua, uamethod
from asyncua.common.structures104 import new_struct, new_struct_field
from asyncua.common.type_dictionary_builder import DataTypeDictionaryBuilder
from asyncua.crypto.permission_rules import User, UserRole


class OneUser:
    def __init__(self, login):
        self.login = tuple(login.split(":", 1))

    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) == self.login else None


class Plant:
    def __init__(self, server):
        self.server = server
        self.is_high = False

    async def add(self, name, value, space=1):
        node = await self.server.nodes.objects.add_variable(ua.NodeId(name, space), name, value)
        await node.set_writable()
        return node

    async def add_source(self, name):
        source = await self.server.nodes.objects.add_object(ua.NodeId(name, 1), name)
        return source, await self.server.get_event_generator(emitting_node=source)

    async def add_test_nodes(self):
        space = await self.server.register_namespace("urn:test:nodes")
        for name in "A", "B":
            await self.add(name, 0.0, space)
        await new_struct(self.server, space, "Part", [new_struct_field("Count", ua.VariantType.Int32)])
        await self.server.load_data_type_definitions()
        await self.add("Any", ua.Variant(ua.Part(7), ua.VariantType.ExtensionObject), space)
        await self.server.historize_node_data_change(self.server.get_node(ua.NodeId("B", space)))

    async def add_dictionary(self):
        """How servers before OPC UA 1.04 describe a structure."""
        space = await self.server.register_namespace("urn:test:old")
        dictionary = DataTypeDictionaryBuilder(self.server, space, "urn:test:old", "OldTypes")
        await dictionary.init()
        (await dictionary.create_data_type("OldPart")).add_field("Count", ua.VariantType.Int32)
        await dictionary.set_dict_byte_string()

    async def add_input(self):
        _, alarms = await self.add_source("Plant")

        async def on_write(handle, written):
            number = written.Value.Value
            if self.is_high != (number > 90):
                self.is_high = number > 90
                await alarms.trigger(message=f"Input is {'high' if self.is_high else 'normal'}: {number:g}")

        node = await self.add("Input", 0.0)
        self.server.iserver.aspace.add_datachange_callback(node.nodeid, ua.AttributeIds.Value, on_write)

    async def add_methods(self):
        press, events = await self.add_source("Press")
        line, _ = await self.add_source("Line")

        @uamethod
        async def raise_event(parent, message, severity):
            await events.trigger(message=message.Text)

        @uamethod
        async def change(parent, what, ignored):
            await self.add_test_nodes()

        inputs = [ua.VariantType.LocalizedText, ua.VariantType.UInt16]
        await press.add_method(ua.NodeId("Press.Raise", 1), "Raise", raise_event, inputs)
        await line.add_method(ua.NodeId("Line.Change", 1), "Change", change, inputs)


async def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--namespace", action="append", default=[])
    parser.add_argument("--late", action="store_true", help="add urn:test:nodes only when Line.Change is called")
    parser.add_argument("--dictionary", action="store_true")
    parser.add_argument("--secure", nargs=3, metavar=("CERTIFICATE", "KEY", "LOGIN"))
    chosen, _ = parser.parse_known_args()
    logging.disable(logging.ERROR)

    server = Server(user_manager=OneUser(chosen.secure[2]) if chosen.secure else None)
    await server.init()
    server.set_endpoint("opc.tcp://127.0.0.1:0")
    server.iserver.history_manager.storage.max_history_data_response_size = 4
    await server.set_application_uri("urn:test:plc")
    server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
    if chosen.secure:
        server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
        await server.load_certificate(chosen.secure[0])
        await server.load_private_key(chosen.secure[1])
    for uri in chosen.namespace:
        await server.register_namespace(uri)
    plant = Plant(server)
    await plant.add_input()
    await plant.add_methods()
    if not chosen.late:
        await plant.add_test_nodes()
    if chosen.dictionary:
        await plant.add_dictionary()

    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    await server.start()
    print(f"listening on opc.tcp://127.0.0.1:{server.bserver.port}", flush=True)
    await stopping.wait()


asyncio.run(main())
