"""Against a real slapd."""

from types import SimpleNamespace

import pytest

from gpuyard.hub.directories import ldap
from gpuyard.hub.directories.settings import LdapSettings
from tests.hub.harness import PASSWORD, ok, refused
from tests.lab import free_port
from tests.lab.directory import GROUPS, LDAP_PASSWORD, PEOPLE, ROOT_DN, ROOT_PASSWORD, SUFFIX, Directory
from tests.signin.steps import as_holder, attempt, cli, kept_anywhere, me, unclaimed

RULES = [
    {"group": f"CN=Staff, {GROUPS}", "role": "manager", "project": "vision-lab", "manages": True},
    {"group": "students", "project": "vision-lab"},
]


@pytest.fixture(scope="module")
def directory(hub, stack, tmp_path_factory):
    directory = Directory(stack, tmp_path_factory.mktemp("slapd"))
    directory.add_group("staff")
    directory.add_group("students")
    ok(hub.admin.post("/projects", json={"name": "vision-lab"}))
    return directory


@pytest.fixture(autouse=True)
def settings(hub, directory):
    values = {"enabled": True, "url": directory.url, "ca": directory.ca, "bind_dn": ROOT_DN, "user_base": PEOPLE}
    values |= {"group_base": GROUPS, "groups": RULES, "domain": "example.org", "default_role": None}
    ok(hub.admin.patch("/settings/ldap", json=values))
    ok(hub.admin.put("/sign-in/secret", json={"section": "ldap", "password": ROOT_PASSWORD}))
    return values


def signed_in(hub, name):
    return as_holder(hub, attempt(hub, name, LDAP_PASSWORD))


def standing(hub, name):
    client = signed_in(hub, name)
    return me(client)["role"], [name in project["managers"] for project in ok(client.get("/projects"))["items"]]


def test_groups_give_a_role_and_a_project_and_take_them_away(hub, directory):
    directory.add("tutor", "staff", "students")
    assert standing(hub, "tutor") == ("manager", [True])
    directory.change("staff", "MODIFY_DELETE", "tutor")
    assert standing(hub, "tutor") == ("member", [False])
    earlier = signed_in(hub, "CAMPUS\\Tutor")
    assert (me(earlier)["full_name"], me(earlier)["email"]) == ("Person tutor", "tutor@example.org")
    directory.change("students", "MODIFY_DELETE", "tutor")
    for _ in range(2):
        refused(attempt(hub, "tutor@example.org", LDAP_PASSWORD), 403, "not-admitted")
    refused(earlier.get("/me"), 401, "bad-token")
    assert not any(kept_anywhere(hub, secret) for secret in (LDAP_PASSWORD, ROOT_PASSWORD))


def test_a_newcomer_needs_a_group_in_the_right_place_or_a_default_role_and_a_promotion_stays(hub, directory):
    directory.add("visitor")
    directory.add_group("students", below=SUFFIX)
    directory.change("students", "MODIFY_ADD", "visitor", below=SUFFIX)
    refused(attempt(hub, "visitor", LDAP_PASSWORD), 403, "not-admitted")
    ok(hub.admin.patch("/settings/ldap", json={"default_role": "viewer"}))
    assert standing(hub, "visitor") == ("viewer", [])
    ok(hub.admin.patch(f"/users/{me(signed_in(hub, 'visitor'))['id']}", json={"role": "manager"}))
    assert standing(hub, "visitor") == ("manager", [])


def test_a_student_from_a_roster_is_the_same_user_and_their_code_ends(hub, directory):
    directory.add("s.0042")
    [id] = unclaimed(hub, hub.admin, "s.0042")
    [slip] = ok(hub.admin.post("/sign-in-codes", json={"user_ids": [id]}))["codes"]
    student = signed_in(hub, "s.0042")
    assert (me(student)["id"], me(student)["signs_in_with"]) == (id, "ldap")
    refused(attempt(hub, "s.0042", slip["code"], new_password=PASSWORD), 401, "wrong-password")
    change = {"current_password": LDAP_PASSWORD, "new_password": PASSWORD}
    refused(student.put("/me/password", json=change), 409, "not-local")


def test_a_local_account_is_taken_over_only_once_an_admin_releases_it(hub, directory):
    directory.add("twin", "students")
    id = me(hub.user("twin"))["id"]
    refused(attempt(hub, "twin", LDAP_PASSWORD), 401, "wrong-password")
    refused(attempt(hub, "twin@example.org", LDAP_PASSWORD), 403, "name-taken")
    assert cli(hub, "sign-in release twin --yes", hub.admin).exit_code == 0
    assert me(signed_in(hub, "twin"))["id"] == id


def test_a_name_that_passes_to_someone_else_does_not_pass_the_account_on(hub, directory):
    directory.add("reused", "students")
    signed_in(hub, "reused")
    directory.admin.delete(f"uid=reused,{PEOPLE}")
    directory.add("reused")
    refused(attempt(hub, "reused", LDAP_PASSWORD), 403, "name-taken")


def test_only_the_right_name_and_password_get_in_and_guessing_stops(hub, directory):
    directory.add("target", "students")
    for name, password in [("target", ""), ("targ*", LDAP_PASSWORD), ("target)(uid=*", LDAP_PASSWORD), ("", "")]:
        refused(attempt(hub, name, password), 401, "wrong-password")
    for number in range(9):
        refused(attempt(hub, f"D{number}\\target", "guess"), 401, "wrong-password")
    refused(attempt(hub, "target", LDAP_PASSWORD), 429, "too-many-tries")


