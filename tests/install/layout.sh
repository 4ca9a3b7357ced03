#!/usr/bin/env bash
# What is installed, and which names it takes from its host.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

if grep -q '^ACKLINE_BUILD_COMMAND:BOOL=ON' "$build/CMakeCache.txt"; then
    [[ $("$prefix/bin/ackline" --version) == *"$(pkg-config --modversion ackline)"* ]] ||
        fail "the installed command does not give the library's version"
    echo hello | "$prefix/bin/ackline" send --topic demo
fi

if grep -rIlF -e "$checkout/" -e "$build/" "$prefix"; then
    fail "these installed files name the checkout or the build folder"
fi

for library in "${libraries[@]}"; do
    for symbol in $(exports_of "$library"); do
        [[ $symbol == ackline_* ]] || fail "lib$library.so exports $symbol"
        grep -rqw "$symbol" "$prefix/include" || fail "no public header declares $symbol"
    done

    # An archive cannot hide its names, so they must not be ones that a host might use.
    foreign=$(nm -g --defined-only --format=just-symbols "$libdir/lib$library.a" |
        sed -E '/^(ackline_|akl_|__x86\.|$)/d')
    [[ -z $foreign ]] || fail "lib$library.a defines, without a prefix: $foreign"

    dynamic=$(readelf -d "$libdir/lib$library.so")
    [[ $dynamic == *"soname: [lib$library.so."[0-9]* ]] || fail "lib$library.so has no ABI number"
    [[ $dynamic != *jemalloc* ]] || fail "lib$library.so links jemalloc"
done
