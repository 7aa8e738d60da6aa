"""What a data folder leaves in PostgreSQL for the next hub."""

from pathlib import Path

from gpuyard import __version__
from gpuyard.hub.store import keys
from gpuyard.hub.store.roll import Legacy, Place
from gpuyard.hub.store.vault import Vault


def legacy_of(data: Path, place: Place, hub_id: str | None) -> Legacy:
    sealed_files = keys.sealed(keys.shared_files(data), Vault(data))
    return Legacy(left_by=hub_id, version=hub_id and __version__, sealed_files=sealed_files, place=place)
