"""The Server page of a large fleet, in Chromium, from a real hub over TLS.

Run `python bench/page.py [--servers N] [--runs N] [--data DIR] [--shots DIR]`. With a folder, a later run is set up
sooner. The main thread's CPU time stands beside each time, since a busy machine stretches only the latter.

The page is usable once its rows are drawn with their figures, a name has been typed into the filter, and that
server's row is drawn with its figures. A change counts from before the server's next report, up to a second away.
"""

import argparse
import base64
import hashlib
import json
import random
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.crowd import Crowd
from tests.lab.browser import chromium

USABLE_MS, CHANGE_MS, FRAME_MS, LONG_TASK_MS = 1500, 2000, 1000 / 60, 50
FRAMES, STEP_PX = 300, 20  # 1,200 pixels a second

# In the page itself, so that no message to and from this script is counted.
HELPERS = """
    window.nextFrame = () => new Promise(requestAnimationFrame);
    window.once = async (condition) => {
        while (!condition()) await nextFrame();
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return performance.now();
    };
    window.rows = () => [...document.querySelectorAll("tbody[data-index]")];
    window.hasFigures = (row) => row.querySelector(".meter-number");
"""
USABLE = """
    window.usable = (async () => {
        const drawnMs = await once(() => rows().length > 1 && rows().every(hasFigures));
        document.querySelector("input[type=search]").focus();
        document.execCommand("insertText", false, NAME);
        const isFound = ([row, other]) => row && !other && row.textContent.includes(NAME) && hasFigures(row);
        return [drawnMs, await once(() => isFound(rows()))];
    })();
"""
SCROLL = """async ([frames, stepPx]) => {
    const inSight = ({ top, bottom }) => bottom > 0 && top < innerHeight, gapsMs = [];
    let lastMs = await nextFrame(), unfilled = 0;
    for (let frame = 0; frame < frames; frame++) {
        const seen = rows().filter((row) => inSight(row.getBoundingClientRect()));
        unfilled += !seen.every(hasFigures) || !(seen.at(-1)?.getBoundingClientRect().bottom >= innerHeight);
        scrollBy(0, stepPx);
        const nowMs = await nextFrame();
        gapsMs.push(nowMs - lastMs);
        lastMs = nowMs;
    }
    return [gapsMs, unfilled];
}"""
SHOWN_AT = """async (text) =>
    performance.timeOrigin + await once(() => rows().some((row) => row.textContent.includes(text)))"""
# The page, what is pressed on it, and what must then be there.
OTHERS = {
    "Overview": ("/", None, "canvas"),
    "Image": ("/images", None, "tbody[data-index]"),
    "Container": ("/containers", None, "tbody[data-index]"),
    "Task": ("/tasks", None, "tbody[data-index]"),
    "Calendar": ("/tasks?tab=calendar", None, "h1"),
    "Server's images": ("/servers?view=images", None, ".image-rows"),
    "Start form": ("/containers", "Start container", "text=free now"),
    "Jump": ("/log", "Jump to", ".jump-list >> text=gpu-0000"),
}


