"""Writes the settings file."""

import textwrap
from collections.abc import Iterable

import yaml
from sqlalchemy.orm import Session

from gpuyard.hub.settings.lists import LISTS
from gpuyard.hub.settings.section import Section
from gpuyard.hub.store.vault import Vault

_OPENING = (
    "# The settings of a gpuyard hub, without passwords or other secrets.\n"
    "# Apply them with `gpuyard settings apply FILE`. Whatever is left out of this file stays as it is.\n"
)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    """Escaped where it holds a line break or an odd space, which an editor would be free to change."""
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if text.isprintable() else '"')


_Dumper.add_representer(str, _text)


def export(db: Session, vault: Vault, sections: Iterable[type[Section]]) -> str:
    parts = [_OPENING, "\nsettings:\n"]
    for section in sections:
        parts.append(f"  {section.name}:\n")
        for name, value in section.read(db).model_dump(mode="json").items():
            words = textwrap.wrap(section.model_fields[name].description or "", 110)
            parts += [*(f"    # {line}\n" for line in words), textwrap.indent(_yaml({name: value}), "    ")]
    for kind in LISTS:
        entries = [{key: each[key] for key in kind.keys} | each for each in kind(db, vault).entries().values()]
        parts.append(f"\n{_yaml({kind.name: entries})}")
    return "".join(parts)


def _yaml(values: object) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10**6)
