# For sql_exporter (github.com/justwatchcom/sql_exporter). It puts "sql_" before each name.
jobs:
  - name: workflows
    interval: 15s
    connections: &databases
      # One line for each database that has the extension.
      - postgres://prometheus@/shop?host=/var/run/postgresql&sslmode=disable
    startup_sql: &timeout
      - set statement_timeout = '1min'
    queries:
      - name: wf_health
        help: Each item of wf_health(), as 0 for ok, 1 for a warning and 2 for an error.
        labels: [item]
        values: [level]
        query: |
          select item, max(case status when 'ok' then 0 when 'warning' then 1 else 2 end) as level
            from wf_health() group by item

      - name: wf_open_problems
        help: Problems that are open.
        labels: [workflow, kind]
        values: [count]
        allow_zero_rows: true
        query: |
          select workflow, kind, count(*) from wf_problems where status = 'open' group by 1, 2

  # These read every unfinished instance or task.
  - name: workflow_backlogs
    interval: 1m
    connections: *databases
    startup_sql: *timeout
    queries:
      - name: wf_instances
        help: Unfinished instances, by active state. One in parallel states counts in each.
        labels: [workflow, state, status]
        values: [count]
        allow_zero_rows: true
        query: |
          select workflow, coalesce(state, '') as state, status, sum(instances)::bigint as count
            from wf_state_counts group by 1, 2, 3

      - name: wf_tasks
        help: Open tasks.
        labels: [workflow, queue, status]
        values: [count]
        allow_zero_rows: true
        query: |
          select workflow, queue, status, count(*) from wf_tasks group by 1, 2, 3

      - name: wf_oldest_ready_task_seconds
        help: The age of the oldest task that waits to be claimed.
        labels: [workflow, queue]
        values: [age]
        allow_zero_rows: true
        query: |
          select workflow, queue, date_part('epoch', now() - min(created_at)) as age
            from wf_tasks where status = 'ready' group by 1, 2

  # These read every instance, finished ones too.
  - name: workflow_rates
    interval: 5m
    connections: *databases
    startup_sql: *timeout
    queries:
      - name: wf_steps_per_minute
        help: Steps in the minute before the query.
        labels: [workflow]
        values: [count]
        allow_zero_rows: true
        query: |
          select workflow, steps_per_minute as count from wf_stats
