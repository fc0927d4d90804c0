# Alerts for Weir. docs/metrics.md shows how to scrape it.
groups:
  - name: weir
    rules:
      - alert: WeirProcessDown
        expr: up{job=~"weir.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Prometheus cannot reach a Weir process.

      - alert: WeirStoreDown
        expr: weir_store_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Redis does not answer, so each rule follows its on_store_failure.

      - alert: WeirStoreEvicts
        expr: weir_store_evicts == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Redis may evict counters. Set maxmemory-policy to noeviction.

      - alert: WeirPeerUnreachable
        expr: max without (instance) (weir_replication_peer_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Two regions are out of touch, so each may admit the whole of a global limit.

      - alert: WeirReplicationLags
        expr: min without (instance) (weir_replication_lag_seconds) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A peer's counts arrive late, so global limits overshoot by more.

      - alert: WeirRegionsDisagree
        expr: weir_replication_disagreement == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Regions differ on their rules, shares, key secret or clock.

      - alert: WeirNotRecovered
        expr: weir_replication_recovered == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A new or wiped store has not heard from every peer, so exact rules deny.

      - alert: WeirRulesBroken
        expr: weir_rules_broken == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rules file is broken, and a restart would fail. Run weir validate.

      - alert: WeirShedsConnections
        expr: rate(weir_shed_connections_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server turns connections away. Add servers or raise max_connections.

      - alert: WeirSlow
        expr: histogram_quantile(0.9, rate(weir_call_duration_seconds_bucket[5m])) > 0.025
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a tenth of calls take over 25 ms.
