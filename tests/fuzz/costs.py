"""What one costly file takes to read, in a process of its own: `python -m tests.fuzz.costs NAME FILE` prints JSON."""

import json
import re
import resource
import sys
import time
from pathlib import Path

from tests.fuzz.files import COSTLY, outcome


def _mib(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def main(name, file):
    content = Path(file).read_bytes()
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))  # a parser that has lost its bound harms nothing else
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    Path("/proc/self/clear_refs").write_text("5")
    before_mib, began_s = _mib("VmRSS"), time.process_time()
    ended = outcome(COSTLY[name][0], content)
    child = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = time.process_time() - began_s + child.ru_utime + child.ru_stime
    print(json.dumps({"outcome": ended, "mib": _mib("VmHWM") - before_mib, "cpu_s": cpu_s}))


if __name__ == "__main__":
    main(*sys.argv[1:])
