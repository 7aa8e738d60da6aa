import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PLUGINS = ["--disable-plugin-autoload", "-p", "xdist.plugin", "-p", "tests.conftest"]
TESTS = """
import pytest

def test_plain():
    pytest.skip("no tool")

@pytest.mark.gpu
def test_gpu():
    pytest.skip("no GPU")
"""


@pytest.mark.parametrize(("ci", "summary"), [("true", "1 failed, 1 skipped, 1 error"), ("", "3 skipped")])
def test_ci_lets_only_gpu_tests_skip(tmp_path, ci, summary):
    (tmp_path / "pytest.ini").write_text("[pytest]\nmarkers = gpu")
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    done = subprocess.run(
        # Without a folder of its own, this pytest would be the one to delete what earlier runs have left.
        [sys.executable, "-m", "pytest", "-q", *PLUGINS, "-n", "1", "-W", "ignore", "--basetemp", tmp_path / "temp"],
        cwd=tmp_path,
        env={**os.environ, "CI": ci, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    assert re.search(rf"^{summary} in ", done.stdout, re.M), done.stdout
    assert bool(re.search(r"^FAILED test_some.py::test_plain: Only a .* no tool$", done.stdout, re.M)) == bool(ci)
    assert (done.returncode == 0) == (not ci)
