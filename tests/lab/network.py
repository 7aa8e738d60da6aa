"""Test hosts: network namespaces, joined only to each other. The machine's own network is never changed."""

import contextlib
import itertools
import secrets
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.process import run
from tests.lab.requirements import need_programs, need_root
from tests.lab.setns import enter_network

_links = itertools.count()


class Namespace:
    def __init__(self):
        need_root("make a network namespace")
        need_programs("ip", "nsenter")
        self.name = f"lab{secrets.token_hex(4)}"
        self._path = Path("/run/netns", self.name)
        self._relays = []
        run("ip", "netns", "add", self.name)
        self.ip("link", "set", "lo", "up")

    def wrap(self, argv):
        """The command line that runs `argv` in here."""
        # `ip netns exec` would hide /sys/fs/cgroup.
        return ["nsenter", f"--net={self._path}", "--", *map(str, argv)]

    def ip(self, *args):
        return run("ip", "-n", self.name, *args)

    def call(self, function):
        """Return `function()`, run in here. A socket that it opens stays in here, whoever uses it."""
        return call_in(self._path, function)

    def reach(self, port):
        """Let programs in here reach the test's own 127.0.0.1:port, at that same address."""
        return self._relay(self.call(lambda: _listen(port)), lambda: _connect(port))

    def publish(self, port):
        """Let the test reach 127.0.0.1:port in here, at that same address."""
        return self._relay(_listen(port), lambda: self.call(lambda: _connect(port)))

    def _relay(self, listener, connect):
        self._relays.append(Relay(listener, connect))
        return self._relays[-1]

    def close(self):
        for relay in self._relays:
            relay.close()
        run("ip", "netns", "delete", self.name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def call_in(namespace_file, function):
    def enter_and_call():
        enter_network(namespace_file)
        return function()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(enter_and_call).result()


def link(one, other):
    """Join two namespaces with a veth pair. Returns their two addresses, from a range reserved for testing."""
    number = next(_links) % 256
    device, addresses = f"link{number}", (f"198.18.{number}.1", f"198.18.{number}.2")
    one.ip("link", "add", device, "type", "veth", "peer", "name", device, "netns", other.name)
    for namespace, address in zip((one, other), addresses, strict=True):
        namespace.ip("address", "add", f"{address}/30", "dev", device)
        namespace.ip("link", "set", device, "up")
    return addresses


class Relay:
    """Carries TCP connections from one loopback to another."""

    def __init__(self, listener, connect):
        self._listener, self._connect = listener, connect
        self._sockets = {listener}
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with self._listener, contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=[self._listener.accept()[0]], daemon=True).start()

    def _carry(self, near):
        with near, contextlib.suppress(OSError), self._connect() as far:
            self._sockets |= {near, far}
            answers = threading.Thread(target=_pump, args=[far, near], daemon=True)
            answers.start()
            _pump(near, far)
            answers.join()
            self._sockets -= {near, far}

    def close(self):
        """Stop listening, and cut every connection."""
        for end in self._sockets.copy():
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _pump(source, sink):
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _listen(port):
    return socket.create_server(("127.0.0.1", port))


def _connect(port):
    return socket.create_connection(("127.0.0.1", port))
