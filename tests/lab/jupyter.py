"""An image with a real JupyterLab and pip, made of this machine's own Python and busybox."""

import hashlib
import io
import re
import shutil
import sys
import sysconfig
import tempfile
import zipfile
from pathlib import Path

from filelock import FileLock
from uv import find_uv_bin

from tests.lab.packages import CACHE, unpacked_docker
from tests.lab.process import run

JUPYTER = "lab/jupyter:1"
_PINS = Path(__file__).with_name("jupyter.txt")
_SITE = "opt/site"
_ENV = {
    "PATH": "/usr/local/bin:/bin",
    "LANG": "C.UTF-8",
    "LD_LIBRARY_PATH": "/usr/local/lib",
    "PYTHONPATH": f"/{_SITE}",
    "JUPYTER_PATH": f"/{_SITE}/share/jupyter",
    "JUPYTER_CONFIG_PATH": f"/{_SITE}/etc/jupyter",
    "JUPYTERLAB_DIR": f"/{_SITE}/share/jupyter/lab",
    "PIP_NO_INDEX": "1",
}
_COMMANDS = {"jupyter": "jupyter", "jupyter-lab": "jupyterlab", "pip": "pip"}
_UNUSED = ["site-packages", "test", "idlelib", "tkinter", "ensurepip", "config-*", "*.opt-?.pyc", "EXTERNALLY-MANAGED"]
# In a container they could not keep their bytecode, and would be compiled at each start.
_IMPORTED = (
    "jupyterlab.labapp, jupyter_server.services.api.handlers, ipykernel.kernelapp, pip._internal.commands.install"
)
# Nothing in a test asks for news, extensions or language servers.
_SETTINGS = """{"LabApp": {"news_url": null, "extension_manager": "readonly",
"check_for_updates_class": "jupyterlab.NeverCheckForUpdate"},
"ServerApp": {"jpserver_extensions": {"jupyter_lsp": false}}}"""


def make_jupyter_image(engine):
    """Its tag. The first call on a machine installs the packages, which takes a while."""
    changes = [f"ENV {name}={value}" for name, value in _ENV.items()]
    engine.docker("import", *(f"--change={line}" for line in changes), _archive(), JUPYTER)
    return JUPYTER


def wheel_of(module, source):
    """The file name and the bytes of a wheel with this one module, for `pip install FILE` in a container."""
    info, packed = f"{module}-1.0.dist-info", io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        wheel.writestr(f"{module}.py", source)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{module}-1.0-py3-none-any.whl", packed.getvalue()


def _archive():
    recipe = _PINS.read_bytes() + Path(__file__).read_bytes() + sys.version.encode()
    archive = CACHE / f"jupyter-{hashlib.sha256(recipe).hexdigest()[:12]}.tar"
    busybox = next(unpacked_docker().glob("**/bin/busybox"))
    with FileLock(CACHE / "jupyter.lock"):
        if not archive.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                root = Path(work, "root")
                _add_python(root)
                _add_packages(root)
                _add_libraries(root)
                _add_shell(root, busybox)
                run("tar", "-C", root, "--owner=0", "--group=0", "--mode=a+rX", "-cf", f"{work}/image.tar", ".")
                Path(work, "image.tar").rename(archive)
    return archive


def _add_python(root):
    stdlib, programs = Path(sysconfig.get_path("stdlib")), root / "usr/local/bin"
    shutil.copytree(stdlib, root / "usr/local/lib" / stdlib.name, ignore=shutil.ignore_patterns(*_UNUSED))
    programs.mkdir()
    shutil.copy(Path(sys.executable).resolve(), programs / "python")
    for command, module in _COMMANDS.items():
        (programs / command).write_text(f'#!/bin/sh\nexec python -m {module} "$@"\n')
        (programs / command).chmod(0o755)


def _add_packages(root):
    site = root / _SITE
    run(
        find_uv_bin(),
        "--system-certs",
        "pip",
        "install",
        "--python",
        sys.executable,
        "--no-deps",
        "--target",
        site,
        "-r",
        _PINS,
    )
    for folder in ("debugpy", "jedi/third_party", "jupyterlab/static", "bin"):
        shutil.rmtree(site / folder, ignore_errors=True)
    for file in [*site.rglob("*.js.map"), *site.glob("babel/locale-data/[!er]*")]:
        file.unlink()
    (site / "etc/jupyter/jupyter_server_config.json").write_text(_SETTINGS)
    run(sys.executable, "-I", "-S", "-c", f"import sys; sys.path.append({str(site)!r}); import {_IMPORTED}")


def _add_libraries(root):
    binaries = [Path(sys.executable).resolve(), *root.rglob("*.so")]
    for path in set(re.findall(r"\s(/\S+) \(0x", run("sh", "-c", 'ldd "$@" || true', "ldd", *binaries))):
        library = Path(path)
        if not library.is_relative_to(root):
            is_loader = library.name.startswith("ld-")  # programs name it by its whole path
            copy = root / (path[1:] if is_loader else f"usr/local/lib/{library.name}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)


def _add_shell(root, busybox):
    (root / "bin").mkdir()
    shutil.copy(busybox, root / "bin")
    for applet in set(run(busybox, "--list").split()) - {"busybox"}:
        (root / "bin" / applet).symlink_to("busybox")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
