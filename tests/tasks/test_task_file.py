"""Task files as people write and save them, and the sizes and times in them."""

import time
from datetime import UTC, datetime

import pytest

from gpuyard.shared.quantities import memory_text, span_s, span_text, start_time
from gpuyard.task_file.errors import TaskFileError
from gpuyard.task_file.reading import MAX_BYTES, read

NOW = datetime(2027, 3, 27, 22, 30, tzinfo=UTC)
CLEAN = """\
# Größe
name: "café run"
image: pytorch/pytorch
command: python train.py --lr {lr}
memory: 16GB
time_limit: 1:30:00
env:
  COUNTRY: no
  PYTHON: 3.10
  MODE: 010
grid:
  lr: [1e-3, 0.10]
"""
MEANT = {
    "name": "café run",
    "image": "pytorch/pytorch",
    "command": ["python", "train.py", "--lr", "{lr}"],
    "memory_mib": 16384,
    "time_limit_s": 5400,
    "env": {"COUNTRY": "no", "PYTHON": "3.10", "MODE": "010"},
    "grid": {"lr": ["1e-3", "0.10"]},
}


def options(content):
    return read(content.encode() if isinstance(content, str) else content, "task.yaml", NOW).options


def refusal(content):
    with pytest.raises(TaskFileError) as caught:
        options(content)
    return str(caught.value)


