from pydantic import Field

from gpuyard.hub.auth.schemas import MAX_TOKEN_DAYS
from gpuyard.hub.settings.section import Section


class SignInSettings(Section):
    name = "sign-in"

    session_days: int = Field(default=30, ge=1, le=366, description="How long a sign-in lasts.")
    longest_token_days: int = Field(
        default=MAX_TOKEN_DAYS, ge=1, le=MAX_TOKEN_DAYS, description="The longest life that a new token may ask for."
    )
    code_days: int = Field(default=14, ge=1, le=120, description="How long a sign-in code can be used.")
