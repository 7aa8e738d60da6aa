from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from gpuyard.hub.api.fields import DAY_S, MAX_PASSWORD_LENGTH, Answer, Body, Line, Name, Password, satisfying

MAX_TOKEN_DAYS = 5 * 366
MAX_CODES = 5000

Typed = Annotated[str, StringConstraints(max_length=MAX_PASSWORD_LENGTH)]
LifeS = Annotated[int, Field(ge=1, le=MAX_TOKEN_DAYS * DAY_S)]


class SignIn(Body):
    username: Line
    password: Typed = Field(description="Or a sign-in code.")
    new_password: Password | None = Field(default=None, description="Needed with a sign-in code.")
    otp: Line | None = Field(default=None, description="From the authenticator app, or a recovery code.")
    name: Name | None = Field(default=None, description="Makes it a personal token.")
    expires_in_s: LifeS | None = Field(default=None, description="By default, the setting sign-in.session_days.")


class PersonalToken(Body):
    name: Name
    expires_in_s: LifeS | None = None


class Token(Answer):
    id: str
    name: str | None = Field(description="Null: a sign-in, and no personal token.")
    created_at: datetime
    expires_at: datetime


class ListedToken(Token):
    current: bool = Field(description="Whether this request came with it.")


class NewToken(Token):
    token: str


class CodeRequest(Body):
    user_ids: list[Name] = Field(min_length=1, max_length=MAX_CODES)
    reset: bool = Field(default=False, description="Also for those who have a password, and have forgotten it.")


class IssuedCode(Answer):
    user_id: str
    username: str
    full_name: str | None
    code: str
    expires_at: datetime


class NoCode(Answer):
    user_id: str
    username: str
    reason: str


class Codes(Answer):
    codes: list[IssuedCode]
    skipped: list[NoCode]


class CodeSheet(Codes):
    url: str = Field(description="Where they sign in.")


class TotpSecret(Answer):
    secret: str
    uri: str = Field(description="For a QR code.")


class TotpProof(Body):
    password: Typed
    otp: Line


class TotpSetup(TotpProof):
    secret: Annotated[
        str, StringConstraints(max_length=32), satisfying("[A-Z2-7]{32}", "must be one that GET /me/totp/secret gave")
    ]


class RecoveryCodes(Answer):
    recovery_codes: list[str]
