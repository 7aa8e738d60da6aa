"""Files for the parsers: sound ones, damaged ones, and small ones that are made to cost much."""

import io
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from gpuyard.errors import GpuyardError
from gpuyard.gpu.report import MAX_REPORT_MIB, read_report
from gpuyard.hub.rosters.reading import read_roster
from gpuyard.hub.settings.document import read_document
from gpuyard.kube.config import MAX_KUBECONFIG_LENGTH, credentials_of
from gpuyard.protocol import bounds
from gpuyard.protocol.link import FromAgent
from gpuyard.task_file.reading import read
from tests.people.workbooks import ods, xlsx, zipped

MIB = 2**20
ROWS = [["Name", "Username", "Email", "ID"], ["Élève, Un", "s1", "s1@uni.example", 123], ["学生二", "s2", "", 4567]]
TASK = """\
name: "café run"
image: pytorch/pytorch
command: python train.py --lr {lr} 'a b'
gpus: 2
memory: 16GB
gpu_share: 1/4
time_limit: 1:30:00
at: 2031-01-05 09:00
gpu_models: [A100, H100]
env: &env
  COUNTRY: no
  MODE: 010
grid:
  lr: [1e-3, 0.10]
tasks:
  - {<<: *env, seed: 1}
"""
KUBECONFIG = """\
apiVersion: v1
kind: Config
current-context: lab
clusters:
- name: lab
  cluster:
    server: https://k8s.invalid:6443
    tls-server-name: k8s.invalid
    insecure-skip-tls-verify: true
    extensions: [{name: a, extension: {since: 2031-01-05, weight: 1:30.5}}]
users:
- name: hub
  user:
    token: a.b.c
    client-key-data: ""
contexts:
- name: lab
  context: {cluster: lab, user: hub, namespace: gpuyard}
"""
PIECES = [
    *"\0\r\n\t\"'\\,;:#&*!|<>{}[]%@-=?\x1a\x85\u2028\ufeff\u0301\u201c\U0001f600",
    *["", "null", "~", "true", "N/A", "nan", ".inf", "1e999", "-1", "0", "9" * 25, "9" * 5000, "٣", "²"],
    *["0001-01-01", "9999-12-31 23:59", "Fri Dec 31 23:59:59 9999", "&#0;", "&#xD800;", "&#x110000;"],
    *["*env", "&env ", "<<: ", "!!binary ", "? ", "- ", "---\n", "%YAML 9.9\n", '"\\ud800"', '"\\0"'],
    *["0/0", "x" * 999, "<![CDATA[", "]]>", "[[]]", "{a: {}}"],
]  # fmt: skip
_WORD = re.compile(rb"[\w./@-]+")


def _table(delimiter):
    return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\r\n" for row in ROWS)


# How each kind is read, and its sound files. A settings file is applied by tests/fuzz/api.py.
KINDS = {
    "nvidia-smi report": (
        read_report,
        [file.read_bytes() for file in sorted(Path(__file__).parents[1].glob("gpu/reports/*.xml"))],
    ),
    "roster as text": (
        read_roster,
        [_table(",").encode(), _table("\t").encode("utf-16"), _table(";").encode("gb18030")],
    ),
    "roster as a workbook": (read_roster, [xlsx(Class=ROWS), ods(ROWS)]),
    "task file": (lambda content: read(content, "task.yaml", datetime(2027, 1, 1, tzinfo=UTC)), [TASK.encode()]),
    "kubeconfig": (lambda content: credentials_of(content.decode(errors="replace")), [KUBECONFIG.encode()]),
}


def damaged(content, chance):
    """A workbook mostly has one of its parts damaged, as a broken zip is refused before anything is parsed."""
    if content.startswith(b"PK") and chance.random() < 0.9:
        with zipfile.ZipFile(io.BytesIO(content)) as book:
            parts = {name: book.read(name) for name in book.namelist()}
        name = chance.choices(list(parts), [len(part) for part in parts.values()])[0]
        return zipped(parts | {name: damaged(parts[name], chance)})
    for _ in range(chance.choice([1, 1, 1, 2, 4])):
        at = chance.randrange(len(content) + 1)
        end, piece = at + chance.choice([0, 1, 3, 30]), chance.choice(PIECES).encode()
        match chance.randrange(10):
            case 0:
                end, piece = len(content), b""
            case 1:
                piece = chance.randbytes(chance.choice([1, 2, 8]))
            case 2:
                piece = content[at:end] * chance.choice([2, 100])
            case 3:
                lines = content.splitlines(keepends=True) or [b""]
                at = end = content.rfind(b"\n", 0, at) + 1
                piece = chance.choice(lines)
            case 4 | 5 | 6 | 7 if word := _WORD.search(content, at):
                at, end = word.span()
        content = content[:at] + piece + content[end:]
    return content


def outcome(reader, content):
    """`read` or `refused`. Any other end is raised, with the file."""
    try:
        reader(content)
    except GpuyardError as error:
        said = str(error)
        assert said.strip() and len(said.encode()) < 2000, (said[:3000], content[:3000])  # noqa: PT018
        return "refused"
    except Exception as error:
        error.add_note(f"The file: {content[:3000]!r}")
        raise
    return "read"


def _report(inside):
    return b"<nvidia_smi_log><gpu>" + inside + b"</gpu></nvidia_smi_log>"


