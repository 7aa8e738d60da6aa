"""A feature that adds a file to the data folder must say whether a backup holds it."""

import ast
from importlib import import_module
from pathlib import Path

import gpuyard.hub
from tests.backups.accounting import is_accounted_for

HUB = Path(gpuyard.hub.__file__).parent
# These get the folder itself. The first three put their FILE_NAME there, and test_real_restore.py sees the rest.
GIVEN_THE_FOLDER = {
    "Archive": "gpuyard.hub.history.archive",
    "Book": "gpuyard.hub.usage.book",
    "Index": "gpuyard.hub.log.index",
}
OWN_NAMES = {
    "Vault",
    "held_database",
    "database_url",
    "remember_database",
    "require_openable",
    "upgrade",
    "held_folder",
    "own_files",
}


def uses_of_the_folder(source):
    """For each `options.data`: the name that is joined to it, or else the function that it is given to."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr == "data" and ast.unparse(node.value).endswith("options"):
            user = parents[node]
            if isinstance(user, ast.Attribute) and user.attr in ("absolute", "resolve"):
                user = parents[parents[user]]
            if isinstance(user, ast.BinOp) and isinstance(user.right, ast.Constant):
                yield "name", user.right.value
            elif isinstance(user, ast.Call) and ast.unparse(user.func) == "asyncio.to_thread":
                yield "use", ast.unparse(user.args[0])
            else:
                yield "use", ast.unparse(user.func if isinstance(user, ast.Call) else user)


def unaccounted(source):
    return [
        text
        for kind, text in uses_of_the_folder(source)
        if not (is_accounted_for(text) if kind == "name" else text in (*GIVEN_THE_FOLDER, *OWN_NAMES))
    ]


def test_every_name_that_the_hub_joins_to_its_folder_is_backed_up_or_listed_as_not_needed():
    sources = {path: path.read_text() for path in HUB.rglob("*.py") if path.parent.name not in ("backups", "hubs")}
    found = {path.name: unaccounted(source) for path, source in sources.items() if "options.data" in source}
    assert len(found) > 3
    assert {name: texts for name, texts in found.items() if texts} == {}, "Add it to hub/backups/contents.py."
    assert all(is_accounted_for(import_module(module).FILE_NAME) for module in GIVEN_THE_FOLDER.values())


def test_a_new_name_or_a_new_user_of_the_folder_is_noticed():
    source = "a = hub.address.options.data.absolute() / 'pools'\nb = Cache(options.data)\nc = options.data / 'tls'"
    assert sorted(unaccounted(source)) == ["Cache", "pools"]
