# Rules for Prometheus. List this file under `rule_files`.
# Every API process exports the same figures, so `max` makes one alert of them.
groups:
  - name: riskmin
    rules:
      - alert: RiskminDrift
        expr: max by (alias, column) (riskmin_alias_drifted{window="1d"}) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.alias }}: the column {{ $labels.column }} has drifted."
      - alert: RiskminWorse
        expr: max by (alias) (riskmin_alias_worse) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.alias }} errs more than on its held-out rows."
      - alert: RiskminErrorRate
        expr: max by (alias) (riskmin_alias_error_rate_low{window="30d"}) > 0.2 # choose your own limit
        for: 15m
        annotations:
          summary: "{{ $labels.alias }} is wrong on over a fifth of its labelled rows."
      - alert: RiskminSilent
        expr: max by (alias) (riskmin_alias_rows{window="1d"}) == 0
        for: 1h
        annotations:
          summary: "{{ $labels.alias }} has logged no row for a day."
