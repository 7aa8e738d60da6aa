from contextlib import closing

import pytest
import yaml

from gpuyard.hub.settings.routes import SECTIONS
from tests.hub.harness import PASSWORD, RunningHub, ok, refused
from tests.people.test_people import cli

SECRET = "not-for-the-file"


def apply(hub, text, **query):
    return hub.admin.post("/settings/file", files={"file": ("gpuyard.yaml", text.encode())}, params=query)


def exported(hub):
    return hub.admin.get("/settings/file").raise_for_status().text


def changes(answer):
    return [(each["action"], each["part"], each["name"]) for each in ok(answer)["changes"]]


def furnish(hub):
    def add(path, /, **body):
        return ok(hub.admin.post(path, json=body))

    add("/users", username="teacher1", password=PASSWORD, role="manager", full_name="null", quota_gpus=2)
    add("/users", username="007", password=PASSWORD, student_id="0123", full_name="Élève: 学生 #1", groups=[2000])
    project = add("/projects", name="no", members=["007"], managers=["teacher1"], quota_gpus=0.5)["id"]
    add("/templates", name="1.10", image="busybox", command=["sh", "-c", "a\n\tb\u2028 "], env={"N": "010", "E": ""})
    add("/folders", name="data", path="/data/sets", project_id=project)
    add("/registries", address="registry.example/lab", username="robot", password=SECRET, project_id=project)
    add("/alert-channels", name="mail", url=f"mailto://robot:{SECRET}@127.0.0.1?from=hub@uni.example")
    ok(hub.admin.patch("/settings/mail", json={"channel": "mail"}))
    ok(hub.admin.patch("/settings/builds", json={"repository": "registry.example/lab/own"}))
    directory = {"url": "ldaps://127.0.0.1", "bind_dn": "cn=reader", "user_base": "dc=example", "enabled": True}
    ok(hub.admin.patch("/settings/ldap", json=directory))
    ok(hub.admin.put("/sign-in/secret", json={"section": "ldap", "password": SECRET}))


def test_an_export_makes_a_new_hub_the_same_but_for_the_secrets(hub, tmp_path):
    furnish(hub)
    text = exported(hub)
    assert [secret for secret in (SECRET, PASSWORD, "argon2", "gAAAA") if secret in text] == []
    assert list(yaml.safe_load(text)["settings"]) == [section.name for section in SECTIONS]
    assert ok(apply(hub, text)) == {"changes": [], "secrets": []}

    with closing(RunningHub(tmp_path / "new")) as new:
        blank, entries = exported(new), new.log()
        rehearsed = ok(apply(new, text, dry_run=True))
        assert (exported(new), new.log()) == (blank, entries)
        assert ok(apply(new, text)) == rehearsed
        assert exported(new) == text
        [added] = [each["fields"] for each in rehearsed["changes"] if each["name"] == "teacher1"]
        assert {"name": "role", "old": None, "new": "manager"} in added
        assert rehearsed["secrets"] == [
            "Users with no password, who need a sign-in code, LDAP or OIDC: 2.",
            "The password of the registry registry.example/lab.",
            "The URL of the alert channel mail.",
            "The secret for LDAP.",
        ]
        [channel] = ok(new.admin.get("/alert-channels"))["items"]
        refused(new.admin.post(f"/alert-channels/{channel['id']}/test"), 409, "no-url")


def test_nothing_is_deleted_unasked_and_no_user_ever(hub):
    furnish(hub)
    text = "users:\n- username: 007\n  full_name:\n  groups: []\nfolders: []\nsettings:\n  queue: {grace_s: 5}\n"
    said = cli(hub, hub.admin, "settings", "apply", "-", stdin=text).output
    assert "change settings: queue\n  grace_s: 60 -> 5\n" in said
    assert '  full_name: "Élève: 学生 #1" -> null\n2 changes made.' in said
    assert "add --yes" in cli(hub, hub.admin, "settings", "apply", "-", "--prune", stdin=text).output
    assert changes(apply(hub, text, prune=True)) == [("delete", "folders", "data of no")]
    assert "student_id: '0123'" in cli(hub, hub.admin, "settings", "export").output


MISTAKES = {
    "  idle:\n    after_minutes: soon": "Line 5: The after_minutes must be a valid integer",
    "  idle:\n    after_minute: 5": 'Line 5: There is no key "after_minute" here; the nearest is "after_minutes".',
    "  queue: {}": "Line 4: The key queue was given already, on line 2.",
    "  network:\n    reachable:\n    - 10.0.0.0/8\n    - nowhere": "Line 7: The reachable.1 must be an IPv4",
    "  mail:\n    channel: none": "Line 4: There is no alert channel for mail named none",
    "\tidle:": "Line 4: It is indented with a tab",
    "projects:\n- name: a\n- name: b\n  members: [nobody]": "Line 6: There is no user named nobody.",
    "projects:\n- name: a\n- name: a": "Line 6: The entry a was given already, on line 5.",
    "projects:\n  name: a": "Line 4: A list belongs here",
    "projects:\n- members: []": "Line 5: The field name is required.",
    "folders:\n- {name: a, path: /data, project: b}": "Line 5: There is no project named b.",
    "users:\n- username: admin\n  role: member": "Line 5: admin is the only admin",
    "users:\n- username: a\n  password: 12345678": "Line 6: The file takes no secrets",
}


def test_a_mistake_names_its_line_and_nothing_is_applied(hub):
    before = exported(hub)
    for text, sentence in MISTAKES.items():
        answer = apply(hub, f"settings:\n  queue:\n    grace_s: 5\n{text}\n")
        assert answer.json().get("detail", "").startswith(sentence), answer.text
    assert exported(hub) == before


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)
def test_every_setting_explains_itself(section):
    assert [name for name, field in section.model_fields.items() if not field.description] == []
