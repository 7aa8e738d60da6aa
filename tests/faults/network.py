"""TCP in memory, beneath the real HTTP and WebSocket libraries. No packet leaves the process."""

import asyncio
import errno
import os
import socket
from collections import deque
from types import SimpleNamespace

import msgspec

from gpuyard.gateway import __main__ as gateway
from gpuyard.gateway.messages import Setup
from gpuyard.protocol.link import LINK_PATH
from tests.faults.loop import Loop, Process

_END, _RESET = "end", "reset"
_TEXT_FRAME = 0x81


class End(asyncio.Transport):
    """One end of a connection. A cut holds its bytes back, as TCP does, until it is mended."""

    def __init__(self, loop, process, port):
        super().__init__({"sockname": (process.machine.address, port)})
        self.process, self.peer, self.is_link, self.closed = process, None, False, False
        self._loop, self._protocol, self._paused = loop, None, False
        self._coming, self._last_at_s = deque(), 0
        self._orders = []
        loop.ends.append(self)

    def join(self, peer):
        self.peer, peer.peer = peer, self
        self._extra["peername"], peer._extra["peername"] = peer._extra["sockname"], self._extra["sockname"]

    def attach(self, protocol):
        self._protocol, self.process = protocol, self._loop.current
        self.process.at_death.append(self._drop)
        protocol.connection_made(self)
        self.take_what_came()

    def write(self, data):
        if self.closed or not self.process.passes("send"):
            return
        data = bytes(data)
        if data.startswith(f"GET {LINK_PATH} ".encode()):
            self.is_link = self.peer.is_link = True
        self.peer._receive(data)
        if self.is_link and data[0] == _TEXT_FRAME and (text := _whole_frame(data)):
            self._loop.on_message(self, text)
            self._repeat(data, is_orders=text.startswith(b'{"type":"orders"'))

    def _repeat(self, frame, is_orders):
        """Old orders come again too, between two copies of the newest."""
        machine = max(self.process.machine, self.peer.process.machine, key=lambda each: each.repeats)
        if machine.repeats and (is_orders or frame[1] & 0x80):
            machine.repeats -= 1
            for old in self._loop.chance.sample(self._orders, min(2, len(self._orders))) if is_orders else ():
                self.peer._receive(old, pause_s=0.5)
            self.peer._receive(frame, pause_s=0.5 * is_orders)
        if is_orders:
            self._orders.append(frame)

    def close(self):
        if not self.closed:
            self._drop()
            self._loop.call_soon(self._protocol.connection_lost, None, context=self.process.context.copy())

    abort = close

    def reset(self):
        """What is on its way is lost."""
        self._coming.clear()
        self._receive(_RESET)

    def _drop(self):
        if not self.closed and self.process.machine.is_on:
            self.peer._receive(_END)
        self.closed = True

    def _receive(self, item, pause_s=0):
        loop, machines = self._loop, {self.process.machine, self.peer.process.machine}
        takes_s = 0.0001 if len(machines) == 1 else 0.002 + sum(each.delay_s for each in machines)
        self._last_at_s = max(self._last_at_s + pause_s, loop.time() + takes_s * loop.chance.random())
        self._coming.append((self._last_at_s, item))
        loop.call_at(self._last_at_s, self.take_what_came, context=loop.world.context)

    def take_what_came(self):
        if not self._loop.reaches(self.peer.process.machine, self.process.machine):
            return
        while self._coming and self._coming[0][0] <= self._loop.time():
            if self.closed:
                if isinstance(self._coming.popleft()[1], bytes):
                    self.peer._receive(_RESET)
            elif self._protocol is None or self._paused:
                return
            else:
                self._loop.call_soon(self._deliver, self._coming.popleft()[1], context=self.process.context.copy())

    def _deliver(self, item):
        if self.closed:
            return
        if item is _RESET:
            self.closed = True
            self._protocol.connection_lost(ConnectionResetError(errno.ECONNRESET, os.strerror(errno.ECONNRESET)))
        elif item is not _END:
            self._protocol.data_received(item)
        elif not self._protocol.eof_received():
            self.close()

    def is_closing(self):
        return self.closed

    def is_reading(self):
        return not (self._paused or self.closed)

    def pause_reading(self):
        self._paused = True

    def resume_reading(self):
        self._paused = False
        self.take_what_came()

    def get_protocol(self):
        return self._protocol

    def set_protocol(self, protocol):
        self._protocol = protocol

    def get_write_buffer_size(self):
        return 0

    def set_write_buffer_limits(self, high=None, low=None):
        pass


