"""Whether a hub's memory, open files and threads stay level under churn. Run `python bench/soak.py`.

Servers drop out, return, join and are deleted; tasks and containers come and go; browsers open and close.

Each figure is a median over a part of the run, of the hub and its gateway together.
"""

import argparse
import itertools
import random
import sys
import time
from collections import Counter, deque
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.crowd import Crowd, ok
from bench.crowd_server import IMAGE

PARTS = 6  # of the run. The first two are left out of the verdict, as the charts' five minutes and the caches fill
LEVEL = {"memory, MiB": 2, "open files": 6, "threads": 2}  # the most growth that passes for noise
KEPT = 5  # containers, and servers that are away


class Churn:
    def __init__(self, crowd):
        self.crowd, self.done = crowd, Counter()
        self._away, self._containers = deque(), deque()
        self._every_s = {
            self.tasks: 3,
            self.dropouts: 4,
            self.containers: 10,
            self.browsers: 10,
            self.replaced_servers: 20,
            self.scrapes: 30,
        }

    def step(self, second):
        for each, every_s in self._every_s.items():
            if second % every_s == 0:
                each()
                self.done[each.__name__.replace("_", " ")] += 1

    def tasks(self):
        task = {"image": IMAGE, "command": ["sleep", str(random.randint(1, 30))], "gpus": random.choice((1, 2, 4))}
        ok(random.choice(self.crowd.members).post("/tasks", json=task))

    def containers(self):
        made = random.choice(self.crowd.members).post("/containers", json={"image": IMAGE, "gpus": 1, "wait": True})
        self._containers.append(ok(made)["id"])
        if len(self._containers) > KEPT:
            ok(self.crowd.api.delete(f"/containers/{self._containers.popleft()}"))

    def dropouts(self):
        self._away.append(random.choice([server for server in self.crowd.servers if server not in self._away]))
        self.crowd.take_away(self._away[-1])
        if len(self._away) > KEPT:
            self.crowd.bring_back(self._away.popleft())

    def replaced_servers(self):
        if len(self._away) == KEPT and self.crowd.api.delete(f"/servers/{self._away[0].id}").is_success:
            self.crowd.servers.remove(self._away.popleft())
            self.crowd.join(1)

    def browsers(self):
        failures = self.crowd.browsers[0].failures
        assert all(why == 404 for _, why in failures), failures  # the server on its page may have been deleted
        self.crowd.close_browser(self.crowd.browsers[0])
        self.crowd.add_browsers(1)

    def scrapes(self):
        self.crowd.api.get(f"{self.crowd.url}/metrics").raise_for_status()


def sample(crowd):
    figures = [(each.memory_info().rss / 2**20, each.num_fds(), each.num_threads()) for each in crowd.processes()]
    return tuple(map(sum, zip(*figures, strict=True)))


def soak(crowd, minutes):
    """The medians of each part of the run."""
    churn, seconds = Churn(crowd), itertools.count()
    print(f"{'until minute':>12}", *(f"{name:>12}" for name in LEVEL))
    for part in range(1, PARTS + 1):
        samples, until_s = [], time.monotonic() + 60 * minutes / PARTS
        while (began_s := time.monotonic()) < until_s:
            churn.step(next(seconds))
            samples.append(sample(crowd))
            time.sleep(max(0, began_s + 1 - time.monotonic()))
        yield (medians := [median(column) for column in zip(*samples, strict=True)])
        print(f"{minutes * part / PARTS:>12g}", *(f"{figure:>12.1f}" for figure in medians), flush=True)
    print(", ".join(f"{count:,} {name}" for name, count in churn.done.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--servers", type=int, default=200)
    parser.add_argument("--browsers", type=int, default=5)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, Crowd(folder) as crowd:
        crowd.add_servers(options.servers)
        crowd.add_work()
        crowd.start_gateway()
        crowd.add_browsers(options.browsers)
        parts = list(soak(crowd, options.minutes))
        complaints = crowd.hub.output().splitlines()[1:]
    growths = {name: last - warm for name, warm, last in zip(LEVEL, parts[2], parts[-1], strict=True)}
    grew = [name for name, growth in growths.items() if growth > LEVEL[name]]
    print("from the third part to the last:", "; ".join(f"{name} {growth:+.1f}" for name, growth in growths.items()))
    print(f"not level: {'; '.join(grew)}" if grew else "level", *complaints, sep="\n")
    return bool(grew or complaints)


if __name__ == "__main__":
    sys.exit(main())
