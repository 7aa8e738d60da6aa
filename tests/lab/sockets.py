"""The tests' WebSocket client."""

from ssl import TLSVersion

from websockets.sync import client


def connect(url, ssl=None, **options):
    if ssl:
        ssl.maximum_version = TLSVersion.TLSv1_2  # with 1.3, this client's two threads can hang in its handshake
    return client.connect(url, ssl=ssl, **options)