def _whole_frame(data):
    """The text of a WebSocket frame, where `data` is exactly one."""
    size, at = data[1] & 0x7F, 2
    if size == 126:
        size, at = int.from_bytes(data[2:4]), 4
    mask, text = (data[at : at + 4], data[at + 4 :]) if data[1] & 0x80 else (bytes(4), data[at:])
    if len(text) != size:
        return None
    return (int.from_bytes(text) ^ int.from_bytes((mask * (size // 4 + 1))[:size])).to_bytes(size)


class Listener(socket.socket):
    """It is never bound."""

    def getsockname(self):
        return "127.0.0.1", self.port

    def dup(self):
        return self


class NetworkLoop(Loop):
    def __init__(self, seed, shift_clock):
        super().__init__(seed, shift_clock)
        self.ends = []
        self.gateway = None
        self.on_commit, self.on_message = lambda: None, lambda end, text: None
        self.listening_machine = None
        self._ports, self._dialled, self._pairs = {}, {}, {}

    def reaches(self, source, target):
        return source is target or (target.is_on and not (source.cut_out or target.cut_in))

    def mended(self):
        self.ends = [end for end in self.ends if not (end.closed and end.peer.closed)]
        for end in self.ends:
            end.take_what_came()

    def listener(self, port):
        if port in self._ports and self._ports[port][0].alive:
            raise OSError(errno.EADDRINUSE, os.strerror(errno.EADDRINUSE))
        listener = Listener()
        listener.port, self._ports[port] = port, (self.current, None)
        return listener

    def joined(self, *sockets):
        one, other = (End(self, self.current, 0) for _ in sockets)
        one.join(other)
        self._pairs |= {os.fstat(each.fileno()).st_ino: end for each, end in zip(sockets, (one, other), strict=True)}
        return sockets

    async def create_server(self, make_protocol, *, sock, **_):
        self._ports[sock.port] = self.current, make_protocol
        return SimpleNamespace(sockets=[sock], close=lambda: None, wait_closed=lambda: asyncio.sleep(0))

    async def sock_connect(self, sock, address):
        here, there = self.current.machine, self.listening_machine
        await asyncio.sleep((0.002 + here.delay_s + there.delay_s) * self.chance.random())
        while not (self.reaches(here, there) and self.reaches(there, here)):  # noqa: ASYNC110 (TCP tries again so)
            await asyncio.sleep(1)
        process, make_protocol = self._ports.get(address[1], (None, None))
        if make_protocol is None or not process.alive:
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
        near, far = End(self, self.current, 50_000), End(self, process, address[1])
        near.join(far)
        self._dialled[sock] = near
        process.at_death.append(far._drop)
        self.call_soon(lambda: far.attach(make_protocol()), context=process.context.copy())

    async def create_connection(self, make_protocol, *_, sock, **__):
        end = self._dialled.pop(sock, None) or self._pairs.pop(os.fstat(sock.fileno()).st_ino)
        sock.close()
        end.attach(protocol := make_protocol())
        return end, protocol

    async def subprocess_exec(self, make_protocol, *argv, **_):
        """The gateway is the one program that the simulated machines have."""
        if "gpuyard.gateway" not in argv:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), argv[0])
        setup = msgspec.json.decode(argv[-1], type=Setup)
        child = self.gateway = Process(self, "gateway", self.current.machine)
        child.at_death.append(self._pairs[os.fstat(setup.line_fd).st_ino]._drop)
        child.run(gateway.run(msgspec.structs.replace(setup, line_fd=os.dup(setup.line_fd))))
        transport = SimpleNamespace(get_pid=lambda: 0, terminate=child.kill, _wait=lambda: asyncio.shield(child.ended))
        return transport, make_protocol()
