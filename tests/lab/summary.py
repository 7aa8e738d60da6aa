"""One line for each failure, for a reader who gets only the end of the output."""

import re

MOST_CHARACTERS = 300


def list_failures(terminal):
    if reports := [*terminal.getreports("failed"), *terminal.getreports("error")]:
        terminal.section("what failed", red=True)
        for report in reports:
            terminal.line(f"FAILED {report.nodeid}{_place(report)}: {_cause(report)[:MOST_CHARACTERS]}")


def _place(report):
    """The error itself is mostly raised in a helper, such as `wait_until`."""
    phase = "" if report.when == "call" else f", in {report.when}"
    return phase + "".join(f", at {line}" for line in re.findall(r"^(tests/\S+:\d+):", report.longreprtext, re.M)[:1])


def _cause(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return crash.message.partition("\n")[0] if crash else report.longreprtext.strip().rpartition("\n")[2]
