# Sourced by each script, whose one argument is the build folder. It leaves the script in an empty
# folder, beside an installation that has been moved away from its prefix.
# shellcheck disable=SC2034 # the variables are for those scripts
set -euo pipefail

build=$(readlink -f "${1:?the build folder}")
here=$(dirname "$(readlink -f "$0")")
checkout=$(readlink -f "$here/../..")
CC=${CC:-cc}
CXX=${CXX:-c++}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail()
{
    echo "$*" >&2
    exit 1
}

DESTDIR=$work/staged cmake --install "$build" --prefix /usr/local >/dev/null
prefix=$work/moved
mv staged/usr/local "$prefix"
libdir=$(dirname "$(find "$prefix" -name libackline.so)")
export PKG_CONFIG_PATH=$libdir/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}

# ackline, ackline-kafka and so on: what was built, so that one missing from the prefix is noticed.
mapfile -t libraries < <(basename -s .so "$build"/lib/libackline*.so | sed 's/^lib//')

exports_of()
{
    nm -D --defined-only --format=just-symbols "$libdir/lib$1.so"
}

# Writes LIBRARY.c, a program that links only if all that the library needs is there.
write_user_of()
{
    {
        exports_of "$1" | sed 's/.*/void &(void);/'
        echo 'void (*everything[])(void) = {'
        exports_of "$1" | sed 's/$/,/'
        echo '}; int main(void) { return !everything[0]; }'
    } >"$1.c"
}

# readme_block LANGUAGE: the README's first code block in that language.
readme_block()
{
    awk -v fence='```' -v language="$1" '
        inside && $0 == fence { exit }
        inside { print }
        $0 == fence language { inside = 1 }' "$checkout/README.md"
}

# run_example PROGRAM: one built from the README's example must print what the README says.
run_example()
{
    local output
    output=$("$1")
    [[ -n $output && $output == "$(readme_block text)" ]] || fail "$1 printed: $output"
}

expect_static()
{
    [[ $(readelf -d "$1") != *'[libackline'* ]] || fail "$1 needs a shared Ackline"
}

expect_shared()
{
    [[ $(readelf -d "$1") == *'[libackline'* ]] || fail "$1 does not use a shared Ackline"
}
