"""The second step of a local sign-in: a code from an authenticator app (RFC 6238), or a recovery code."""

import base64
import hmac
import secrets
from datetime import datetime

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from sqlalchemy import select
from sqlalchemy.orm import Session

from gpuyard.hub.auth.schemas import RecoveryCodes, TotpSecret, TotpSetup
from gpuyard.hub.auth.secrets import code_digest, paper_code
from gpuyard.hub.auth.tables import Token
from gpuyard.hub.errors import Conflict, Invalid, Unauthenticated
from gpuyard.hub.log.act import Act
from gpuyard.hub.store.vault import Vault
from gpuyard.hub.users.tables import User

STEP_S = 30
RECOVERY_CODES = 8


def _generator(secret: str) -> TOTP:
    return TOTP(base64.b32decode(secret), 6, SHA1(), STEP_S)  # several apps ignore any other choice


def new_secret(account: str) -> TotpSecret:
    secret = base64.b32encode(secrets.token_bytes(20)).decode()
    return TotpSecret(secret=secret, uri=_generator(secret).get_provisioning_uri(account, "gpuyard"))


def _step_of(secret: str, typed: str, now: datetime) -> int | None:
    present, digits = int(now.timestamp()) // STEP_S, "".join(typed.split()).encode()
    near = (present + 1, present, present - 1)  # for a phone's clock and slow fingers
    return next(
        (step for step in near if hmac.compare_digest(_generator(secret).generate(step * STEP_S), digits)), None
    )


def turn_on(db: Session, act: Act, vault: Vault, user: User, setup: TotpSetup, now: datetime) -> RecoveryCodes:
    if user.has_totp:
        raise Conflict("totp-on", "Two-step sign-in is on already; turn it off first.")
    if (step := _step_of(setup.secret, setup.otp, now)) is None:
        raise Invalid("wrong-otp", "That is not the app's code; check that the phone's clock and the hub's are right.")
    codes = [paper_code() for _ in range(RECOVERY_CODES)]
    user.sealed_totp, user.totp_step = vault.seal(setup.secret), step
    user.recovery_digests = tuple(map(code_digest, codes))
    sign_ins = select(Token).where(Token.user_id == user.id, Token.name.is_(None), Token.id != act.actor.token_id)
    for token in db.scalars(sign_ins).all():
        db.delete(token)
    act.detail = "Turned on."
    return RecoveryCodes(recovery_codes=codes)


def turn_off(user: User) -> None:
    user.sealed_totp = user.totp_step = user.recovery_digests = None


def spend(act: Act, vault: Vault, user: User, typed: str | None, now: datetime) -> None:
    """Call it in a write, so that two requests cannot both use one code."""
    if user.sealed_totp is None:
        return
    if not typed:
        raise Unauthenticated("otp-needed", "This account also needs the code from its authenticator app.")
    unused = user.recovery_digests or ()
    if code_digest(typed) in unused:
        user.recovery_digests = left = tuple(each for each in unused if each != code_digest(typed))
        act.detail = f"Used a recovery code; {len(left)} left."
        return
    step = _step_of(vault.unseal(user.sealed_totp), typed, now)
    if step is None:
        raise Unauthenticated("wrong-otp", "That is neither the app's present code nor a recovery code.")
    if step <= (user.totp_step or 0):
        raise Unauthenticated("otp-used", "That code was used already; wait for the app's next one.")
    user.totp_step = step
