"""`gpuyard completion`, and the answer to each Tab."""

import os
import re
import shlex
from contextlib import suppress

import click
from click.shell_completion import (
    BashComplete,
    CompletionItem,
    ShellComplete,
    add_completion_class,
    get_completion_class,
    shell_complete,
    split_arg_string,
)

from gpuyard.cli.flags import examples
from gpuyard.cli.main import main
from gpuyard.errors import GpuyardError

_VARIABLE = "_GPUYARD_COMPLETE"


class _Shell(ShellComplete):
    """Its script sends the line up to the cursor, and gets a line for each offer: its kind, a comma and its value."""

    def get_completion_args(self) -> tuple[list[str], str]:
        typed = os.environ["COMP_TYPED"].replace("\\\n", "")
        *args, last = split_arg_string(typed + "\0")[1:]  # the mark makes an empty word count
        return args, last.removesuffix("\0")


@add_completion_class
class _Bash(_Shell, BashComplete):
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
class _Zsh(_Shell):
    """Click's own turns `--server=gp` into `gpu-01`, and so loses the option."""

    name = "zsh"
    source_template = """\
#compdef %(prog_name)s
%(complete_func)s() {
    local kind value
    local -a offers
    while IFS=, read -r kind value; do
        case $kind in
            dir|file) break ;;
            plain) offers+=("$value") ;;
        esac
    done < <(env COMP_TYPED="${words[1,CURRENT]}" %(complete_var)s=zsh_complete %(prog_name)s)
    compset -P 1 '-*='
    case $kind in
        dir) _files -/ ;;
        file) _files ;;
        *) _describe -V name offers ;;
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    %(complete_func)s
else
    compdef %(complete_func)s %(prog_name)s
fi
"""

    def format_completion(self, item: CompletionItem) -> str:
        value = re.sub(r"([\\:])", r"\\\1", item.value)
        return f"{item.type},{value}:{item.help}" if item.help else f"{item.type},{value}"


@add_completion_class
class _Fish(_Shell):
    """Click's own ends a name or a summary at its first comma, and completes nothing after `--server=`."""

    name = "fish"
    source_template = """\
function %(complete_func)s
    set -l typed (commandline -cp | string collect)
    set -l option (string match -r -- '^-[^=]*=' (commandline -ct) '')
    for line in (env COMP_TYPED="$typed" %(complete_var)s=fish_complete %(prog_name)s)
        set -l parts (string split -m1 , $line)
        set -l offers $parts[2]
        switch $parts[1]
            case dir
                set offers (__fish_complete_directories $offers)
            case file
                set offers (__fish_complete_path $offers)
        end
        string join -- \\n "$option"$offers
    end
end
complete --no-files --command %(prog_name)s --arguments '(%(complete_func)s)'
"""

    def format_completion(self, item: CompletionItem) -> str:
        return f"{item.type},{item.value}\t{item.help}" if item.help else f"{item.type},{item.value}"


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
