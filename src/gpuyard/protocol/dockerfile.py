"""Reads a Dockerfile, and writes one that is safe to give to Docker.

Docker's daemon fetches URLs and reads any image with its own rights, outside the owner's network. So it never sees the
user's text: each instruction is written again on one line, and each image is named by an id that has been checked.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from e2b_dockerfile_utils import DockerfileInstruction, DockerfileSyntaxError, ShellLex, parse_dockerfile_ast

from gpuyard.errors import GpuyardError
from gpuyard.protocol.images import is_image_name
from gpuyard.protocol.workloads import RESERVED_ENV

MAX_STEPS = 300
MAX_STEP_BYTES = 60_000  # Docker reads lines of up to 64 KiB

# Python and Go disagree on whether some of these end a line or a word.
_ODD_CHARACTER = re.compile(r"[\x00\x0b\x0c\x1c-\x1f\x85\ud800-\udfff]")
_FRONTEND = re.compile(r"\A(?:#.*\n)*?#\s*syntax\s*=\s*(\S+)", re.IGNORECASE)
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*://|git@", re.IGNORECASE)
_PLAIN_KEY = re.compile(r"""(["']?)([\w./-]+)\1""", re.ASCII)
_OWN_PLATFORM = re.compile(r"--platform=(?:linux/(?:amd64|x86_64)|\$\{?(?:BUILD|TARGET)PLATFORM\}?)")
_SPEED_ONLY = re.compile(r"--link(?:=.*)?|--mount=(?:.*,)?type=cache(?:,.*)?")
# Where nvidia is Docker's default runtime, a step would otherwise get each GPU that its image names.
_NO_GPUS = "ENV " + " ".join(f"{name}={'void' * (name == 'NVIDIA_VISIBLE_DEVICES')}" for name in sorted(RESERVED_ENV))


class BadDockerfile(GpuyardError):
    def __init__(self, line: int | None, why: str) -> None:
        super().__init__(f"Line {line} of the Dockerfile: {why}" if line else f"The Dockerfile {why}")


@dataclass(frozen=True)
class _Step:
    before: str
    image: str | None = None  # whose id stands between the two
    after: str = ""
    typed: str = ""  # with its line's number


@dataclass
class Recipe:
    escape: str
    images: dict[str, int] = field(default_factory=dict)  # each that it uses, with the first line that names it
    steps: list[_Step] = field(default_factory=list)

    def written(self, image_ids: Mapping[str, str], label: str) -> str:
        """The label comes first in each stage, so every step's image has it, and no other label's cache is used."""
        lines = [f"# escape={self.escape}"]
        for step in self.steps:
            lines.append(step.before + (image_ids[step.image] if step.image else "") + step.after)
            if step.before.startswith("FROM "):
                lines += [f"LABEL {label}", _NO_GPUS]
        return "\n".join([*lines, ""])

    def headings(self) -> list[str | None]:
        """For each instruction of `written`, what the user typed, or None where it was added.

        They begin as Docker's own do, and the progress bars of the page and the command go by that.
        """
        headings: list[str | None] = []
        for number, step in enumerate(self.steps, 1):
            headings.append(f"Step {number}/{len(self.steps)} : {step.typed}")
            if step.before.startswith("FROM "):
                headings += [None, None]
        return headings


def read_dockerfile(text: str, args: Mapping[str, str]) -> Recipe:
    """Raises BadDockerfile."""
    text = re.sub(r"\r+\n?", "\n", text.removeprefix("\ufeff"))
    if odd := _ODD_CHARACTER.search(text):
        why = f"it holds the character U+{ord(odd[0]):04X}; save the file as plain UTF-8 text."
        raise BadDockerfile(text.count("\n", 0, odd.start()) + 1, why)
    if (frontend := _FRONTEND.match(text)) and not re.match(r"(?:docker\.io/)?docker/dockerfile\b", frontend[1]):
        raise BadDockerfile(frontend[0].count("\n") + 1, "only Docker's own syntax can be built; remove the line.")
    try:
        tree = parse_dockerfile_ast(text)
    except DockerfileSyntaxError as error:
        raise BadDockerfile(error.line or 1, f"{str(error).partition(': ')[2][:200]}.") from error
    except RecursionError as error:
        raise BadDockerfile(None, "nests its brackets too deeply.") from error
    if len(tree.instructions) > MAX_STEPS:
        raise BadDockerfile(None, f"has more than {MAX_STEPS} instructions.")
    reader = _Reader(tree.escape_token, args)
    for instruction in tree.instructions:
        try:
            reader.take(instruction)
        except ValueError as error:
            raise BadDockerfile(instruction.start_line, f"{str(error)[:300]}.") from error
    if not reader.stages:
        raise BadDockerfile(None, "has no FROM line.")
    return reader.recipe


class _Reader:
    """Each refusal is a ValueError, as the lexer's are."""

    def __init__(self, escape: str, args: Mapping[str, str]) -> None:
        self.recipe = Recipe(escape)
        self.stages: list[str | None] = []  # their names
        self._args = args
        self._values: dict[str, str] = {}
        self._before_stages: dict[str, str] = {}

    def take(self, instruction: DockerfileInstruction) -> None:
        name = instruction.name
        if name == "ONBUILD":
            raise ValueError("ONBUILD cannot be used, since its steps would run unchecked in a later build")
        if instruction.heredocs:
            raise ValueError("a here-document (<<) cannot be built; join the lines with && or COPY a script")
        if not self.stages and name not in ("FROM", "ARG"):
            raise ValueError(f"{name} comes before the first FROM")
        if not instruction.args and not instruction.json:
            raise ValueError(f"{name} needs something after it")
        step = self._step(instruction, [flag for flag in instruction.flags if not _SPEED_ONLY.fullmatch(flag)])
        if step is None:
            return
        line = step.before + step.after
        if line.rstrip().endswith(self.recipe.escape):
            raise ValueError(f"it ends in {self.recipe.escape}, with no line to go on to")
        if len(line.encode()) > MAX_STEP_BYTES:
            raise ValueError(f"it is longer than {MAX_STEP_BYTES:,} bytes")
        if step.image:
            self.recipe.images.setdefault(step.image, instruction.start_line)
        typed = f"{instruction.original.strip()} (line {instruction.start_line})"
        self.recipe.steps.append(replace(step, typed=typed))

    def _step(self, instruction: DockerfileInstruction, flags: list[str]) -> _Step | None:
        name, words = instruction.name, instruction.args
        if name == "FROM":
            _refuse_flags(name, [flag for flag in flags if not _OWN_PLATFORM.fullmatch(flag)])
            return self._from(words)
        if name in ("COPY", "ADD"):
            return self._copy(name, flags, words)
        if name == "HEALTHCHECK":
            return _Step(f"{name} {instruction.original.split(maxsplit=1)[1]}")
        _refuse_flags(name, flags)
        if name in ("ENV", "LABEL"):
            return self._pairs(name, words)
        if name == "ARG":
            for key, has_default, default in (word.partition("=") for word in words):
                fallback = self._expand(default) if has_default else self._before_stages.get(key, "")
                self._values[key] = self._args.get(key, fallback)
        rest = json.dumps(words, ensure_ascii=False) if instruction.json else " ".join(words)
        if rest.startswith("--"):
            raise ValueError(f"what follows {name} cannot start with --")
        return _Step(f"{name} {rest}")

    def _from(self, words: list[str]) -> _Step:
        if len(words) not in (1, 3) or (len(words) == 3 and words[1].upper() != "AS"):
            raise ValueError("write FROM IMAGE, or FROM IMAGE AS NAME")
        if not self.stages:
            self._before_stages = self._values
        self._values = dict(self._before_stages)
        source = self._expand(words[0])
        ending = f" AS stage-{len(self.stages)}"
        if source.lower() in self.stages:
            step = _Step(f"FROM stage-{self.stages.index(source.lower())}{ending}")
        else:
            step = _Step(f"FROM scratch{ending}") if source == "scratch" else _Step("FROM ", _image(source), ending)
        self.stages.append(words[2].lower() if len(words) == 3 else None)
        return step

    def _copy(self, name: str, flags: list[str], words: list[str]) -> _Step:
        options = {key: value for key, _, value in (flag.partition("=") for flag in flags)}
        source = options.pop("--from", None) if name == "COPY" else None
        owner = options.pop("--chown", None)
        _refuse_flags(name, list(options))
        if owner is not None and not re.fullmatch(r"[\w.:${}-]+", owner, re.ASCII):
            raise ValueError("--chown takes USER or USER:GROUP")
        if len(words) < 2:
            raise ValueError(f"{name} needs a source and a destination")
        if any(_REMOTE.match(self._expand(word)) for word in words[:-1]):
            raise ValueError(f"{name} cannot fetch from an address; use RUN with curl, wget or git")
        # With this prefix no variable, not even one of the base image, can turn a source into an address.
        paths = json.dumps([*(f"./{word}" for word in words[:-1]), words[-1]], ensure_ascii=False)
        rest = f" --chown={owner} {paths}" if owner else f" {paths}"
        if source is None:
            return _Step(name + rest)
        source, earlier = self._expand(source), self.stages[:-1]
        if source.lower() in earlier:
            return _Step(f"COPY --from={earlier.index(source.lower())}{rest}")
        if source in map(str, range(len(earlier))):
            return _Step(f"COPY --from={source}{rest}")
        return _Step("COPY --from=", _image(source), rest)

    def _pairs(self, name: str, words: list[str]) -> _Step | None:
        kept = []
        for typed_key, value, equals in zip(words[::3], words[1::3], words[2::3], strict=True):
            if not (plain := _PLAIN_KEY.fullmatch(typed_key)):
                raise ValueError(f"a name in {name} can hold only letters, digits and . _ / -")
            key = plain[2]
            if name == "LABEL" and key.lower().startswith("gpuyard."):
                raise ValueError("labels that start with gpuyard. are gpuyard's own")
            if name == "ENV":
                self._values[key] = self._expand(value)
            if key not in RESERVED_ENV:  # many CUDA Dockerfiles set one, and each container gets its own anyway
                kept.append(f"{key}{equals or ' '}{value}")
        if kept and kept[0].startswith("--"):
            raise ValueError(f"what follows {name} cannot start with --")
        return _Step(f"{name} {' '.join(kept)}") if kept else None

    def _expand(self, word: str) -> str:
        # Patterns in ${…} can take for ever, and values that double themselves can take all memory.
        if re.search(r"\$\{\w+[#%/]", word):
            raise ValueError("${NAME#…}, ${NAME%…} and ${NAME/…} work only in RUN")
        return ShellLex(self.recipe.escape, env=self._values, skip_unset_env=False).process_word(word)[:600]


def _image(name: str) -> str:
    if re.fullmatch(r"sha256:[0-9a-f]+|[0-9a-f]{12,64}|\d+", name):
        raise ValueError("name an earlier stage or an image, not an id")
    if not is_image_name(name):
        raise ValueError(f'"{name[:100]}" is not the name of an image')
    return name


def _refuse_flags(name: str, flags: list[str]) -> None:
    if flags:
        raise ValueError(f"{name} {flags[0].partition('=')[0][:40]} cannot be used here; remove that option")
