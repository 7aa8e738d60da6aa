"""The API server closes its end without waiting for an answer."""

import asyncio
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import uvloop
from websockets.server import ServerProtocol

from gpuyard.gateway.pods.clusters import Clusters
from gpuyard.gateway.pods.messages import Namespace
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.kube.credentials import Credentials

FRAMES, FRAME_BYTES = 100, 32 * 1024


def test_a_slow_reader_gets_all_that_came_before_the_close(tmp_path):
    authority, tls = OwnAuthority(tmp_path / "tls", ["127.0.0.1"]), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(authority.certificate_file, authority.key_file)

    def serve():
        with tls.wrap_socket(listener.accept()[0], server_side=True) as end:
            protocol = ServerProtocol(subprotocols=["v4"])
            protocol.receive_data(end.recv(65536))
            protocol.send_response(protocol.accept(protocol.events_received()[0]))
            for _ in range(FRAMES):
                protocol.send_binary(bytes(1 + FRAME_BYTES))
            end.sendall(b"".join(protocol.data_to_send()))

    async def read():
        address = f"https://127.0.0.1:{listener.getsockname()[1]}"
        clusters, total_bytes = Clusters(), 0
        pods = clusters.pods_in(Namespace(Credentials(server=address, ca_pem=authority.pem.decode()), "a"))
        async with pods.channels("pod", "portforward", "v4", []) as channels:
            while piece := await channels.receive():
                total_bytes += len(piece[1])
                await asyncio.sleep(0.002)
        await clusters.close()
        return total_bytes

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as thread:
        listener.settimeout(30)
        serving = thread.submit(serve)
        assert uvloop.run(read()) == FRAMES * FRAME_BYTES  # the gateway's own loop, whose TLS is not asyncio's
        serving.result()
