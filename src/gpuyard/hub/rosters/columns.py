"""Finds a roster's header, and what each column holds."""

import re
import unicodedata

from gpuyard.hub.errors import Invalid
from gpuyard.hub.rosters.schemas import Meaning, RosterChoices

HEADER_WITHIN_ROWS = 50
EMAIL = re.compile(r"(?:mailto:)?([^@\s<>,;]+@[^@\s<>,;]+)")
# As `_plain` spells them. Of two columns with one meaning, the heading that stands earlier here wins.
_HEADINGS: dict[Meaning, str] = {
    "username": "username sisloginid loginid login loginname netid logon account benutzername anmeldename "
    "nomdutilisateur identifiant nombredeusuario usuario 用户名 账号 帳號",
    "email": "emailaddress email studentemail mail mailaddress emailadresse adresseemail adressemail "
    "adressedecourriel courriel direcciondecorreo correoelectronico correo "
    "电子邮件地址 电子邮件 电子邮箱 邮箱 電子郵件",
    "first_name": "firstname givenname firstnames givennames forename first vorname prenom voornaam 名 名字",
    "last_name": "lastname surname familyname last nachname familienname nomdefamille apellidos apellido "
    "cognome sobrenome achternaam 姓 姓氏",
    "full_name": "fullname studentname student displayname name nom nombre nome naam 姓名 学生姓名 氏名",
    "student_id": "sisuserid studentid idnumber studentnumber studentno orgdefinedid matrikelnummer idnummer "
    "numerodidentification numerodeid 学号 學號 id userid",
    "role": "role",
}
_KNOWN = {word: (meaning, rank) for meaning, words in _HEADINGS.items() for rank, word in enumerate(words.split())}
_EITHER_NAME = ("name", "nom", "nombre", "nome", "naam")  # beside Vorname, Name is the surname


def likeness(rows: list[list[str]]) -> int:
    """How many meanings the likeliest header has."""
    return max(map(_count_known, rows[:HEADER_WITHIN_ROWS]), default=0)


def understand(rows: list[list[str]], choices: RosterChoices) -> tuple[int, list[Meaning]]:
    """The header's row, from 1 or else 0, and the meaning of each column."""
    header_row = _header_row(rows) if choices.header_row is None else choices.header_row
    if header_row > len(rows):
        raise Invalid("invalid", f"The header cannot be row {header_row}; the roster has {len(rows)} rows.")
    width = max(map(len, rows[max(header_row - 1, 0) :]))
    if choices.columns:
        return header_row, _checked(choices.columns, width)
    meanings = _by_headings(rows[header_row - 1] if header_row else [], width)
    if "email" not in meanings and "username" not in meanings:
        _add_by_content(meanings, rows[header_row:])
    return header_row, meanings


def _plain(heading: str) -> str:
    heading = re.sub(r"\(.*\)|\[.*\]", "", heading[:100])
    return "".join(letter for letter in unicodedata.normalize("NFKD", heading).casefold() if letter.isalnum())


def _count_known(row: list[str]) -> int:
    return len({_KNOWN[word][0] for word in map(_plain, row) if word in _KNOWN})


def _header_row(rows: list[list[str]]) -> int:
    start = rows[:HEADER_WITHIN_ROWS]
    first_email = next((at for at, row in enumerate(start) if any(map(EMAIL.fullmatch, row))), None)
    # A row with an address is a person, even one whose role is Student.
    counts = [0 if any(map(EMAIL.fullmatch, row)) else _count_known(row) for row in start]
    best = counts.index(max(counts))
    if counts[best] > 1 or (counts[best] and (best < first_email if first_email is not None else _leads(start, best))):
        return best + 1
    return max((at + 1 for at in range(first_email or 0) if any(start[at])), default=0)


def _leads(rows: list[list[str]], at: int) -> bool:
    """Whether only titles stand above it."""
    return all(sum(map(bool, row)) <= 1 for row in rows[:at])


def _by_headings(header: list[str], width: int) -> list[Meaning]:
    words = [_plain(heading) for heading in header]
    places: dict[Meaning, int] = {}
    for _, place in sorted((_KNOWN[word][1], place) for place, word in enumerate(words) if word in _KNOWN):
        places.setdefault(_KNOWN[words[place]][0], place)
    parts: tuple[Meaning, ...] = ("first_name", "last_name")
    missing = [part for part in parts if part not in places]
    if "full_name" in places and not missing:
        del places["full_name"]
    elif "full_name" in places and len(missing) == 1 and words[places["full_name"]] in _EITHER_NAME:
        places[missing[0]] = places.pop("full_name")
    by_place = {place: meaning for meaning, place in places.items()}
    return [by_place.get(place, "ignore") for place in range(width)]


def _add_by_content(meanings: list[Meaning], rows: list[list[str]]) -> None:
    """Only addresses are plain enough to be known without a heading, and only where one column has them."""
    filled = [row for row in rows[:HEADER_WITHIN_ROWS] if row]
    places = [
        place
        for place in range(len(meanings))
        if 2 * sum(bool(EMAIL.fullmatch(row[place])) for row in filled if place < len(row)) > len(filled)
    ]
    if len(places) == 1:
        meanings[places[0]] = "email"


def _checked(chosen: list[Meaning], width: int) -> list[Meaning]:
    if len(chosen) > width:
        raise Invalid("invalid", f"You gave meanings for {len(chosen)} columns, and the roster has {width}.")
    if twice := next((each for each in chosen if each != "ignore" and chosen.count(each) > 1), None):
        raise Invalid("invalid", f"Two columns are given as {twice}; ignore one of them.")
    return [chosen[place] if place < len(chosen) else "ignore" for place in range(width)]
