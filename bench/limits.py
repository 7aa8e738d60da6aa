"""Oversize inputs and slow readers, at a real hub and gateway under a memory cap: what they cost, and whom they delay.

Run `python bench/limits.py [--scale N] [--refusals]`. RLIMIT_DATA gives each process 256 MiB more than at rest.

The hub and the gateway speak TLS to scripted agents. The other user's times show only that nobody waits for the
stalled.
"""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.refusals import time_refusals
from gpuyard.hub.auth.certificates import OwnAuthority
from gpuyard.shared.tuning import allow_many_files
from tests.hub.harness import ok
from tests.limits.capped import CappedHub
from tests.limits.wire import MIB, open_socket

RUNS = 50


def median_ms(work):
    times = []
    for _ in range(RUNS):
        began_s = time.perf_counter()
        work()
        times.append(time.perf_counter() - began_s)
    return median(times) * 1000


def row(capped, name):
    """What another user meets now."""
    with open_socket(capped.ticket(capped.bystander, capped.theirs)) as terminal:
        terminal.recv(30)
        key_ms = median_ms(lambda: (terminal.send(b"k"), terminal.recv(30)))
    list_ms, growth = median_ms(lambda: ok(capped.bystander.get("/containers"))), capped.growth_mib()
    print(f"| {name} | {growth['hub']} | {growth['gateway']} | {list_ms:.1f} | {key_ms:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=10, help="1 is a quick run")
    parser.add_argument("--stalled", type=int, help="only this: so many unread terminals, and as many downloads")
    parser.add_argument("--refusals", action="store_true", help="only this: the time of each kind of refusal")
    options = parser.parse_args()
    scale = options.scale
    allow_many_files()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        authority = OwnAuthority(Path(folder, "tls"), ["127.0.0.1"])
        os.environ["SSL_CERT_FILE"] = str(authority.ca_file)
        flags = "--tls-cert", authority.certificate_file, "--tls-key", authority.key_file
        capped = CappedHub(stack, Path(folder), flags)
        if options.refusals:
            in_time = time_refusals(capped)
            print(f"Peaks, in MiB more: {capped.growth_mib()}")
            sys.exit(0 if in_time else "Missed.")
        print("| Each on top of the last | Hub's peak, MiB more | Gateway's | Another's list, ms | Their key, ms |")
        print("|---|---|---|---|---|")
        row(capped, "At rest")
        if count := options.stalled:
            capped.stop_reading_tunnels(count)
            row(capped, f"{count} terminals and {count} downloads with no end, unread")
            return
        told = capped.send_oversize(each_bytes=30 * scale * MIB)
        row(capped, f"After {2 * len(told)} oversize inputs at once, of up to {30 * scale} MiB")
        capped.leave_unfinished(20 * scale)
        row(capped, f"{20 * scale} heads of 1.9 MB that never end")
        capped.stop_reading_streams(9 * scale)
        capped.stop_reading_logs(30 * scale)
        row(capped, f"{9 * scale} live streams and {30 * scale} logs of 1 MiB, unread")
        capped.stop_reading_tunnels(scale)
        row(capped, f"{scale} terminals and {scale} downloads with no end, unread")
        capped.type_at_a_program_that_reads_nothing()
        capped.ask_a_server_that_has_stopped_answering(64)
        row(capped, "An agent that reads no input, and one that answers no call")
        assert "Traceback" not in capped.process.output(), capped.process.output()
        print(*(f"{name}: {sorted(map(str, answers))}" for name, answers in told.items()), sep="\n")


if __name__ == "__main__":
    main()
