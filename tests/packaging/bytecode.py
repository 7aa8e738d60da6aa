"""A new environment would spend most of its first start on compiling what this one has compiled already."""

import sys
import sysconfig
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path

import httpx

# Only what is loaded here is lent.
import gpuyard.cli.programs.up
import gpuyard.hub.serve

_CHECKED_HASH = (0b11).to_bytes(4, "little")  # see PEP 552: Python uses it only for the very same source
_LIBRARIES = Path(httpx.__file__).parents[1]
_SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


def lent_bytecode(cache, venv, sources=None):
    """The variables for a program in `venv`, which need not exist yet. `sources` is where its gpuyard is."""
    stdlib, own = Path(sysconfig.get_path("stdlib")), Path(gpuyard.__file__).parent
    places = {own: (sources or venv / _SITE) / "gpuyard", _LIBRARIES: venv / _SITE, stdlib: stdlib}
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    of_python = (each for each in stdlib.rglob("*.py") if not {"test", "site-packages"} & set(each.parts))
    for source in {*map(Path, filter(None, files)), *of_python}:  # with a prefix, Python finds none of its own either
        here = next((folder for folder in places if source.is_relative_to(folder)), None)
        if here and source.suffix == ".py" and (code := _current_code(source)):
            there = cache / (places[here] / source.relative_to(here)).relative_to("/")
            there.parent.mkdir(parents=True, exist_ok=True)
            head = MAGIC_NUMBER + _CHECKED_HASH + source_hash(source.read_bytes())
            there.with_suffix(f".{sys.implementation.cache_tag}.pyc").write_bytes(head + code)
    return {"PYTHONPYCACHEPREFIX": str(cache)}


def _current_code(source):
    compiled, facts = Path(cache_from_source(source)), source.stat()
    stamp = b"".join((int(each) % 2**32).to_bytes(4, "little") for each in (0, facts.st_mtime, facts.st_size))
    data = compiled.read_bytes() if compiled.exists() else b""
    return data[16:] if data[:16] == MAGIC_NUMBER + stamp else None
