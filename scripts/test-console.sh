#!/usr/bin/env bash
# Usage: test-console.sh [argument for playwright test...]
# Tests wfctl's commands, and its pages in Chromium, against a throwaway cluster. CHROMIUM names another browser.

# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
source scripts/scratch.sh

scripts/setup.sh browser
find_test_data
WFCTL=$(realpath "$(scripts/wfctl.sh debug)")
wfctl_cargo test --quiet
build_as_for_tests
make_scratch debug
cluster=$scratch/console
start_cluster "$cluster" "fsync = off" "workflow_engine.workers_enabled = off"
sed -i '1i local all operator,approver,viewer,leaver scram-sha-256' "$cluster/data/pg_hba.conf"
"$bindir/createdb" sample
"$bindir/psql" --no-psqlrc --quiet --output=/dev/null --set=ON_ERROR_STOP=1 --dbname=sample \
    --file=wfctl/sample/shop.sql --file=wfctl/web/tests/roles.sql

# For the tests that stop the server.
cat >"$scratch/pg_ctl" <<END
#!/usr/bin/env bash
$(declare -f run_as)
run_as $server_user "$bindir/pg_ctl" --silent --pgdata="$cluster/data" --log="$cluster/server.log" "\$@"
END
chmod +x "$scratch/pg_ctl"

export WFCTL WF_PG_BINDIR=$bindir WF_PG_CTL=$scratch/pg_ctl CHROMIUM=${CHROMIUM:-$(command -v chromium)}
npm --prefix wfctl/web test --silent -- "$@"
