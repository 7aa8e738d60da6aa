"""Signing in by name: with a sign-in code, a local password or an LDAP password."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy.orm import Session

from gpuyard.hub.api.call import Call
from gpuyard.hub.auth import codes, rules, totp
from gpuyard.hub.auth.guessing import Guesses
from gpuyard.hub.auth.passwords import WrongPassword, check_password
from gpuyard.hub.auth.schemas import NewToken, SignIn
from gpuyard.hub.auth.secrets import code_digest, hash_password
from gpuyard.hub.directories.accounts import NotAdmitted, Person, admit, valid_username
from gpuyard.hub.directories.settings import LdapSettings, Provider
from gpuyard.hub.errors import Invalid, Unauthenticated, Unavailable
from gpuyard.hub.store.base import now
from gpuyard.hub.users.rules import find_user
from gpuyard.hub.users.tables import User

# Their own, so that a directory which hangs holds up nothing else.
ldap_threads = ThreadPoolExecutor(16, "ldap")


async def sign_in(call: Call, body: SignIn) -> NewToken:
    def look(db: Session) -> tuple[User | None, bool, LdapSettings]:
        user = find_user(db, body.username)
        if user:
            call.act.target = user.target
        return user, bool(user and codes.matching_code(db, user, body.password)), LdapSettings.read(db)

    user, by_code, ldap = await call.read(look)
    if user and by_code:
        return await _by_code(call, body, user)
    if ldap.enabled and not (user and user.password_hash):  # a local password is never sent anywhere
        return await _by_ldap(call, body, ldap)
    return await _let_in(call, body, await check_password(call.hub, call.act, body.username, body.password))


async def _by_code(call: Call, body: SignIn, user: User) -> NewToken:
    if body.new_password is None:
        del call.request.state.act  # every student takes this step, and it is no refusal to log
        raise Unauthenticated("new-password-needed", "The sign-in code is right; now choose a password.")
    if code_digest(body.new_password) == code_digest(body.password):
        raise Invalid("invalid", "Choose a password other than the code, which is on paper.")
    call.act.actor = user.actor
    return await _let_in(call, body, user, await hash_password(body.new_password))


async def _let_in(call: Call, body: SignIn, checked: User, new_hash: str | None = None) -> NewToken:
    def rule(db: Session) -> NewToken:
        user = rules.still_as_checked(db, checked)
        totp.spend(call.act, call.hub.vault, user, body.otp, now())
        if new_hash:
            codes.redeem(db, call.act, user, body.password, new_hash)
        return rules.issue(db, user.id, body.expires_in_s, body.name)

    with call.hub.service(Guesses).otp(checked):
        return await call.create(NewToken, rule)


async def _by_ldap(call: Call, body: SignIn, settings: LdapSettings) -> NewToken:
    settings.check()
    from gpuyard.hub.directories import ldap

    # Windows users type CAMPUS\name. Only a plain name is sent: a directory ignores spaces and the like, so each
    # spelling would get its own tries.
    name = valid_username(settings.without_domain(body.username.rpartition("\\")[2]))
    if name is None:
        raise WrongPassword
    secret = await call.read(lambda db: settings.secret(db, call.hub.vault))
    try:
        with call.hub.service(Guesses).password(name, None, call.act.address):
            person = await asyncio.wrap_future(ldap_threads.submit(ldap.sign_in, settings, secret, name, body.password))
            if person is None:
                raise WrongPassword
    except Unavailable as error:
        await call.hub.refusals.record(call.act, str(error))  # for the admin: a stranger need not learn the DNs
        del call.request.state.act
        raise Unavailable(
            error.code, "The directory cannot check your password now; the hub's log says why."
        ) from error
    return await let_in_from_outside(call, settings, person, body.expires_in_s, body.name)


async def let_in_from_outside(
    call: Call, settings: Provider, person: Person, life_s: int | None = None, token_name: str | None = None
) -> NewToken:
    user = await call.hub.store.write(lambda db: admit(db, settings, person))
    if user is None:
        raise NotAdmitted(settings.without_domain(person.username))
    call.act.target = user.target
    call.act.actor, call.act.detail = user.actor, f"Through {settings.title}."
    return await call.create(
        NewToken, lambda db: rules.issue(db, rules.still_as_checked(db, user).id, life_s, token_name)
    )
