# shellcheck shell=bash
# Adding 10,000 business days in a calendar with 200 dated holidays.

pin_to_one_core
start_server off
run "select wf_define_calendar(jsonb_build_object('name', 'office', 'time_zone', 'Europe/Berlin', 'day_plans', jsonb_build_array(
        jsonb_build_object('days', array(select date '2030-01-01' + 73 * n from generate_series(1, 200) n), 'hours', '[]'::jsonb),
        jsonb_build_object('days', 'weekdays', 'hours', '09:00-12:00, 13:00-17:00')))::text);"
expect "wf_business_add('office', '2030-01-01 10:00+01', '10000 business days') > '2068-01-01'"
sums="select count(wf_business_add('office', '2030-01-01 10:00+01'::timestamptz + n * interval '1 day', '10000 business days'))
      from generate_series(1, 200) n;"
report "adding 10,000 business days" "$(for _ in $(seq "${ROUNDS:-9}"); do sql_cost 2e5 "$sums"; done | median)" ms '<' 5
