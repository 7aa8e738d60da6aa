#!/bin/sh
# Installs gpuyard's agent, joins a hub and starts the service. Run it again to upgrade.
#
#   GPUYARD_JOIN_TOKEN=TOKEN sh install.sh HUB_URL [--hub STANDBY_URL] [--plain-http] [--name NAME] [--allow-network CIDR] [--allow-power]
#
# GPUYARD_INSTALL_ROOT goes before every path below.
#
# The shell reads to the closing brace before it runs anything, so a download that was cut off does nothing.
{
set -eu
umask 022

WHEEL_NAME=@WHEEL_NAME@
WHEEL_SHA256=@WHEEL_SHA256@
CARRIED=GPUYARD_JOIN_TOKEN,DOCKER_HOST,DOCKER_TLS_VERIFY,DOCKER_CERT_PATH,SSL_CERT_FILE,PIP_INDEX_URL,PIP_CERT
CARRIED=$CARRIED,http_proxy,https_proxy,no_proxy,HTTP_PROXY,HTTPS_PROXY,NO_PROXY

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Standard input is this script, which no program may read.
run() {
    if [ "$rights" = sudo ]; then sudo -H --preserve-env="$CARRIED" "$@"; else "$@"; fi </dev/null
}

choose_places() {
    root=${GPUYARD_INSTALL_ROOT:-}
    prefix=$root/opt/gpuyard
    data=$root/var/lib/gpuyard-agent
    no_service=
    [ -d "$root/run/systemd/system" ] || no_service="systemd is not running here"
    if [ "$(id -u)" = 0 ]; then
        rights=root
    elif [ -z "$no_service" ] && has sudo && sudo true; then
        rights=sudo
    else
        rights=user
        no_service="You are not root"
        prefix=$root${XDG_DATA_HOME:-$HOME/.local/share}/gpuyard-agent
        data=$prefix/data
    fi
    venv=$prefix/venv
}

download() {
    # This script came from the hub and vouches for the wheel by its checksum, so no certificate is needed again.
    curl -fsS --globoff --insecure --output "$work/$WHEEL_NAME" "$hub/install.whl" 2>"$work/log" ||
        fail "Could not download gpuyard from $hub: $(tail -n 1 "$work/log")"
    [ "$(sha256sum <"$work/$WHEEL_NAME")" = "$WHEEL_SHA256  -" ] ||
        fail "The download from $hub does not match its checksum, so nothing was installed. Run the line again."
}

find_python() {
    for python in /usr/bin/python3 python3 python3.14 python3.13 python3.12 python3.11; do
        run "$python" -Ic 'import ensurepip, ssl, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && return
    done
    return 1
}

obtain_python() {
    [ "$rights" != user ] || return 1
    if has apt-get; then
        run apt-get update || true
        # needrestart would restart Docker, and with it every container.
        set -- env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get install -y --no-install-recommends
        packages="python3.14-venv python3.13-venv python3.12-venv python3.11-venv"
    elif has dnf; then
        set -- dnf install -y
        packages="python3.12 python3.11"
    else
        return 1
    fi
    for package in $packages; do
        run "$@" "$package" && find_python && return
    done
    return 1
}

make_venv() {
    if ! find_python; then
        echo "Looking for Python 3.11 or newer in this system's packages."
        obtain_python >"$work/log" 2>&1 ||
            fail "gpuyard needs Python 3.11 or newer with its venv module (python3-venv on Debian and Ubuntu); install it and run the line again."
    fi
    unfinished=yes
    run "$python" -Im venv --clear "$venv" >"$work/log" 2>&1 || fail "Could not create $venv: $(tail -n 1 "$work/log")"
}

pip_install() {
    run "$venv/bin/python" -Im pip install --quiet --disable-pip-version-check --prefer-binary "$@" \
        "$work/$WHEEL_NAME" >"$work/log" 2>&1 || fail "pip could not install gpuyard's libraries: $(tail -n 1 "$work/log")"
}

clean_up() {
    rm -rf "$work"
    if [ -n "$unfinished" ]; then
        run rm -rf "$venv"
        run rmdir "$prefix" 2>/dev/null || true
    fi
}

[ $# -gt 0 ] || fail "The hub's address is missing. Copy the whole line from Add server."
hub=$1
shift

choose_places
unfinished=
work=$(mktemp -d)
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
download
printf 'Installing gpuyard in %s.\n' "$venv"
if run "$venv/bin/python" -Ic 'import pip' 2>/dev/null; then
    pip_install --force-reinstall --no-deps # pip passes over a new build of the same version
else
    make_venv
fi
pip_install

if [ -z "$no_service" ]; then
    run "$venv/bin/gpuyard" service install agent --unit-dir "$root/etc/systemd/system" --data "$data" --hub "$hub" "$@"
    unfinished=
    [ -e "$root/usr/local/bin/gpuyard" ] || run ln -sf "$venv/bin/gpuyard" "$root/usr/local/bin/gpuyard" || true
else
    run "$venv/bin/gpuyard" agent --join-only --data "$data" --hub "$hub" "$@"
    unfinished=
    clean_up
    unset GPUYARD_JOIN_TOKEN
    echo "$no_service, so no service was installed. The agent runs in this terminal until you stop it."
    exec "$venv/bin/gpuyard" agent --data "$data" --hub "$hub" "$@" </dev/null
fi
}
