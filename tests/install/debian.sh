#!/usr/bin/env bash
# The Debian packages, unpacked: what each holds and needs, and that it works from there.
# shellcheck source=common.bash
source "$(dirname "$0")/common.bash"

"$checkout/tools/package" packages "$build"
for package in packages/*.deb; do
    dpkg-deb --extract "$package" root
done
usr=$work/root/usr

# holds PACKAGE PATTERN
holds()
{
    dpkg-deb --contents packages/"$1"_*.deb >contents
    grep -qE " \./usr/$2( |$)" contents || fail "$1 lacks $2"
}

# needs PACKAGE TEXT
needs()
{
    [[ $(dpkg-deb --field packages/"$1"_*.deb Depends) == *"$2"* ]] || fail "$1 does not need $2"
}

missing=$(comm -23 <(cd "$prefix" && find . ! -type d | sort) <(cd "$usr" && find . ! -type d | sort))
[[ -z $missing ]] || fail "installed by CMake, but in no package: $missing"
twice=$(for package in packages/*.deb; do dpkg-deb --fsys-tarfile "$package" | tar -t; done |
    grep -v '/$' | sort | uniq -d)
[[ -z $twice ]] || fail "in two packages: $twice"
[[ $(ls root) == usr ]] || fail "a package has files outside /usr, which may enable a service"

holds libackline0 'lib/.*libackline\.so\.0'
holds libackline-dev 'lib/.*libackline\.so'
holds libackline-dev include/ackline/ackline.h
holds ackline share/man/man1/ackline.1
holds ackline share/bash-completion/completions/ackline
holds libnginx-mod-http-ackline lib/nginx/modules/ngx_http_ackline_module.so
holds libnginx-mod-http-ackline share/lua/5.1/resty/ackline.lua
needs libackline0 liburcu
needs libackline-dev "libackline0 (= $(dpkg-deb --field packages/libackline0_*.deb Version))"
needs libackline-dev liburcu-dev
needs ackline libjemalloc
needs libnginx-mod-http-ackline "$(dpkg-query -W -f '${Provides}' nginx | grep -o 'nginx-abi-[^,]*')"

# From here on, only the packages' files can be found.
rm -r "$prefix"
libdir=$(dirname "$(find "$usr" -name libackline.so)")
export PKG_CONFIG_PATH=$libdir/pkgconfig

[[ $(echo hello | "$usr/bin/ackline" send --topic demo --json) == *'"outcome":"acked"'* ]] ||
    fail "the packaged command sent nothing"

readme_block c >example.c
read -ra flags < <(pkg-config --cflags --libs ackline)
"$CC" example.c "${flags[@]}" -o example
expect_shared example
LD_LIBRARY_PATH=$libdir run_example ./example

# The unit's own command line delivers a record.
mkdir -p root/etc/ackline
printf '[outbox]\nurl = sqlite:outbox.db\n[destination default]\nurl = memory://\n' \
    >root/etc/ackline/relay.ini
echo stored | "$usr/bin/ackline" send --outbox sqlite:outbox.db --no-relay --topic demo
read -ra relay < <(sed -nE '/^ExecStart=/ { s|[= ]/| root/|g; s/^ExecStart//p }' \
    "$usr/lib/systemd/system/ackline-relay.service")
[[ $("${relay[@]}" --drain --json) == *'"outcome":"acked"'* ]] || fail "the unit's relay sent nothing"

# The module is enabled once installed, and leaves no dangling link once removed.
dpkg-deb --control packages/libnginx-mod-http-ackline_*.deb scripts
mkdir -p root/etc/nginx/modules-enabled
enabled=root/etc/nginx/modules-enabled/50-mod-http-ackline.conf
export DPKG_ROOT=$work/root
scripts/postinst configure
scripts/postrm remove
[[ ! -L $enabled ]] || fail "the removed module is still enabled"
scripts/postinst configure 0.1.0
loader=root$(readlink "$enabled")
rm "$enabled"
scripts/postinst configure 0.1.0
[[ ! -L $enabled ]] || fail "an upgrade enabled a module that was disabled"

ln -s "$usr/lib/nginx/modules" modules
cat >nginx.conf <<END
include $loader;
load_module /usr/lib/nginx/modules/ndk_http_module.so;
load_module /usr/lib/nginx/modules/ngx_http_lua_module.so;
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    $(printf '%s_temp_path temp; ' client_body proxy fastcgi uwsgi scgi)
    lua_package_path "$usr/share/lua/5.1/?.lua;;";
    ackline_producer events memory://;
    server {
        listen unix:$work/nginx.sock;
        location / { ackline_pass events topic=demo ack=confirmed; }
        location /lua {
            content_by_lua_block {
                local events = require("resty.ackline").producer("events")
                ngx.print(events:send{topic = "demo", body = "hello"}.outcome)
            }
        }
    }
}
END
PATH=$PATH:/usr/sbin
nginx -p "$work" -c nginx.conf -e stderr -t
nginx -p "$work" -c nginx.conf -e stderr &
nginx=$!
trap 'kill "$nginx"; wait; rm -rf "$work"' EXIT
post=(curl -sS --retry 60 --retry-delay 1 --retry-all-errors --noproxy '*' --unix-socket nginx.sock
    -w '%{http_code}' -d hello)
answer=$("${post[@]}" http://localhost/)
[[ $answer == 200 ]] || fail "the packaged module answered: $answer"
answer=$("${post[@]}" --retry 0 http://localhost/lua)
[[ $answer == acked200 ]] || fail "the packaged Lua answered: $answer"
