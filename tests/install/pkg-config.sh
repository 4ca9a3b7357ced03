#!/usr/bin/env bash
# Programs built from the .pc files, as docs/building.md shows.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

# link_shared LIBRARY SOURCE OUTPUT
link_shared()
{
    local flags
    read -ra flags < <(pkg-config --cflags --libs "$1")
    "$CC" -std=c11 -Wall -Wextra -Werror "$2" "${flags[@]}" -Wl,-rpath,"$libdir" -o "$3"
    expect_shared "$3"
}

# link_static LIBRARY SOURCE OUTPUT: Ackline's archives, and what they need as shared libraries.
link_static()
{
    local needs flags
    needs=$(pkg-config --print-requires-private "$1" ackline)
    read -ra flags <<<"$(pkg-config --cflags "$1") -Wl,-Bstatic $(pkg-config --libs "$1") \
        -Wl,-Bdynamic $(pkg-config --libs "${needs//$'\n'/ }")"
    "$CC" "$2" "${flags[@]}" -pthread -o "$3"
    expect_static "$3"
}

readme_block c >example.c
(($(wc -l <example.c) <= 25)) || fail "the README's example has grown past 25 lines"
for kind in shared static; do
    "link_$kind" ackline example.c "example-$kind"
    run_example "./example-$kind"
    for library in "${libraries[@]}"; do
        write_user_of "$library"
        "link_$kind" "$library" "$library.c" "$library-$kind"
        "./$library-$kind"
    done
done

read -ra everything < <(pkg-config --static --cflags --libs ackline)
"$CC" -static example.c "${everything[@]}" -o example-alone
run_example ./example-alone
