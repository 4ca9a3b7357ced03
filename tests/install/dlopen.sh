#!/usr/bin/env bash
# A host that links none of Ackline loads each library, and a plug-in that sends.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

"$CC" "$here/loader.c" -ldl -o loader
expect_static loader
for library in "${libraries[@]}"; do
    ./loader "$libdir/lib$library.so"
done

readme_block c >example.c
read -ra flags < <(pkg-config --cflags --libs ackline)
"$CC" -shared -fPIC -Dmain=plugin_main example.c "${flags[@]}" -Wl,-rpath,"$libdir" -o plugin.so
output=$(./loader ./plugin.so)
[[ $output == "$(readme_block text && readme_block text)" ]] || fail "the plug-in printed: $output"
