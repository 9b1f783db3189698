#!/usr/bin/env bash
# Usage: asserting-postgres.sh <major version> <folder>
# Builds a PostgreSQL with assertions there, unless it has, and prints the path of its pg_config. The source is
# Debian's, and the machine's own package sources are left as they are.

caller_dir=$PWD
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

(($# == 2)) || die "usage: $0 <major version> <folder>"
prefix=$(cd "$caller_dir" && realpath --canonicalize-missing "$2")

fetch_source() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/none"
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)")
    mkdir -p lists/partial none
    echo "deb-src [signed-by=$keyring] http://deb.debian.org/debian sid main" >sources.list
    "${apt[@]}" update
    "${apt[@]}" source --download-only "postgresql-$1"
    tar -xf postgresql-*.orig.tar.* --strip-components=1
}

if [[ ! -f $prefix/built ]]; then
    scripts/setup.sh postgres_source
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    fetch_source "$1" >&2
    ./configure --quiet --prefix="$prefix" --enable-cassert --without-icu --without-readline CFLAGS=-O1 >&2
    make --silent --jobs="$(nproc)" install-world-bin >&2
    touch "$prefix/built"
fi
echo "$prefix/bin/pg_config"
