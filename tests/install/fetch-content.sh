#!/usr/bin/env bash
# A program that takes Ackline from a git URL through FetchContent.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

# A repository of the files as they are now, which need not be committed.
export GIT_CONFIG_GLOBAL=/dev/null
unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE CMAKE_BUILD_TYPE
git init -q -b main origin
git -C origin --work-tree="$checkout" add CMakeLists.txt engine producers ring tools
git -C origin -c user.name=test -c user.email=test@localhost commit -qm Snapshot

cp "$here/fetched/CMakeLists.txt" .
readme_block c >example.c
cmake -S . -B out -G Ninja -DURL="file://$work/origin"
cmake --build out --target example example_static

run_example out/example
run_example out/example_static
expect_shared out/example
expect_static out/example_static

cmake --install out --prefix "$work/host"
[[ ! -e host ]] || fail "installing the host installed Ackline too"
