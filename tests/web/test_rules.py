"""A form answers as it is typed in, so it has its own copy of a few rules. Both copies meet the same cases."""

import json
import subprocess
from pathlib import Path

from gpuyard.hub.classes.schemas import MOST_ON_A_GPU
from gpuyard.hub.classes.seats import students_on_a_gpu
from gpuyard.protocol.results import MAX_CODE_BYTES, MAX_CODE_FILES
from gpuyard.protocol.sweeps import grid_line
from gpuyard.protocol.uploads import MAX_FILE_MIB
from gpuyard.shared.quantities import memory_mib, span_s

LIMITS = {
    "MAX_FILE_MIB": MAX_FILE_MIB,
    "MAX_CODE_BYTES": MAX_CODE_BYTES,
    "MAX_CODE_FILES": MAX_CODE_FILES,
    "MOST_ON_A_GPU": MOST_ON_A_GPU,
}
RULES = {"spanS": span_s, "memoryMib": memory_mib, "gridLine": grid_line, "studentsOnAGpu": students_on_a_gpu}
CASES = {
    "spanS": {
        **dict.fromkeys(("90m", "1h30m", " 1H 30min ", "1:30:00", "1.5 hours", "0-01:30:00", "5400 secs"), 5400),
        "1w": 604_800,
        "2 weeks": 1_209_600,
        "1y": 31_536_000,
        ".5d": 43_200,
        "2-12:00:00": 216_000,
        "0s": 0,
        **dict.fromkeys(("", "90", "1:30", "1h30", "-5m", "1,5h", "1:75:00", "5 months", "1.h", "1ms")),
    },
    "memoryMib": {
        **dict.fromkeys(("16G", "16GB", "16GiB", " 16 gb", "16Gi", "16384M"), 16_384),
        ".5g": 512,
        "1T": 1024**2,
        **dict.fromkeys(("", "16", "16K", "-1G", "1,5G", "G")),
    },
    "gridLine": {
        **{text: ["lr", ["0.10", "1e-3"]] for text in ("lr=0.10,1e-3", " lr = 0.10 , 1e-3", "lr: [0.10, 1e-3]")},
        """size="64,64", 'a b', '', it's""": ["size", ["64,64", "a b", "", "it's"]],
        "url=http://a/?b=c": ["url", ["http://a/?b=c"]],
        **dict.fromkeys(("lr", "lr=", "lr=[]", "=1", "lr=0.1,", "lr=1,,2", "l r=1")),
    },
    "studentsOnAGpu": {(2, 8): 4, (32, 8): 4, (33, 8): 5, (500, 2): 20, (40, 0): 4, (0, 0): 4},
}
CALLS = [(name, each if isinstance(each, tuple) else [each]) for name, cases in CASES.items() for each in cases]
EXPECTED = list(zip(CALLS, (value for cases in CASES.values() for value in cases.values()), strict=True))
IN_NODE = """
const [limits, calls] = JSON.parse(fs.readFileSync(0)), rules = {};
const source = fs.readFileSync("src/api/rules.ts", "utf8");
new Function("exports", require("typescript").transpile(source, { module: "commonjs", target: "es2022" }))(rules);
JSON.stringify([limits.map((name) => rules[name]), calls.map(([name, given]) => rules[name](...given))]);
"""


def in_python(name, given):
    try:
        return json.loads(json.dumps(RULES[name](*given)))
    except ValueError:
        return None


def test_the_python_meets_each_case():
    assert [(call, in_python(*call)) for call in CALLS] == EXPECTED


def test_the_pages_meet_each_case_and_know_the_same_limits():
    asked, web = json.dumps([list(LIMITS), CALLS]).encode(), Path(__file__).parents[2] / "web"
    limits, answers = json.loads(subprocess.check_output(["node", "-p", IN_NODE], input=asked, cwd=web))
    assert dict(zip(LIMITS, limits, strict=True)) == LIMITS
    assert list(zip(CALLS, answers, strict=True)) == EXPECTED