def test_the_test_button_names_each_fault(hub, directory, settings):
    def trial(password=ROOT_PASSWORD, username=None, **changes):
        body = {"settings": settings | changes, "password": password, "username": username}
        return hub.admin.post("/sign-in/ldap/test", json=body)

    directory.add("probe", "staff")
    found = ok(trial(username="probe", url=directory.tls_url, group_filter="(member={dn})"))["user"]
    assert (found["role"], found["projects"]) == ("manager", ["vision-lab"])
    assert "manager" in cli(hub, "sign-in test ldap probe", hub.admin).stdout
    unsaved = f"sign-in test ldap --set user_base=ou=typo,{SUFFIX} --password-stdin"
    assert "noSuchObject" in cli(hub, unsaved, hub.admin, ROOT_PASSWORD).stderr
    assert ok(trial(bind_dn="", start_tls=False, ca="")) == {"user": None}
    faults = {
        "not trusted": [trial(ca=""), trial(ca="", url=directory.tls_url)],
        "mismatch": [trial(url=directory.tls_url.replace("127.0.0.1", "localhost"))],
        "refuses the password": [trial("wrong")],
        "is not set": [trial(None, url=directory.tls_url)],
        "noSuchObject": [trial(user_base=f"ou=typo,{SUFFIX}")],
        "refused": [trial(url=f"ldap://127.0.0.1:{free_port()}")],
    }
    for words, answers in faults.items():
        for answer in answers:
            assert words in refused(answer, 424, "ldap-failed")
    refused(trial(username="prob*"), 404, "no-such-user")


def test_a_new_address_clears_the_secret_and_local_accounts_outlast_a_dead_server(hub):
    assert ok(hub.admin.get("/sign-in/setup"))["secrets"] == ["ldap"]
    exported = cli(hub, "settings export", hub.admin).stdout
    assert (ROOT_DN in exported, "search account" in exported, "gAAAA" in exported) == (True, False, False)
    ok(hub.admin.patch("/settings/ldap", json={"url": f"ldap://127.0.0.1:{free_port()}"}))
    assert ok(hub.admin.get("/sign-in/setup"))["secrets"] == []
    assert ROOT_DN not in refused(attempt(hub, "anyone", LDAP_PASSWORD), 424, "ldap-failed")
    assert ROOT_DN in hub.log("token.create")[0]["detail"]
    ok(attempt(hub, "admin", PASSWORD))


def test_a_wrong_setting_is_refused_by_name(hub):
    wrong = {
        "url": "ldap://host:99999",
        "user_base": "",
        "ca": "text",
        "user_filter": "((a=b)",
        "group_filter": "(a=b)",
    }
    for field, value in wrong.items():
        assert field in refused(hub.admin.patch("/settings/ldap", json={field: value}), 422, "invalid")
    refused(
        hub.admin.patch("/settings/ldap", json={"groups": [{"group": "a", "project": "b"}]}), 422, "no-such-project"
    )


def test_more_groups_than_one_answer_may_hold_are_all_found_however_their_names_are_escaped(directory):
    directory.add("joiner")
    base, member = f"ou=many,{SUFFIX}", f"uid=joiner,{PEOPLE}"
    directory.admin.add(base, "organizationalUnit")
    for name in [*range(200), r"Vision\, Lab"]:
        directory.admin.add(f"cn={name},{base}", "organizationalRole", {"roleOccupant": member})
    search = {"user_base": PEOPLE.replace(",", ", "), "group_base": base, "group_filter": "(roleOccupant={dn})"}
    anonymous = LdapSettings(url=directory.url, start_tls=False, **search)
    found = set(map(anonymous.group_key, ldap.look_up(anonymous, None, "joiner").groups))
    assert len(found) == 201
    assert {anonymous.group_key(name) for name in ("Vision, Lab", rf"CN=Vision\, Lab,{base}")} < found


@pytest.mark.parametrize("code", [19, 48, 53])
def test_a_locked_or_disabled_account_is_a_failed_sign_in_and_no_broken_server(code):
    """slapd answers 49 for these, and 389 Directory Server does not."""
    connection = SimpleNamespace(rebind=lambda *_, **__: False, result={"result": code, "description": ""})
    assert ldap._bind(connection, "uid=locked", "password") is False


def refusing_binds(monkeypatch, code, message):
    """As Active Directory does, by Samba's source. The search is slapd's."""

    def rebind(connection, *_, **__):
        connection.result = {"result": code, "description": "refused", "message": message}

    monkeypatch.setattr(ldap.Connection, "rebind", rebind)


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [("532", "directory-refused", "expired"), ("773", "directory-refused", "new password")]
    + [(data, "wrong-password", "") for data in ("52e", "775")],
)
def test_an_accounts_state_is_told_only_where_it_takes_the_right_password(
    hub, directory, monkeypatch, data, code, words
):
    directory.add(name := f"state-{data}", "students")
    message = f"80090308: LdapErr: DSID-0C0903A9, comment: AcceptSecurityContext error, data {data}, v1db1\0"
    refusing_binds(monkeypatch, 49, message)
    refused(attempt(hub, name, LDAP_PASSWORD), 424, "ldap-failed")
    assert words in hub.log("token.create")[0]["detail"]  # of the search account
    ok(hub.admin.patch("/settings/ldap", json={"bind_dn": ""}))
    assert words in refused(attempt(hub, name, LDAP_PASSWORD), 401, code)


def test_a_server_that_takes_passwords_only_over_tls_says_what_to_do(hub, monkeypatch):
    refusing_binds(monkeypatch, 8, "BindSimple: Transport encryption required.")
    refused(attempt(hub, "anyone", LDAP_PASSWORD), 424, "ldap-failed")
    assert "encryption required; use StartTLS" in hub.log("token.create")[0]["detail"]
