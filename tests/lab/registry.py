"""A real image registry, on the loopback of one engine's namespace."""

import json

from tests.lab.packages import unpacked_docker
from tests.lab.process import Process, free_port
from tests.lab.waiting import listening

USERNAME, PASSWORD = "puller", "a registry password"
_HTPASSWD = "puller:$2b$04$tkDAlEKFTbSKU/oSbJFOu.KHuYNgTe6VqLoKawmWfEFdDwj9AkuMO"  # bcrypt, the only hash that it takes


class Registry:
    def __init__(self, engine, *, private=False):
        self._private = private
        self._engine = engine
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        folder = engine.folder / f"registry-{self.port}"
        folder.mkdir()
        settings = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": f"{folder}/data"}},
            "http": {"addr": self.address},
        }
        if private:
            (folder / "htpasswd").write_text(_HTPASSWD)
            settings["auth"] = {"htpasswd": {"realm": "lab", "path": f"{folder}/htpasswd"}}
        (folder / "settings.yml").write_text(json.dumps(settings))
        argv = [unpacked_docker() / "usr/bin/docker-registry", "serve", folder / "settings.yml"]
        self.process = Process(engine.wrap(argv), folder / "log")
        self.process.wait_until(lambda: engine.namespace.call(lambda: listening(self.port)), "the registry")

    def publish(self, name, files=None, changes=()):
        """Make an image that the registry has and the engine lacks. Returns its full name."""
        image = f"{self.address}/{name}"
        self._engine.make_image(image, files, changes)
        if self._private:
            self._engine.docker("login", "-u", USERNAME, "--password-stdin", self.address, input=PASSWORD.encode())
        self._engine.docker("push", image)
        self._engine.docker("rmi", image)
        return image

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stop()
