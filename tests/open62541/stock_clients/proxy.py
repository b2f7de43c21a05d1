"""A TCP proxy on loopback that can fail as a network does."""

import asyncio
import contextlib


class Proxy:
    def __init__(self, server):
        self.server = server
        self.is_up = True
        self.ends = set()

    async def __aenter__(self):
        self.listener = await asyncio.start_server(self.accept, "127.0.0.1", 0)
        self.url = f"opc.tcp://127.0.0.1:{self.listener.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *failure):
        self.listener.close()
        self.swallow()
        self.close_connections()

    def swallow(self):
        """From now on bytes vanish in both directions, and neither side sees the other connect or close."""
        self.is_up = False

    def stall(self):
        """It takes no more bytes until resume(), so senders' buffers fill."""
        for end in self.ends:
            end.transport.pause_reading()

    def resume(self):
        for end in self.ends:
            end.transport.resume_reading()

    def close_connections(self):
        while self.ends:
            self.ends.pop().transport.abort()

    def restore(self):
        self.close_connections()
        self.is_up = True

    async def accept(self, from_client, to_client):
        if not self.is_up:
            return self.ends.add(to_client)
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.server.url.rpartition(":")[2])
        except OSError:
            return to_client.transport.abort()
        if not self.is_up:
            to_server.transport.abort()
            return to_client.transport.abort()
        self.ends |= {to_client, to_server}
        await asyncio.gather(self.forward(from_client, to_server), self.forward(from_server, to_client))

    async def forward(self, source, target):
        with contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                if self.is_up and not target.is_closing():
                    target.write(data)
        if self.is_up:
            target.close()
            self.ends.discard(target)
