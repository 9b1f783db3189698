#!/usr/bin/env bash
# Builds every kind of package from a clone of the last commit, removes the clone, and runs the demo or the console from each.
# They are installed into private copies of the server, so the system stays as it is.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../../scripts/common.sh"
source scripts/scratch.sh

scripts/setup.sh server
make_scratch none
clone=$scratch/checkout
ways=()

# Usage: add_server <way>
# Sets $root to a new copy of the server that has no extension yet.
add_server() {
    ways+=("$1")
    root=$scratch/$1
    scripts/stage.sh none "$root" >/dev/null
}

git clone --quiet "file://$PWD" "$clone"
# Built dependencies save minutes. The extension itself is built again, since its path differs.
if [[ -d ${CARGO_TARGET_DIR:-target}/release ]]; then
    mkdir "$clone/target"
    cp -a "${CARGO_TARGET_DIR:-target}/release" "$clone/target"
fi
unset CARGO_TARGET_DIR
add_server clone
make -C "$clone" install DESTDIR="$root"
make -C "$clone" package

add_server tarball
tar -C "$scratch" -xf "$clone"/target/package/workflow_engine-*.tar.gz
DESTDIR=$root sh "$scratch"/workflow_engine-*/install.sh

if deb=$(compgen -G "$clone/target/package/postgresql-*.deb"); then
    add_server deb
    dpkg-deb --extract "$deb" "$root"
fi

tar -C "$scratch" -xf "$clone"/target/package/wfctl-*.tar.gz
if deb=$(compgen -G "$clone/target/package/wfctl_*.deb"); then
    dpkg-deb --extract "$deb" "$scratch/wfctl-deb"
fi

if has cargo-pgrx; then
    add_server cargo-pgrx
    # The variable stands in for `cargo pgrx init`.
    env --chdir="$clone" PGRX_PG_CONFIG_PATH="$(pg_config_path)" \
        cargo pgrx package --pg-config "$(pg_config_path)" --out-dir "$root"
else
    echo "cargo-pgrx is not installed, so its package is not tested." >&2
fi

rm -rf "$clone" "$scratch"/workflow_engine-*

for way in "${ways[@]}"; do
    bindir=$scratch/$way$(pg_setting --bindir)
    chmod -R a+rX "$scratch/$way"
    start_cluster "$scratch/$way-cluster"
    "$bindir/psql" --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --file=examples/demo.sql >/dev/null
    fired=$("$bindir/psql" --no-psqlrc -Atc "select count(*) from wf_history where kind = 'timer'")
    ((fired > 0)) || die "No timer fired in the demo from the $way."
    echo "The demo runs from the $way."
done

while read -r program; do
    coproc console { cd / && exec "$program" console --listen 127.0.0.1:0; }
    read -r address <&"${console[0]}"
    status=0
    node --input-type=module - "$address" <<'END' || status=$?
const printed = new URL(process.argv[2]);
const cookie = (await fetch(printed, { redirect: "manual" })).headers.get("set-cookie").split(";")[0];
const script = (await (await fetch(printed.origin)).text()).match(/src="\.(.*?\.js)"/)[1];
const headers = { cookie, origin: printed.origin, "content-type": "application/json" };
const listed = await fetch(`${printed.origin}/api/run/workflow_summaries`, { method: "POST", headers, body: "{}" });
process.exit((await fetch(printed.origin + script)).ok && (await listed.json())[0].name === "purchase" ? 0 : 1);
END
    kill "${console_PID?}"
    wait || true
    ((status == 0)) || die "${program#"$scratch"/} does not serve the console."
    echo "${program#"$scratch"/} serves the console."
done < <(find "$scratch"/wfctl-* -type f -name wfctl)
