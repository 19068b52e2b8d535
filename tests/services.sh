#!/usr/bin/env bash
# Starts and stops the servers in tests/services/.
#   services.sh install NAME...     only download and install them
#   services.sh up DIR NAME...      start those that are not yet up in DIR; `. DIR/NAME/env` then sets their variables
#   services.sh down DIR            stop all that are up in DIR
#
# tests/services/NAME.sh is sourced, under `set -e`. It may set `packages` (Debian's) and `requires` (other services),
# defines service_start, and may define service_install and service_stop. It keeps its files in $dir and has the
# functions below.
set -euo pipefail
shopt -s nullglob

root=$(cd "$(dirname "$0")/.." && pwd)
cache=${SPILLWAY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/spillway}
PATH=$PATH:/usr/sbin:/sbin

# export_service_variable NAME VALUE: sets a variable for the suites, and for the services that require this one.
export_service_variable() {
    export "$1=$2"
    printf 'export %s=%q\n' "$1" "$2" >>"$dir/env"
}

# Prints an unused port below the kernel's ephemeral range.
find_free_port() {
    local port
    while port=$((10000 + SRANDOM % 20000)); do
        grep -qsi ":$(printf %04x "$port") " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

# "${unprivileged[@]}" COMMAND: for servers that refuse to run as root. Call chown_service_files first.
unprivileged=()
# shellcheck disable=SC2034 # the services use it
[ "$(id -u)" != 0 ] || unprivileged=(setpriv --reuid nobody --regid nogroup --clear-groups)
chown_service_files() { [ "$(id -u)" != 0 ] || chown -R nobody:nogroup "$dir"; }

# Copies ca.crt, server.crt and server.key into $dir.
copy_certs() {
    cp "$TEST_CA" "$TEST_SERVER_CERT" "$TEST_SERVER_KEY" "$dir"
}

# start_daemon COMMAND...: runs a server in the background. It is stopped with $stop_signal.
start_daemon() {
    (cd "$dir" && exec setsid "$@") >>"$dir/log" 2>&1 </dev/null 8>&- &
    echo $! >>"$dir/pids"
}

is_process_running() { grep -qs '^State:.[^Z]' "/proc/$1/status"; }

# wait_until COMMAND...: retries COMMAND until it succeeds. Fails if a daemon exits or after 240 seconds.
wait_until() {
    local pid deadline=$((SECONDS + 240))
    until "$@" >/dev/null 2>&1; do
        for pid in $(<"$dir/pids"); do
            is_process_running "$pid" || { echo "process $pid exited during start-up" >&2 && return 1; }
        done
        ((SECONDS < deadline)) || { echo "timed out waiting for: $*" >&2 && return 1; }
        sleep 0.2
    done
}

is_port_open() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# create_conda_environment PREFIX SPEC...
create_conda_environment() {
    micromamba create -q -y -r "$cache/conda/.root" -p "$1" --override-channels -c conda-forge "${@:2}" >&2
}

# install_conda_packages NAME SPEC...: installs from conda-forge into $cache/conda/NAME, once, and puts its bin/ on PATH.
install_conda_packages() {
    local prefix=$cache/conda/$1
    shift
    mkdir -p "$cache/conda"
    (
        flock 9
        [ "$(cat "$prefix/.installed" 2>/dev/null)" != "$*" ] || exit 0
        command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2 && exit 1; }
        echo "Installing from conda-forge into $prefix: $*" >&3
        rm -rf "$prefix"
        create_conda_environment "$prefix" "$@"
        echo "$*" >"$prefix/.installed"
    ) 9>"$cache/conda/.lock"
    PATH=$prefix/bin:$PATH
}

service_install() { :; }
service_stop() { :; }

load_service() {
    packages='' requires='' stop_signal=TERM
    # shellcheck source=/dev/null
    . "$root/tests/services/$1.sh"
}

install_service() {
    load_service "$1"
    # shellcheck disable=SC2086 # a list of words
    "$root/scripts/setup.sh" $packages 2>&3
    service_install
}

start_service() {
    local name=$1 dependency
    dir=$base/$name
    mkdir -p "$dir"
    exec 8>"$base/$name.lock"
    flock 8
    [ ! -e "$dir/up" ] || return 0
    [ ! -e "$dir/log" ] || { echo "$name did not start earlier" >&2 && return 1; }
    touch "$dir/log" "$dir/env" "$dir/pids"
    install_service "$name"
    [ "$name" = certs ] || requires="certs $requires"
    for dependency in $requires; do
        "$0" up "$base" "$dependency" 8>&-
        cat "$base/$dependency/env" >>"$dir/env"
    done
    # shellcheck source=/dev/null
    . "$dir/env"
    echo "$name" >>"$base/order"
    trap 'tail -n 20 "$dir/log" >&2' EXIT
    service_start >>"$dir/log" 3>&-
    trap - EXIT
    touch "$dir/up"
}

stop_service() {
    local pid attempt
    dir=$base/$1
    load_service "$1"
    # shellcheck source=/dev/null
    . "$dir/env"
    service_stop >>"$dir/log" 2>&1 || true
    for pid in $(<"$dir/pids"); do
        kill -s "$stop_signal" "$pid" 2>/dev/null || continue
        for ((attempt = 0; attempt < 200; attempt++)); do
            is_process_running "$pid" || break
            sleep 0.05
        done
        kill -KILL -- "-$pid" 2>/dev/null || true
    done
    rm -rf "$dir"
}

verb=${1-}
{ true >&3; } 2>/dev/null || exec 3>&2 # progress messages, which a caller can redirect separately from errors
case $verb in
install)
    for name in "${@:2}"; do (install_service "$name"); done
    ;;
up)
    mkdir -p "$2"
    base=$(realpath "$2")
    chmod 755 "$base"
    for name in "${@:3}"; do (start_service "$name"); done
    ;;
down)
    base=$(realpath "$2")
    [ -f "$base/order" ] || exit 0
    for name in $(tac "$base/order"); do (stop_service "$name"); done
    rm "$base/order"
    ;;
*)
    sed -n '2,5s/^# //p' "$0" >&2
    exit 2
    ;;
esac
