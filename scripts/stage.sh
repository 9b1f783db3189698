#!/usr/bin/env bash
# Usage: stage.sh <debug|release|none> <dest dir> [another build of the library]
# Copies the server that PG_CONFIG names into <dest dir>, adds the extension as
# already built, and prints the copy's bin directory. PostgreSQL finds its
# folders relative to its programs, so the copy runs without touching the system.

caller_dir=$PWD
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

[[ $# -ge 2 && $1 =~ ^(debug|release|none)$ && -n $2 ]] || die "usage: $0 <debug|release|none> <dest dir> [library]"
dest=$(cd "$caller_dir" && mkdir -p "$2" && realpath "$2")
[[ -z $(ls -A "$dest") ]] || die "$dest is not empty."
bindir=$(pg_setting --bindir)

# Programs are picked by name because bindir may be all of /usr/bin.
mkdir -p "$dest$bindir"
cp "$bindir"/{postgres,initdb,psql,pgbench,createdb,dropdb,vacuumdb,pg_*} "$dest$bindir"

for option in --pkglibdir --sharedir; do
    dir=$(pg_setting "$option")
    mkdir -p "$dest$dir"
    # Bitcode is most of the tree and serves only JIT inlining. An installed
    # release of the extension must not mix with the one under test.
    tar -C "$dir" --exclude=bitcode --exclude='workflow_engine*' -cf - . | tar -C "$dest$dir" -xf -
done

# For the test of translated messages.
translations=$(pg_setting --localedir)/de/LC_MESSAGES
if [[ -f $translations/postgres-$(pg_major).mo ]]; then
    install -D -m 644 -t "$dest$translations" "$translations/postgres-$(pg_major).mo"
fi

uses_own_folders() {
    [[ $("$dest$bindir/pg_config" --sharedir) == "$dest"/* ]]
}

# Conda's builds ignore where they are. Their folders are written into the programs, followed by spare room.
if ! uses_own_folders; then
    PREFIX=${bindir%/*} DEST=$dest perl -0777 -pi \
        -e '$room = length $ENV{DEST}; s{(\Q$ENV{PREFIX}\E/[^\0]*)\0{$room}(?=\0)}{$ENV{DEST}$1}g' "$dest$bindir"/*
    uses_own_folders || die "A copy of the server in $bindir does not use its own folders."
fi

[[ $1 == none ]] || scripts/copy-extension.sh "${3:-$(built_library "$1")}" "$dest"
chmod -R a+rX "$dest"
echo "$dest$bindir"
