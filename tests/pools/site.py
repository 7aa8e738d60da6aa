"""A hub with one pool, on the real control plane."""

from tests.hub.harness import ok
from tests.lab import wait_until


class Site:
    def __init__(self, hub, cluster):
        self.hub, self.cluster, self.kubelet = hub, cluster, cluster.kubelet
        self.pool = None

    def ask_to_add(self, **fields):
        body = {"kubeconfig": self.cluster.kubeconfig, "namespace": self.cluster.namespace}
        return self.hub.admin.post("/pools", json={"name": "k8s", "kind": "kubernetes", **body, **fields})

    def add(self, *nodes, gpus=2, **settings):
        for name in nodes:
            self.kubelet.add_node(name, gpus=gpus)
        self.pool = ok(self.ask_to_add(settings=settings))
        self.await_pool("online")
        return self

    def get(self, path):
        return ok(self.hub.admin.get(path))

    def await_pool(self, status):
        path = f"/pools/{self.pool['id']}"
        return wait_until(lambda: (pool := self.get(path))["status"] == status and pool, f"the pool to be {status}")

    def node(self, name):
        return next((row for row in self.hub.servers() if row["name"] == name), None)

    def slots(self, name):
        return [gpu["availability"] for gpu in (self.node(name) or {"gpus": []})["gpus"]]

    def await_slots(self, name, *states):
        wait_until(lambda: self.slots(name) == list(states), f"{name} to be {states}")

    def submit(self, client=None, **fields):
        return ok((client or self.hub.admin).post("/tasks", json={"image": "busybox", **fields}))

    def now(self, work):
        return self.get(f"/{'tasks' if 'runs' in work else 'containers'}/{work['id']}")

    def until(self, work, state=None, **fields):
        wanted, last = fields | ({"state": state} if state else {}), {}

        def arrived():
            last.update(self.now(work))
            return wanted.items() <= last.items()

        try:
            wait_until(arrived)
        except AssertionError:
            raise AssertionError(f"not {wanted}, but {last['state']}: {last['reason']}") from None
        return last

    def pods(self, task, count=1, attempt=1):
        """Once they are bound, in order of rank."""

        def bound():
            pods = self.cluster.list("pods", labelSelector=f"gpuyard.io/launch=gpuyard-{task['id']}-{attempt}")
            pods = [pod for pod in pods if pod["spec"].get("nodeName")]
            return len(pods) == count and sorted(pods, key=lambda pod: pod["metadata"]["name"])

        return wait_until(bound, "the task's pods to be bound")

    def running(self, client=None, **fields):
        """A task, and its pod."""
        task = self.until(self.submit(client, **fields), "running")
        return task, self.pods(task, task["servers"])[0]

    def await_nothing_left(self):
        """In the cluster but the journal and the pool's own account, and in the ledger."""

        def left():
            own = f"gpuyard.io/pool={self.pool['id']},gpuyard.io/launch"
            kinds = ("jobs", "pods", "secrets", "services", "networkpolicies")
            return [each["metadata"]["name"] for kind in kinds for each in self.cluster.list(kind, labelSelector=own)]

        wait_until(lambda: not left(), "the pool's objects to go")
        records = lambda: [server.record for server in self.hub.inside.fleet.servers()]  # noqa: E731
        wait_until(lambda: not any(gpu.allocated for record in records() for gpu in record.gpus.values()), "the ledger")


def name_of(thing):
    return thing["metadata"]["name"]
