"""In the tables of docs/reference/limits.md, a comment after each figure names its constant."""

import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

PAGE = (Path(__file__).parents[2] / "docs/reference/limits.md").read_text()
FIGURE = re.compile(r"(\d[\d,]*)(?: (KiB|MiB|MB|GB))?<!--([\w.]+)-->")
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "MB": 10**6, "GB": 10**9}


@pytest.mark.filterwarnings("ignore::cryptography.utils.CryptographyDeprecationWarning")
def test_each_figure_is_that_of_the_code():
    stated = {(name, int(number.replace(",", "")) * UNITS[unit]) for number, unit, name in FIGURE.findall(PAGE)}
    assert stated
    assert stated == {(name, resolve_name("gpuyard." + ":".join(name.rsplit(".", 1)))) for name, _ in stated}


def test_no_figure_lacks_its_constant():
    limits = [row.split("|")[2] for row in PAGE.splitlines() if row.startswith("|")]
    assert [limit for limit in limits if re.search(r"\d", FIGURE.sub("", limit))] == []
