"""What can still be cut from a GPU in MIG mode, and where."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpuyard.protocol.facts import MigProfile
from gpuyard.protocol.workloads import MigPlacement


@dataclass(frozen=True, slots=True)
class Slices:
    profiles: tuple[MigProfile, ...]
    taken: frozenset[MigPlacement] = frozenset()
    whole: int = 0  # the GPU's memory slices, where no profile has them all

    @property
    def size(self) -> int:
        """Memory slices in all."""
        return self.whole or max((profile.slice_count for profile in self.profiles), default=0)

    def thousandths(self, profile_name: str) -> int | None:
        """The profile's part of the memory slices, or None if it is not offered."""
        counts = (profile.slice_count for profile in self.profiles if profile.name == profile_name)
        return next((count * 1000 // self.size for count in counts if count), None)

    def placements(self, profile_name: str | None = None) -> Iterator[MigPlacement]:
        """Each that is possible now, of one profile or of all. They overlap each other."""
        used = {place for each in self.taken for place in memory_slices(each)}
        compute = {profile.name: profile.compute_slices for profile in self.profiles}
        compute_left = max(compute.values(), default=0) - sum(compute.get(each.profile, 0) for each in self.taken)
        for profile in self.profiles:
            made = sum(each.profile == profile.name for each in self.taken)
            if profile_name not in (None, profile.name):
                continue
            if made < profile.instance_count and profile.compute_slices <= compute_left:
                for start in profile.starts:
                    if used.isdisjoint(range(start, start + profile.slice_count)):
                        yield MigPlacement(profile=profile.name, slice_start=start, slice_count=profile.slice_count)

    def plus(self, placement: MigPlacement) -> "Slices":
        return replace(self, taken=self.taken | {placement})

    def minus(self, placement: MigPlacement) -> "Slices":
        return replace(self, taken=self.taken - {placement})

    def room(self) -> int:
        """Larger placements weigh more, since they are the first that a badly placed instance rules out."""
        return sum(placement.slice_count**2 for placement in self.placements())

    def count(self, profile_name: str) -> int:
        """How many more of this profile fit together."""
        placement = next(self.placements(profile_name), None)
        return 1 + self.plus(placement).count(profile_name) if placement else 0


def memory_slices(placement: MigPlacement) -> range:
    return range(placement.slice_start, placement.slice_start + placement.slice_count)
