"""What a container or a task uses, against what it was given."""

from gpuyard.cli.output import print_table
from gpuyard.client import LoadSeries

_TITLES = {"gpu_percent": "GPU %", "gpu_memory_mib": "GPU memory, MiB", "cpus": "CPUs", "memory_mib": "Memory, MiB"}


def print_load(series: LoadSeries, empty: str) -> None:
    rows = []
    for field, title in _TITLES.items():
        if known := [figure for sample in series.samples if (figure := getattr(sample.load, field)) is not None]:
            figures = known[-1], max(known), getattr(series.limits, field)
            rows.append([title, *(None if figure is None else f"{round(figure, 1):,g}" for figure in figures)])
    print_table(["FIGURE", ">LATEST", ">PEAK", ">LIMIT"], rows, empty=empty)
