# Example Prometheus rules. Change the limits to suit the functions that you probe.
groups:
  - name: perfdash
    rules:
      - alert: FunctionCallStuck
        expr: perfdash_function_oldest_open_call_age_seconds > 30
        labels:
          severity: critical
        annotations:
          summary: >-
            A call of {{ $labels.function }} on {{ $labels.instance }} has been open for
            {{ $value | humanizeDuration }}
      - alert: FunctionSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (job, module, function, le) (rate(perfdash_function_duration_seconds_bucket[5m]))
          ) > 0.1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The p99 of {{ $labels.function }} is {{ $value | humanizeDuration }}
      - alert: PerfdashLosingData
        expr: increase(perfdash_lost_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: perfdash on {{ $labels.instance }} is dropping {{ $labels.kind }}
