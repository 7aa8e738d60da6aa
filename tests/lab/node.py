"""Makes the kubelet's stand-in run its pods, and serve their streams."""

import asyncio
import contextlib
import os
import re
import ssl
import threading

from tests.lab.control_plane import Refused
from tests.lab.process import free_port
from tests.lab.requirements import need_programs, need_root
from tests.lab.sandbox import Sandbox
from tests.lab.streams import Streams

_GRACE_S = 10


class Nodes:
    """Each pod that is bound runs: its init containers, and then the rest. An image has no command of its own."""

    def __init__(self, cluster, folder):
        need_root("give pods namespaces of their own")
        need_programs("unshare", "nsenter")
        self._kubelet, self._tls, self._folder = cluster.kubelet, cluster.plane.tls, folder
        self.sandboxes, self._lives, self._errors, self._port = {}, {}, [], free_port()
        self.streams, self._loop = Streams(self.sandboxes), asyncio.new_event_loop()

    def __enter__(self):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._tls.certificate_file, self._tls.key_file)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        serving = asyncio.start_server(self.streams.serve, "127.0.0.1", self._port, ssl=tls, limit=2**20)
        self._server = asyncio.run_coroutine_threadsafe(serving, self._loop).result()
        self._kubelet.on_bound = lambda pod: self._loop.call_soon_threadsafe(self._begin, pod)
        self._kubelet.on_deleted = lambda pod: self._spawn(self._end(pod))
        return self

    def __exit__(self, *_):
        self._kubelet.on_bound, self._kubelet.on_deleted = None, self._kubelet.confirm_deletion
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    def add(self, name, **options):
        return self._kubelet.add_node(name, port=self._port, **options)

    def cut_streams(self):
        self._loop.call_soon_threadsafe(self.streams.cut)

    def main_of(self, pod):
        return self.sandboxes.get((pod["metadata"]["name"], "main"))

    def claims(self):
        return sorted(self._folder.glob("claims/*"))

    def _spawn(self, work):
        async def guarded():
            try:
                await work
            except Refused as refusal:
                self._errors += [refusal] * (refusal.status not in (404, 409))
            except Exception as error:
                self._errors.append(error)

        return asyncio.run_coroutine_threadsafe(guarded(), self._loop)

    def _begin(self, pod):
        self._lives[pod["metadata"]["uid"]] = [], self._spawn(self._live(pod))

    async def _live(self, pod):
        for container in pod["spec"].get("initContainers", []):
            if await self._run(pod, [container], self._kubelet.initialize) != [0]:
                return
        await self._run(pod, pod["spec"]["containers"], self._kubelet.run)

    async def _run(self, pod, containers, tell):
        async def ending(own, running, last_words):
            code = await running
            await asyncio.to_thread(kubelet.end, pod, code, None, last_words.read_text() or None, own)
            return code

        name, spec, kubelet, begun = pod["metadata"]["name"], pod["spec"], self._kubelet, []
        for container in containers:
            own = container["name"]
            env = await asyncio.to_thread(kubelet.environment, pod, own)
            command = await asyncio.to_thread(kubelet.command, pod, own)
            root, who = self._folder / pod["metadata"]["uid"] / own, spec["securityContext"]
            mounts = {each["mountPath"]: self._mounted(pod, each, env) for each in container.get("volumeMounts", [])}
            mounts["/dev/termination-log"] = last_words = root.with_suffix(".last-words")
            last_words.parent.mkdir(exist_ok=True)
            last_words.touch()
            last_words.chmod(0o666)
            unwritable = [each["mountPath"] for each in container.get("volumeMounts", []) if each.get("readOnly")]
            sandbox = Sandbox(root, container["image"], mounts, unwritable, (who["runAsUser"], who["runAsGroup"]), env)
            self.sandboxes[name, own] = sandbox
            self._lives[pod["metadata"]["uid"]][0].append(sandbox)
            idle = ["/.runtime/busybox", "sleep", "1d"]
            running = asyncio.create_task(sandbox.run_main(command or idle, container.get("workingDir", "/"), False))
            begun.append((own, running, last_words))
        await asyncio.to_thread(tell, pod)
        return await asyncio.gather(*(ending(*each) for each in begun))

    async def _end(self, pod):
        sandboxes, life = self._lives.get(pod["metadata"]["uid"], ([], None))
        for sandbox in sandboxes:
            sandbox.terminate()
        if life and pod["metadata"]["deletionGracePeriodSeconds"]:
            await asyncio.wait([asyncio.wrap_future(life)], timeout=_GRACE_S)
        for sandbox in sandboxes:
            sandbox.close()
        await asyncio.to_thread(self._kubelet.confirm_deletion, pod)

    async def _close(self):
        self._server.close()
        self.streams.cut()
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for sandboxes, _ in self._lives.values():
                for sandbox in sandboxes:
                    sandbox.close()
            await asyncio.wait(tasks, timeout=0.2)

    def _mounted(self, pod, mount, env):
        """A kubelet makes a missing subPath as root, with the mode of the volume's top."""
        volume = next(each for each in pod["spec"]["volumes"] if each["name"] == mount["name"])
        claim = volume.get("persistentVolumeClaim")
        top = self._folder / (
            f"claims/{claim['claimName']}" if claim else f"{pod['metadata']['uid']}/_{volume['name']}"
        )
        top.mkdir(parents=True, exist_ok=True)
        os.chown(top, 0, pod["spec"]["securityContext"]["fsGroup"])
        top.chmod(mode := 0o2775 if claim else 0o2777)
        for item in volume.get("downwardAPI", {}).get("items", []):
            (top / item["path"]).write_text(pod["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]])
        inner = mount.get("subPath") or re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], mount.get("subPathExpr", ""))
        for step in filter(None, inner.split("/")):
            with contextlib.suppress(FileExistsError):
                (top := top / step).mkdir()
                top.chmod(mode)
        return top
