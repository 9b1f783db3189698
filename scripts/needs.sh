# shellcheck shell=bash
# What each task needs from the machine. To add something, add a line:
#     need <Debian package> <what to call it elsewhere> <command that succeeds once it is there>

needs_build() {
    need gcc "a C compiler" has cc
    need libc6-dev "the C library's headers" has_c_headers
    need libclang-dev "libclang (if it is installed, set LIBCLANG_PATH)" has_libclang
    need "postgresql-server-dev-${major?}" "PostgreSQL's server headers and pg_config" has_server_headers
}

needs_server() {
    needs_build
    need "postgresql-${major?}" "the PostgreSQL server, with psql and pgbench" has_server
}

needs_test() {
    needs_server
    needs_python
    need npm "Node.js with npm" has npm
    need pgbouncer PgBouncer has_pgbouncer
    need prometheus-sql-exporter "justwatchcom's sql_exporter, as prometheus-sql-exporter" has prometheus-sql-exporter
    need curl curl has curl
    need graphviz Graphviz has dot
    need locales "the sources of locales" test -f /usr/share/i18n/locales/de_DE
    # Other builds of the server seldom have PL/Proxy and pg_repack, and skip their tests.
    if [[ $(pg_setting --bindir 2>/dev/null || echo /usr/lib/postgresql/) == /usr/lib/postgresql/* ]]; then
        need "postgresql-${major?}-plproxy" PL/Proxy has_plproxy
        need "postgresql-${major?}-repack" pg_repack has_repack
    fi
}

needs_wfctl() {
    need gcc "a C compiler" has cc
    need libc6-dev "the C library's headers" has_c_headers
    need npm "Node.js with npm" has npm
}

needs_browser() {
    needs_server
    need chromium "Chromium (if it has another name, set CHROMIUM)" has "${CHROMIUM:-chromium}"
    need openssl OpenSSL has openssl
    need python3 "Python 3" has python3
}

needs_postgres_source() {
    needs_build
    need bison Bison has bison
    need flex Flex has flex
    need bzip2 bzip2 has bzip2
    need zlib1g-dev "zlib's headers" cc -E -include zlib.h -xc /dev/null
}

needs_lint() {
    needs_build
    need shellcheck ShellCheck has shellcheck
}

needs_python() {
    need python3-venv "Python 3 with venv" python3 -c 'import ensurepip'
}

needs_deb() {
    need dpkg-dev "dpkg-deb and dpkg-shlibdeps" has dpkg-shlibdeps
}

has_c_headers() {
    cc -E - <<<'#include <stdio.h>'
}

has_libclang() {
    [[ -n ${LIBCLANG_PATH:-} ]] ||
        compgen -G '/usr/lib/llvm-*/lib/libclang.so' ||
        compgen -G '/usr/lib*/libclang.so*'
}

has_server_headers() {
    [[ -f $(pg_setting --includedir-server)/postgres.h ]]
}

has_server() {
    [[ -x $(pg_setting --bindir)/postgres ]]
}

has_plproxy() {
    [[ -f $(pg_setting --sharedir)/extension/plproxy.control ]]
}

has_repack() {
    [[ -f $(pg_setting --sharedir)/extension/pg_repack.control ]]
}

has_pgbouncer() {
    has pgbouncer || [[ -x /usr/sbin/pgbouncer ]]
}
