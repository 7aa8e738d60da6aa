"""Which tests go to a worker together, and in what order, so that the cores are busy to the end."""

import zlib
from collections import Counter, defaultdict

import pytest

# These end early, so that no worker begins a long test while the others are finishing.
LONG_FOLDERS = {"agent", "faults", "fuzz", "gpu", "packaging", "power", "service", "sim"}
LONG_ONES_END_AT = 0.6
WEB_BATCHES = 2


def arrange_for_workers(items):
    """Batches go first, the largest in front. Any other test goes to whichever worker is free."""
    batches, singles = {}, defaultdict(list)
    for item in items:
        if batch := _batch_of(item):
            item.add_marker(pytest.mark.xdist_group(batch))
            batches[item] = batch
        else:
            singles[item.path.parent.name].append(item)

    sizes = Counter(batches.values())
    places = {item: (-sizes[batch], batch) for item, batch in batches.items()}
    # The folders are shuffled into each other, since some mostly wait and others mostly compute.
    for folder, tests in singles.items():
        end = LONG_ONES_END_AT if folder in LONG_FOLDERS else 1
        places |= {item: (end * number / len(tests), folder) for number, item in enumerate(tests)}
    items.sort(key=places.get)


def _batch_of(item):
    """The tests that share a control plane, a browser or a module's fixtures, stay together."""
    folder = item.path.parent.name
    if "control_plane" in item.fixturenames:
        return "kubernetes"
    if folder == "web":
        return f"web.{zlib.crc32(item.path.name.encode()) % WEB_BATCHES}"
    if any(found[-1].scope in ("class", "module") for found in item._fixtureinfo.name2fixturedefs.values()):
        return f"{folder}.{item.path.stem}"
    return None
