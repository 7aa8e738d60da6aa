"""The command line of an exec: it starts in the home, under bash where the image has it."""

from gpuyard.protocol.exec import Exec

# Debian's /etc/profile resets PATH, so a login shell, as tmux and VS Code start them, would lose the image's conda.
PATH_KEEPER = {"etc/profile.d/00-gpuyard-path.sh": 'PATH="${GPUYARD_PATH:-$PATH}"\n'}
_PREPARE = 'cd "$HOME" 2>/dev/null; SHELL=$(command -v bash || echo /bin/sh); export SHELL GPUYARD_PATH="$PATH"; '
# A login shell would miss ~/.bashrc, where `conda init` writes, in a home that has no profile.
_START_UP = """
for _file in /etc/profile.d/*.sh; do [ -r "$_file" ] && . "$_file"; done
for _file in ~/.bash_profile ~/.bash_login ~/.profile; do [ -r "$_file" ] && break; done
[ -r "$_file" ] && [[ $(<"$_file") == *bashrc* ]] || { [ -r ~/.bashrc ] && . ~/.bashrc; }
[ -r "$_file" ] && . "$_file"
unset _file
"""
_BASH = 'exec "$SHELL" --rcfile <(printf %s "$0") -i'
_INTERACTIVE = '[ "$SHELL" = /bin/sh ] && exec /bin/sh; exec "$SHELL" -c "$1" "$2"'


def command_line(errand: Exec) -> list[str]:
    """The user's words are only ever arguments. Docker itself would report a missing program on standard output."""
    if errand.command:
        start, words = 'exec "$@"', errand.command
    elif errand.script is not None:
        start, words = 'exec "$SHELL" -c "$1"', (errand.script,)
    elif errand.terminal:
        start, words = _INTERACTIVE, (_BASH, _START_UP)
    else:
        start, words = 'exec "$SHELL"', ()
    # Before API 1.42 a terminal can be sized only once its program runs, which may be too late.
    size = f"stty rows {errand.terminal.rows} cols {errand.terminal.columns} 2>/dev/null; " if errand.terminal else ""
    return ["/bin/sh", "-c", _PREPARE + size + start, "sh", *words]
