"""Which tests go to a worker together, and in what order, so that the cores are busy to the end."""

import zlib
from collections import defaultdict

import pytest

# These end early, so that no worker begins a long test while the others are finishing.
LONG_FOLDERS = {"agent", "faults", "fuzz", "gpu", "packaging", "power", "service", "sim"}
LONG_ONES_END_AT = 0.7
WEB_BATCHES = 2


def arrange_for_workers(items):
    """The tests that share a module's fixtures stay together. Any other goes to whichever worker is free."""
    batches = defaultdict(lambda: defaultdict(list))
    for item in items:
        folder, batch = item.path.parent.name, item.nodeid
        if folder == "web":  # a batch shares a browser
            batch = f"web.{zlib.crc32(item.path.name.encode()) % WEB_BATCHES}"
            item.add_marker(pytest.mark.xdist_group(batch))
        elif any(found[-1].scope in ("class", "module") for found in item._fixtureinfo.name2fixturedefs.values()):
            batch = f"{folder}.{item.path.stem}"
            item.add_marker(pytest.mark.xdist_group(batch))
        batches[folder][batch].append(item)

    # The folders are shuffled into each other, since some mostly wait and others mostly compute. Large batches lead.
    places = {}
    for folder, of_folder in batches.items():
        for number, batch in enumerate(sorted(of_folder.values(), key=len, reverse=True)):
            place = number / len(of_folder) / len(batch) * (LONG_ONES_END_AT if folder in LONG_FOLDERS else 1)
            places |= dict.fromkeys(batch, (place, -len(batch), folder, number))
    items.sort(key=places.get)
