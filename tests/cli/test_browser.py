import subprocess
import sys

import pytest

OPEN = "from gpuyard.cli.browser import open_in_browser; print(open_in_browser('http://127.0.0.1/'))"


@pytest.mark.parametrize(("asked", "printed"), [({}, "False\n"), ({"BROWSER": "lynx"}, "lynx has started\nTrue\n")])
def test_a_text_browser_starts_only_for_someone_who_has_chosen_it(tmp_path, asked, printed):
    (tmp_path / "lynx").write_text("#!/bin/sh\necho lynx has started\n")
    (tmp_path / "lynx").chmod(0o755)
    env = {"PATH": str(tmp_path), "TERM": "xterm", **asked}
    assert subprocess.check_output([sys.executable, "-c", OPEN], env=env, text=True) == printed
