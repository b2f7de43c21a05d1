#!/usr/bin/env bash
# usage: tutorial.sh BUILD
# Follows docs/tutorial.md in an empty directory, on a free port. BUILD is a CMake build with open62541 and asyncua.
# If ADAPTER_OBJECT names its object of the C API, the steps borrow that and open62541's objects, and do not optimise.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")/../install" && pwd)
cmake_build=$(realpath "$1")
"$here/need" g++ ninja patch
# shellcheck source=tests/install/cases.sh
source "$here/cases.sh"

# It ends the script as skipped, if the client is missing.
"$root/tests/open62541/clients" run "$(cached DURAQ_CLIENTS)" asyncua --help >/dev/null
pythons=("$(cached DURAQ_CLIENTS)"/asyncua-*/bin)
PATH=${pythons[-1]}:$PATH

if [[ -n ${ADAPTER_OBJECT:-} ]]; then
    export CXX=$here/borrow-adapter CMAKE_TOOLCHAIN_FILE=$work/borrow.cmake
    export CMAKE_C_COMPILER_LAUNCHER="$here/borrow-object;$cmake_build"
    printf '%s\n' "${open62541_options[@]}" -DCMAKE_{C,CXX}_FLAGS_RELEASE:STRING=-O0 -DCMAKE_INTERPROCEDURAL_OPTIMIZATION:BOOL=OFF |
        sed -E 's/^-D(\w+):(\w+)=(.*)/set(\1 "\3" CACHE \2 "")/' >"$CMAKE_TOOLCHAIN_FILE"
fi

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
awk -f "$root/tests/docs/tutorial.awk" "$root/docs/tutorial.md" | sed "s/\b4840\b/$port/" >"$work/steps"

mkdir "$work/tutorial"
cd "$work/tutorial"
copy_source duraq
# Then the first step has nothing to download.
cp --recursive "$open62541_source/" open62541
timeout 900 bash -e "$work/steps" && exit
tail --lines 20 ./*.log
exit 1
