import json
from typing import Any

import yaml

NAMESPACE = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"


def as_yaml(objects: list[dict[str, Any]]) -> str:
    """Through JSON, or a part that is used twice would be written as an alias."""
    return yaml.safe_dump_all(json.loads(json.dumps(objects)), sort_keys=False, default_flow_style=None, width=120)
