# Prometheus alerts on `caulk doctor --format prometheus`, for a run every five minutes.
# Each `for` spans several runs, so that a rollout or a rotation pages nobody.
groups:
  - name: caulk
    rules:
      - alert: CaulkCallsFail
        expr: caulk_trust_point_verdict{verdict="broken"} == 1
        for: 6m
        labels:
          severity: critical
        annotations:
          summary: "Calls to {{ $labels.backend }} fail, or will when its pods restart"
          description: "Run `caulk doctor {{ $labels.name }}`."
      - alert: CaulkCallsWillFail
        expr: caulk_trust_point_verdict{verdict="at-risk"} == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Calls to {{ $labels.backend }} work, but will stop"
          description: "Run `caulk doctor {{ $labels.name }}`."
      # Leave out backends whose certificates live for less than a week.
      - alert: CaulkCertificateExpires
        expr: caulk_trust_point_expiry_timestamp_seconds - time() < 2 * 24 * 3600
        for: 30m
        labels:
          severity: critical
        annotations:
          summary: "A certificate behind {{ $labels.backend }} ends within two days"
          description: "Run `caulk doctor {{ $labels.name }}`."
      # A `url` is never dialled, so it is always unknown.
      - alert: CaulkCannotSee
        expr: caulk_trust_point_verdict{verdict="unknown", backend!~"https://.*"} == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "caulk cannot see what {{ $labels.backend }} serves"
          description: "Run `caulk doctor {{ $labels.name }}`, and read its notes."
      # Both ways of delivery keep the last report for ever, so its age counts too.
      - alert: CaulkIsNotReporting
        expr: >-
          absent(caulk_objects_checked)
          or time() - push_time_seconds{job="caulk"} > 1800
          or time() - node_textfile_mtime_seconds{file=~".*caulk[.]prom"} > 1800
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "There is no recent report from caulk doctor"
          description: "Read the log of its last run."
