groups:
  - name: workflow_engine
    rules:
      - alert: WorkflowEngineError
        expr: sql_wf_health == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.database }}: wf_health() reports an error in "{{ $labels.item }}"'

      - alert: WorkflowEngineWarning
        expr: sql_wf_health == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.database }}: wf_health() warns of "{{ $labels.item }}"'

      # The exporter repeats its last answer when a query fails.
      - alert: WorkflowMetricsStale
        expr: sql_exporter_last_scrape_failed{sql_job=~"workflow.*"} == 1 or absent(sql_wf_health)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The workflow metrics are missing or out of date