def _with_shared_text(text, rows):
    cells = '<c t="s"><v>0</v></c>' * 20
    with zipfile.ZipFile(io.BytesIO(xlsx(f"<row>{cells}</row>" * rows, Class=ROWS))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    return zipped(parts | {"xl/sharedStrings.xml": f"<sst><si><t>{text}</t></si></sst>"})


def _far(place):
    return xlsx(f'<row r="{place.lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ")}"><c r="{place}"><v>1</v></c></row>', Class=ROWS)


def _swelling():
    return xlsx(f'<row><c t="inlineStr"><is><t>{"x" * 200 * MIB}</t></is></c></row>', Class=ROWS)


def _repeated_ods():
    with zipfile.ZipFile(io.BytesIO(ods(ROWS))) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    repeated = parts["content.xml"].replace(
        b"<table:table-row>", b'<table:table-row table:number-rows-repeated="99999">'
    )
    return zipped(
        parts
        | {
            "content.xml": repeated.replace(
                b"<table:table-cell ", b'<table:table-cell table:number-columns-repeated="99" '
            )
        }
    )


def _settings(content):
    return read_document(content).value


def _message(content):
    try:
        bounds.decode(content, FromAgent)
    except ValueError as error:
        raise GpuyardError(str(error)) from error


_FULL_REPORT, _FULL_UPLOAD = MAX_REPORT_MIB * MIB - 200, 10 * MIB
_task = KINDS["task file"][0]
# Each is within its limit in bytes. The reader, and what makes the file.
COSTLY = {
    "report: empty tags": (read_report, lambda: _report(b"<a/>" * (_FULL_REPORT // 4))),
    "report: GPUs": (read_report, lambda: _report(b"</gpu><gpu>" * 5000)),
    "report: nesting": (read_report, lambda: _report(b"<a>" * 200_000 + b"</a>" * 200_000)),
    "report: attributes": (read_report, lambda: _report(b"<a %s/>" % b" ".join(b'a%x=""' % n for n in range(2 * MIB)))),
    "report: controls": (read_report, lambda: _report(b"\1" * _FULL_REPORT)),
    "report: a name of ampersands": (read_report, lambda: _report(b"<process_name>" + b"&" * _FULL_REPORT)),
    "report: no encoding": (read_report, lambda: _report(b"caf\xe9 au lait " * (9 * MIB // 13))),
    "roster: cells": (read_roster, lambda: b"ab," * (_FULL_UPLOAD // 3)),
    "roster: the most cells": (read_roster, lambda: (b"ab," * 99 + b"ab\n") * 4999),
    "roster: lines": (read_roster, lambda: b"a\n" * (_FULL_UPLOAD // 2)),
    "roster: recipients": (read_roster, lambda: b"a <b@c>, " * (_FULL_UPLOAD // 9)),
    "roster: returns": (read_roster, lambda: b"a" + b"\r" * 399_000 + b"a"),
    "roster: NULs": (read_roster, lambda: b"\0" * _FULL_UPLOAD),
    "roster: accents": (read_roster, lambda: ("a" + "\u0301" * 60_000 + "\u0316" * 60_000 + "\n").encode() * 40),
    "roster: no encoding": (read_roster, lambda: (b"caf\xe9 " * 400 + b"\n") * 4500),
    "workbook: the last cell": (read_roster, lambda: _far("XFD1048576")),
    "workbook: a far cell": (read_roster, lambda: _far("CV90000")),
    "workbook: a zip that swells": (read_roster, _swelling),
    "workbook: one text in every cell": (read_roster, lambda: _with_shared_text("x" * 500, 1300)),
    "workbook: repeated rows": (read_roster, _repeated_ods),
    "task file: a long alias": (
        _task,
        lambda: b"name: &a " + b"x" * 500_000 + b"\ncommand: [" + b"*a," * 150_000 + b"]",
    ),
    "task file: merges": (_task, lambda: b"env: {<<: [" + b",".join(b"{a%x: 1}" % n for n in range(80_000)) + b"]}"),
    "task file: open quotes": (_task, lambda: b"command: x" + b'\\"' * 10 + b'"' + b'\\"' * 500_000),
    "task file: one long word": (_task, lambda: b"command: " + b"x" * 1_000_000),
    "task file: brackets": (_task, lambda: b"[" * MIB),
    "settings: nesting by aliases": (
        _settings,
        lambda: b"- &a0 x\n" + b"".join(b"- &a%d [*a%d]\n" % (n + 1, n) for n in range(690)),
    ),
    "settings: values": (_settings, lambda: b"- a\n" * (_FULL_UPLOAD // 4)),
    "settings: indents": (_settings, lambda: b" \n" * (_FULL_UPLOAD // 2)),
    "settings: returns": (_settings, lambda: b"a\r" * (_FULL_UPLOAD // 2)),
    "kubeconfig: brackets": (KINDS["kubeconfig"][0], lambda: b"[" * MAX_KUBECONFIG_LENGTH),
    "kubeconfig: values": (KINDS["kubeconfig"][0], lambda: b"[" + b"a," * (MAX_KUBECONFIG_LENGTH // 2 - 1) + b"]"),
    "message: empty objects": (
        _message,
        lambda: b'{"type":"report","gpus":[{"mig_instances":[' + b"{}," * (8 * MIB // 3 - 99) + b"{}]}]}",
    ),
    "message: nesting": (_message, lambda: b'{"type":"reply","result":' + b"[" * (8 * MIB - 99)),
    "message: backslashes": (_message, lambda: b'{"type":"reply","result":"' + b"\\u0000" * MIB + b'"}'),
}