def trusting(crowd):
    """Chromium caches nothing from a certificate whose error it was only told to pass over."""
    key = x509.load_pem_x509_certificate(crowd.authority.certificate_file.read_bytes()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return f"--ignore-certificate-errors-spki-list={base64.b64encode(digest).decode()}"


class Tab:
    def __init__(self, context, url, script=""):
        self.page, self.url = context.new_page(), url
        self.page.add_init_script(HELPERS + script)
        self._session = context.new_cdp_session(self.page)
        self._session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def open(self, path):
        self.page.goto(self.url + path, wait_until="commit")
        return self.page

    def cpu_ms(self):
        metrics = self._session.send("Performance.getMetrics")["metrics"]
        return 1000 * next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def resting_percent(self, seconds=5):
        began_ms = self.cpu_ms()
        self.page.wait_for_timeout(1000 * seconds)
        return (self.cpu_ms() - began_ms) / seconds / 10


@contextmanager
def profile(browser, crowd):
    """A browser that is signed in, and has nothing in its cache."""
    saved = {"origin": crowd.url, "localStorage": [{"name": "gpuyard.token", "value": crowd.token}]}
    state = {"cookies": [], "origins": [saved]}
    with browser.new_context(viewport={"width": 1440, "height": 900}, storage_state=state) as context:
        context.set_default_timeout(60_000)
        yield context


def load(context, crowd):
    tab = Tab(context, crowd.url, USABLE.replace("NAME", json.dumps(crowd.servers[-1].name)))
    with tab.page as page:
        drawn_ms, usable_ms = tab.open("/servers").evaluate("usable")
        sizes = page.evaluate("performance.getEntriesByType('resource').map((each) => each.transferSize)")
        return drawn_ms, usable_ms, tab.cpu_ms(), sum(sizes) / 1000


def loads(browser, crowd, runs):
    cold, warm = [], []
    for _ in range(runs):
        with profile(browser, crowd) as context:
            cold.append(load(context, crowd))
            warm.append(load(context, crowd))
    for name, each in (("cold", cold), ("warm", warm)):
        drawn_ms, usable_ms, cpu_ms, kb = map(median, zip(*each, strict=True))
        more = f"rows drawn at {drawn_ms:.0f} ms; {cpu_ms:.0f} ms of CPU; {kb:.0f} kB"
        print(f"usable, {name}: {usable_ms:.0f} ms (target {USABLE_MS}); {more}", flush=True)
        yield usable_ms <= USABLE_MS


def main_thread_tasks_ms(trace):
    events = json.loads(trace)["traceEvents"]
    threads = {(each["pid"], each["tid"]) for each in events if each["args"].get("name") == "CrRendererMain"}
    tasks = (each for each in events if each["name"] == "RunTask" and (each["pid"], each["tid"]) in threads)
    return [task.get("tdur", 0) / 1000 for task in tasks]


def scroll(browser, tab, path):
    page = tab.open(path)
    page.evaluate("once(() => rows().length && rows().every(hasFigures))")
    page.evaluate("scrollTo(0, 2000)")
    resting_percent = tab.resting_percent()
    browser.start_tracing(page=page, categories=["disabled-by-default-devtools.timeline"])
    gaps_ms, unfilled = page.evaluate(SCROLL, [FRAMES, STEP_PX])
    tasks_ms = main_thread_tasks_ms(browser.stop_tracing())
    high_ms, long = quantiles(gaps_ms, n=20)[-1], sum(ms > LONG_TASK_MS for ms in tasks_ms)
    print(f"scrolling {path}: frames at median {median(gaps_ms):.0f} ms, 95th percentile {high_ms:.0f} ms, ", end="")
    print(f"slowest {max(gaps_ms):.0f} ms; {unfilled} of {FRAMES} with a row missing or unfilled")
    print(f"  CPU: {sum(tasks_ms) / FRAMES:.1f} ms a frame, longest task {max(tasks_ms):.0f} ms, ", end="")
    print(f"{long} over {LONG_TASK_MS} ms; at rest {resting_percent:.1f}% of a core", flush=True)
    return round(high_ms / FRAME_MS) <= 2 and not long and not unfilled  # a gap is a whole number of frames


def changes(crowd, tab, count):
    page, took_ms = tab.open("/servers"), []
    page.evaluate("once(() => rows().length && rows().every(hasFigures))")
    for number in range(count):
        time.sleep(random.random())  # or each would begin just after a frame of the stream
        used_gb, began_ms = 11.11 + number, 1000 * time.time()
        crowd.set_gpu(crowd.servers[number % 3], 0, memory_used_mib=round(1024 * used_gb))
        took_ms.append(page.evaluate(SHOWN_AT, f"{used_gb:.2f}") - began_ms)
    print(f"a change on a GPU: median {median(took_ms):.0f} ms, slowest {max(took_ms):.0f} ms (target {CHANGE_MS})")
    return max(took_ms) <= CHANGE_MS


def others(context, crowd, shots):
    for name, (path, button, awaited) in OTHERS.items():
        tab = Tab(context, crowd.url)
        with tab.open(path) as page:
            if button:
                page.get_by_role("button", name=button).first.click()
            page.wait_for_selector(awaited)
            page.wait_for_selector("[aria-busy=true]", state="detached")
            drawn = f"{page.evaluate('once(() => true)'):.0f} ms; {tab.cpu_ms():.0f} ms of CPU"
            print(f"{name}: drawn at {drawn}; at rest {tab.resting_percent(3):.1f}% of a core", flush=True)
            if shots:
                page.screenshot(path=shots / f"{len(crowd.servers)}-{name}.png")


def measure(folder, arguments):
    with Crowd(folder) as crowd, chromium(trusting(crowd)) as browser:
        crowd.add_servers(arguments.servers)
        crowd.add_work()
        met = list(loads(browser, crowd, arguments.runs))
        with profile(browser, crowd) as context:
            tab = Tab(context, crowd.url)
            with tab.page as page:
                met += [scroll(browser, tab, path) for path in ("/servers", "/servers?compact=1")]
                met.append(changes(crowd, tab, 4 * arguments.runs))
                if arguments.shots:
                    page.screenshot(path=arguments.shots / f"{arguments.servers}-Server.png")
            others(context, crowd, arguments.shots)
    return all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--shots", type=Path, help="A folder for a screenshot of each page.")
    arguments = parser.parse_args()
    with TemporaryDirectory() as work:
        sys.exit(0 if measure(arguments.data or Path(work), arguments) else 1)
