#!/usr/bin/env bash
# Each initialiser macro, and ackline.hpp, in a strict C++20 program.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

read -ra flags < <(pkg-config --cflags ackline)
read -ra link < <(pkg-config --libs ackline)
flags+=(-std=c++20 -Wall -Wextra -Wconversion -Wshadow -Wundef -pedantic -Werror)
mapfile -t macros < <(sed -n 's/^#define \(ACKLINE_[A-Z_]*\)(\.\.\.).*/\1/p' "$prefix"/include/ackline/*.h)
((${#macros[@]} > 15)) || fail "only these macros were found: ${macros[*]}"
while read -r type; do
    [[ " ${macros[*]} " == *" ${type^^} "* ]] || fail "$type has no initialiser macro"
done < <(grep -ohE 'ackline_\w+_(stats|options) \{' "$prefix"/include/ackline/*.h | tr -d ' {')

{
    echo '#include <ackline/ackline.hpp>'
    (cd "$prefix/include" && printf '#include <%s>\n' ackline/*.h)
    for macro in "${macros[@]}"; do
        echo "constexpr ${macro,,} ${macro,,}_value = $macro();"
        echo "static_assert(${macro,,}_value.struct_size == sizeof(${macro,,}));"
    done
    # It must link without ackline-url, since it opens no URL.
    cat <<'END'
int main(int count, char **)
{
    uint64_t heard = 0;
    ackline::callback done{[&](const ackline_confirmation &result) { heard = result.topic.size; }};
    {
        const ackline::engine engine;
        const ackline::producer producer(engine, ACKLINE_PRODUCER_OPTIONS(.topic = "four"),
                                         ackline_memory_producer_create, nullptr);
        ackline::check(producer.send(ACKLINE_MESSAGE(.partition = count), done));
    }
    return heard != 4;
}
END
} >host.cpp
"$CXX" "${flags[@]}" host.cpp "${link[@]}" -Wl,-rpath,"$libdir" -o host
./host

cat >own.cpp <<'END'
#include <ackline/ackline.h>
ackline_message ours = ACKLINE_MESSAGE();
ackline_bytes theirs = {nullptr};
END
if output=$("$CXX" "${flags[@]}" -fsyntax-only own.cpp 2>&1) || [[ $output != *own.cpp:3:* ]]; then
    fail "the host's own missing initialiser was not reported: $output"
fi