def test_values_stay_as_typed_however_the_file_was_saved():
    saved = [CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")]
    saved += [CLEAN.replace("\n", end) for end in ("\r\n", "\r", " \t\n", "\n\t\n")]
    saved += [CLEAN.rstrip(), f"---\n{CLEAN}---\n", CLEAN.replace(": ", ":\t"), CLEAN.replace("\n  ", "\n\u00a0\u00a0")]
    saved += [CLEAN.replace('"café run"', "\u201ccafé run\u201d"), CLEAN.replace("time_limit", "Time-Limit")]
    for content in saved:
        assert options(content) == MEANT, content
    for word in ("€5", "°C", "µs", "é€"):  # their UTF-8 is good Windows-1252 too
        assert options(f"command: echo café {word}\n".encode())["command"] == ["echo", "café", word]


def test_a_command_is_a_list_or_a_line_of_shell():
    for typed, meant in {
        "[python, a.py, --lr, {lr}, 1e-3, no]": ["python", "a.py", "--lr", "{lr}", "1e-3", "no"],
        "python a.py --note 'two words'": ["python", "a.py", "--note", "two words"],
        "python a.py && python b.py > $GPUYARD_OUTPUT/b": [
            "sh",
            "-c",
            "python a.py && python b.py > $GPUYARD_OUTPUT/b",
        ],
        "python -c 'print(1)' \"a|b\"": ["python", "-c", "print(1)", "a|b"],
        'python a.py "$HOME"': ["sh", "-c", 'python a.py "$HOME"'],
        "SEED=1 python a.py": ["sh", "-c", "SEED=1 python a.py"],
        "|\n  python a.py \\\n    --fast\n": ["python", "a.py", "--fast"],
        "|\n  pip install .\n  python a.py\n": ["sh", "-ec", "pip install .\npython a.py"],
    }.items():
        assert options(f"command: {typed}") == {"command": meant}


def test_runs_can_share_values_by_an_anchor():
    found = options("tasks:\n  - &base {lr: 0.1, seed: 1}\n  - {<<: *base, seed: 2}\n")
    assert found == {"tasks": [{"lr": "0.1", "seed": "1"}, {"lr": "0.1", "seed": "2"}]}


def test_the_fields_of_the_rest_api_are_keys_too():
    found = options('{"memory_mib": 512, "time_limit_s": 60, "gpu_share": null, "env": ["A=b=c"], "home": false}')
    assert found == {"memory_mib": 512, "time_limit_s": 60, "env": {"A": "b=c"}, "home": False}


def test_a_fault_names_its_line_and_its_cause():
    for lines, cause in {
        "gpsu: 2": 'line 2: there is no key "gpsu"; the nearest is "gpus".',
        "timeout: 1h": 'the nearest is "time_limit"',
        "gpus: two": 'line 2: gpus: give a whole number, not "two".',
        "gpus: [2]": "line 2: gpus: give one value, not a list.",
        "preemptible: maybe": "line 2: preemptible: give true or false",
        "memory: 16": "line 2: memory: give a number with its unit",
        "time_limit: 90": "line 2: time_limit: give a number with its unit",
        "time_limit: 1:30": "line 2: time_limit: 1:30 can be hours or minutes; write 1h30m or 1m30s.",
        "image: other": "line 2: image was given already, on line 1.",
        "memory: 1G\nmemory_mib: 5": "line 3: memory_mib was given already, on line 2.",
        "env:\n  A: 1\n  A: 2": "line 4: A was given already, on line 3.",
        "env:\n  A: [1]": "line 3: A: give one value",
        "env:\n\tA: 1": "line 3: it is indented with a tab",
        "env:\n  A: 1\n\tB: 2": "line 4: it is indented with a tab",
        "env:\nSEED: 1": "If it belongs to env, indent it",
        "gpus:2\nname: a": "line 2: a key's colon needs a space",
        "cron: */5 * * * *": "line 2: YAML has its own use for a leading *",
        "command: [python, --lr={lr}]": "line 2: YAML has its own use for braces",
        "command: echo done: all": "line 2: its value holds a colon",
        "command: echo \u201ctwo words\u201d": "line 2: command: it has a curly quote",
        "command: python a.py \u2013epochs 3": "line 2: command: it has a long dash",
        "command: echo 'open": "line 2: command: it has a quote that is never closed",
        "command:\n  - pip install .\n  - python a.py": "line 2: command: a list has one word in each item",
        'name: "open\ngpus: 1': "line 2: a quote or a bracket that opens here",
        "grid:\n  lr: 0.1,0.01": "line 3: lr: write a list in brackets",
        "tasks:\n  - {lr: 1}\n  - {rl: 2}": "line 4: this task and the first differ in lr",
        "at: 2020-01-05 09:00": "line 2: at: 2020-01-05 09:00 is in the past.",
        "name: !!python/name:os.getcwd ''": "line 2: the file takes no tags",
        "---\nimage: other": "line 3: a second document begins",
    }.items():
        assert cause in refusal(f"image: busybox\n{lines}\n"), lines


def test_every_limit_is_stated():
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    axes = "".join(f"  {name}: {list(range(13))}\n" for name in "abc")
    for content, cause in [
        ("", "task.yaml is empty"),
        ("#" * (MAX_BYTES + 1), "larger than 1 MiB"),
        ("env: " + "[" * 5000, "nested more than 20 deep"),
        (f"a0: &a0 x\n{laughs}", "more than 250,000 values"),
        ("env: &loop {<<: *loop}", "inside its own anchor"),
        (f"grid:\n{axes}", "line 1: the sweep makes 2,197 tasks, and a sweep can have 2,000"),
    ]:
        assert cause in refusal(content)


def test_sizes_and_times_are_written_as_they_are_read_and_a_slip_gets_examples():
    assert [span_s(span_text(seconds)) for seconds in (1, 5400, 90_061)] == [1, 5400, 90_061]
    assert [memory_text(mib) for mib in (1536, 2048)] == ["1536M", "2G"]
    for text in ("", "1h30", "-5m", "1,5h", "1:75:00", "5 months"):
        with pytest.raises(ValueError, match="with its unit"):
            span_s(text)


@pytest.fixture
def in_paris(monkeypatch):
    with monkeypatch.context() as environment:
        environment.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


def test_a_start_time_is_local_and_minds_the_night_when_the_clocks_change(in_paris):
    for text, meant in {
        "23:45": "2027-03-27T23:45:00+01:00",
        "22:00": "2027-03-28T22:00:00+02:00",
        "10pm": "2027-03-28T22:00:00+02:00",
        "tomorrow 23:45": "2027-03-28T23:45:00+02:00",
        "2028-01-05 9:00": "2028-01-05T09:00:00+01:00",
        "2028-01-05T09:00Z": "2028-01-05T10:00:00+01:00",
    }.items():
        assert start_time(text, NOW).isoformat() == meant
    for text in ("25:00", "9", "01/05/2028 09:00", "2028-02-30"):
        with pytest.raises(ValueError, match="such as 22:00"):
            start_time(text, NOW)
