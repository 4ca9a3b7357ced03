#!/usr/bin/env bash
# Each header compiles alone, and twice over, as strict C and C++.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

read -ra flags < <(pkg-config --cflags "${libraries[@]}")
flags+=(-Wall -Wextra -Wconversion -Wshadow -Wundef -pedantic -Werror)

for path in "$checkout"/engine/include/ackline/*.h; do
    name=$(basename "$path" .h)
    printf '#include <ackline/%s.h>\n' "$name" "$name" | tee "$name.cpp" >"$name.c"
    printf '#include <ackline/%s.h>\n' "$name" >>all.hpp
done
# A later field could land in padding, which an older caller may not have zeroed.
"$CC" -std=c11 "${flags[@]}" -Wpadded -Wstrict-prototypes -fsyntax-only ./*.c
"$CXX" -std=c++11 "${flags[@]}" -fsyntax-only ./*.cpp

# A declaration outside extern "C" would ask the linker for a mangled name.
{
    cat all.hpp
    echo 'const void *everything[] = {'
    for library in "${libraries[@]}"; do
        exports_of "$library" | sed 's/.*/reinterpret_cast<const void *>(&),/'
    done
    echo '}; int main() { return !everything[0]; }'
} >linkage.cc
read -ra link < <(pkg-config --libs "${libraries[@]}")
"$CXX" -std=c++20 "${flags[@]}" linkage.cc "${link[@]}" -o linkage
