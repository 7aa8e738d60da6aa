"""Finds and parses an `nvidia-smi -q -x` report in whatever text surrounds it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from defusedxml.ElementTree import ParseError, fromstring

from gpuyard.gpu.errors import NO_GPU, BadReport, DriverMismatch, GpuError, NoDriver
from gpuyard.gpu.health import Sample, judged
from gpuyard.gpu.reading import GpuReading
from gpuyard.gpu.report_gpu import sample_of, version, whole

MAX_REPORT_MIB = 32  # eight GPUs take under 1 MiB
MAX_TAGS = 500_000  # with attributes. A GPU has a few thousand, most of them for its clock rates
MAX_GPUS = 256
MAX_NAME_LENGTH = 4096  # of a process, as NVML has it
_START, _END = "<nvidia_smi_log", "</nvidia_smi_log>"
_SAVE = "save one with `nvidia-smi -q -x > report.xml`"
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:([0-9]{1,2})|x([01]?[0-9a-fA-F]));")
_PROCESS_NAME = re.compile(r"(<process_name>)(?!<!\[CDATA\[)(.*?)(</process_name>|\Z)", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]{1,5}|#x[0-9a-fA-F]{1,5});)")


class Report(NamedTuple):
    samples: list[Sample]
    attached_gpus: int


def read_report(content: bytes | str, name: str = "The file") -> list[GpuReading]:
    """The GPUs of a saved report. `name` is what an error calls it."""
    if len(content) > MAX_REPORT_MIB * 2**20:
        raise BadReport(f"{name} is over {MAX_REPORT_MIB} MiB, which is too large for an nvidia-smi report.")
    if isinstance(content, bytes):
        from charset_normalizer import from_bytes  # live output is UTF-8, so the sampler never loads this

        content = str(from_bytes(content, preemptive_behaviour=False).best() or content.decode(errors="replace"))
    return [judged(sample.reading, sample.signs) for sample in parse(content, name, live=False).samples]


def driver_complaint(output: str) -> GpuError | None:
    """nvidia-smi writes its errors where the report would go."""
    if "version mismatch" in output:
        return DriverMismatch()
    if "couldn't communicate with the NVIDIA driver" in output or "couldn't find libnvidia-ml" in output:
        return NoDriver()
    return None


def parse(text: str, name: str, *, live: bool) -> Report:
    start, end = text.find(_START), text.rfind(_END)
    if start < 0:
        raise _no_report(text, name, cut=end >= 0)
    if end < start:
        raise BadReport(f"{name} is cut off before the end of the report; {_SAVE}.")
    # What stands before the root goes unread, the DOCTYPE included, so no entity is ever defined.
    xml = _PROCESS_NAME.sub(_escaped, text[start : end + len(_END)], MAX_TAGS // 2)
    xml = _CONTROL.sub(_spelled, xml, MAX_TAGS)
    if xml.count("<") + xml.count("=") > MAX_TAGS:
        raise BadReport(f"{name} has over {MAX_TAGS:,} tags, which is too many for an nvidia-smi report.")
    if (reports := xml.count(_START)) > 1:
        raise BadReport(f"{name} holds {reports} reports; keep one of them.")
    try:
        root = fromstring(xml)
    except ParseError as error:
        line = text.count("\n", 0, start) + error.position[0]
        raise BadReport(f"{name} is damaged: its XML breaks at line {line}; {_SAVE}.") from error
    if len(gpus := root.findall("gpu")) > MAX_GPUS:
        raise BadReport(f"{name} lists {len(gpus):,} GPUs, and a report can have {MAX_GPUS}.")
    sampled_at = datetime.now(UTC) if live else None
    if not live:
        with suppress(ValueError, OverflowError):  # it has no zone: nvidia-smi writes local time
            stamp = root.findtext("timestamp", "").strip()
            sampled_at = datetime.strptime(stamp, "%a %b %d %H:%M:%S %Y").astimezone(UTC)
    driver = version(root, "driver_version", "kmd_version")
    cuda = version(root, "cuda_version", "cuda_umd_version")
    samples = [
        sample_of(gpu, GpuReading(index=index, sampled_at=sampled_at, driver=driver, cuda=cuda))
        for index, gpu in enumerate(gpus)
    ]
    if not samples:
        raise NoDriver(NO_GPU) if live else BadReport(f"{name} is a report with no GPU in it.")
    return Report(samples, whole(root, "attached_gpus") or len(samples))


def _no_report(text: str, name: str, *, cut: bool) -> GpuError:
    if cut:
        return BadReport(f"{name} is cut off: the start of the report is missing; {_SAVE}.")
    if not text.strip():
        return BadReport(f"{name} is empty; {_SAVE}.")
    if complaint := driver_complaint(text):
        return type(complaint)(f"{name} holds an error instead of a report: {complaint}")
    if "Unable to determine the device handle" in text:
        return BadReport(f"{name} holds no report because a GPU was lost; ask for the others with `-i INDEX`.")
    if "<!DOCTYPE nvidia_smi_log" in text:
        return BadReport(f"{name} is cut off before the report begins; {_SAVE}.")
    return BadReport(f"{name} is not an nvidia-smi XML report; {_SAVE}.")


def _escaped(match: re.Match[str]) -> str:
    """Any user can name a process, and must not be able to break the report with it."""
    name = _BARE_AMPERSAND.sub("&amp;", match[2][:MAX_NAME_LENGTH])
    return match[1] + name.replace("<", "&lt;").replace("=", "&#61;").replace("]]>", "]]&gt;") + match[3]


def _spelled(match: re.Match[str]) -> str:
    """XML cannot hold most control characters, even as references."""
    character = chr(int(match[1])) if match[1] else chr(int(match[2], 16)) if match[2] else match[0]
    return match[0] if character in "\t\n\r" or character.isprintable() else ascii(character)[1:-1]
