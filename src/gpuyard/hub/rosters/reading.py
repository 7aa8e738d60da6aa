"""From a file to the people in it, with how it was understood. It needs no database."""

from dataclasses import dataclass, field
from itertools import islice

from gpuyard.hub.errors import Invalid
from gpuyard.hub.rosters.columns import understand
from gpuyard.hub.rosters.entries import Entry, problem, read_entry, why_no_person
from gpuyard.hub.rosters.grids import Grid, read_grid
from gpuyard.hub.rosters.schemas import MAX_PEOPLE, Meaning, RosterChoices, RosterColumn, RosterLayout, RosterProblem

NO_USERNAMES = "no-username-column"
_EXAMPLES = 3
_SHOWN_LENGTH = 100


@dataclass
class Roster:
    layout: RosterLayout
    entries: list[Entry] = field(default_factory=list)
    problems: list[RosterProblem] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def read_roster(content: bytes, choices: RosterChoices | None = None) -> Roster:
    """It blocks, so keep it off the event loop."""
    choices = choices or RosterChoices()
    grid = read_grid(content, choices)
    header_row, meanings = understand(grid.rows, choices)
    header = grid.rows[header_row - 1] if header_row else []
    body = {number: row for number, row in enumerate(grid.rows, 1) if number > header_row and row and row != header}
    if len(body) > MAX_PEOPLE:
        raise Invalid("too-large", f"The roster has {len(body):,} rows, and can have {MAX_PEOPLE:,}; split it.")
    places: dict[Meaning, int] = {meaning: place for place, meaning in enumerate(meanings) if meaning != "ignore"}
    cells = {number: {meaning: _cell(row, at) for meaning, at in places.items()} for number, row in body.items()}
    is_usable = "username" in places or "email" in places
    others = {number: why for number in body if is_usable and (why := why_no_person(cells[number]))}
    people = {number: row for number, row in body.items() if number not in others}

    roster = Roster(_layout(grid, header_row, meanings, list(people.values())))
    roster.skipped = [f"Row {number}: {why}." for number, why in others.items()]
    roster.problems = _doubts(grid, choices, people)
    if not is_usable:
        return _noted(roster, NO_USERNAMES, "No column is known to hold usernames or emails; say which one does.")
    if not people:
        return _noted(roster, "no-people", f"There is nobody beneath the header, which is row {header_row}.")
    if not choices.columns and len(places) == 1 < len(meanings) and not header_row:
        _noted(roster, "no-header", "There is no header, so only the emails are used; say what the other columns hold.")
    is_ragged = 2 * sum(len(row) > len(header) for row in people.values()) <= len(people)
    for number, row in people.items():
        if header and is_ragged and len(row) > len(header) and grid.sheet is None:
            cause = "it has more cells than the header; put quotes around a value that holds the delimiter."
            roster.problems.append(problem(number, "extra-cells", cause, left_out=True))
        elif entry := read_entry(number, cells[number], roster.problems):
            roster.entries.append(entry)
    return roster


def _cell(row: list[str], place: int) -> str:
    return row[place] if place < len(row) else ""


def _noted(roster: Roster, code: str, detail: str) -> Roster:
    roster.problems.append(RosterProblem(row=None, code=code, detail=detail, left_out=False))
    return roster


def _layout(grid: Grid, header_row: int, meanings: list[Meaning], people: list[list[str]]) -> RosterLayout:
    header = grid.rows[header_row - 1] if header_row else []
    columns = [
        RosterColumn(
            heading=_cell(header, place)[:_SHOWN_LENGTH] or None,
            meaning=meaning,
            examples=list(islice(filter(None, (_cell(row, place)[:_SHOWN_LENGTH] for row in people[:50])), _EXAMPLES)),
        )
        for place, meaning in enumerate(meanings)
    ]
    return RosterLayout(
        columns=columns,
        header_row=header_row,
        encoding=grid.encoding,
        encoding_guessed=grid.encoding_guessed,
        sheet=grid.sheet,
        sheets=grid.sheets,
    )


def _doubts(grid: Grid, choices: RosterChoices, people: dict[int, list[str]]) -> list[RosterProblem]:
    doubts = []
    accented = ((number, cell) for number, row in people.items() for cell in row if not cell.isascii())
    if grid.encoding_guessed and (first := next(accented, None)):
        cause = (
            f"the file does not name its encoding. As {grid.encoding}, which is a guess, it reads "
            f'"{first[1][:_SHOWN_LENGTH]}"; if that is wrong, choose another encoding.'
        )
        doubts.append(problem(first[0], "encoding-guessed", cause, left_out=False))
    if len(grid.sheets) > 1 and not choices.sheet:
        detail = f"Of {len(grid.sheets)} sheets, only {grid.sheet} is read; choose another to import that too."
        doubts.append(RosterProblem(row=None, code="several-sheets", detail=detail, left_out=False))
    return doubts
