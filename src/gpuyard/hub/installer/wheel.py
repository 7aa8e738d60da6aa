"""The running package, packed again as a wheel for servers and users: no hub, and none of its libraries."""

import base64
import functools
import hashlib
import io
import re
import zipfile
from importlib import metadata
from pathlib import Path

import gpuyard

WHEEL_NAME = f"gpuyard-{gpuyard.__version__}-py3-none-any.whl"
SERVER_LIBRARIES = {
    "aiodocker",
    "aiohttp",
    "charset-normalizer",
    "click",
    "defusedxml",
    "e2b-dockerfile-utils",
    "filelock",
    "httpx",
    "pathspec",
    "msgspec",
    "nvidia-ml-py",
    "platformdirs",
    "psutil",
    "pyyaml",
    "rich",
    "tzlocal",
    "uvloop",
}
IN_PLACE_OF_THE_HUB = """\
from gpuyard.errors import GpuyardError

raise GpuyardError("This copy of gpuyard is a server's, which has no hub. Install the whole package to run one.")
"""


@functools.cache
def agent_wheel() -> bytes:
    """The same bytes for the same code, so that a script's checksum outlasts a restart of the hub."""
    package = Path(gpuyard.__file__).parent
    contents = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file()
        and "__pycache__" not in path.parts
        and path.relative_to(package).parts[0] not in ("hub", "gateway")
    }
    contents["gpuyard/hub/__init__.py"] = IN_PLACE_OF_THE_HUB.encode()
    info = f"gpuyard-{gpuyard.__version__}.dist-info"
    contents |= {f"{info}/{name}": text.encode() for name, text in _description().items()}
    record = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in contents.items()]
    contents[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()

    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _description() -> dict[str, str]:
    installed = metadata.distribution("gpuyard")
    fields = ["Metadata-Version: 2.1", "Name: gpuyard", f"Version: {gpuyard.__version__}"]
    fields += [f"{name}: {installed.metadata[name]}" for name in ("Summary", "Requires-Python")]
    fields += [
        f"Requires-Dist: {requirement}"
        for requirement in installed.requires or []
        if re.split(r"[^\w.-]", requirement)[0] in SERVER_LIBRARIES
    ]
    return {
        "METADATA": "\n".join([*fields, ""]),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: gpuyard\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": installed.read_text("entry_points.txt") or "",
        "licenses/LICENSE": installed.read_text("licenses/LICENSE") or "",
    }


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
