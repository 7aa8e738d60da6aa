"""Prometheus's text format. Its own library escapes each label anew for each sample, which takes ten times as long."""

from collections.abc import Iterable

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def labels(**values: str) -> str:
    return ",".join([f'{name}="{_escaped(value)}"' for name, value in values.items()])


def gauge(name: str, meaning: str, samples: Iterable[tuple[str, float | None]], factor: float = 1) -> bytes:
    """Each sample is its `labels` and its value."""
    name = f"gpuyard_{name}"
    lines = [f"{name}{{{labelled}}} {value * factor:.15g}\n" for labelled, value in samples if value is not None]
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n{''.join(lines)}".encode()


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
