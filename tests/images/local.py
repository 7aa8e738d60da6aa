from gpuyard.protocol.facts import ImageFacts
from tests.hub.harness import ok
from tests.lab import wait_until

ONLY_ON = "Its image could not be pulled, so only holder can run it."


def give_image(hub, server, name="mine:latest"):
    server.set_inventory(images=(ImageFacts(id="sha256:a", tags=(name,)),))
    wait_until(lambda: ok(hub.admin.get(f"/servers/{server.id}/images"))["items"], "the hub to know of the image")


def await_reason(hub, path, beginning):
    wait_until(lambda: (ok(hub.admin.get(path))["reason"] or "").startswith(beginning), beginning)
