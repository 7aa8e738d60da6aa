"""Does what docs/getting-started.md says, in two terminals, and compares what they print with what it shows."""

import os
import re
import termios

from gpuyard.client import Client
from tests.docs.pages import ROOT, fences
from tests.lab import free_port
from tests.sim.test_demo import has_settled

PAGE = ROOT / "docs/getting-started.md"
_DONE = "The command is done."
_VARIES = re.compile(r"…|workstation-\d\d|/home/member1")


def steps(port):
    """Each command, with the lines that the page shows beneath it."""
    assert not fences(PAGE, "sh", ""), "Only `console` blocks are run."
    text = "".join(fences(PAGE, "console")).replace(":8470", f":{port}")
    return [step.splitlines() for step in re.split(r"^\$ ", text, flags=re.M)[1:]]


def shows(output, lines):
    """The page may leave out a line, such as one of progress."""
    printed = iter(output.splitlines())
    patterns = (re.compile(".+".join(map(re.escape, _VARIES.split(line)))) for line in lines)
    return all(any(map(pattern.fullmatch, printed)) for pattern in patterns)


def follow(clone, env, spawn, home):
    port = free_port()
    (start, *greeting), *later = steps(port)
    demo = spawn(["sh", "-c", f"exec {start} --port {port}"], env=env | {"TMPDIR": home}, cwd=clone)
    demo.wait_until(lambda: shows(demo.output(), greeting), f"the greeting {greeting}", timeout_s=400)
    password, url, token = re.search(r"the password (\S+).* (\S+)/#token=(\S+)", demo.output(), re.S).groups()
    with Client(url, token) as hub:
        demo.wait_until(lambda: has_settled(hub, 1), "the demo to settle", timeout_s=150)

    keys, terminal = os.openpty()
    with os.fdopen(keys, "wb", buffering=0) as keyboard, os.fdopen(terminal, "rb"):
        script = "".join(f"{command} || exit\necho {_DONE}\n" for command, *_ in later)
        own = env | {"HOME": home, "XDG_CONFIG_HOME": None}
        shell = spawn(["sh", "-c", f"exec <{os.ttyname(terminal)}\n{script}"], env=own, cwd=clone)
        # What is typed before the echo goes off is thrown away.
        shell.wait_until(lambda: not termios.tcgetattr(keys)[3] & termios.ECHO, "the password's prompt", timeout_s=90)
        keyboard.write(f"{password}\n".encode())
        assert shell.wait(timeout_s=180) == 0, shell.output()
    for (command, *lines), output in zip(later, shell.output().split(_DONE)[:-1], strict=True):
        assert shows(output, lines), f"$ {command}{output}"
    assert demo.stop() == 0
    assert not list(home.glob("gpuyard-*"))
