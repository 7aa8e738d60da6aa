"""tsc refuses a key that no catalogue has, and Biome a text between tags. These are the gaps that they leave."""

import json
import re
import runpy
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "web/src"
CODE = {path: path.read_text() for path in SOURCE.rglob("*.ts*") if not path.name.endswith(".d.ts")}
TRANSLATIONS = re.findall(r'"([\w-]+)": \(\) => import', CODE[SOURCE / "i18n/setup.ts"])
# Placeholders, tags, and what is typed as it stands: flags and quoted commands.
KEPT = re.compile(r"\{\{.*?\}\}|\{[a-z_]+\}|</?\w+/?>|--[a-z][a-z-]*|`[^`{]+`")


def flat(messages, prefix):
    for name, message in messages.items():
        if isinstance(message, dict):
            yield from flat(message, f"{prefix}.{name}")
        else:
            yield f"{prefix}.{name}", message


def catalogue(language):
    files = SOURCE.glob(f"*/{language}.json")
    return dict(pair for path in files for pair in flat(json.loads(path.read_text()), path.parent.name))


def test_every_message_is_used():
    code = "\n".join(CODE.values())
    families = tuple(re.findall(r"\bt\(`([\w.]+\.)\$\{", code))
    every = [re.sub(r"_(zero|one|other)$", "", key) for key in catalogue("en")]
    assert len(every) > 100
    assert [key for key in every if f'"{key}"' not in code and not key.startswith(families)] == []


@pytest.mark.parametrize("language", ["en", *TRANSLATIONS])
def test_only_the_gpu_view_says_gb_for_memory(language):
    in_gb = [key for key, message in catalogue(language).items() if re.search(r"\bGB\b", message)]
    settings = ("_gb", "gb_per_user")  # these are in powers of ten
    assert {key.rpartition(".")[0] for key in in_gb if not key.endswith(settings)} == {"servers.gpu"}


def test_no_text_for_people_is_written_into_a_property():
    shown = r"\b(?:title|label|placeholder|text|alt|extra|verb|message|content|blockedBy|\w+Label|\w+Text)"
    written = re.compile(rf"""{shown}(?:=\{{?|: )["'`](?!#)[^"'`]*[A-Za-z]{{2}}""")
    assert [(path.name, found) for path, code in CODE.items() for found in written.findall(code)] == []


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_language_has_every_message_and_no_other(language):
    english, translated = catalogue("en"), catalogue(language)
    assert sorted(english.keys() - translated.keys()) == [], "missing"
    assert sorted(translated.keys() - english.keys()) == [], "not in en.json"
    assert [key for key, message in translated.items() if not message.strip()] == [], "empty"
    assert [key for key in english if set(KEPT.findall(english[key])) != set(KEPT.findall(translated[key]))] == []


@pytest.mark.parametrize("language", TRANSLATIONS)
def test_a_translation_of_the_hubs_sentence_keeps_each_value_and_each_command(language):
    sentences = json.loads((SOURCE / f"i18n/sentences/{language}.json").read_text())
    assert len(sentences) > 100
    for english, translated in sentences.items():
        assert sorted(map(int, re.findall(r"\{\+?(\d)\}", translated))) == list(range(english.count("{}"))), english
        assert translated.strip(), english
        assert set(KEPT.findall(english)) == set(KEPT.findall(translated)), english


def test_every_sentence_of_the_hubs_has_its_translation_and_none_is_left_over():
    assert list(runpy.run_path(str(SOURCE.parents[1] / "scripts/sentences"))["faults"]()) == []


def test_each_language_has_the_same_sentences_of_the_hub():
    first, *others = (json.loads(path.read_text()).keys() for path in SOURCE.glob("i18n/sentences/*.json"))
    assert len(others) == len(TRANSLATIONS) - 1
    assert [first ^ other for other in others] == [set()] * len(others)


def test_no_format_is_left_to_the_browsers_own_language():
    left = re.compile(r"new Intl\.\w+\((?:undefined|\)(?!\.resolvedOptions))|\.toLocale\w*String|<InputNumber\b")
    assert [path.name for path, code in CODE.items() if left.search(code)] == ["NumberInput.tsx"]
