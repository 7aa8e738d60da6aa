"""The figures of one attempt, in constant memory however long it runs."""

from datetime import datetime

from msgspec.structs import astuple

from gpuyard.protocol.load import MAX_SAMPLES, Load, Sample


class Tally:
    """The mean and the peak of each figure, over the time for which it was known."""

    def __init__(self) -> None:
        count = len(Load.__struct_fields__)
        self._sums, self._spans_s, self._peaks = [0.0] * count, [0.0] * count, [0.0] * count

    def add(self, load: Load, span_s: float = 1) -> None:
        for place, figure in enumerate(astuple(load)):
            if figure is not None:
                self._sums[place] += figure * span_s
                self._spans_s[place] += span_s
                self._peaks[place] = max(self._peaks[place], figure)

    def mean(self) -> Load:
        return self._load([total / (span_s or 1) for total, span_s in zip(self._sums, self._spans_s, strict=True)])

    def peak(self) -> Load:
        return self._load(self._peaks)

    def _load(self, figures: list[float]) -> Load:
        known = zip(Load.__struct_fields__, figures, self._spans_s, strict=True)
        return Load(**{name: round(figure, 2) for name, figure, span_s in known if span_s})


def _drawn(tally: Tally) -> Load:
    """Memory fails at its peak, so a mean would hide what matters."""
    mean, peak = tally.mean(), tally.peak()
    return Load(
        cpus=mean.cpus, gpu_percent=mean.gpu_percent, memory_mib=peak.memory_mib, gpu_memory_mib=peak.gpu_memory_mib
    )


class Series:
    def __init__(self) -> None:
        self.whole = Tally()
        self.samples: list[Sample] = []
        self._open, self._open_steps, self._steps_in_a_sample = Tally(), 0, 1

    def add(self, load: Load, span_s: float) -> None:
        self.whole.add(load, span_s)
        self._open.add(load, span_s)

    def end_step(self, at: datetime) -> None:
        self._open_steps += 1
        if self._open_steps < self._steps_in_a_sample:
            return
        self.samples.append(Sample(at, _drawn(self._open)))
        self._open, self._open_steps = Tally(), 0
        if len(self.samples) == MAX_SAMPLES:
            self.samples = list(map(_merged, self.samples[::2], self.samples[1::2]))
            self._steps_in_a_sample *= 2


def _merged(first: Sample, second: Sample) -> Sample:
    tally = Tally()
    tally.add(first.load)
    tally.add(second.load)
    return Sample(second.at, _drawn(tally))
