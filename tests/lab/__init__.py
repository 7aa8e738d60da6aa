"""Real components to test against, each private to the test that starts it."""

from tests.lab.engine import BUSYBOX, Engine
from tests.lab.forks import GPUYARD, gpuyard
from tests.lab.network import Namespace, link
from tests.lab.process import Process, free_port, run
from tests.lab.registry import Registry
from tests.lab.requirements import need_programs, need_root
from tests.lab.waiting import eventually, listening, wait_until

__all__ = [
    "BUSYBOX",
    "GPUYARD",
    "Engine",
    "Namespace",
    "Process",
    "Registry",
    "eventually",
    "free_port",
    "gpuyard",
    "link",
    "listening",
    "need_programs",
    "need_root",
    "run",
    "wait_until",
]
