#!/usr/bin/env bash
# Programs built through find_package.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

cp "$here/package/CMakeLists.txt" .
readme_block c >example.c
components=()
for library in "${libraries[@]}"; do
    write_user_of "$library"
    mv "$library.c" "user-${library#ackline-}.c"
    components+=("${library#ackline-}")
done

list="${components[*]}"
cmake -S . -B out -G Ninja -DCMAKE_PREFIX_PATH="$prefix" -DCOMPONENTS="${list// /;}"
cmake --build out

run_example out/example
run_example out/example_static
for component in "${components[@]}"; do
    "out/user-$component"
    "out/user-${component}_static"
    expect_shared "out/user-$component"
    expect_static "out/user-${component}_static"
done

if output=$(cmake out -DCOMPONENTS=pigeon 2>&1) || [[ $output != *"without pigeon"* ]]; then
    fail "a missing component was not named: $output"
fi
