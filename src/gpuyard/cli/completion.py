"""`gpuyard completion`, and the answer to each Tab."""

import os
import re
import shlex
from contextlib import suppress

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    FishComplete,
    add_completion_class,
    get_completion_class,
    shell_complete,
    split_arg_string,
)

from gpuyard.cli.flags import examples
from gpuyard.cli.main import main
from gpuyard.errors import GpuyardError

_VARIABLE = "_GPUYARD_COMPLETE"


@add_completion_class
class _Bash(BashComplete):
    """Click's own breaks at the colon of `ubuntu:24.04`, and would put someone's `$(…)` on the line unquoted."""

    source_template = """\
%(complete_func)s() {
    local kind value
    while IFS=, read -r kind value; do
        case $kind in
            dir) compopt -o dirnames ;;
            file) compopt -o default ;;
            plain) COMPREPLY+=("$value") ;;
        esac
    done < <(env COMP_TYPED="${COMP_LINE:0:COMP_POINT}" COMP_WORD="$2" %(complete_var)s=bash_complete %(prog_name)s)
}
complete -o nosort -F %(complete_func)s %(prog_name)s
"""

    def get_completion_args(self) -> tuple[list[str], str]:
        *args, last = split_arg_string(os.environ["COMP_TYPED"] + "\0")[1:]  # the mark makes an empty word count
        return args, last.removesuffix("\0")

    def format_completion(self, item: CompletionItem) -> str:
        """Bash replaces only what follows the last colon or equals sign, as it was typed."""
        word = self.get_completion_args()[1]
        rest = item.value[len(word.partition("=")[2] if re.match("-.*=", word) else word) :]
        try:
            shlex.split(os.environ["COMP_TYPED"])
            rest = re.sub(r"([^\w@%+=:,./-])", r"\\\1", rest)
        except ValueError:  # a quotation is open
            if re.search(r"""["'$`\\!]""", rest):
                return ""
        return f"{item.type},{os.environ['COMP_WORD']}{rest}"


@add_completion_class
class _Fish(FishComplete):
    """Click's own ends a name or a summary at its first comma."""

    source_template = FishComplete.source_template.replace('string split ","', 'string split -m1 ","')


@examples(
    "gpuyard completion bash > ~/.gpuyard.bash && echo '. ~/.gpuyard.bash' >> ~/.bashrc",
    "gpuyard completion zsh > ~/.gpuyard.zsh && echo '. ~/.gpuyard.zsh' >> ~/.zshrc",
    "gpuyard completion fish > ~/.config/fish/completions/gpuyard.fish",
)
@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that makes Tab complete commands, options and the hub's names.

    Save it once as below, and open a new shell. In zsh, it must come after compinit.
    """
    kind = get_completion_class(shell)
    assert kind
    click.echo(kind(main, {}, "gpuyard", _VARIABLE).source())


def answer_tab(instruction: str) -> int:
    with suppress(GpuyardError):  # a server's copy of gpuyard cannot load the hub's commands
        return shell_complete(main, {}, "gpuyard", _VARIABLE, instruction)
    return 1
