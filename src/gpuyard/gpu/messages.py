"""What a child process that holds the driver is asked, and what it answers: one line of JSON each."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from msgspec import Struct, convert, json

from gpuyard.gpu.errors import DriverHangs, DriverMismatch, GpuError, MigRefused, NoDriver

Result = TypeVar("Result")
Operation = Literal["sample", "devices", "topology", "set_mig_mode", "create_mig", "destroy_mig"]

_ERRORS = {error.code: error for error in (GpuError, NoDriver, DriverMismatch, DriverHangs, MigRefused)}


class Request(Struct, frozen=True):
    operation: Operation
    arguments: tuple[Any, ...] = ()


class Answer(Struct, frozen=True, omit_defaults=True):
    result: Any = None
    error_code: str | None = None
    error: str | None = None


class ChildDied(GpuError):
    sentence = "The NVIDIA library crashed while it was read; run `nvidia-smi` and `sudo dmesg` to see why."


def answer_line(work: Callable[[], object]) -> bytes:
    try:
        answer = Answer(work())
    except GpuError as error:
        answer = Answer(error_code=error.code, error=str(error))
    return json.encode(answer) + b"\n"


def result_of(line: bytes, kind: type[Result]) -> Result:
    if not line.endswith(b"\n"):
        raise ChildDied
    answer = json.decode(line, type=Answer)
    if answer.error_code:
        raise _ERRORS.get(answer.error_code, GpuError)(answer.error)
    return convert(answer.result, kind, str_keys=True)
