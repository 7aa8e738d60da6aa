import pytest

from gpuyard.client.build_files import members_of, read_text
from gpuyard.errors import GpuyardError
from gpuyard.protocol.builds import MAX_CONTEXT_BYTES
from gpuyard.protocol.dockerfile import BadDockerfile, read_dockerfile

CLEAN = 'FROM ubuntu:24.04\n# Größe\nRUN apt-get update && \\\n    echo "café"\n'


def written(text, **args):
    recipe = read_dockerfile(text, args)
    lines = recipe.written({name: f"<{name}>" for name in recipe.images}, "ours=1").splitlines()
    return [line for line in lines[1:] if not line.startswith(("LABEL ours", "ENV NVIDIA_IMEX"))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_dockerfile_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "Dockerfile").write_text(CLEAN, encoding=encoding, newline=ending)
    expected = ["FROM <ubuntu:24.04> AS stage-0", 'RUN apt-get update &&     echo "café"']
    assert written(read_text(tmp_path / "Dockerfile")) == expected


def test_every_image_is_found_also_through_variables_and_no_stage_is_taken_for_one():
    text = """ARG TAG=1
        FROM --platform=$BUILDPLATFORM base:${TAG} as Tools
        FROM tools
        ARG TAG
        ENV OTHER=other
        COPY --link --from=$OTHER:$TAG --chown=1:1 /a /b
        COPY --from=TOOLS /a /b
        ADD $UNKNOWN /b
    """
    assert written(text, TAG="2") == [
        "ARG TAG=1",
        "FROM <base:2> AS stage-0",
        "FROM stage-0 AS stage-1",
        "ARG TAG",
        "ENV OTHER=other",
        'COPY --from=<other:2> --chown=1:1 [".//a", "/b"]',
        'COPY --from=0 [".//a", "/b"]',
        'ADD ["./$UNKNOWN", "/b"]',
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ADD http://files.example/a /a", "cannot fetch"),
        ('add ["HTTPS://files.example/a", "/a"]', "cannot fetch"),
        ("ADD $ADDRESS /a", "cannot fetch"),
        ("ADD git@files.example:lab/code.git /a", "cannot fetch"),
        ("ONBUILD ADD a /a", "ONBUILD"),
        (f"FROM sha256:{'a' * 64}", "not an id"),
        ("COPY --from=0123456789ab /a /a", "not an id"),
        ("COPY --from=5 /a /a", "earlier stage"),
        ("FROM Ubuntu", "not the name of an image"),
        ("FROM --platform=linux/arm64 ubuntu", "--platform"),
        ("RUN --network=host true", "--network"),
        ("RUN --mount=type=bind,from=other true", "--mount"),
        ("RUN <<END\ntrue\nEND", "here-document"),
        ("RUN echo \\\\", "ends in"),
        ("LABEL gpuyard.own=", "gpuyard's own"),
        ("LABEL $KEY=1", "can hold only"),
        ('ENV "$KEY"=all', "can hold only"),
        ("RNU true", "unknown instruction: RNU"),
        ("RUN a\x00b", "U+0000"),
        ("RUN " + "a" * 60_000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_made_safe_is_refused_with_its_line(line, cause):
    with pytest.raises(BadDockerfile, match=r"^Line 4 of the Dockerfile: ") as refusal:
        read_dockerfile(f"FROM ubuntu\n\nARG ADDRESS=http://files.example/a\n{line}\nRUN true\n", {})
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no FROM"), ("RUN true", "before the first FROM"), ("# syntax=lab/other\nFROM a", "Line 1 .* own syntax")],
)
def test_a_file_that_does_not_start_as_a_dockerfile_is_refused(text, cause):
    with pytest.raises(BadDockerfile, match=cause):
        read_dockerfile(text, {})


def test_a_folder_over_the_limit_is_refused_unless_the_large_file_is_ignored(tmp_path):
    with (tmp_path / "weights.pt").open("wb") as file:
        file.truncate(MAX_CONTEXT_BYTES)
    (tmp_path / "link").symlink_to("weights.pt")
    with pytest.raises(GpuyardError, match=r"a build takes 2 GB.*\.dockerignore"):
        members_of(tmp_path, tmp_path / "Dockerfile")
    (tmp_path / ".dockerignore").write_text("*.pt")
    assert [(info.name, info.linkname) for _, info in members_of(tmp_path, tmp_path / "Dockerfile")] == [
        ("link", "weights.pt")
    ]
