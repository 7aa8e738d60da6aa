"""Trying a network from the lab's own namespaces. A place is a function that runs another inside one."""

import ctypes
import socket
from contextlib import suppress

from tests.lab.network import call_in

NOBODY = 65534


def container(engine, container_id):
    path = f"/proc/{engine.inspect(container_id)['State']['Pid']}/ns/net"
    return lambda function: call_in(path, function)


def ordinary_user(namespace):
    def as_nobody(function):
        ctypes.CDLL(None).setfsuid(NOBODY)  # of this thread alone; it is whom a socket belongs to
        return function()

    return lambda function: namespace.call(lambda: as_nobody(function))


def connects(source, target, address):
    """Whether TCP gets to a listener there."""
    with target(lambda: socket.create_server(("", 0))) as listener, suppress(OSError):
        source(lambda: socket.create_connection((address, listener.getsockname()[1]), timeout=1)).close()
        return True
    return False


def carries_datagram(source, target, address, size_bytes):
    with target(_udp) as receiver, source(_udp) as sender:
        receiver.bind(("", 0))
        receiver.settimeout(10)
        sender.sendto(bytes(size_bytes), (address, receiver.getsockname()[1]))
        return len(receiver.recv(65535)) == size_bytes


def send_frame(source, address, port, vni, mac):
    """An empty frame. A VXLAN that takes it remembers its sender's MAC address."""
    frame = b"\xff" * 6 + bytes.fromhex(mac.replace(":", "")) + b"\x88\xb5" + bytes(46)
    with source(_udp) as sender, suppress(OSError):
        sender.sendto(b"\x08\0\0\0" + (vni << 8).to_bytes(4) + frame, (address, port))


def _udp():
    return socket.socket(type=socket.SOCK_DGRAM)
