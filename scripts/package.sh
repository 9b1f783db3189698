#!/usr/bin/env bash
# Builds a tarball and, on Debian, a .deb: of the extension, and of wfctl.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

platform=$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)

# Usage: pack <folder in $work>
pack() {
    install -m 644 LICENSE "$work/$1"
    tar -C "$work" --owner=0 --group=0 --numeric-owner -czf "$out/$1.tar.gz" "$1"
    echo "$out/$1.tar.gz"
}

build_tarball() {
    local name=workflow_engine-$version-pg$major-$platform
    install -D -t "$work/$name/lib" "$root$(pg_setting --pkglibdir)/workflow_engine.so"
    install -D -m 644 -t "$work/$name/extension" "$root$(pg_setting --sharedir)"/extension/*
    install -m 755 scripts/tarball-install.sh "$work/$name/install.sh"
    echo "$major" >"$work/$name/PG_MAJOR"
    pack "$name"
}

# Usage: shared_library_dependencies <binary>
# The packages that provide the libraries it links to.
shared_library_dependencies() (
    # dpkg-shlibdeps insists on a source package's layout.
    install -D /dev/null "$work/debian/control"
    cd "$work"
    dpkg-shlibdeps --warnings=0 -O "$1" | sed 's/^shlibs:Depends=//'
)

# Usage: build_deb <name> <its files' root> <its binary there> <another dependency> <summary> <description>
build_deb() {
    local name=$1 root=$2 architecture libraries file
    scripts/setup.sh deb
    architecture=$(dpkg --print-architecture)
    install -D -m 644 LICENSE "$root/usr/share/doc/$name/copyright"
    mkdir "$root/DEBIAN"
    libraries=$(shared_library_dependencies "$root$3")
    cat >"$root/DEBIAN/control" <<END
Package: $name
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The workflow_engine authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${4:+$4, }$libraries
Section: database
Priority: optional
Description: $5
 $6
END
    file=$out/${name}_${version}_$architecture.deb
    dpkg-deb --root-owner-group --build "$root" "$file" >/dev/null
    echo "$file"
}

package_wfctl() {
    local program name=wfctl-$version-$platform
    program=$(scripts/wfctl.sh release)
    install -D -t "$work/$name" "$program"
    install -m 644 wfctl/web/dist/licences.txt wfctl/wfctl-connect.service "$work/$name"
    pack "$name"
    if has dpkg; then
        install -D -t "$work/wfctl/usr/bin" "$program"
        install -D -m 644 -t "$work/wfctl/usr/share/doc/wfctl" wfctl/web/dist/licences.txt
        install -D -m 644 -t "$work/wfctl/usr/lib/systemd/system" wfctl/wfctl-connect.service
        build_deb wfctl "$work/wfctl" /usr/bin/wfctl ca-certificates "console, connectors and deployment for workflow_engine" \
            "Designs, deploys, connects and repairs workflows that run inside PostgreSQL."
    fi
}

scripts/setup.sh build
run_cargo build --release

version=$(extension_version)
major=$(pg_major)
out=${CARGO_TARGET_DIR:-target}/package
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

umask 022
mkdir -p "$out"
scripts/copy-extension.sh "$(built_library release)" "$root"
build_tarball
if has dpkg && [[ $(pg_setting --pkglibdir) == /usr/lib/postgresql/* ]]; then
    build_deb "postgresql-$major-workflow-engine" "$root" "$(pg_setting --pkglibdir)/workflow_engine.so" "postgresql-$major" \
        "statechart workflows that run inside PostgreSQL $major" \
        "Events, timers and background work that commit with the application's own transactions."
else
    echo "No .deb: the server that PG_CONFIG names is not from Debian's packages." >&2
fi
package_wfctl
