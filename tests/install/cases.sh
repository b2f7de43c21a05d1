#!/usr/bin/env bash
# What the scripts beside this one share. They set `here` and `cmake_build`, and define functions named case_NAME.
# shellcheck disable=SC2034,SC2154 # variables pass both ways

root=$(realpath "$here/../..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Each case has its own copy of the consumer, with duraq at the same place in it, be that a prefix or a source tree.
consumer=$work/consumer
home=$consumer/subprojects/duraq

cached() {
    sed -n "s/^$1:[A-Z]*=//p" "$cmake_build/CMakeCache.txt"
}

# As the main build has open62541, so that its objects fit.
open62541_source=$(cached DURAQ_OPEN62541_SOURCE)
mapfile -t open62541_options < <(sed -nE 's/^UA_\w+:(BOOL|STRING|PATH)=/-D&/p' "$cmake_build/CMakeCache.txt")

fail() {
    echo "$*" >&2
    exit 1
}

# refused TEXT COMMAND...
refused() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "'${*:2}' should have failed"
    [[ $(tr -s ' \n' ' ' <<<"$output") == *"$1"* ]] || fail "expected '$1' in: $output"
}

copy_source() {
    mkdir -p "$1"
    cp --recursive "$root"/{CMakeLists.txt,meson.build,meson_options.txt,benchmarks,cmake,examples,include,tests,tools} "$1"
}

make_repository() {
    copy_source "$consumer/origin"
    git -C origin init --quiet --initial-branch main
    git -C origin add --all
    git -C origin -c user.name=test -c user.email= -c commit.gpgsign=false commit --quiet --message snapshot
}

# The prefix is moved on its way, so nothing in it may name the place of its installation.
install_with_cmake() {
    cmake --install "$cmake_build" --prefix "$consumer/first-place"
    mv first-place "$home"
}

configure_with_cmake() {
    rm -rf build
    cmake -S . -B build -G Ninja -DCMAKE_CXX_EXTENSIONS=OFF -DCMAKE_PREFIX_PATH="$home" "$@"
}

# run_cases CONSUMER_DIRECTORY NAME...
run_cases() {
    local name started failures=0
    for name in "${@:2}"; do
        [[ $(type -t "case_$name") == function ]] || fail "there is no case '$name'"
        rm -rf "$consumer"
        cp --recursive "$1" "$consumer"
        mkdir "$consumer/subprojects"
        started=$SECONDS
        # In the background, since `set -e` has no effect within a condition.
        (cd "$consumer" && "case_$name") >"$work/log" 2>&1 &
        if wait $!; then
            echo "$name: passed in $((SECONDS - started)) s"
        else
            cat "$work/log"
            echo "$name: FAILED"
            failures=$((failures + 1))
        fi
    done
    ((failures == 0))
}
