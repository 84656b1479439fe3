# Example Prometheus rules. Change the limits to suit the functions that you probe.
groups:
  # Calls a second, also while a function is sampled.
  - name: perfdash-rates
    rules:
      - record: perfdash_function:calls:rate5m_low
        expr: >-
          rate(perfdash_function_calls_total[5m]) + rate(perfdash_function_unseen_least_total[5m])
            or rate(perfdash_function_calls_total[5m])
      # Absent unless 95% of the skipped time has an upper bound.
      - record: perfdash_function:calls:rate5m_high
        expr: >-
          rate(perfdash_function_calls_total[5m]) + rate(perfdash_function_unseen_most_total[5m])
            / clamp_max(rate(perfdash_function_bounded_seconds_total[5m])
              / (rate(perfdash_function_skipped_seconds_total[5m]) > 0) >= 0.95, 1)
          or (rate(perfdash_function_calls_total[5m])
            unless rate(perfdash_function_skipped_seconds_total[5m]) > 0)
      # perfdash's estimate, if 80% of the skipped time has one. Otherwise the harmonic mean of the
      # bounds, if that is within 25% of both.
      - record: perfdash_function:calls:rate5m
        expr: >-
          rate(perfdash_function_calls_total[5m]) + rate(perfdash_function_unseen_likely_total[5m])
            / clamp_max(rate(perfdash_function_estimated_seconds_total[5m])
              / (rate(perfdash_function_skipped_seconds_total[5m]) > 0) >= 0.8, 1)
          or (2 / (1 / perfdash_function:calls:rate5m_low + 1 / perfdash_function:calls:rate5m_high)
            and 3 * perfdash_function:calls:rate5m_high <= 5 * perfdash_function:calls:rate5m_low)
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
      # The histogram of a sampled function holds only a sample, which a rare stall may not be in.
      - alert: FunctionStalled
        expr: increase(perfdash_function_found_calls_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.function }} on {{ $labels.instance }} has had long calls while it was sampled
      - alert: PerfdashLosingData
        expr: increase(perfdash_lost_total[10m]) > 0
        labels:
          severity: info
        annotations:
          summary: perfdash on {{ $labels.instance }} is dropping {{ $labels.kind }}
