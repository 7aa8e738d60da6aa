"""What the docs name is there: commands, flags, files and errors."""

import json
import re
import runpy

import click
import pytest

from gpuyard.cli.main import main
from tests.docs.pages import FILES, PAGES, ROOT, fences, headings, spans

FLAG = re.compile(r"(?<![\w'\"-])--?[a-z][a-z-]*")
OF_OTHER_PROGRAMS = {
    "curl": "--insecure --pinnedpubkey",
    "docker": "--build --chmod --link --mount --network",
    "vllm": "--gpu-memory-utilization",
    "a simulated program": "--batch",
}


def subcommand(command, word):
    return command.get_command(click.Context(command), word) if isinstance(command, click.Group) else None


def flags(command):
    return {"--help"} | {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


def every_flag(command=main):
    names = command.list_commands(click.Context(command)) if isinstance(command, click.Group) else ()
    return flags(command).union(*(every_flag(subcommand(command, name)) for name in names))


def unknown_in(invocation):
    command, words = main, invocation.split()
    while words and (below := subcommand(command, words[0])):
        command, words = below, words[1:]
    is_group = isinstance(command, click.Group)
    if is_group and words and re.fullmatch("[a-z][a-z-]*", words[0]):
        return {words[0]}
    return set(FLAG.findall(" ".join(words))) - flags(command) - flags(subcommand(command, "list") or command)


def invocations(page):
    """What follows `gpuyard`, up to the next program or a container's own command. Tables leave `gpuyard` out."""
    quoted = [span.content for span in spans(page, "code_inline")]
    lines = [line for text in fences(page, "sh") for line in text.replace("\\\n", "").splitlines()]
    lines += [
        line for text in fences(page, "console") for line in re.findall(r"^\$ (.*)", text.replace("\\\n", ""), re.M)
    ]
    lines += quoted + [f"gpuyard {text}" for text in quoted if " " in text and subcommand(main, text.split()[0])]
    start = r"(?:^|[|;&] +|\bsudo (?:-\S+ )?|\bexec hub |bin/)gpuyard "
    return [found for line in lines for found in re.findall(start + r"(.*?)(?= -- | [|#>&]|$)", line.strip())]


@pytest.mark.parametrize(
    ("invocation", "unknown"),
    [
        ("run IMAGE --gpus 2 -e A=1", set()),
        ("run IMAGE --gpu 2", {"--gpu"}),
        ("servers --json", set()),
        ("servers reopen gpu-01", {"reopen"}),
    ],
)
def test_a_wrong_command_or_flag_is_noticed(invocation, unknown):
    assert unknown_in(invocation) == unknown


def test_each_command_exists_with_the_flags_that_it_is_given():
    every = [(page.name, each) for page in PAGES for each in invocations(page)]
    assert len(every) > 400
    assert [(page, each, unknown) for page, each in every if (unknown := unknown_in(each))] == []


def test_each_flag_that_stands_alone_is_some_commands():
    known = every_flag() | set(" ".join(OF_OTHER_PROGRAMS.values()).split())
    for script in [*ROOT.glob("bench/*.py"), ROOT / "scripts/screenshots", ROOT / "tests/conftest.py"]:
        known |= set(re.findall(r'"(--[a-z-]+)"', script.read_text()))
    quoted = [(page.name, span.content) for page in PAGES for span in spans(page, "code_inline")]
    named = {(page, flag) for page, text in quoted if text.startswith("--") for flag in FLAG.findall(text)}
    assert sorted((page, flag) for page, flag in named if flag not in known) == []


def test_each_source_file_that_is_named_exists():
    files = "".join(f"/{name}/\n" for name in FILES)
    is_path = re.compile(r"[\w/-]+\.(py|tsx?)|(scripts|tests|bench|deploy|web|src)/[\w./-]+").fullmatch
    quoted = [(page.name, span.content) for page in PAGES for span in spans(page, "code_inline")]
    assert [(page, text) for page, text in quoted if is_path(text) and f"/{text.strip('/')}/" not in files] == []


def test_the_example_of_a_feature_is_in_the_code():
    named = re.findall(r"`(\w+)` in `([\w/.]+)`", (ROOT / "CONTRIBUTING.md").read_text())
    assert len(named) > 6
    for name, path in named:
        file = ROOT / path if path.startswith(("web/", "tests/")) else ROOT / "src/gpuyard" / path
        assert re.search(rf"\b{name}\b", file.read_text()), (name, path)


def test_each_way_through_the_code_leads_from_file_to_file():
    rows = (ROOT / "CONTRIBUTING.md").read_text().partition("| To follow |")[2].splitlines()
    paths = []
    for row in rows:
        folder = ROOT
        for name in re.findall(r"`([\w/.]+)`", row):
            top = ROOT if name.startswith("web/") else ROOT / "src/gpuyard"
            paths.append((top if "/" in name else folder) / name)
            folder = paths[-1].parent
    assert len(paths) > 50
    assert [path for path in paths if not path.exists()] == []


def test_the_architecture_names_every_package():
    named = {span.content for span in spans(ROOT / "docs/architecture.md", "code_inline")}
    packages = {path.parent.name for path in ROOT.glob("src/gpuyard/*/__init__.py")}
    assert "hub" in packages
    assert packages - named == set()


def test_each_heading_of_troubleshooting_is_an_error_in_the_source():
    texts = set().union(*runpy.run_path(str(ROOT / "scripts/sentences"))["wording"]().values())
    texts |= {
        re.sub(r"\{\{\w+\}\}", "{}", str(text))
        for text in json.loads((ROOT / "web/src/app/en.json").read_text()).values()
    }
    sentences = {sentence.removesuffix(".") for text in texts for sentence in text.split(". ")}
    errors = headings(ROOT / "docs/troubleshooting.md", "h3")
    assert errors
    assert [error for error in errors if error.replace("…", "{}") not in sentences] == []
