"""What a simulated command does: how long it runs, how hard it drives a GPU, and what it prints and leaves."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

LINE_INTERVAL_S = 2.0
_NOTICE = "[simulated] No real program runs in this container."
_TOO_LARGE_BATCH = 1024
_METRICS_ROWS = 500
_OUT_OF_MEMORY = (
    "Traceback (most recent call last):",
    '  File "train.py", line 88, in <module>',
    "    loss.backward()",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 9.00 GiB.",
)
_SECONDS_IN = {"--seconds": 1, "--minutes": 60}

Kind = Literal["training", "serving", "notebook"]


def fraction(key: str) -> float:
    """A number from 0 to 1 that is always the same for this key."""
    return zlib.crc32(key.encode()) / 2**32


def wave(now_s: float, period_s: float, phase: float) -> float:
    """A smooth curve from -1 to 1. Its two periods have no common multiple, so it never repeats."""
    angle = math.tau * (now_s / period_s + phase)
    return 0.65 * math.sin(angle) + 0.35 * math.sin(angle * 2.618 + phase * 40)


def _is_count(word: str) -> bool:
    return word.isdecimal() and len(word) < 7


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    kind: Kind
    trait: float  # from 0 to 1: what sets this run apart from others of its kind

    @classmethod
    def of(cls, key: str, image: str | None, command: Sequence[str] | None) -> "Program":
        words = " ".join([image or "", *(command or ())])
        if "jupyter" in words or "ipykernel" in words:
            return cls(tuple(command or ("jupyter-lab",)), "notebook", fraction(key))
        if "vllm" in words or "serve" in words:
            return cls(tuple(command or ("python3", "-m", "server")), "serving", fraction(key))
        return cls(tuple(command or ("python", "train.py")), "training", fraction(key))

    @property
    def duration_s(self) -> float | None:
        """None: it runs until it is stopped."""
        if self.runs_out_of_memory:
            return LINE_INTERVAL_S
        match self.command:
            case ("sleep", seconds):
                try:
                    return float(seconds) if 0 <= float(seconds) < 1e9 else None
                except ValueError:
                    return None
            case (*_, unit, count) if unit in _SECONDS_IN and _is_count(count):
                return _SECONDS_IN[unit] * int(count)
        return None

    @property
    def runs_out_of_memory(self) -> bool:
        pairs = pairwise(self.command)
        return any(flag == "--batch" and _is_count(size) and int(size) >= _TOO_LARGE_BATCH for flag, size in pairs)

    @property
    def is_idle(self) -> bool:
        """It holds its GPUs and never opens them."""
        return self.command == ("sleep", "infinity")

    @property
    def memory_share(self) -> float:
        low, high = {"training": (0.35, 0.92), "serving": (0.86, 0.91), "notebook": (0.06, 0.3)}[self.kind]
        return low + (high - low) * self.trait

    def load(self, now_s: float, gpu_index: int) -> float:
        """From 0 to 1. The GPUs of one program move together, but not in lockstep."""
        ripple = wave(now_s, 7, self.trait + gpu_index * 0.37)
        if self.kind == "training":
            checkpoint = max(0.0, wave(now_s, 90 + 60 * self.trait, self.trait) - 0.75) * 2.4
            load = 0.84 + 0.1 * self.trait + 0.05 * ripple - checkpoint
        elif self.kind == "serving":
            load = 0.46 + 0.34 * wave(now_s, 50, self.trait) + 0.07 * ripple
        else:
            load = 0.12 + 0.7 * wave(now_s, 70, self.trait) + 0.04 * ripple
        return min(1.0, max(0.0, load))

    def host_use(self, started_s: float, now_s: float) -> tuple[float, float]:
        """The CPU seconds since its start, and its memory in MiB."""
        if self.is_idle:
            return 0, 1
        cpus = {"training": 2.5, "serving": 1.2, "notebook": 0.5}[self.kind] * (0.7 + self.trait)
        cpu_s = cpus * (now_s - started_s + 2 * (wave(now_s, 60, self.trait) - wave(started_s, 60, self.trait)))
        return cpu_s, 3000 * cpus * min(1.0, 0.2 + (now_s - started_s) / 40)

    def line_count(self, elapsed_s: float) -> int:
        match self.command[0]:
            case "sleep":
                return 0
            case "echo":
                return 1
        if self.runs_out_of_memory:
            return 1 + len(_OUT_OF_MEMORY)
        return 2 + int(max(0.0, elapsed_s) / LINE_INTERVAL_S)

    def line(self, number: int) -> str:
        """Lines are computed from their number, so a log of any age takes no memory."""
        if self.command[0] == "echo":
            return " ".join(self.command[1:])
        if number == 0:
            return _NOTICE
        if self.runs_out_of_memory:
            return _OUT_OF_MEMORY[number - 1]
        if self.kind == "training":
            return "epoch {}  step {}  loss {}  {} samples/s".format(*self._figures(number))
        noise = self._noise(number)
        if self.kind == "serving":
            return f'INFO "POST /v1/chat/completions" 200 OK  {40 + 700 * noise:.0f} tokens in {0.4 + 6 * noise:.2f} s'
        if number == 1:
            return "[I ServerApp] Jupyter Server is running on port 8888"
        return f"[I ServerApp] Saving file at /notebooks/lab-{1 + int(noise * 4)}.ipynb"

    def metrics(self, elapsed_s: float) -> str:
        """The last figures of its log as CSV, or nothing where it has printed none."""
        if self.kind != "training" or self.runs_out_of_memory:
            return ""
        rows = [",".join(self._figures(number)) for number in range(1, self.line_count(elapsed_s))[-_METRICS_ROWS:]]
        return "\n".join(["epoch,step,loss,samples_per_s", *rows, ""]) if rows else ""

    def _figures(self, number: int) -> tuple[str, ...]:
        loss = 0.21 + 2.4 / math.sqrt(number) + 0.04 * self._noise(number)
        rate = 1100 + 900 * self.trait + 60 * self._noise(number)
        return str(number // 40 + 1), str(number * 50), f"{loss:.4f}", f"{rate:.0f}"

    def _noise(self, number: int) -> float:
        return fraction(f"{number * self.trait}")


@dataclass(frozen=True, kw_only=True)
class Job:
    """A running program, as the driver and the host see it."""

    program: Program
    gpu_uuids: tuple[str, ...]
    user: str
    started_s: float
    container_id: str | None = None
    share: float = 1  # of its GPU
