"""Any file gets a result or one clear sentence. bench/fuzz.py tries many more, and measures the costly ones."""

import random
from collections import Counter

import pytest

from gpuyard.errors import GpuyardError
from gpuyard.gpu.report import read_report
from gpuyard.hub.rosters.reading import read_roster
from tests.fuzz.files import COSTLY, KINDS, damaged, outcome
from tests.people.workbooks import xlsx


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_read_or_refused(kind):
    (reader, samples), chance = KINDS[kind], random.Random(0)
    contents = [damaged(chance.choice(samples), chance) for _ in range(3 if "workbook" in kind else 100)]
    counts = Counter(outcome(reader, content) for content in [samples[0], *contents])
    assert counts.keys() == {"read", "refused"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("report: GPUs", "can have 256"),
        ("workbook: one text in every cell", "10,000,000 characters"),
        ("task file: a long alias", "16,000,000 characters"),
        ("task file: one long word", "put it in a script"),
        ("settings: nesting by aliases", "nested more than 20 deep"),
    ],
)
def test_a_small_file_that_would_cost_much_is_refused_with_the_limit(name, cause):
    reader, make = COSTLY[name]
    with pytest.raises(GpuyardError, match=cause):
        reader(make())


def test_tags_and_cells_are_counted_before_they_are_read():
    with pytest.raises(GpuyardError, match="500,000 tags"):
        read_report(f"<nvidia_smi_log>{'<a>' * 500_000}</nvidia_smi_log>")
    with pytest.raises(GpuyardError, match="500,000 cells"):
        read_roster(b"Name,Email\n" + (b"a," * 1000 + b"a\n") * 501)


def test_no_process_name_can_make_a_report_too_large_or_break_it():
    process = f"<process_info><pid>1</pid><process_name>]]>{'<=' * 300_000}</process_name></process_info>"
    [gpu] = read_report(f"<nvidia_smi_log><gpu><processes>{process}</processes></gpu></nvidia_smi_log>")
    assert gpu.processes[0].name == f"]]>{'<=' * 3000}"[:4096]


@pytest.mark.parametrize(("encoding", "name"), [("utf_8", "Élève Dernier"), ("cp1252", "Élève"), ("gb18030", "王小明")])
def test_a_long_rosters_encoding_is_told_from_its_last_row(encoding, name):
    rows = [f"s{number},Pupil,{'x' * 3000}" for number in range(100)]
    roster = read_roster("\n".join(["Username,Name,Notes", *rows, f"last,{name},", *[",,"] * 9]).encode(encoding))
    assert (roster.layout.encoding, roster.entries[-1].full_name) == (encoding, name)


def test_an_id_that_is_stored_with_a_point_keeps_the_zeros_of_its_format():
    row = '<row r="2"><c r="A2" s="1"><v>123.0</v></c></row>'
    assert read_roster(xlsx(row, Class=[["Username"]])).entries[0].username == "000123"
