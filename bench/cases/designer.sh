# shellcheck shell=bash
# The designer in Chromium: how soon an edit shows on the chart, and the longest that the page stands still.

scripts/setup.sh browser
wfctl=$(scripts/wfctl.sh release)
start_server off
coproc console { exec "$wfctl" console --listen 127.0.0.1:0; }
# shellcheck disable=SC2064
trap "kill ${console_PID?}" EXIT
read -r url <&"${console[0]}"

measure() { CHROMIUM=${CHROMIUM:-$(command -v chromium)} node wfctl/web/tests/designer/measure.mjs "$url" "$@"; }
read -r panel typed _ < <(measure 50 9)
report "50 states: an edit in the panel shows after" "$panel" ms '<' 300
report "50 states: an edit in the text shows after" "$typed" ms '<' 300
read -r panel typed stall < <(measure 1000 3)
report "1,000 states: the page's longest stall" "$stall" ms '<' 500 "the chart follows after $panel ms"
