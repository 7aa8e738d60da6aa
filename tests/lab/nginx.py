"""Debian's nginx, unpacked: installing it would start its daemon on this machine."""

import re
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.lab.packages import CACHE, apt
from tests.lab.process import Process, run
from tests.lab.requirements import need_programs
from tests.lab.waiting import listening

_BUFFERS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def _unpacked():
    root = CACHE / "nginx"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "nginx.lock"):
        if not root.exists():
            need_programs("apt-get", "dpkg")
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                apt("apt-get", "download", "nginx", "libnginx-mod-stream", cwd=work)
                for package in Path(work).glob("*.deb"):
                    run("dpkg", "-x", package, f"{work}/root")
                Path(work, "root").rename(root)
    return root


def start_nginx(stack, config, folder, port):
    """With its logs and buffers in `folder`, and not where Debian has them. `config` listens on `port`."""
    root = _unpacked()
    buffers = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in _BUFFERS)
    config = re.sub(r"/var/log/nginx|/run(?=/nginx.pid)", str(folder), config).replace("www-data", "root")
    config = config.replace("/usr/lib/nginx", f"{root}/usr/lib/nginx").replace("http {", f"http {{ {buffers}")
    (folder / "nginx.conf").write_text(config)
    argv = [root / "usr/sbin/nginx", "-c", folder / "nginx.conf", "-e", "stderr", "-g", "daemon off;"]
    nginx = stack.enter_context(Process(argv, folder / "nginx.log"))
    nginx.wait_until(lambda: listening(port), "nginx to listen")
    return nginx
