"""Sign-in codes, two-step sign-in, and an admin's resets."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import urlsplit

from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call, taking
from gpuyard.hub.api.fields import Id
from gpuyard.hub.api.routers import api_router
from gpuyard.hub.auth import resets, totp
from gpuyard.hub.auth.codes import issue_codes
from gpuyard.hub.auth.guessing import Guesses
from gpuyard.hub.auth.passwords import WrongPassword, check_password
from gpuyard.hub.auth.rights import Action
from gpuyard.hub.auth.rules import still_as_checked
from gpuyard.hub.auth.schemas import CodeRequest, CodeSheet, RecoveryCodes, TotpProof, TotpSecret, TotpSetup
from gpuyard.hub.errors import Conflict, Forbidden, Unauthenticated
from gpuyard.hub.store.base import now

router = api_router("sign-in")
SettingUp = Annotated[Call, taking(Action.SET_UP_TOTP)]
Resetting = Annotated[Call, taking(Action.RESET_SIGN_IN)]


@router.post("/sign-in-codes", status_code=201)
async def create_codes(body: CodeRequest, call: Annotated[Call, taking(Action.ISSUE_CODES)]) -> CodeSheet:
    """Sign-in codes, shown this once. Whoever gets none is in `skipped`, with the reason."""
    url = call.hub.address.for_others(str(call.request.base_url))
    return await call.create(
        CodeSheet, lambda db: CodeSheet(**dict(issue_codes(db, call.act, body.user_ids, body.reset)), url=url)
    )


@contextmanager
def _staying_signed_in() -> Iterator[None]:
    """A 401 would tell the browser that its token is bad."""
    try:
        yield
    except Unauthenticated as error:
        raise Forbidden(
            error.code, "The password is wrong." if isinstance(error, WrongPassword) else str(error)
        ) from error


@router.get("/me/totp/secret")
async def new_totp_secret(call: SettingUp) -> TotpSecret:
    """A fresh secret for an authenticator app. Nothing changes until PUT /me/totp."""
    host = urlsplit(call.hub.address.for_others(str(call.request.base_url))).hostname
    return totp.new_secret(f"{call.actor.name}@{host}")


@router.put("/me/totp")
async def turn_totp_on(body: TotpSetup, call: SettingUp) -> RecoveryCodes:
    """Also ends your other sign-ins. Personal tokens stay."""
    with _staying_signed_in():
        user = await check_password(call.hub, call.act, call.actor.name, body.password)
        return await call.change(
            lambda db: totp.turn_on(db, call.act, call.hub.vault, still_as_checked(db, user), body, now())
        )


@router.post("/me/totp/off", status_code=204)
async def turn_totp_off(body: TotpProof, call: SettingUp) -> None:
    def rule(db: Session) -> None:
        user = still_as_checked(db, checked)
        if not user.has_totp:
            raise Conflict("totp-off", "Two-step sign-in is off already.")
        totp.spend(call.act, call.hub.vault, user, body.otp, now())
        totp.turn_off(user)
        call.act.detail = "Turned off."

    with _staying_signed_in():
        checked = await check_password(call.hub, call.act, call.actor.name, body.password)
        with call.hub.service(Guesses).otp(checked):
            await call.change(rule)


@router.delete("/users/{id}/totp", status_code=204)
async def remove_totp(id: Id, call: Resetting) -> None:
    """For a lost phone. It also revokes their tokens."""
    await call.change(lambda db: resets.remove_totp(db, call.act, id))


@router.delete("/users/{id}/sign-in", status_code=204)
async def release_account(id: Id, call: Resetting) -> None:
    """Forget their password or their link to LDAP or OIDC. The next sign-in under that name gets the account."""
    await call.change(lambda db: resets.release(db, call.act, id))
