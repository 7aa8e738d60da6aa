"""The bases of request and answer bodies, and the kinds of text that they share, each with its limit."""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Path
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, StringConstraints

DAY_S = 24 * 3600
MAX_NAME_LENGTH = 100
MAX_PASSWORD_LENGTH = 1024


class Body(BaseModel):
    """An unknown field is refused: ignoring a mistyped `gpu` would start the wrong thing."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Answer(BaseModel):
    model_config = ConfigDict(from_attributes=True, json_schema_serialization_defaults_required=True)


def satisfying(pattern: str, complaint: str) -> AfterValidator:
    """Like a `pattern` constraint, but it complains in words."""
    compiled = re.compile(pattern, re.DOTALL)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


def _of_our_era(at: datetime) -> datetime:
    """Near the ends of the calendar, a change of time zone overflows."""
    if not 1970 <= at.year <= 9000:
        raise ValueError("must be between the years 1970 and 9000")
    return at.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_of_our_era)]
_ONE_LINE = satisfying(r"[^\x00-\x1f\x7f-\x9f]*", "must not hold line breaks or control characters")

Line = Annotated[str, StringConstraints(strip_whitespace=True, max_length=320), _ONE_LINE]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME_LENGTH), _ONE_LINE]
Password = Annotated[str, StringConstraints(min_length=8, max_length=MAX_PASSWORD_LENGTH)]
Id = Annotated[str, Path(max_length=MAX_NAME_LENGTH), _ONE_LINE]
