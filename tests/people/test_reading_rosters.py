import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuyard.hub.errors import Invalid
from gpuyard.hub.rosters.reading import read_roster
from gpuyard.hub.rosters.schemas import RosterChoices
from tests.people.workbooks import ods, xlsx, zipped

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Lab 1 (4401),Current Score
,,,,,Manual Posting,
    Points Possible,,,,,10.00,(read only)
"Première, Élève",311,000123,Student.01,GPU-101,9.00,90
"Second, Pupil, Jr.",312,000124,s0002,GPU-101,,
"Student, Test",399,,9f86d081884c7d659a2feaa0c55ad015a3bf4f1b,GPU-101,,
"""
SHEET = [
    ["Class list, autumn"],
    [],
    ["NAME", "vorname", "E-Mail", "Student ID"],
    ["Première", "Élève", "Student.01@uni.example", 123],
    [],
    ["学", "生甲", "20240002@uni.example", "000124"],
]
IN_SHEET = [
    ("student.01", "Élève Première", "Student.01@uni.example", "000123"),
    ("20240002", "学生甲", "20240002@uni.example", "000124"),
]


def read(content, **choices):
    return read_roster(content if isinstance(content, bytes) else content.encode(), RosterChoices(**choices))


def people(roster):
    return [(each.username, each.full_name, each.email, each.student_id) for each in roster.entries]


def problems(roster):
    return [(each.row, each.code, each.left_out) for each in roster.problems]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([f"{c:06}" if isinstance(c, int) else c for c in row] for row in rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("s1@uni.example, s2@uni.example", [None, None]),
        ("s1@uni.example;s2@uni.example;\r\n", [None, None]),
        ("To: 's1@uni.example'; 's2@uni.example'", [None, None]),
        ("To: Pupil One (s1@uni.example) <s1@uni.example>; 's2@uni.example' <s2@uni.example>", ["Pupil One", None]),
        ("s1@uni.example s2@uni.example", [None, None]),
        ("s1@uni.example\u3001s2@uni.example", [None, None]),
        ("Pupil One <s1@uni.example>, s2@uni.example", ["Pupil One", None]),
        ('"One, Pupil" <s1@uni.example>,\n"学生甲" <s2@uni.example>', ["Pupil One", "学生甲"]),
        ("One, Pupil <s1@uni.example>; 'Pupil Two' <s2@uni.example>", ["Pupil One", "Pupil Two"]),
    ],
)
def test_a_mails_recipients_are_a_roster(text, names):
    roster = read(text)
    assert people(roster) == [(f"s{n}", name, f"s{n}@uni.example", None) for n, name in enumerate(names, 1)]
    assert roster.problems == []


@pytest.mark.parametrize(
    ("text", "usernames"),
    [
        ("s1@uni.example,one@home.example", ["s1@uni.example"]),
        ("s1@uni.example,one@home.example\ns2@uni.example,two@home.example", ["s1@uni.example", "s2@uni.example"]),
        ("s1,Pupil One <one@home.example>\ns2,Pupil Two <two@home.example>", ["s1", "s2"]),
        (
            "s1@uni.example,One <one@home.example>\ns2@uni.example,Two <two@home.example>",
            ["s1@uni.example", "s2@uni.example"],
        ),
    ],
)
def test_a_table_of_addresses_is_not_taken_for_recipients(text, usernames):
    assert [each.username for each in read(text, columns=["username", "ignore"]).entries] == usernames


def test_a_canvas_gradebook_gives_its_students_alone():
    roster = read(CANVAS)
    assert people(roster) == [
        ("student.01", "Élève Première", None, "000123"),
        ("s0002", "Pupil Second Jr.", None, "000124"),
    ]
    assert roster.skipped == ["Row 2: it names nobody.", "Row 3: Points Possible.", "Row 6: the test student."]
    assert (roster.problems, roster.layout.columns[3].examples) == ([], ["Student.01", "s0002"])


def test_blackboards_xls_is_read_as_the_text_that_it_is():
    rows = [
        ["Last Name", "First Name", "Username", "Student ID", "Last Access", "Total [Total Pts: 10 Score] |77"],
        ["Première", "Élève", "st.01", "007", "2026-01-05 09:00:00", "9"],
        ["One_PreviewUser", "Teacher", "teacher1_previewuser", "", "", ""],
    ]
    roster = read(as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL).encode("utf-16"))
    assert (people(roster), roster.problems) == ([("st.01", "Élève Première", None, "007")], [])


@pytest.mark.parametrize(
    "text",
    [
        '"First name",Surname,"ID number",Institution,"Email address"\nPupil,One,007,,p.1@uni.example\n',
        "Last Name,First Name,Email Address,ID number,Lab\nDate,,,,5/1\nPoints,,,,10\nOne,Pupil,p.1@uni.example,007,9",
        'sep=;\nname;email;id\n"One, Pupil";p.1@uni.example;="007"\n;;\nname;email;id\n',
        "姓名\t学号\t邮箱\nPupil\u00a0One \t'007\t\u200bp.1@uni.example\n",
    ],
    ids=["moodle", "google-classroom", "excel", "pasted"],
)
def test_with_no_username_column_the_email_gives_it(text):
    roster = read(text)
    assert (people(roster), roster.problems) == ([("p.1", "Pupil One", "p.1@uni.example", "007")], [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_line_end_and_delimiter_gives_the_same_people(encoding):
    for delimiter, line_end in zip(",;\t|", ["\n", "\r\n", "\r", "\r\r\n"], strict=True):
        roster = read(as_csv(SHEET, delimiter=delimiter, lineterminator=line_end).encode(encoding))
        assert (people(roster), roster.problems, roster.entries[1].row) == (IN_SHEET, [], 6)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["Élève Première", "Schüler Groß", "Niño Pequeño"]),
        ("cp1252", ["Pupil Café"]),
        ("mac_roman", ["Élève Première", "Schüler Groß", "Niño Pequeño"]),
        ("cp1250", ["Uczeń Mały", "Žák Třetí"]),
        ("cp1251", ["Первый Студент", "Второй Студент"]),
        ("gb18030", ["学生甲", "学生乙"]),
        ("cp932", ["学生 いち", "学生 に"]),
    ],
)
def test_a_guessed_encoding_is_always_said_to_be_one(encoding, names):
    content = as_csv([["Name", "Username"], *([name, f"s{n}"] for n, name in enumerate(names))]).encode(encoding)
    guessed, chosen = read(content), read(content, encoding=encoding)
    assert [each.full_name for each in guessed.entries] == [each.full_name for each in chosen.entries] == names
    assert (problems(guessed), problems(chosen)) == ([(2, "encoding-guessed", False)], [])
    assert names[0] in guessed.problems[0].detail


@pytest.mark.parametrize("content", [xlsx(Class=SHEET), ods(SHEET)], ids=["xlsx", "ods"])
def test_a_workbook_keeps_the_zeros_that_its_cells_show(content):
    roster = read(content)
    assert (people(roster), roster.problems, roster.layout.header_row) == (IN_SHEET, [], 3)


def test_of_several_sheets_the_roster_is_read_and_the_others_are_offered():
    content = xlsx(Notes=[["Read me"]], Monday=SHEET, Friday=[["Username"], ["s3"]])
    roster = read(content)
    assert (people(roster), problems(roster)) == (IN_SHEET, [(None, "several-sheets", False)])
    assert people(read(content, sheet="Friday")) == [("s3", None, None, None)]


def test_a_list_with_no_header_is_read_by_its_emails_or_as_the_teacher_says():
    assert [each.username for each in read("a.1@uni.example\nb2@uni.example").entries] == ["a.1", "b2"]
    text = "Pupil One\t007\nPupil Two\t008\n"
    assert problems(read(text)) == [(None, "no-username-column", False)]
    assert people(read(text, columns=["full_name", "username"]))[0] == ("007", "Pupil One", None, None)


def test_a_username_that_was_taken_for_a_number_is_mended_or_reported():
    roster = read(
        "Username;Name\n2024001.0;One\n\uff12\uff10\uff12;Two\nNaN;Three\n2.024.004;Four\n2,02E+06;Five\nNan;Six"
    )
    assert [each.username for each in roster.entries] == ["2024001", "202", "2.024.004", "nan"]
    assert problems(roster) == [(4, "no-username", True), (5, "grouped-digits", False), (6, "rounded", True)]


def test_each_doubtful_row_is_named_with_its_cause():
    roster = read(
        "Name,Email,ID\nPupil One,,1\nPupil Two,two at uni.example,2\nPupil Three,o'three@uni.example,3\n"
        "Pup?l Four,p4@uni.example,4\nÃ©lÃ¨ve Five,p5@uni.example,1.23457E+11\nSix, Pupil,p6@uni.example,6\n"
    )
    assert problems(roster) == [
        (2, "no-username", True),
        (3, "bad-email", True),
        (4, "bad-username", True),
        (5, "bad-name", False),
        (6, "bad-name", False),
        (6, "rounded", False),
        (7, "extra-cells", True),
    ]
    assert people(roster) == [("p4", None, "p4@uni.example", "4"), ("p5", None, "p5@uni.example", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01", "neither text nor a workbook"),
        (b"<html><table>", "web page"),
        (b'Name,Username\nOne,s1\n"Two,s2\nThree,s3\n', "Row 3: a quote opens"),
        (b'Username\ns1\n"s2\ns3\n', "Row 3: a quote opens"),
        (b"Username\nstudent-01\nstudent\x00-02\n", "Line 3 holds the control character"),
        (b"Username\n" + b"s\n" * 5001, "can have 5,000"),
        (zipped({"word/document.xml": "<a/>"}), "is damaged"),
        (xlsx('<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>', Class=SHEET), "more than 128 MiB"),
    ],
    ids=["empty", "picture", "page", "quote", "quote-alone", "nul", "long", "document", "bomb"],
)
def test_what_is_no_roster_is_refused_with_the_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content)


@given(st.binary(max_size=30), st.text('",;\t\n\r @a=é', max_size=40), st.sampled_from([None, 0, 1, 2]))
def test_no_file_gets_anything_but_an_answer_or_a_refusal(noise, text, header_row):
    for content in (noise, text.encode(), f"Name,Email\n{text}".encode() + noise):
        try:
            roster = read(content, header_row=header_row)
        except Invalid:
            continue
        assert roster.entries or roster.problems or roster.skipped
