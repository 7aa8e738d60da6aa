import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
DECLARED = {
    "requirements.txt": PROJECT["project"]["dependencies"],
    "requirements-build.txt": PROJECT["dependency-groups"]["build"] + PROJECT["build-system"]["requires"],
    "requirements-dev.txt": PROJECT["dependency-groups"]["dev"],
    "requirements-extras.txt": [
        each for extra in PROJECT["project"]["optional-dependencies"].values() for each in extra
    ],
}


@pytest.mark.parametrize("name", DECLARED)
def test_every_dependency_is_pinned_with_a_hash(name):
    pins = dict(re.findall(r"^(\S+)==(\S+).* \\\n +--hash=", (ROOT / name).read_text(), re.M))
    for wanted in map(Requirement, DECLARED[name]):
        pinned = pins.get(canonicalize_name(wanted.name))
        assert pinned, f"{wanted} has no pin: run scripts/pin"
        assert pinned in wanted.specifier, f"{wanted} is pinned to {pinned}: run scripts/pin"


def test_no_pinned_file_names_a_registry():
    assert [name for name in DECLARED if "://" in (ROOT / name).read_text()] == []
    assert '"resolved"' not in (ROOT / "web/package-lock.json").read_text()
